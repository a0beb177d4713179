"""Timing package ot, through bench/driver, in turn with a Python function on the same core."""

import contextlib
import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from harness import Run, require
from samples import Floats

T = TypeVar("T")
# A short call is repeated until a timing lasts about this long.
TIMING_SECONDS = 0.01


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this thread, and the processes that it starts, to some of the cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def timed(f: Callable[[], T], calls: int = 1) -> tuple[float, T]:
    """Return the CPU seconds of one call, and its result."""
    began = time.process_time()
    for _ in range(calls):
        result = f()
    return (time.process_time() - began) / calls, result


@dataclass
class Answer:
    seconds: float
    matrix: Floats
    trace: list[float]


@dataclass
class Library:
    run: Run
    driver: subprocess.Popen[str]

    def ask(self, **request: object) -> dict[str, Any]:
        assert self.driver.stdin and self.driver.stdout
        print(json.dumps(request), file=self.driver.stdin, flush=True)
        reply = self.driver.stdout.readline()
        require(reply != "", "the driver failed")
        return dict(json.loads(reply))

    def call(self, job: str, inputs: Mapping[str, Floats], **settings: object) -> Answer:
        """Prepare one of the driver's jobs, and run it once."""
        stored, out = {}, self.run.scratch / "out"
        for name, matrix in inputs.items():
            matrix.tofile(self.run.scratch / name)
            stored[name] = {"path": str(self.run.scratch / name), "columns": matrix.shape[-1]}
        reply = self.ask(job=job, calls=1, inputs=stored, out=str(out), **settings)
        return Answer(reply["Seconds"], np.fromfile(out).reshape(-1, reply["Columns"]), reply["Trace"] or [])

    def again(self, calls: int = 1) -> float:
        """Return the CPU seconds of one more call of the last job."""
        return float(self.ask(calls=calls)["Seconds"])

    def race(self, peer: Callable[[], object], first: Sequence[float], seconds: float) -> tuple[float, float]:
        """Return the best times of the last job and of the peer, given their first, after turns of about seconds in all."""
        ours, theirs = first
        deadline = time.monotonic() + self.run.pick(seconds, 0)
        while True:
            ours = min(ours, self.again(math.ceil(TIMING_SECONDS / ours)))
            if time.monotonic() + theirs > deadline:
                return ours, theirs
            theirs = min(theirs, timed(peer, math.ceil(TIMING_SECONDS / theirs))[0])


@contextlib.contextmanager
def library(run: Run) -> Iterator[Library]:
    program = run.program("bench/driver")
    with on_cores(1), subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        yield Library(run, driver)


def milliseconds(ours: float, theirs: float) -> str:
    return f"{1000 * ours:,.3f} ms against {1000 * theirs:,.3f}"
