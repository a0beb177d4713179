"""Score a fleet of two workers that keeps a map for each of 30 drifting devices, while one worker crashes.

A worker gets SIGKILL in mid-stream. The other takes its partitions over, and later gives them back
to a new worker. The table has the mean accuracy of a logistic regression and a random forest that are
frozen on the target. After a clean stop, each stored key must have learned from just the rows that were
sent for it. The data is found through OTSTREAM_DATA. Exits 1 if a row does not come out.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import streams
from mapping import Fleet, Message, add_fleet_arguments, map_learning
from scoring import accuracies, linear_and_forest, print_head, print_row

MESSAGE_ROWS = 10
# How many points of accuracy the fleet may be under `map --learn`.
TOLERANCE = 1


def bursts(fleet: Fleet, devices: streams.Texts) -> Iterator[list[Message]]:
    """Yield the messages, which each have one device as their key, and disturb the fleet on the way."""
    turns = np.arange(len(devices)).reshape(-1, MESSAGE_ROWS, streams.DEVICES)
    messages = [Message(rows, key=str(devices[rows[0]])) for turn in turns for rows in turn.T]
    # By the percentage sent. The waits see to it that each owner maps some rows, however busy the machine is.
    steps: dict[int, Callable[[], None]] = {
        40: lambda: fleet.await_output(len(messages) * 35 // 100),
        45: fleet.kill_worker,
        55: fleet.await_rebalance,
        70: lambda: fleet.await_output(len(messages) * 65 // 100),
        75: fleet.start_worker,
        85: fleet.await_rebalance,
    }
    for k, message in enumerate(messages):
        if step := steps.pop(100 * k // len(messages), None):
            step()
        yield [message]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_fleet_arguments(parser, rate=10_000)
    parser.add_argument("--by", choices=["_key", "device"], default="_key", help="the record's key, or a column")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", action="store_true", help="exit 1 if the fleet is over a point behind, or a key's count is wrong")
    args = parser.parse_args()
    if args.backlog:
        parser.error("--backlog leaves no running worker to kill")
    # Six seconds is the shortest session that Kafka allows by default.
    args.set = [f"by={args.by}", "session_timeout=6s", *args.set]
    return args


def main() -> None:
    args = parse_arguments()
    s, fleet = streams.devices(np.random.default_rng(args.seed)), Fleet(args)
    assert s.devices is not None
    out = fleet.map(s, bursts(fleet, s.devices))
    scores = accuracies(s, {"Unmapped": s.source, "map --learn": map_learning(args.otstream, s), "Fleet": out.rows}, linear_and_forest())
    print_head(*scores)
    print_row(*scores.values())
    sent, learned = Counter(s.devices.tolist()), Counter(fleet.learned_rows())
    faults = [f"{key} learned from {learned[key]} rows of {sent[key]}" for key in sorted(sent | learned) if learned[key] != sent[key]]
    print(f"\nall {len(out.rows)} rows came out, and {out.repeats} repeated messages were dropped")
    print("\n".join(faults) or f"each of the {len(sent)} keys learned from its {streams.DEVICE_ROWS} rows")
    if (behind := scores["map --learn"] - scores["Fleet"]) > TOLERANCE:
        faults.append(f"the fleet is {behind:.2f} points under map --learn")
    sys.exit("\n".join(faults) if args.check and faults else None)


if __name__ == "__main__":
    main()
