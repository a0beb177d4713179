"""Maps a stream with the otstream binary: as a file, or through two workers on Kafka."""

import argparse
import contextlib
import json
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
from confluent_kafka.admin import AdminClient, OffsetSpec
from streams import Floats, Integers, Stream, from_table, names, to_table

PARTITIONS = 4
WORKERS = 2
PATIENCE = 300


def call(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def map_file(binary: str, x: Floats, *flags: str | Path, **others: pa.Array | None) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        raw, mapped = Path(folder, "raw.parquet"), Path(folder, "mapped.parquet")
        pq.write_table(to_table(x, **others), raw)
        call(binary, "map", "--in", raw, "--out", mapped, *flags)
        out = from_table(pq.read_table(mapped), names(x))
    if len(out) != len(x):
        sys.exit(f"{len(x)} rows went in, and {len(out)} came out")
    return out


def map_learning(binary: str, s: Stream, *flags: str) -> Floats:
    """Map the source in its order, with default settings and only the source labels that are revealed."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "target.parquet")
        pq.write_table(to_table(s.target, label=s.target_labels, device=s.target_devices), target)
        by = [] if s.devices is None else ["--by", "device"]
        labels = None if s.revealed is None else pa.array(s.labels, mask=~s.revealed)
        outcome = "--response" if s.numeric else "--label"
        return map_file(binary, s.source, "--learn", "--target", target, outcome, "label", *by, *flags, label=labels, device=s.devices)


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
    # Messages that came out again, and were dropped.
    repeats: int = 0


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
        self.admin = AdminClient({"bootstrap.servers": args.brokers})
        self.processes: list[subprocess.Popen[bytes]] = []

    def map(self, s: Stream, bursts: Iterable[list[Message]]) -> Output:
        """Publish the target and the source's messages, of which those in a burst are of one moment."""
        with contextlib.ExitStack() as running:
            running.enter_context(self.workers())
            wait_until("the topics exist", lambda: f"{self.name}.models" in self.admin.list_topics(timeout=PATIENCE).topics)
            if self.args.backlog:
                running.close()
            else:
                self.await_rebalance()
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

    def learned_rows(self) -> dict[str, int]:
        """Return how many rows each stored key has learned from."""
        return {k["key"]: k["rows"] for k in json.loads(call(self.args.otstream, "model", "keys", "--json", "--limit=0", *self.flags))}

    def start_worker(self) -> None:
        command = [self.args.otstream, "run", *self.flags, *(["--label", "label"] if self.labelled else [])]
        command += [f"--set={setting}" for setting in ["log.level=error", *self.args.set]]
        self.processes.append(subprocess.Popen(command))

    def kill_worker(self) -> None:
        worker = self.processes.pop()
        if worker.poll() is not None:
            sys.exit(f"a worker exited with {worker.returncode}")
        worker.kill()
        worker.wait()

    def await_rebalance(self) -> None:
        wait_until("the running workers, and no others, have partitions", lambda: self.owners() == len(self.processes))

    def await_output(self, messages: int) -> None:
        latest = {TopicPartition(f"{self.name}.mapped", p): OffsetSpec.latest() for p in range(PARTITIONS)}
        wait_until(
            f"{messages} messages are mapped",
            lambda: sum(end.result().offset for end in self.admin.list_offsets(latest).values()) >= messages,
        )

    @contextlib.contextmanager
    def workers(self) -> Iterator[None]:
        try:
            for _ in range(WORKERS):
                self.start_worker()
            yield
        finally:
            workers, self.processes = self.processes, []
            for worker in workers:
                worker.terminate()
            codes = [worker.wait() for worker in workers]
        if any(codes):
            sys.exit(f"the workers exited with {codes}")

    def owners(self) -> int:
        described = self.admin.describe_consumer_groups([self.name])[self.name]
        if described.exception():  # the group does not exist yet
            return 0
        return sum(bool(member.assignment.topic_partitions) for member in described.result().members)

    def produce(self, s: Stream, bursts: Iterable[list[Message]]) -> None:
        producer = Producer({"bootstrap.servers": self.args.brokers, "enable.idempotence": True, "log_level": 3})
        for rows in np.array_split(np.arange(len(s.target)), 4):
            labels = {"label": s.target_labels[rows]} if self.labelled else {}
            producer.produce(f"{self.name}.target", encode(to_table(s.target[rows], **labels)))
        for burst in bursts:
            for m in burst:
                revealed = None if s.revealed is None else pa.array(s.labels[m.rows], mask=~s.revealed[m.rows])
                table = to_table(s.source[m.rows], row=m.rows, device=None if s.devices is None else s.devices[m.rows], label=revealed)
                producer.produce(f"{self.name}.source", encode(table), key=m.key, partition=m.partition)
            # Rows that were recorded at different times have different timestamps.
            time.sleep(0.001 if self.args.backlog else max(0.001, sum(len(m.rows) for m in burst) / self.args.rate))
        if producer.flush(PATIENCE):
            sys.exit("the producer could not deliver")

    def consume(self, s: Stream) -> Output:
        topic, out, began = f"{self.name}.mapped", Output(np.empty_like(s.source)), time.monotonic()
        consumer = Consumer({"bootstrap.servers": self.args.brokers, "group.id": topic, "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, p, 0) for p in range(PARTITIONS)])
        seen: set[tuple[object, object]] = set()
        while len(out.versions) < len(s.source):
            record = consumer.poll(PATIENCE)
            if record is None or record.error():
                sys.exit(f"{len(s.source) - len(out.versions)} rows did not come out")
            headers = dict(record.headers() or [])
            if (piece := (headers["otstream-origin"], headers.get("otstream-part"))) in seen:
                out.repeats += 1
                continue
            seen.add(piece)
            table, header = pa.ipc.open_stream(record.value()).read_all(), headers["otstream-model"]
            rows, version = table["row"].to_pylist(), header.decode() if isinstance(header, bytes) else str(header)
            if not out.versions.keys().isdisjoint(rows):
                sys.exit(f"some rows came out twice, the second time from {piece}")
            out.rows[rows] = from_table(table, names(s.source))
            out.versions.update(dict.fromkeys(rows, version))
            out.served[version].add(record.partition() or 0)
        out.seconds = time.monotonic() - began
        consumer.close()
        return out
