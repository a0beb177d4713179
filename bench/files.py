"""A Parquet backfill, against pyarrow with NumPy."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peer_backfill
import pyarrow as pa
import pyarrow.parquet as pq
import samples
from harness import Run, heading, require, require_close, show
from library import on_cores
from samples import Floats
from tables import TOLERANCES, to_batch, to_matrix, write_model


def read(path: Path) -> Floats:
    return np.vstack([to_matrix(batch) for batch in pq.read_table(path).to_batches()])


def race(run: Run, folder: Path, case: str, x: Floats, layout: str) -> None:
    model, source, ours, theirs = (folder / name for name in ("model.arrow", "in.parquet", "ours.parquet", "theirs.parquet"))
    program, t = run.program("cmd/otstream"), samples.drift(x.shape[1])
    write_model(model, t, layout)
    pq.write_table(pa.table(to_batch(x, layout)), source)

    os.sync()  # or the disk would still be taking the input

    def both(cores: int) -> tuple[float, float]:
        for stale in (ours, theirs):
            stale.unlink(missing_ok=True)
        with on_cores(cores):
            began = time.perf_counter()
            subprocess.run([program, "map", "--model", model, "--in", source, "--out", ours], check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - began
            return seconds, float(subprocess.check_output([sys.executable, peer_backfill.__file__, model, source, theirs]))

    best = np.min([[both(1), both(2)] for _ in range(run.pick(3, 1))], axis=0)
    for output in (ours, theirs):
        require_close(f"{case}, {output.name}", read(output), t(x), TOLERANCES[layout])
    for cores, (mine, python) in zip(("one core", "two cores"), best, strict=True):
        show(f"{case}: {cores}", python / mine, f"{mine:.2f} s against {python:.2f}", 1)
    sizes = f"{ours.stat().st_size >> 20} MiB written, against {theirs.stat().st_size >> 20}"
    show(f"{case}: two cores to one", best[0, 0] / best[1, 0], sizes, 1.7)


def backfill(run: Run) -> None:
    heading("Parquet backfill: wall-clock time, against pyarrow with NumPy")
    shapes = [("clusters", 16, "columns"), (samples.kinds()[-1], 128, "columns"), ("clusters", 128, "vector")]
    # A slow disk bounds both contenders, so the files are also kept in memory.
    places = {"disk": run.scratch, "memory": Path("/dev/shm")}
    for (kind, d, layout), place in itertools.product(run.pick(shapes, shapes[:1]), places):
        if run.wants(case := f"{kind}, {d} features, {layout}, {place}"):
            with tempfile.TemporaryDirectory(dir=places[place]) as folder:
                race(run, Path(folder), case, samples.draw(kind, run.pick(1 << 26, 1 << 16) // d, d, np.random.default_rng(d)), layout)


def history(run: Run) -> None:
    heading("map --learn under steady drift: wall-clock time, against map")
    for d in run.pick([16, 128], [16]):
        if not run.wants(case := f"{d} features"):
            continue
        rng, program = np.random.default_rng(d), run.program("cmd/otstream")
        truth = samples.draw("clusters", run.pick(1 << 27, 1 << 19) // d, d, rng)
        sent = samples.drift(d)(truth)
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            model, source, target, out = (Path(folder, name) for name in ("model.arrow", "in.parquet", "target.parquet", "out.parquet"))
            write_model(model, samples.drift(d), "columns")
            for path, x in ((source, sent), (target, samples.draw("clusters", 2048, d, rng))):
                pq.write_table(pa.table(to_batch(x, "columns")), path)
            best = [np.inf, np.inf]
            for _ in range(run.pick(3, 1)):
                for k, flags in enumerate([["--model", str(model)], ["--learn", "--target", str(target), "--ignore", "id"]]):
                    out.unlink(missing_ok=True)
                    began = time.perf_counter()
                    subprocess.run([program, "map", *flags, "--in", source, "--out", out], check=True, capture_output=True)
                    best[k] = min(best[k], time.perf_counter() - began)
            left = float(np.linalg.norm(read(out) - truth) / np.linalg.norm(sent - truth))
        require(left < 0.5, f"{case}: map --learn left {left:.2f} of the drift")
        show(case, best[0] / best[1], f"{best[1]:.2f} s against {best[0]:.2f}; drift left {left:.2f}", 0.5)
