"""Exactly once against at least once: the rate on a backlog, and the latency at the head of the stream."""

import time
from statistics import median

import numpy as np
import samples
from cluster import PARTITIONS, PATIENCE, Cluster, started
from confluent_kafka import ConsumerGroupTopicPartitions, Message, TopicPartition
from harness import Failure, Run, heading, note, require, require_close, show
from streams import ROWS, Contender, Stream, rates, stream
from tables import TOLERANCES, decode, to_matrix

MODES = ("exactly_once", "at_least_once")
# Between the messages whose latency is timed, so that each finds the worker idle.
PAUSE = 0.02


def contender(s: Stream, mode: str) -> Contender:
    return s.otstream("map_only=true", f"model={s.model()}", f"delivery={mode}")


def committed(cluster: Cluster, group: str) -> int:
    answer = cluster.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
    return sum(max(0, p.offset) for p in answer.topic_partitions)


def follow(cluster: Cluster, topic: str) -> None:
    """The consumer is read_committed, as librdkafka's is by default."""
    cluster.consumer.assign([TopicPartition(topic, p, 0) for p in range(PARTITIONS)])


def receive(cluster: Cluster) -> Message:
    if (m := cluster.consumer.poll(PATIENCE)) is None or m.error():
        raise Failure("some output did not come")
    return m


def drain(s: Stream, mode: str) -> tuple[float, float]:
    """Return the rows per second, from the first output to the last, and per CPU-second."""
    cluster = s.cluster
    with cluster.topic() as output, started(contender(s, mode)(output)) as worker:
        deadline = time.monotonic() + PATIENCE
        while committed(cluster, output) < s.count:
            require(worker.process.poll() is None and time.monotonic() < deadline, f"{mode}: the backlog was not mapped")
            time.sleep(0.1)
        cpu, times, last = worker.stop(), [], {}
        follow(cluster, output)
        for _ in range(s.count):
            m = receive(cluster)
            times.append(m.timestamp()[1] / 1000)
            last[m.partition() or 0] = m.value() or b""
        cluster.consumer.unassign()
    features = np.vstack([to_matrix(decode(last[p])) for p in range(PARTITIONS)])
    require_close(mode, features, samples.drift(features.shape[1])(s.last()[0]), TOLERANCES[s.layout])
    return (s.count - 1) * ROWS / max(max(times) - min(times), 0.001), s.count * ROWS / cpu


def latencies(run: Run, cluster: Cluster, features: int, mode: str) -> list[float]:
    """Return the milliseconds from sending each message to reading its output, but for each partition's first."""
    with stream(run, cluster, "clusters", features) as s, cluster.topic() as output, started(contender(s, mode)(output)) as worker:
        follow(cluster, output)
        taken = []
        for i in range(run.pick(300, 2 * PARTITIONS)):
            time.sleep(PAUSE)
            began = time.perf_counter()
            cluster.publish(s.source_topic, s.messages[:1], i)
            receive(cluster)
            taken.append(1000 * (time.perf_counter() - began))
        cluster.consumer.unassign()
        worker.stop()
    return taken[PARTITIONS:]


def compare(run: Run, cluster: Cluster) -> None:
    heading("Exactly once, against at least once")
    for features in run.pick([16, 128], [16]):
        if not run.wants(case := f"{ROWS}-row messages, {features} features"):
            continue
        with stream(run, cluster, "clusters", features) as s:
            s.fill(run.pick((1 << 30) // len(s.messages[0]), 40))
            passes = np.array([[drain(s, mode) for mode in MODES] for _ in range(run.pick(5, 1))])
        for unit, (once, at_least) in zip(("second", "CPU-second"), np.median(passes, axis=0).T, strict=True):
            show(f"{case}: rows per {unit}", once / at_least, rates(once, at_least), 0.8)
        for mode in MODES:
            taken = latencies(run, cluster, features, mode)
            note(f"{case}: {mode}", f"a median latency of {median(taken):.1f} ms, and 99% within {np.quantile(taken, 0.99):.1f} ms")
