"""Score a fleet of two workers on the gas sensor data, with Python at both ends.

Classifiers frozen on batch 1 are scored on batches 2 to 10 as they come out of
the mapped topic, beside rolling z-scores of the same stream. The cross-talk
stream is batch 7 with its sensors leaking into each other. The data is found
through OTSTREAM_DATA. Exits 1 if a row is lost or the accuracy is under --floor.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import Consumer, Producer, TopicPartition
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
PARTITIONS = 4
NAMES = [f"f{j:03d}" for j in range(128)]
PATIENCE = 300


@dataclass
class Stream:
    target: Floats
    target_labels: Integers
    source: Floats
    labels: Integers
    # Rows of one period are scored together; -1 is not scored.
    periods: Integers


def read_batch(number: int) -> tuple[Floats, Integers]:
    table = pq.read_table(Path(os.environ["OTSTREAM_DATA"], "gas", f"batch{number:02d}.parquet"))
    return np.column_stack([table[name] for name in NAMES]), table["label"].to_numpy()


def gas(shuffle: bool, rng: np.random.Generator) -> Stream:
    xs, ys, periods = [], [], []
    for number in range(2, 11):
        x, y = read_batch(number)
        order = rng.permutation(len(y)) if shuffle else np.arange(len(y))
        xs.append(x[order])
        ys.append(y[order])
        periods.append(np.full(len(y), number))
    return Stream(*read_batch(1), np.vstack(xs), np.concatenate(ys), np.concatenate(periods))


def crosstalk(strength: float, rng: np.random.Generator) -> Stream:
    """A third of the rows is the target, a third streams four times, and the rest is scored."""
    x, y = read_batch(7)
    x = StandardScaler().fit_transform(x)
    mixing = np.eye(16) + rng.normal(scale=strength / 4, size=(16, 16))
    leaked = np.einsum("nsk,st->ntk", x.reshape(-1, 16, 8), mixing).reshape(-1, 128) + rng.normal(size=128)
    train, live, probe = np.array_split(rng.permutation(len(y)), 3)
    order = np.concatenate([*(rng.permutation(live) for _ in range(4)), probe])
    periods = np.where(np.arange(len(order)) < 4 * len(live), -1, 0)
    return Stream(x[train], y[train], leaked[order], y[order], periods)


def message(x: Floats, **others: Integers) -> bytes:
    batch = pa.record_batch({**dict(zip(NAMES, x.T, strict=True)), **others})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def produce(args: argparse.Namespace, name: str, s: Stream, rng: np.random.Generator) -> None:
    producer = Producer({"bootstrap.servers": args.brokers})
    for rows in np.array_split(np.arange(len(s.target)), 4):
        producer.produce(f"{name}.target", message(s.target[rows], label=s.target_labels[rows]))
    for first in range(0, len(s.source), args.rows):
        rows = np.arange(first, min(first + args.rows, len(s.source)))
        keys = s.labels[rows] if args.keys == "class" else np.full(len(rows), rng.integers(1 << 30))
        for key in np.unique(keys):
            part = rows[keys == key]
            producer.produce(f"{name}.source", message(s.source[part], row=part), key=str(key))
        # Rows that were recorded at different times have different timestamps.
        time.sleep(max(0.001, args.rows / args.rate))
    if producer.flush(PATIENCE):
        sys.exit("the producer could not deliver")


@contextlib.contextmanager
def fleet(args: argparse.Namespace, name: str) -> Iterator[None]:
    command = [args.otstream, "run", "--brokers", args.brokers, "--name", name, "--label", "label"]
    command += [f"--set={setting}" for setting in ["log.level=error", *args.set]]
    workers = [subprocess.Popen(command) for _ in range(2)]
    try:
        yield
    finally:
        for worker in workers:
            worker.terminate()
        codes = [worker.wait() for worker in workers]
    if any(codes):
        sys.exit(f"the workers exited with {codes}")


def await_topic(brokers: str, topic: str) -> None:
    producer, deadline = Producer({"bootstrap.servers": brokers}), time.monotonic() + PATIENCE
    while topic not in producer.list_topics(timeout=PATIENCE).topics:
        if time.monotonic() > deadline:
            sys.exit(f"{topic} was not created")
        time.sleep(0.1)


def consume(brokers: str, topic: str, shape: tuple[int, ...]) -> tuple[Floats, dict[str, set[int]]]:
    """Return the mapped rows, and the partitions that each model served."""
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, p, 0) for p in range(PARTITIONS)])
    mapped, served = np.full(shape, np.nan), defaultdict(set)
    while np.isnan(mapped[:, 0]).any():
        record = consumer.poll(PATIENCE)
        if record is None or record.error():
            sys.exit(f"{np.isnan(mapped[:, 0]).sum()} rows did not come out")
        table = pa.ipc.open_stream(record.value()).read_all()
        mapped[table["row"].to_numpy()] = np.column_stack([table[name] for name in NAMES])
        served[str(dict(record.headers() or [])["otstream-model"])].add(record.partition() or 0)
    consumer.close()
    return mapped, served


def rolling_z_score(s: Stream, half_life: int) -> Floats:
    """Standardise each row by the rows up to it, then give it the target's scale."""
    out, mean, variance, weight = np.empty_like(s.source), np.zeros(128), np.zeros(128), 0.0
    for i, row in enumerate(s.source):
        weight = weight * 0.5 ** (1 / half_life) + 1
        variance = (1 - 1 / weight) * (variance + (row - mean) ** 2 / weight)
        mean = mean + (row - mean) / weight
        out[i] = (row - mean) / np.sqrt(np.where(variance > 0, variance, 1))
    return np.asarray(out * s.target.std(0) + s.target.mean(0))


def accuracies(s: Stream, streams: dict[str, Floats]) -> dict[str, float]:
    """The mean over periods, and over a nearest-neighbour and a logistic classifier."""
    kinds = KNeighborsClassifier(1), LogisticRegression(max_iter=500)
    frozen = [make_pipeline(StandardScaler(), kind).fit(s.target, s.target_labels) for kind in kinds]
    periods = [s.periods == period for period in np.unique(s.periods[s.periods >= 0])]
    return {
        name: 100 * float(np.mean([c.score(x[rows], s.labels[rows]) for c in frozen for rows in periods]))
        for name, x in streams.items()
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--stream", choices=["shuffled", "recorded", "crosstalk"], default="shuffled")
    parser.add_argument("--strength", type=float, default=1.0, help="of the cross-talk")
    parser.add_argument("--keys", choices=["random", "class"], default="random")
    parser.add_argument("--backlog", action="store_true", help="publish everything before the workers start")
    parser.add_argument("--rate", type=float, default=np.inf, help="most rows a second")
    parser.add_argument("--rows", type=int, default=64, help="in a message")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--floor", type=float, default=0)
    parser.add_argument("--set", action="append", default=[], help="a worker's setting, as key=value")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    rng, name = np.random.default_rng(args.seed), f"accuracy-{uuid.uuid4().hex[:8]}"
    s = crosstalk(args.strength, rng) if args.stream == "crosstalk" else gas(args.stream == "shuffled", rng)
    with contextlib.ExitStack() as running:
        running.enter_context(fleet(args, name))
        await_topic(args.brokers, f"{name}.models")
        if args.backlog:
            running.close()
        produce(args, name, s, rng)
        if args.backlog:
            running.enter_context(fleet(args, name))
        began = time.monotonic()
        mapped, served = consume(args.brokers, f"{name}.mapped", s.source.shape)
        took = time.monotonic() - began
    streams = {"unadapted": s.source, **{f"z-score {h}": rolling_z_score(s, h) for h in (128, 512, 2048)}}
    scores = accuracies(s, {**streams, "otstream": mapped})
    print(", ".join(f"{method} {score:.1f}" for method, score in scores.items()))
    # A worker owns two of the four partitions, so a model seen on three was used by both.
    shared = sum(len(partitions) > PARTITIONS // 2 for partitions in served.values())
    print(f"all {len(mapped)} rows came out, {took:.1f} s after the last went in; {len(served)} models, {shared} used by both workers")
    sys.exit(0 if scores["otstream"] >= args.floor else 1)


if __name__ == "__main__":
    main()
