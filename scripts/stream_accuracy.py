"""Score a fleet of two workers on the gas sensor data, with Python at both ends.

Classifiers frozen on batch 1 are scored on batches 2 to 10 as they come out of
the mapped topic, beside rolling z-scores of the same stream. The cross-talk
stream is batch 7 with its sensors leaking into each other, and wifi is two years of signal strengths. The data is found
through OTSTREAM_DATA. Exits 1 if a row is lost or the accuracy is under --floor.
"""

import argparse
import sys
from collections.abc import Iterator

import numpy as np
import streams
from mapping import PARTITIONS, Fleet, Message, add_fleet_arguments, map_learning
from scoring import accuracies, rolling_z_score
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier


def bursts(args: argparse.Namespace, s: streams.Stream, rng: np.random.Generator) -> Iterator[list[Message]]:
    for first in range(0, len(s.source), args.rows):
        rows = np.arange(first, min(first + args.rows, len(s.source)))
        keys = s.labels[rows] if args.keys == "class" else np.full(len(rows), rng.integers(1 << 30))
        yield [Message(rows[keys == key], key=str(key)) for key in np.unique(keys)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_fleet_arguments(parser, rate=np.inf)
    parser.add_argument("--stream", choices=["shuffled", "recorded", "crosstalk", "wifi"], default="shuffled")
    parser.add_argument("--strength", type=float, default=1.0, help="of the cross-talk")
    parser.add_argument("--keys", choices=["random", "class"], default="random")
    parser.add_argument("--rows", type=int, default=64, help="in a message")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--floor", type=float, default=0)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    rng = np.random.default_rng(args.seed)
    if args.stream == "crosstalk":
        s = streams.crosstalk(args.strength, rng)
    else:
        s = streams.wifi() if args.stream == "wifi" else streams.gas(rng if args.stream == "shuffled" else None)
    out = Fleet(args).map(s, bursts(args, s, rng))
    versions = {"unadapted": s.source, **{f"z-score {h}": rolling_z_score(s, h) for h in (128, 512, 2048)}, "otstream": out.rows}
    versions["map --learn, refitting every block"] = map_learning(args.otstream, s, "--set=max_staleness=512")
    scores = accuracies(s, versions, [KNeighborsClassifier(1), LogisticRegression(max_iter=500)])
    print(", ".join(f"{method} {score:.1f}" for method, score in scores.items()))
    # A worker owns two of the four partitions, so a model seen on three was used by both.
    shared = sum(len(partitions) > PARTITIONS // 2 for partitions in out.served.values())
    print(f"all {len(out.rows)} rows came out, {out.seconds:.1f} s after the last went in; ", end="")
    print(f"{len(out.served)} models, {shared} used by both workers")
    sys.exit(0 if scores["otstream"] >= args.floor else 1)


if __name__ == "__main__":
    main()
