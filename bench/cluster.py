"""Apache Kafka for the worker's suites: topics, backlogs, and a worker's run through one."""

import contextlib
import os
import re
import subprocess
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic
from harness import ROOT, Failure, Run, require
from peer_worker import MESSAGE_BYTES, raise_fault

PARTITIONS = 4
PATIENCE = 120


@dataclass
class Worker:
    process: subprocess.Popen[bytes]
    # The most resident memory that it had, once it has stopped.
    peak_bytes: int = 0

    def stop(self) -> float:
        """Return the CPU seconds that it used, or its own count of them if it prints one."""
        self.process.terminate()
        # wait4's ru_maxrss would include this process's memory, which the child had until its exec.
        while peak := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text()):
            self.peak_bytes = 1024 * int(peak[1])
            time.sleep(0.005)
        assert self.process.stdout
        counted = float(self.process.stdout.read() or 0)
        _, status, usage = os.wait4(self.process.pid, 0)
        require(status == 0, f"{self.process.args!r} ended with wait status {status}")
        return counted or usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def started(command: Sequence[str]) -> Iterator[Worker]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield Worker(process)
        finally:
            process.kill()


class Cluster:
    """Message i of a topic lies in partition i mod partitions, at offset i div partitions."""

    def __init__(self, brokers: str) -> None:
        self.brokers, self.partitions = brokers, PARTITIONS
        common: dict[str, Any] = {"bootstrap.servers": brokers, "message.max.bytes": MESSAGE_BYTES, "log_level": 3}
        self.admin = AdminClient(common)
        self.producer = Producer({**common, "linger.ms": 0, "on_delivery": raise_fault})
        self.consumer = Consumer(
            {**common, "group.id": "bench", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10}
        )

    @contextlib.contextmanager
    def with_partitions(self, partitions: int) -> Iterator[None]:
        before, self.partitions = self.partitions, partitions
        try:
            yield
        finally:
            self.partitions = before

    @contextlib.contextmanager
    def topic(self, times: str = "LogAppendTime") -> Iterator[str]:
        """Yield a new topic, whose times are by default the broker's. It is deleted with all topics that extend its name."""
        name = f"bench-{uuid.uuid4().hex[:8]}"
        settings = {
            "max.message.bytes": str(MESSAGE_BYTES),
            "message.timestamp.type": times,
            "file.delete.delay.ms": "0",
        }
        self.admin.create_topics([NewTopic(name, self.partitions, config=settings)])[name].result()
        self.await_topic(name)
        try:
            yield name
        finally:
            ours = [topic for topic in self.admin.list_topics(timeout=PATIENCE).topics if topic.startswith(name)]
            for deletion in self.admin.delete_topics(ours).values():
                deletion.result()

    def await_topic(self, name: str) -> None:
        """Wait until every partition answers, which is some time after the topic's creation."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            # Asking for offsets too soon would leave the client believing that there is no such topic.
            if name in self.admin.list_topics(timeout=PATIENCE).topics:
                with contextlib.suppress(KafkaException):
                    self.count(name)
                    return
            time.sleep(0.02)
        raise Failure(f"{name} was created, but does not answer")

    def publish(self, topic: str, messages: Iterable[bytes], first: int = 0) -> None:
        self.producer.list_topics(topic, PATIENCE)
        for i, message in enumerate(messages, first):
            self.producer.produce(topic, message, partition=i % self.partitions)
            self.producer.poll(0)
            while len(self.producer) > min(20_000, (64 << 20) // len(message)):
                self.producer.poll(0.01)
        require(self.producer.flush(PATIENCE) == 0, f"could not publish to {topic}")

    def count(self, topic: str) -> int:
        ends = self.admin.list_offsets({TopicPartition(topic, p): OffsetSpec.latest() for p in range(self.partitions)})
        return sum(end.result().offset for end in ends.values())

    def size(self, topic: str) -> int:
        """Return the bytes of the keys and values in a topic that is not being written, compacted or cut."""
        self.consumer.assign([TopicPartition(topic, p, 0) for p in range(self.partitions)])
        size = 0
        for _ in range(self.count(topic)):
            m = self.consumer.poll(PATIENCE)
            if m is None or m.error():
                raise Failure(f"could not read {topic}")
            size += len(m.key() or b"") + len(m)
        self.consumer.unassign()
        return size

    def await_count(self, topic: str, messages: int, worker: Worker) -> None:
        seen, deadline = 0, time.monotonic() + PATIENCE
        while (count := self.count(topic)) < messages:
            if count > seen:
                seen, deadline = count, time.monotonic() + PATIENCE
            require(worker.process.poll() is None and time.monotonic() < deadline, f"{count} of {messages} messages came out")
            time.sleep(0.1)
        require(count == messages, f"{messages} messages gave {count}")

    def read(self, topic: str, first: int, end: int) -> Iterator[tuple[int, Message]]:
        """Yield the messages from first up to end, both multiples of the partitions, with their numbers."""
        self.consumer.assign([TopicPartition(topic, p, first // self.partitions) for p in range(self.partitions)])
        for _ in range(first, end):
            m = self.consumer.poll(PATIENCE)
            if m is None or m.error():
                raise Failure(f"could not read {topic}")
            number = (m.offset() or 0) * self.partitions + (m.partition() or 0)
            if number + self.partitions >= end:
                self.consumer.incremental_unassign([TopicPartition(topic, number % self.partitions)])
            yield number, m

    def times(self, topic: str, first: int, end: int) -> list[float]:
        """Return when the broker appended each message, in seconds."""
        return [when for _, when in sorted((i, m.timestamp()[1] / 1000) for i, m in self.read(topic, first, end))]


@contextlib.contextmanager
def connect(run: Run, port: int) -> Iterator[Cluster]:
    """Yield the cluster that the run names, or one that is started for it."""
    with contextlib.ExitStack() as stack:
        if not run.brokers:
            script, folder = str(ROOT / "scripts/kafka.sh"), ["--dir", str(run.scratch / "kafka")]
            stack.callback(subprocess.run, [script, "kill", *folder], check=True)
            subprocess.run([script, "start", *folder, "--port", str(port)], check=True, stdout=subprocess.DEVNULL)
        cluster = Cluster(run.brokers or f"127.0.0.1:{port}")
        stack.callback(cluster.consumer.close)
        yield cluster
