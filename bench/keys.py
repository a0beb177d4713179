"""The suite of a map for each key: the worker's rate, stored state, memory and restore time."""

import contextlib
import time
import urllib.error
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import numpy as np
import pyarrow as pa
import samples
from cluster import PARTITIONS, PATIENCE, Cluster, started
from harness import Run, heading, note, require, require_close, show, show_cost
from streams import ROWS, Stream, free_port, metrics, rates
from tables import KEY, TOLERANCES, encode, to_batch

FEATURES, MESSAGE_ROWS = 16, 100
# Deviations of a key's log gains, and of its offsets in units of the target's deviations.
GAIN, OFFSET = 0.2, 1.0
BY = f"by={KEY}"


@contextlib.contextmanager
def keyed_stream(run: Run, cluster: Cluster, count: int, rows_per_key: int) -> Iterator[Stream]:
    """Yield a backlog in which a key stays in one partition, whose keys each send a row in every round, in a new order."""
    rng = np.random.default_rng(count)
    target = samples.draw("clusters", ROWS, FEATURES, rng)
    gains, offsets = rng.lognormal(sigma=GAIN, size=(count, FEATURES)), rng.normal(scale=OFFSET * target.std(0), size=(count, FEATURES))
    names = pa.array([f"device-{k:06d}" for k in range(count)])
    rounds = rng.permuted(np.tile(np.arange(count).reshape(PARTITIONS, 1, -1), (1, rows_per_key, 1)), axis=2)
    senders = rounds.reshape(PARTITIONS, -1, MESSAGE_ROWS).swapaxes(0, 1).reshape(-1, MESSAGE_ROWS)
    truth = np.split(samples.draw("clusters", senders.size, FEATURES, rng), len(senders))
    messages = [encode(to_batch(x * gains[k] + offsets[k], "columns", names.take(k))) for x, k in zip(truth, senders, strict=True)]
    with cluster.topic() as source_topic, cluster.topic() as target_topic:
        cluster.publish(target_topic, [encode(to_batch(target, "columns"))])
        s = Stream(run, cluster, "columns", truth, messages, target, source_topic, target_topic)
        s.fill(len(messages))
        yield s


def throughput(run: Run, cluster: Cluster) -> None:
    count, rows_per_key = run.pick((1000, 4000), (20, 200))
    case = f"{count:,} keys of {rows_per_key:,} rows"
    if not run.wants(case):
        return
    with keyed_stream(run, cluster, count, rows_per_key) as s:
        np.save(run.scratch / "target.npy", s.target)
        passes, written = [], []
        for _ in range(run.pick(3, 1)):
            with cluster.topic() as output:
                keyed = s.drain_into(output, s.otstream(BY))
                written.append(cluster.size(f"{output}.keys"))
            passes.append((keyed, s.drain(s.map_only()), s.drain(s.python(str(run.scratch / "target.npy"), KEY))))
    for keyed, mapped, z_scored in passes:
        require_close(f"{case}, map-only", mapped.last, samples.drift(FEATURES)(s.last()[0]), TOLERANCES["columns"])
        left = f"drift left {s.error(keyed):.2f} and {s.error(z_scored):.2f}"
    ours, alone, python = (median(o.per_cpu_second for o in outcomes) for outcomes in zip(*passes, strict=True))
    show(f"{case}: to map-only without keys", ours / alone, rates(ours, alone), 0.1)
    show(f"{case}: to Python's z-scores", ours / python, f"{rates(ours, python)}; {left}")
    state, source = median(written), sum(map(len, s.messages))
    show_cost(f"{case}: state written, to the source", state / source, "x", 0.2, f"{state / 1e6:,.1f} MB against {source / 1e6:,.1f}")


@dataclass
class Footprint:
    """A worker's peak resident memory, and the mean time that a partition's restore took."""

    peak_bytes: float
    restore_seconds: float


def restart(s: Stream, name: str, count: int) -> Footprint:
    """Start a worker of a fleet that has stopped, and stop it once it has all the keys back."""
    port, deadline = free_port(), time.monotonic() + PATIENCE
    seen: dict[str, float] = {}
    with started([*s.otstream(BY)(name), f"--http={port}"]) as worker:
        while seen.get("key_restore_seconds_count", 0) < PARTITIONS:
            require(worker.process.poll() is None and time.monotonic() < deadline, "the worker did not restore its keys")
            time.sleep(0.1)
            with contextlib.suppress(urllib.error.URLError):  # it may not listen yet
                seen = metrics(port)
        # One scrape reads the metrics at different moments.
        awake = metrics(port)["keys_awake"]
        worker.stop()
    require(awake == count, f"{awake:,.0f} of {count:,} keys were restored")
    return Footprint(worker.peak_bytes, seen["key_restore_seconds_sum"] / seen["key_restore_seconds_count"])


def footprint(run: Run, cluster: Cluster, count: int) -> Footprint | None:
    rows_per_key = 40
    case = f"{count:,} keys of {rows_per_key} rows"
    if not run.wants(case):
        return None
    with keyed_stream(run, cluster, count, rows_per_key) as s, cluster.topic() as output:
        learning = s.drain_into(output, s.otstream(BY))
        restarts = [restart(s, output, count) for _ in range(run.pick(3, 1))]
    restoring, seconds = max(r.peak_bytes for r in restarts), median(r.restore_seconds for r in restarts)
    peak = max(learning.peak_bytes, restoring)
    detail = f"{learning.peak_bytes / 1e6:,.0f} MB learning, {restoring / 1e6:,.0f} restoring; drift left {s.drift_left(learning):.2f}"
    show_cost(f"{case}: peak memory", peak / 1e9, "GB", 1, detail)
    note(f"{case}: a partition's restore", f"{seconds:7.3f}s")
    return Footprint(peak, seconds)


def keys(run: Run, cluster: Cluster) -> None:
    heading(f"The worker, with a map for each key: rows per CPU-second at {FEATURES} features, and what the keys cost")
    throughput(run, cluster)
    few, many = (footprint(run, cluster, count) for count in run.pick((10_000, 100_000), (40, 400)))
    if few and many:
        show_cost("ten times the keys: peak memory", many.peak_bytes / few.peak_bytes, "x", 10)
        show_cost("ten times the keys: restore time", many.restore_seconds / few.restore_seconds, "x", 10)
