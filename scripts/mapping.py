"""Maps a stream with the otstream binary: as a file, or through two workers on Kafka."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from streams import Floats, Integers, Stream, from_table, names, to_table

PARTITIONS = 4
WORKERS = 2
PATIENCE = 300


def call(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def map_file(binary: str, x: Floats, *flags: str | Path) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        raw, mapped = Path(folder, "raw.parquet"), Path(folder, "mapped.parquet")
        pq.write_table(to_table(x), raw)
        call(binary, "map", "--in", raw, "--out", mapped, *flags)
        out = from_table(pq.read_table(mapped), names(x))
    if len(out) != len(x):
        sys.exit(f"{len(x)} rows went in, and {len(out)} came out")
    return out


def map_learning(binary: str, s: Stream) -> Floats:
    """Map the source in its order, with default settings and no source label."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "target.parquet")
        pq.write_table(to_table(s.target, label=s.target_labels), target)
        return map_file(binary, s.source, "--learn", "--target", target, "--label", "label")


@dataclass
class Message:
    """Some source rows, by number, and where they go: to a partition, or else by their key."""

    rows: Integers
    key: str | None = None
    partition: int = -1


@dataclass
class Output:
    rows: Floats
    # The model that mapped each row, by the row's number, and the partitions that each model served.
    versions: dict[int, str] = field(default_factory=dict)
    served: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    # From the last row in to the last row out.
    seconds: float = 0


def add_fleet_arguments(parser: argparse.ArgumentParser, rate: float) -> None:
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--backlog", action="store_true", help="publish everything before the workers start")
    parser.add_argument("--rate", type=float, default=rate, help="most rows a second")
    parser.add_argument("--set", action="append", default=[], help="a worker's setting, as key=value")


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting until {what}")
        time.sleep(0.1)


class Fleet:
    """A new fleet, for one stream. It takes the arguments of add_fleet_arguments."""

    def __init__(self, args: argparse.Namespace, labelled: bool = True) -> None:
        self.args, self.labelled, self.name = args, labelled, f"accuracy-{uuid.uuid4().hex[:8]}"
        self.flags = ["--brokers", args.brokers, "--name", self.name]

    def map(self, s: Stream, bursts: Iterable[list[Message]]) -> Output:
        """Publish the target and the source's messages, of which those in a burst are of one moment."""
        with contextlib.ExitStack() as running:
            running.enter_context(self.workers())
            admin = AdminClient({"bootstrap.servers": self.args.brokers})
            wait_until("the topics exist", lambda: f"{self.name}.models" in admin.list_topics(timeout=PATIENCE).topics)
            if self.args.backlog:
                running.close()
            else:
                wait_until("every worker has partitions", lambda: self.owners(admin) == WORKERS)
            self.produce(s, bursts)
            if self.args.backlog:
                running.enter_context(self.workers())
            return self.consume(s)

    def map_frozen(self, version: str, x: Floats) -> Floats:
        """Map rows with one of the models that the fleet made."""
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.arrow")
            call(self.args.otstream, "model", "get", version, "--out", model, *self.flags)
            return map_file(self.args.otstream, x, "--model", model)

    @contextlib.contextmanager
    def workers(self) -> Iterator[None]:
        command = [self.args.otstream, "run", *self.flags, *(["--label", "label"] if self.labelled else [])]
        command += [f"--set={setting}" for setting in ["log.level=error", *self.args.set]]
        workers = [subprocess.Popen(command) for _ in range(WORKERS)]
        try:
            yield
        finally:
            for worker in workers:
                worker.terminate()
            codes = [worker.wait() for worker in workers]
        if any(codes):
            sys.exit(f"the workers exited with {codes}")

    def owners(self, admin: AdminClient) -> int:
        described = admin.describe_consumer_groups([self.name])[self.name]
        if described.exception():  # the group does not exist yet
            return 0
        return sum(bool(member.assignment.topic_partitions) for member in described.result().members)

    def produce(self, s: Stream, bursts: Iterable[list[Message]]) -> None:
        producer = Producer({"bootstrap.servers": self.args.brokers})
        for rows in np.array_split(np.arange(len(s.target)), 4):
            labels = {"label": s.target_labels[rows]} if self.labelled else {}
            producer.produce(f"{self.name}.target", encode(to_table(s.target[rows], **labels)))
        for burst in bursts:
            for m in burst:
                producer.produce(f"{self.name}.source", encode(to_table(s.source[m.rows], row=m.rows)), key=m.key, partition=m.partition)
            # Rows that were recorded at different times have different timestamps.
            time.sleep(0.001 if self.args.backlog else max(0.001, sum(len(m.rows) for m in burst) / self.args.rate))
        if producer.flush(PATIENCE):
            sys.exit("the producer could not deliver")

    def consume(self, s: Stream) -> Output:
        topic, out, began = f"{self.name}.mapped", Output(np.empty_like(s.source)), time.monotonic()
        consumer = Consumer({"bootstrap.servers": self.args.brokers, "group.id": topic, "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, p, 0) for p in range(PARTITIONS)])
        while len(out.versions) < len(s.source):
            record = consumer.poll(PATIENCE)
            if record is None or record.error():
                sys.exit(f"{len(s.source) - len(out.versions)} rows did not come out")
            table = pa.ipc.open_stream(record.value()).read_all()
            header = dict(record.headers() or [])["otstream-model"]
            rows, version = table["row"].to_pylist(), header.decode() if isinstance(header, bytes) else str(header)
            out.rows[rows] = from_table(table, names(s.source))
            out.versions.update(dict.fromkeys(rows, version))
            out.served[version].add(record.partition() or 0)
        out.seconds = time.monotonic() - began
        consumer.close()
        return out
