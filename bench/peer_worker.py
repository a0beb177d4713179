"""The worker in Python, on confluent-kafka, pyarrow, NumPy and POT.

Usage: peer_worker.py BROKERS GROUP SOURCE OUTPUT (MODEL.arrow | TARGET.npy [COLUMN])

It applies the model, or learns one onto the target's rows. With a column, it keeps
a rolling z-score for each of that column's values instead. It delivers at least
once, and on SIGTERM prints its CPU seconds, less the interpreter's start and exit.
"""

import signal
import sys
import threading
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from samples import Affine, Floats
from tables import Mapper, decode, encode, read_model, to_matrix, with_columns

import ot

SPLIT_ROWS, REFIT_ROWS, HALF_LIFE, PULL = 256, 2048, 2048, 3.0
# The same learner, in otstream's settings. The staleness bound makes it solve every split.
SETTINGS = [
    *("learn.prior=feature", "learn.scale=feature", "learn.debias=true", "learn.coupling=exact"),
    *(f"learn.split_rows={SPLIT_ROWS}", f"learn.half_life={HALF_LIFE}", f"learn.pull={PULL}"),
    *(f"refit_rows={REFIT_ROWS}", f"max_staleness={REFIT_ROWS}"),
]
PRIOR_ROWS = 16
MESSAGE_BYTES = 16 << 20
DELIVERY_BYTES = 8 << 20


class Learner:
    """Debiased exact couplings of splits, and a ridge refit toward the per-feature prior."""

    def __init__(self, target: Floats) -> None:
        features = target.shape[1]
        self.mean, self.scale = target.mean(0), target.std(0)
        self.target = (target - self.mean) / self.scale
        self.rng, self.weights = np.random.default_rng(0), ot.unif(SPLIT_ROWS)
        # Faded sums of [x, 1] times [x, 1, goal].
        self.sums = np.zeros((features + 1, 2 * features + 1))
        self.standard: Affine | None = None

    def partners(self, mapped: Floats, others: Floats) -> Floats:
        return others[np.asarray(ot.emd(self.weights, self.weights, ot.dist(mapped, others)).argmax(1))]

    def learn(self, x: Floats) -> Affine:
        """Take in REFIT_ROWS rows, and return the new map."""
        d = x.shape[1]
        x = self.rng.permutation(x)
        current = self.standard or Affine(x.mean(0), np.diag(1 / x.std(0)), np.zeros(d))
        splits = np.split(current(x), len(x) // SPLIT_ROWS)
        goals = [
            p + self.partners(p, self.rng.choice(self.target, SPLIT_ROWS, replace=False)) - self.partners(p, splits[k - 1])
            for k, p in enumerate(splits)
        ]
        columns = np.column_stack([x, np.ones(len(x)), np.vstack(goals)])
        self.sums = self.sums * 0.5 ** (len(x) / HALF_LIFE) + columns[:, : d + 1].T @ columns
        means = self.sums[d] / self.sums[d, d]
        moments = self.sums[:d] / self.sums[d, d] - np.outer(means[:d], means)
        variances = moments.diagonal()
        matrix = np.linalg.solve(moments[:, :d] + PULL * np.diag(variances), moments[:, d + 1 :] + PULL * np.diag(np.sqrt(variances)))
        self.standard = Affine(means[:d], matrix, means[d + 1 :])
        return Affine(means[:d], matrix * self.scale, means[d + 1 :] * self.scale + self.mean)


class ZScores:
    """A rolling z-score for each key, which gives its rows the target's means and deviations."""

    def __init__(self, target: Floats, column: str) -> None:
        self.column, self.mean, self.scale = column, target.mean(0), target.std(0)
        self.slots: dict[str, int] = {}
        # A row for each slot, with the faded sums of [1, x, x²]. They start as PRIOR_ROWS of the target's rows.
        self.prior = PRIOR_ROWS * np.concatenate([[1], self.mean, (target**2).mean(0)])
        self.sums = self.prior[None].copy()

    def __call__(self, batch: pa.RecordBatch, x: Floats) -> pa.RecordBatch:
        if not np.isfinite(x).all():
            raise ValueError("a feature is not finite")
        slots = np.array([self.slots.setdefault(key, len(self.slots)) for key in batch[self.column].to_pylist()])
        if len(self.slots) > len(self.sums):
            self.sums = np.vstack([self.sums, np.tile(self.prior, (len(self.slots), 1))])
        sums, waiting, d = np.column_stack([np.ones(len(x)), x, x * x]), np.arange(len(x)), x.shape[1]
        # Each pass takes the next row of every key at once.
        while len(waiting):
            keys, first = np.unique(slots[waiting], return_index=True)
            rows, waiting = waiting[first], np.delete(waiting, first)
            self.sums[keys] = sums[rows] = sums[rows] + 0.5 ** (1 / HALF_LIFE) * self.sums[keys]
        moments = sums[:, 1:] / sums[:, :1]
        mean, square = moments[:, :d], moments[:, d:]
        return with_columns(batch, ((x - mean) / np.sqrt(square - mean * mean) * self.scale + self.mean).T)


def raise_fault(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)


def main(brokers: str, group: str, source: str, output: str, path: str, by: str = "") -> None:
    pa.array(np.zeros(1))  # imports pandas, if that is installed
    began = time.process_time()
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    learner = Learner(np.load(path)) if path.endswith(".npy") and not by else None
    mapper: Callable[[pa.RecordBatch, Floats], pa.RecordBatch] | None = None
    if not learner:
        mapper = ZScores(np.load(path), by) if by else Mapper(read_model(path))
    consumer = Consumer({
        "bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest",
        "enable.auto.commit": False, "fetch.queue.backoff.ms": 10,
    })  # fmt: skip
    producer = Producer({
        "bootstrap.servers": brokers, "acks": "all", "message.max.bytes": MESSAGE_BYTES,
        "delivery.report.only.error": True, "on_delivery": raise_fault,
    })  # fmt: skip
    consumer.subscribe([source])
    count = 1
    while not stop.is_set():
        messages = consumer.consume(count, 0.05)
        for m in messages:
            raise_fault(m.error(), m)
            batch = decode(m.value() or b"")
            x = to_matrix(batch)
            # The first message is learned before it is mapped, and the others after.
            learned = Mapper(learner.learn(x)) if learner else mapper
            mapper = mapper or learned
            assert mapper
            origin = f"{source}/{m.partition()}/{m.offset()}"
            producer.produce(
                output, encode(mapper(batch, x)), m.key(), m.partition() or 0, timestamp=m.timestamp()[1],
                headers=[("otstream-model", "python"), ("otstream-origin", origin)],
            )  # fmt: skip
            mapper = learned
        if messages:
            producer.flush()
            consumer.commit()
            count = max(1, DELIVERY_BYTES // len(messages[0]))
    consumer.close()
    print(time.process_time() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
