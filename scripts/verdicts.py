"""Hold the verdicts of `otstream evaluate` against scikit-learn's trees, on ordered pairs of the gas batches.

For each pair, `fit` runs with default settings and without the source's labels. A random forest and
gradient boosting are frozen on the target, and the table has what mapping gains them, in points.
It exits 1 if a verdict is good news where the forest loses more than 5. The data is found through OTSTREAM_DATA.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
from mapping import call, map_file
from scoring import print_head, print_row
from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from streams import read, to_table

BATCHES = range(1, 11)
GOOD_NEWS = "helps", "ties_z_score"
# A gain or a loss of more than so many points is clear.
CLEAR = 5


@dataclass
class Pair:
    outcome: str
    # The gain and the margin of evaluate's own forest.
    own_forest: str
    # What mapping gains each of scikit-learn's models.
    gains: dict[str, float]

    @property
    def good(self) -> bool:
        return self.outcome in GOOD_NEWS


def freeze(batch: int) -> dict[str, ClassifierMixin]:
    x, y = read(f"gas/batch{batch:02d}")
    kinds = {"forest": RandomForestClassifier, "boosting": HistGradientBoostingClassifier}
    return {name: kind(random_state=0).fit(x, y) for name, kind in kinds.items()}


def judge(binary: str, source: int, target: int, frozen: dict[str, ClassifierMixin]) -> Pair:
    (x, y), (target_x, target_y) = read(f"gas/batch{source:02d}"), read(f"gas/batch{target:02d}")
    with tempfile.TemporaryDirectory() as folder:
        bare, labelled, training = (Path(folder, f"{name}.parquet") for name in ("bare", "labelled", "training"))
        pq.write_table(to_table(x), bare)
        pq.write_table(to_table(x, label=y), labelled)
        pq.write_table(to_table(target_x, label=target_y), training)
        model = Path(folder, "model.arrow")
        onto = "--target", training, "--label", "label"
        call(binary, "fit", "--source", bare, *onto, "--out", model)
        report = json.loads(call(binary, "evaluate", "--source", labelled, *onto, "--model", model, "--json"))
        mapped = map_file(binary, x, "--model", model)
    own = next(m["over_unadapted"] for m in report["models"] if m["name"] == "forest")
    gains = {name: 100 * (c.score(mapped, y) - c.score(x, y)) for name, c in frozen.items()}
    return Pair(report["outcome"], f"{100 * own['gain']:.1f} ± {100 * own['margin']:.1f}", gains)


def print_agreement(pairs: list[Pair]) -> None:
    def share(holds: list[bool]) -> str:
        return f"{sum(holds)} of {len(holds)}"

    print_head("Model", "Good news, where it loses over 5", "Good news, where it gains over 5", "It gains, after good news", "Agree")
    for name in pairs[0].gains:
        print_row(
            name,
            share([p.good for p in pairs if p.gains[name] < -CLEAR]),
            share([p.good for p in pairs if p.gains[name] > CLEAR]),
            share([p.gains[name] > 0 for p in pairs if p.good]),
            share([p.good == (p.gains[name] > CLEAR) for p in pairs]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--sources", type=int, nargs="+", choices=BATCHES, default=BATCHES)
    parser.add_argument("--targets", type=int, nargs="+", choices=BATCHES, default=BATCHES)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many pairs to work on at once")
    args = parser.parse_args()

    print_head("Batches", "Verdict", "evaluate's forest", "forest", "boosting")
    batches = [(source, target) for target in args.targets for source in args.sources if source != target]
    pairs = []
    with ThreadPoolExecutor(args.jobs) as pool:
        frozen = {target: pool.submit(freeze, target) for target in args.targets}
        judged = pool.map(lambda b: judge(args.otstream, b[0], b[1], frozen[b[1]].result()), batches)
        for (source, target), pair in zip(batches, judged, strict=True):
            print_row(f"{source} onto {target}", pair.outcome, pair.own_forest, *pair.gains.values())
            pairs.append(pair)
    if not pairs:
        sys.exit("the batches make no pair")
    print("\nVerdicts:", ", ".join(f"{n} {outcome}" for outcome, n in Counter(p.outcome for p in pairs).most_common()), "\n")
    print_agreement(pairs)
    if any(p.good and p.gains["forest"] < -CLEAR for p in pairs):
        sys.exit(f"a verdict is good news where the forest loses more than {CLEAR} points")
    if not any(p.good for p in pairs):
        sys.exit("no verdict is good news, so the check says nothing")


if __name__ == "__main__":
    main()
