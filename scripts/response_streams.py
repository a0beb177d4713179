"""Score `otstream map --learn --response`, with default settings, on streams as they were recorded.

A ridge regression and a random forest are frozen on the target. The table has their mean RMSE, in percent
of what it is with no adaptation, so lower is better. The data is found through OTSTREAM_DATA.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import streams
from mapping import map_learning
from scoring import print_head, print_row, relative_errors, rolling_z_score
from streams import Floats

HALF_LIFE = 4096
INLET_TEMPERATURE = 5


@dataclass
class Suite:
    title: str
    # It takes the third of the devices that are the target, where there are devices.
    draw: Callable[[int], streams.Stream]
    ceiling: float


def offset(x: Floats, deviations: Floats) -> None:
    x[:, INLET_TEMPERATURE] += 2 * deviations[INLET_TEMPERATURE]


def drift(x: Floats, deviations: Floats) -> None:
    rng, centre = np.random.default_rng(0), x.mean(0)
    x[:] = centre + (x - centre) * np.exp(rng.normal(0, 0.2, len(centre))) + deviations * rng.normal(0, 0.7, len(centre))


def as_one_key(s: streams.Stream) -> streams.Stream:
    s.devices = np.full(len(s.labels), "turbine")
    return s


def dust(third: int) -> streams.Stream:
    return streams.wearers("field/purpleair", third)


SUITES = [
    Suite("Turbine, four later years", lambda _: streams.turbine(), 103),
    Suite("The same, as one key", lambda _: as_one_key(streams.turbine()), 103),
    Suite("Turbine, one sensor 2 deviations off", lambda _: streams.turbine(offset), 38),
    Suite("Turbine, every sensor off", lambda _: streams.turbine(drift), 95),
    Suite("The same, with 1 response in 20", lambda _: streams.referenced(streams.turbine(drift), 20), 78),
    Suite("Turbine, a reference for 500 rows of 2012", lambda _: streams.visited(streams.turbine(), 4000, 500), 100),
    Suite("Turbine, a reference for 500 rows of 2013", lambda _: streams.visited(streams.turbine(), 9000, 500), 150),
    Suite("Ageing air sensors, CO", lambda _: streams.air("CO(GT)"), 95),
    Suite("Ageing air sensors, NO₂", lambda _: streams.air("NO2(GT)"), 120),
    Suite("The same, with 1 response in 20", lambda _: streams.referenced(streams.air("NO2(GT)"), 20), 95),
    Suite("Dust sensors at new sites", dust, 103),
    Suite("The same, with 1 response in 5", lambda third: streams.referenced(dust(third), 5), 84),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--third", type=int, choices=range(3), default=0, help="of the devices, as the target; the ceilings are for 0")
    parser.add_argument("--check", action="store_true", help="exit 1 if a suite is over its ceiling")
    args, excesses = parser.parse_args(), []
    print_head("Stream", f"z {HALF_LIFE:,}", "otstream")
    for suite in SUITES:
        s = suite.draw(args.third)
        z, ours = relative_errors(s, {"z": rolling_z_score(s, HALF_LIFE), "otstream": map_learning(args.otstream, s)}).values()
        print_row(suite.title, z, ours)
        if args.check and ours > suite.ceiling:
            excesses.append(f"{suite.title}: {ours:.1f} is over the ceiling of {suite.ceiling}")
    sys.exit("\n".join(excesses) or None)


if __name__ == "__main__":
    main()
