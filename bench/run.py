"""Run otstream and its peers in turn on the same inputs, check that they agree, and print the ratios.

It exits with 1 if answers disagree. A ratio under its floor is only marked, as
timings depend on the machine. docs/results.md has the method.
"""

import os

# OpenBLAS reads these as it loads. It gets one thread, and its own choice of kernels.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import signal
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import builds
import catch_up
import cluster
import couplings
import delivery
import events
import files
import joint
import keys
import maps
import samples
import streams
import threadpoolctl
from harness import Failure, Run

LOCAL = {
    "joint": joint.fit,
    "exact": couplings.exact,
    "sinkhorn": couplings.sinkhorn,
    "apply": maps.apply,
    "backfill": files.backfill,
    "history": files.history,
}
ON_KAFKA = {
    "worker": streams.mapping,
    "events": events.mapping,
    "delivery": delivery.compare,
    "learning": streams.learning,
    "backlog": catch_up.backlog,
    "change": catch_up.change,
    "state": catch_up.state,
    "load": streams.load,
    "keys": keys.keys,
    "builds": builds.against,
}


def parse_arguments() -> argparse.Namespace:
    suites = [*LOCAL, *ON_KAFKA]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=suites, help=f"any of {', '.join(suites)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="tiny cases, which check the answers and time nothing well")
    parser.add_argument("--full", action="store_true", help="every joint fit of the grid, which takes about twenty minutes")
    parser.add_argument("--match", default="", metavar="REGEX", help="only the cases whose names match")
    parser.add_argument("--brokers", help="a Kafka cluster to fill with gigabytes (default: start one with scripts/kafka.sh)")
    parser.add_argument("--port", type=int, default=24000, help="the first of the 30 ports for the one that is started")
    parser.add_argument("--otstream", metavar="BINARY", help="the worker and backfill to measure (default: build them)")
    parser.add_argument("--against", metavar="BINARY", help="another build of otstream, for the suite builds")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(suites):
        parser.error(f"no suite is called {', '.join(sorted(unknown))}: choose from {', '.join(suites)}")
    return args


def describe_machine() -> None:
    print(", ".join(f"{name} {version(name)}" for name in ("POT", "scipy", "numpy", "pyarrow", "confluent-kafka")))
    kernels = {pool["architecture"] for pool in threadpoolctl.threadpool_info() if "architecture" in pool}
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}, OpenBLAS kernels: {', '.join(kernels)}")
    if "gas" not in samples.kinds():
        print("OTSTREAM_DATA is not set, so the gas set is skipped")


def main() -> None:
    args, began = parse_arguments(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    describe_machine()
    with tempfile.TemporaryDirectory(prefix="otstream-bench-") as scratch:
        run = Run(Path(scratch), args.quick, args.full, args.match, args.brokers, args.against)
        if args.otstream:
            run.programs["cmd/otstream"] = args.otstream
        for name in filter(args.suites.__contains__, LOCAL):
            LOCAL[name](run)
        if chosen := [suite for name, suite in ON_KAFKA.items() if name in args.suites]:
            with cluster.connect(run, args.port) as kafka:
                for suite in chosen:
                    suite(run, kafka)
    print(f"\nAll answers agree. It took {time.monotonic() - began:.0f} s, and the load is {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench: {failure}")
