"""Score `otstream map --learn`, with default settings, on streams as they were recorded.

A logistic regression and a random forest are frozen on the target. The table has their mean accuracy
in percent: with no adaptation, after rolling z-scores, and after otstream. A row of several streams
has each method's worst. Where a stream has devices, otstream runs with `--by device`, and each
device has a z-score of its own. The data is found through OTSTREAM_DATA.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import streams
from mapping import map_learning
from scoring import accuracies, linear_and_forest, print_head, print_row, rolling_z_score

HALF_LIVES = 512, 4096
# Error codes that real sensors send, each with a share of the rows.
CODES = {-9999: 0.12, -200: 0.3, -127: 0.15, 65535: 0.05}
# One round of the armband's seven gestures.
CALIBRATION_ROWS = 7 * 19


@dataclass
class Suite:
    title: str
    # It takes the third of the people who are the target, where there are people.
    draw: Callable[[np.random.Generator, int], list[streams.Stream]]
    # The least that otstream may score, given the best of the other methods.
    floor: Callable[[float], float]


def leaks(rng: np.random.Generator, _: int) -> list[streams.Stream]:
    return [streams.leak(gas, np.ones(4096, bool), rng) for gas in streams.GASES]


def markers(rng: np.random.Generator, _: int) -> list[streams.Stream]:
    return [streams.marker(code, share, rng) for code, share in CODES.items()]


def wearers(name: str, calibration_rows: int = 0) -> Callable[[np.random.Generator, int], list[streams.Stream]]:
    return lambda _, third: [streams.wearers(name, third, calibration_rows)]


SUITES = {
    "wifi": Suite("Wi-Fi, mean over 22 months", lambda *_: [streams.wifi()], lambda _: 63.5),
    "gas": Suite("Gas sensors, mean over 9 batches", lambda *_: [streams.gas()], lambda best: best - 1),
    "leak": Suite("A leak of one gas, worst of 6", leaks, lambda _: 95),
    "marker": Suite("An undeclared error code, worst of 4", markers, lambda _: 96),
    "devices": Suite("Drifting devices, mean over 30", lambda rng, _: [streams.devices(rng)], lambda _: 95),
    "myo": Suite("Armbands, mean over new people", wearers("field/myo"), lambda _: 76),
    "myo-calibrated": Suite("Armbands, after one labelled round", wearers("field/myo", CALIBRATION_ROWS), lambda _: 88),
    "watch": Suite("Watches, mean over new people", wearers("field/watch"), lambda best: best - 1),
}


def score(binary: str, s: streams.Stream) -> list[float]:
    versions = {"unadapted": s.source, **{f"z {h}": rolling_z_score(s, h) for h in HALF_LIVES}, "otstream": map_learning(binary, s)}
    return list(accuracies(s, versions, linear_and_forest()).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seed", type=int, default=0, help="of the leaks, the error codes and the made-up devices")
    parser.add_argument("--third", type=int, choices=range(3), default=0, help="of the people, who are the target; the floors are for 0")
    parser.add_argument("--check", action="store_true", help="exit 1 if a suite is under its floor")
    args, shortfalls = parser.parse_args(), []
    print_head("Stream", "Unadapted", *(f"z {h:,}" for h in HALF_LIVES), "otstream")
    for name in args.suites:
        suite = SUITES[name]
        *others, ours = np.min([score(args.otstream, s) for s in suite.draw(np.random.default_rng(args.seed), args.third)], axis=0)
        print_row(suite.title, *others, ours)
        if args.check and ours < (floor := suite.floor(max(others))):
            shortfalls.append(f"{name}: {ours:.1f} is under the floor of {floor:.1f}")
    sys.exit("\n".join(shortfalls) or None)


if __name__ == "__main__":
    main()
