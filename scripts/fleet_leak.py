"""Score a fleet of two workers on a leak: a real event that the map must not erase.

Sixteen miscalibrated gas sensors send 4,096 usual rows, and then one gas alone. The table has the
recall of that gas over the event's last 1,024 rows, by a logistic regression and a random forest
that are frozen on the target: for unmapped rows, for the map that was in service when the event
began, and for the fleet. The data is found through OTSTREAM_DATA.

The cases are: the event on all partitions; on one, while the others go on as usual; on all with a
target that has no labels; and on all while each sensor's offset drifts on.
"""

import argparse
import sys

import numpy as np
import streams
from mapping import PARTITIONS, Fleet, Message, add_fleet_arguments
from scoring import accuracies, linear_and_forest, print_head, print_row

CASES = ["all", "one", "unlabelled", "drift"]
MESSAGE_ROWS = 64


def recalls(args: argparse.Namespace, case: str, gas: int) -> dict[str, float]:
    # Messages go to the partitions in turn, and the usual rows are a whole number of turns.
    if case == "one":
        in_event = np.arange(PARTITIONS * args.event_rows) // MESSAGE_ROWS % PARTITIONS == gas % PARTITIONS
    else:
        in_event = np.ones(args.event_rows, bool)
    s = streams.leak(gas, in_event, np.random.default_rng([args.seed, gas]), args.drift if case == "drift" else 0)
    messages = np.split(np.arange(len(s.source)), range(MESSAGE_ROWS, len(s.source), MESSAGE_ROWS))
    fleet = Fleet(args, labelled=case != "unlabelled")
    out = fleet.map(s, ([Message(rows, partition=k % PARTITIONS)] for k, rows in enumerate(messages)))
    frozen = fleet.map_frozen(out.versions[streams.USUAL_ROWS - 1], s.source)
    return accuracies(s, {"unmapped": s.source, "frozen": frozen, "fleet": out.rows}, linear_and_forest())


def shortfall(case: str, scores: list[dict[str, float]], floor: float) -> str | None:
    if case == "drift":
        fleet, frozen = (np.mean([score[method] for score in scores]) for method in ("fleet", "frozen"))
        return f"drift: the fleet's mean of {fleet:.1f} is under the frozen map's {frozen:.1f}" if fleet < frozen else None
    worst = min(score["fleet"] for score in scores)
    return f"{case}: the worst gas has {worst:.1f}, under the floor of {floor:g}" if worst < floor else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_fleet_arguments(parser, rate=4000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--gases", nargs="+", type=int, choices=streams.GASES, default=streams.GASES)
    parser.add_argument("--event-rows", type=int, default=4096, help="of the one gas")
    parser.add_argument("--drift", type=float, default=1, help="each offset moves by between half of this and all, in standard deviations")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--floor", type=float, help="exit 1 if a gas ends under it or, with drift, the mean ends under the frozen map's")
    return parser.parse_args()


def main() -> None:
    args, shortfalls = parse_arguments(), []
    print_head("Case", "Gas", "Unmapped", "Frozen map", "Fleet")
    for case in args.cases:
        scores = []
        for gas in args.gases:
            scores.append(recalls(args, case, gas))
            print_row(case, str(gas), *scores[-1].values())
        print_row(case, "mean", *np.mean([list(score.values()) for score in scores], axis=0))
        if args.floor is not None and (short := shortfall(case, scores, args.floor)):
            shortfalls.append(short)
    sys.exit("\n".join(shortfalls) or None)


if __name__ == "__main__":
    main()
