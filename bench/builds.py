"""This build against another, as after a change that should cost no speed."""

import subprocess
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import peer_worker
import pyarrow as pa
import pyarrow.parquet as pq
import samples
from cluster import Cluster
from harness import Run, heading, note, show
from streams import ROWS, Stream, stream
from tables import to_batch, write_model


def compare(run: Run, case: str, speed: Callable[[str], float]) -> None:
    """Show the median ratio of pairs of passes, in which the builds take turns to go first."""
    programs, ratios = [run.program("cmd/otstream"), str(run.against)], []
    for pair in range(run.pick(7, 1)):
        speeds = {k: speed(programs[k]) for k in (pair % 2, 1 - pair % 2)}
        ratios.append(speeds[0] / speeds[1])
    show(case, median(ratios), f"from {min(ratios):.2f} to {max(ratios):.2f}")


def worker_speed(s: Stream, settings: list[str], by_cpu: bool, program: str) -> float:
    outcome = s.drain(lambda output: [program, *s.otstream(*settings)(output)[1:]])
    return outcome.per_cpu_second if by_cpu else outcome.per_second


def command_speed(arguments: list[str], program: str) -> float:
    began = time.perf_counter()
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return 1 / (time.perf_counter() - began)


def workers(run: Run, cluster: Cluster) -> None:
    cases = [
        ("mapping 2,048 rows of 16, per CPU-second", 16, ROWS, 4000, None, True),
        ("mapping 2,048 rows of 128, per CPU-second", 128, ROWS, 500, None, True),
        ("mapping one row of 16, per CPU-second", 16, 1, 60_000, None, True),
        ("learning from every split, per CPU-second", 16, ROWS, 80, list(peer_worker.SETTINGS), True),
        ("a backlog of 100-row messages at defaults", 16, 100, 1200, [], False),
        ("a backlog of one-row messages at defaults", 16, 1, 30_000, [], False),
    ]
    for case, features, rows, messages, settings, by_cpu in cases:
        if run.wants(case):
            with stream(run, cluster, "clusters", features, rows) as s:
                s.fill(run.pick(messages, min(messages, 2 * ROWS // rows + 8)))
                chosen = ["map_only=true", f"model={s.model()}"] if settings is None else settings
                compare(run, case, partial(worker_speed, s, chosen, by_cpu))


def files(run: Run) -> None:
    model, large, small, target, out = (str(run.scratch / name) for name in ("m.arrow", "l.parquet", "s.parquet", "t.parquet", "o.parquet"))
    rng, drift = np.random.default_rng(1), samples.drift(16)
    write_model(run.scratch / "m.arrow", drift, "columns")
    for path, rows in ((large, run.pick(1 << 22, ROWS)), (small, run.pick(1 << 17, ROWS)), (target, ROWS)):
        x = samples.draw("clusters", rows, 16, rng)
        pq.write_table(pa.table(to_batch(x if path == target else drift(x), "columns")), path)
    commands = {
        "map on Parquet": ["map", "--model", model, "--in", large, "--out", out],
        "map --learn": ["map", "--learn", "--target", target, "--ignore", "id", "--in", small, "--out", out],
        "fit": ["fit", "--source", small, "--target", target, "--ignore", "id", "--out", model + ".fitted"],
    }
    for case, arguments in commands.items():
        if run.wants(case):
            compare(run, case, partial(command_speed, arguments))


def against(run: Run, cluster: Cluster) -> None:
    heading("This build against another: in wall-clock time, unless it says otherwise")
    if run.against is None:
        note("skipped", "give --against BINARY")
        return
    workers(run, cluster)
    files(run)
