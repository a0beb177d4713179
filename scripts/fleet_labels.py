"""Score fleets of two workers that get 100 labels of aged gas sensors: not at all, inline, late, and late with a tenth wrong.

The target is batch 1. The source is half of a later batch, drawn many times over, and then its other half, which is
scored by a logistic regression and a random forest that are frozen on the target. A late label is sent by its id, on
another partition than its row's, once 5,000 further rows are mapped. In each fleet a worker gets SIGKILL when half of the
labels are due, and a new one starts. The data is found through OTSTREAM_DATA. Exits 1 unless each mapped topic has
every source row and nothing else.
"""

import argparse
import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import streams
from confluent_kafka import Consumer, Producer, TopicPartition
from mapping import PARTITIONS, PATIENCE, Fleet, Message, add_fleet_arguments, encode
from scoring import accuracies, linear_and_forest, print_head, print_row

LABELS, DELAY, MESSAGE_ROWS = 100, 5000, 64
# The labelled rows are among the first after the warm-up. Scoring starts a little after the last label.
LABELLED = range(1024, 1536)
SCORED_FROM = LABELLED.stop + DELAY + 256
# The least share of the inline labels' gain that each case must keep.
FLOORS = {"Late": 0.9, "Late, a tenth wrong": 0.5}


def aged(batch: int, rng: np.random.Generator) -> streams.Stream:
    x, y = streams.read(f"gas/batch{batch:02d}")
    seen, scored = np.array_split(rng.permutation(len(y)), 2)
    drawn = np.concatenate([np.resize(seen, SCORED_FROM), scored])
    # Real readings never repeat exactly.
    source = x[drawn] * rng.normal(1, 1e-4, size=(len(drawn), x.shape[1]))
    revealed = np.isin(np.arange(len(drawn)), rng.choice(LABELLED, LABELS, replace=False))
    periods = np.where(np.arange(len(drawn)) < SCORED_FROM, streams.UNSCORED, 0)
    return streams.Stream(*streams.read("gas/batch01"), source, y[drawn], periods, revealed=revealed)


class LabelledFleet(Fleet):
    """A fleet that gets some labels late, by the number of their row."""

    def __init__(self, args: argparse.Namespace, late: dict[int, int]) -> None:
        super().__init__(args)
        self.late = late

    def reader(self, topic: str, partitions: int) -> Consumer:
        consumer = Consumer({"bootstrap.servers": self.args.brokers, "group.id": topic, "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, p, 0) for p in range(partitions)])
        return consumer

    def await_refit_with_labels(self) -> None:
        """Mapping does not wait for that refit, so without this the score would depend on the machine's speed."""
        bodies: dict[bytes, dict[str, int]] = {}

        def total(kind: bytes, count: str) -> int:
            return sum(body.get(count, 0) for key, body in bodies.items() if key.startswith(b"all/" + kind))

        with contextlib.closing(self.reader(f"{self.name}.state", 1)) as state:
            while record := state.poll(PATIENCE):
                bodies[record.key() or b""] = json.loads((record.value() or b"").partition(b"\n")[0])["body"]
                has_late = total(b"join", "joined") == len(self.late) and total(b"guide", "labels") == total(b"summary", "labels")
                if has_late and total(b"guide", "admitted") >= 2 * LABELLED.stop:
                    return
        sys.exit("the labels came into no refit")

    def bursts(self, rows: int) -> Iterator[list[Message]]:
        producer = Producer({"bootstrap.servers": self.args.brokers, "log_level": 3})
        starts = range(0, rows, MESSAGE_ROWS)
        kill_at, last_due = ((row + DELAY) // MESSAGE_ROWS + 1 for row in (LABELLED[len(LABELLED) // 2], LABELLED[-1]))
        for k, start in enumerate(starts):
            due = [row for row in self.late if (row + DELAY) // MESSAGE_ROWS + 1 == k]
            if (LABELLED.start + DELAY) // MESSAGE_ROWS < k <= last_due:
                self.await_output(k)
            for row in due:
                label = encode(pa.table({"row": [row], "label": [self.late[row]]}))
                producer.produce(f"{self.name}.labels", label, partition=(row // MESSAGE_ROWS + 1) % PARTITIONS)
            producer.flush(PATIENCE)
            if k == kill_at:
                self.kill_worker()
                self.start_worker()
            if k == last_due:
                self.await_refit_with_labels()
            yield [Message(np.arange(start, min(start + MESSAGE_ROWS, rows)), partition=k % PARTITIONS)]

    def require_only_source_output(self) -> None:
        topic = f"{self.name}.mapped"
        consumer = self.reader(topic, PARTITIONS)
        for _ in range(sum(consumer.get_watermark_offsets(TopicPartition(topic, p), PATIENCE)[1] for p in range(PARTITIONS))):
            record = consumer.poll(PATIENCE)
            if record is None or f"{self.name}.source/" not in str(dict(record.headers() or []).get("otstream-origin")):
                sys.exit(f"{topic} has a message that is not from the source")
        consumer.close()


def run(args: argparse.Namespace, s: streams.Stream, late: dict[int, int]) -> streams.Floats:
    fleet = LabelledFleet(args, late)
    out = fleet.map(s, fleet.bursts(len(s.source)))
    fleet.require_only_source_output()
    return out.rows


def compare(args: argparse.Namespace, batch: int) -> dict[str, float]:
    rng = np.random.default_rng([args.seed, batch])
    s = aged(batch, rng)
    assert s.revealed is not None
    hidden, right = dataclasses.replace(s, revealed=None), {int(row): int(s.labels[row]) for row in np.flatnonzero(s.revealed)}
    spoilt = rng.choice(list(right), LABELS // 10, replace=False).tolist()
    wrong = {row: int(rng.choice([gas for gas in streams.GASES if gas != right[row]])) for row in spoilt}
    cases = {"No labels": (hidden, {}), "Inline": (s, {}), "Late": (hidden, right), "Late, a tenth wrong": (hidden, right | wrong)}
    with ThreadPoolExecutor(len(cases)) as pool:
        running = {name: pool.submit(run, args, *case) for name, case in cases.items()}
    return accuracies(s, {"Unmapped": s.source} | {name: rows.result() for name, rows in running.items()}, linear_and_forest())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_fleet_arguments(parser, rate=4000)
    parser.add_argument("--batches", nargs="+", type=int, choices=range(2, 11), default=[6, 7, 10])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", action="store_true", help="exit 1 if late labels keep under 90%% of the gain, or wrong ones under half")
    args = parser.parse_args()
    if args.backlog:
        parser.error("--backlog leaves no running worker to kill")
    # Six seconds is the shortest session that Kafka allows by default.
    args.set = ["id=row", "session_timeout=6s", *args.set]
    return args


def main() -> None:
    args, scores = parse_arguments(), []
    print_head("Batch", "Unmapped", "No labels", "Inline", *FLOORS)
    for batch in args.batches:
        scores.append(compare(args, batch))
        print_row(str(batch), *scores[-1].values())
    mean = {case: float(np.mean([score[case] for score in scores])) for case in scores[0]}
    print_row("mean", *mean.values())
    gain = mean["Inline"] - mean["No labels"]
    kept = {case: (mean[case] - mean["No labels"]) / gain for case in FLOORS}
    print(f"\nInline labels gain {gain:.1f} points. Of that:", "; ".join(f"{case.lower()}: {share:.0%}" for case, share in kept.items()))
    if args.check and (gain <= 0 or any(kept[case] < floor for case, floor in FLOORS.items())):
        sys.exit("late labels keep too little of the gain")


if __name__ == "__main__":
    main()
