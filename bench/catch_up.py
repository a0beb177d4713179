"""What learning costs at default settings while the drift is steady, and when it changes."""

import itertools
import time
from statistics import median

import numpy as np
from cluster import Cluster, started
from confluent_kafka.cimpl import NewTopic
from harness import Run, heading, note, show, show_cost
from streams import Stream, in_turn, rates, stream
from tables import decode, encode, to_batch, to_matrix


def backlog(run: Run, cluster: Cluster) -> None:
    heading("A backlog under steady drift: rows per second of wall-clock time at default settings, against mapping alone")
    for features, partitions, rows in run.pick(list(itertools.product([16, 128], [4, 64], [2048, 100, 1])), [(16, 4, 2048)]):
        if not run.wants(case := f"{features} features, {partitions} partitions, {rows}-row messages"):
            continue
        with cluster.with_partitions(partitions), stream(run, cluster, "clusters", features, rows) as s:
            s.fill(run.pick(min(1 << 30, rows << 29) // len(s.messages[0]), 40))
            passes = in_turn(s, [s.otstream(), s.map_only()], run.pick(3, 1))
            ours, alone = (median(o.per_second for o in outcomes) for outcomes in passes)
            show(case, ours / alone, f"{rates(ours, alone)}; drift left {s.error(passes[0][-1]):.2f}", 0.5)


def wrongly_mapped(s: Stream, rows: int, *settings: str) -> int:
    """Step half of the features by two deviations in the middle of so many rows. Count those that come out off by over half of that."""
    cluster, size = s.cluster, len(s.truth[0])
    sent = [to_matrix(decode(message)) for message in s.messages]
    step = 2 * np.vstack(sent).std(0) * (np.arange(sent[0].shape[1]) % 2)
    stepped = [encode(to_batch(x + step, "columns")) for x in sent]
    count = max(2, rows // size // cluster.partitions) * cluster.partitions
    # The broker takes in each partition's messages in bursts, so its times would blur the change.
    with cluster.topic("CreateTime") as source, cluster.topic() as output:
        cluster.publish(source, ((s.messages if 2 * i < count else stepped)[k] for i, k in enumerate(s.at(0, count))))
        with started(s.otstream(*settings, f"topics.source={source}")(output)) as worker:
            cluster.await_count(output, count, worker)
            worker.stop()
        errors = (to_matrix(decode(m.value() or b"")) - s.truth[i % len(sent)] for i, m in cluster.read(output, 0, count))
        return sum(int((np.linalg.norm(e, axis=1) > np.linalg.norm(step) / 2).sum()) for e in errors)


def change(run: Run, cluster: Cluster) -> None:
    heading("An abrupt change amid steady rows: those that are wrongly mapped, against a refit every 512 rows on a shorter stream")
    for partitions, rows in run.pick(list(itertools.product([4, 64], [2048, 100])), [(4, 2048)]):
        if run.wants(case := f"{partitions} partitions, {rows}-row messages"):
            with cluster.with_partitions(partitions), stream(run, cluster, "clusters", 16, rows) as s:
                ours = wrongly_mapped(s, run.pick(10_000_000, 50_000))
                note(case, f"{ours:,} against {wrongly_mapped(s, run.pick(300_000, 20_000), 'max_staleness=512'):,}")


def state(run: Run, cluster: Cluster) -> None:
    heading("A steady stream that the worker keeps up with: state and models written, as a share of the source's bytes")
    features, partitions, rate = run.pick((128, 256, 20_000), (16, 4, 20_000))
    for rows in run.pick([100, 2048], [100]):
        if not run.wants(case := f"{features} features, {partitions} partitions, {rows}-row messages"):
            continue
        with cluster.with_partitions(partitions), stream(run, cluster, "clusters", features, rows) as s, cluster.topic() as output:
            # Compaction would hide some of what is written.
            settings = {"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000", "max.message.bytes": str(64 << 20)}
            kept = [f"{output}.state", f"{output}.models"]
            for creation in cluster.admin.create_topics([NewTopic(name, 1, config=settings) for name in kept]).values():
                creation.result()
            count = run.pick(1_000_000, 20_000) // rows
            with started(s.otstream()(output)) as worker:
                for i, k in enumerate(s.at(0, count)):
                    cluster.publish(s.source_topic, [s.messages[k]], i)
                    # The stream proper starts once the worker has joined and warmed up.
                    if i == 2048 // rows:
                        cluster.await_count(output, i + 1, worker)
                    time.sleep(rows / rate)
                cluster.await_count(output, count, worker)
                worker.stop()
            with cluster.with_partitions(1):
                written = sum(cluster.size(name) for name in kept)
            show_cost(case, 100 * written / (count * len(s.messages[0])), "%", 5, f"{written >> 20} MiB for {count * rows:,} rows")
