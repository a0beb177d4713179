"""The worker's suites. Each contender works through the same backlog, into a topic of its own."""

import contextlib
import itertools
import re
import socket
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import peer_worker
import samples
from cluster import PARTITIONS, Cluster, started
from harness import Run, heading, note, require, require_close, show
from samples import Floats
from tables import TOLERANCES, decode, encode, to_batch, to_matrix, write_model

ROWS = 2048
# A learner would see through a stream that repeats sooner.
DISTINCT_ROWS = 8191
# A contender gives its command line for an output topic.
Contender = Callable[[str], list[str]]


@dataclass
class Outcome:
    """One pass through a backlog."""

    per_cpu_second: float
    per_second: float
    # The features of each partition's last message, in the source's order.
    last: Floats
    # Shares of the rows that otstream's learner took and skipped, if it was asked.
    learned: float
    skipped: float
    peak_bytes: int


@dataclass
class Stream:
    """Drifted rows, the truth behind them, and a target. The messages repeat as needed."""

    run: Run
    cluster: Cluster
    layout: str
    truth: list[Floats]
    messages: list[bytes]
    target: Floats
    source_topic: str
    target_topic: str
    count: int = 0

    def at(self, first: int, end: int) -> list[int]:
        return [i % len(self.messages) for i in range(first, end)]

    def fill(self, count: int) -> None:
        """Lengthen the backlog to about count messages."""
        count = max(2, count // self.cluster.partitions) * self.cluster.partitions
        self.cluster.publish(self.source_topic, (self.messages[i] for i in self.at(self.count, count)), self.count)
        self.count = count

    def last(self) -> tuple[Floats, Floats]:
        """Return the last messages' rows as they were sent, and before the drift."""
        last = self.at(self.count - self.cluster.partitions, self.count)
        return np.vstack([to_matrix(decode(self.messages[i])) for i in last]), np.vstack([self.truth[i] for i in last])

    def model(self) -> str:
        path = self.run.scratch / "model.arrow"
        write_model(path, samples.drift(self.target.shape[1]), self.layout)
        return str(path)

    def otstream(self, *settings: str) -> Contender:
        fixed = [
            f"topics.source={self.source_topic}",
            f"topics.target={self.target_topic}",
            "features.ignore=id",
            "log.level=error",
        ]
        command = [
            self.run.program("cmd/otstream"),
            "run",
            "--brokers",
            self.cluster.brokers,
            *(f"--set={s}" for s in [*fixed, *settings]),
        ]
        return lambda output: [*command, "--name", output, f"--set=topics.mapped={output}"]

    def map_only(self) -> Contender:
        return self.otstream("map_only=true", f"model={self.model()}")

    def python(self, *arguments: str) -> Contender:
        return lambda output: [
            sys.executable,
            peer_worker.__file__,
            self.cluster.brokers,
            output,
            self.source_topic,
            output,
            *arguments,
        ]

    def copier(self) -> Contender:
        program = self.run.program("bench/copier")
        return lambda output: [program, self.cluster.brokers, output, self.source_topic, output]

    def drain(self, contender: Contender, watch_learner: bool = False) -> Outcome:
        with self.cluster.topic() as output:
            return self.drain_into(output, contender, watch_learner)

    def drain_into(self, output: str, contender: Contender, watch_learner: bool = False) -> Outcome:
        """The rate per second runs from the first output to the last, and so leaves out joining and warm-up."""
        cluster, rows, port = self.cluster, len(self.truth[0]), free_port()
        with started(contender(output) + [f"--http={port}"] * watch_learner) as worker:
            cluster.await_count(output, self.count, worker)
            learned, skipped = learner_counts(port) if watch_learner else (0, 0)
            cpu = worker.stop()
            began = min(cluster.times(output, 0, self.cluster.partitions))
            last = [m for _, m in sorted(cluster.read(output, self.count - self.cluster.partitions, self.count))]
        seconds = max(max(m.timestamp()[1] for m in last) / 1000 - began, 0.001)
        total = self.count * rows
        features = np.vstack([to_matrix(decode(m.value() or b"")) for m in last])
        return Outcome(total / cpu, (total - rows) / seconds, features, learned / total, skipped / total, worker.peak_bytes)

    def drift_left(self, outcome: Outcome) -> float:
        sent, truth = self.last()
        return float(np.linalg.norm(outcome.last - truth) / np.linalg.norm(sent - truth))

    def error(self, outcome: Outcome) -> float:
        """Return the share of the drift that is left, and fail if it is not under half."""
        left = self.drift_left(outcome)
        require(left < 0.5, f"a learner left {left:.2f} of the drift")
        return left


@contextlib.contextmanager
def stream(run: Run, cluster: Cluster, kind: str, features: int, rows: int = ROWS, layout: str = "columns") -> Iterator[Stream]:
    rng, drift = np.random.default_rng(features), samples.drift(features)
    truth = [samples.draw(kind, rows, features, rng) for _ in range(max(run.pick(61, 7), run.pick(DISTINCT_ROWS, 0) // rows))]
    messages = [encode(to_batch(drift(x), layout)) for x in truth]
    target = samples.draw(kind, ROWS, features, rng)
    with cluster.topic() as source_topic, cluster.topic() as target_topic:
        cluster.publish(target_topic, [encode(to_batch(target, layout))])
        yield Stream(run, cluster, layout, truth, messages, target, source_topic, target_topic)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def metrics(port: int) -> dict[str, float]:
    """Return a worker's metrics that have no labels, by their names without the prefix."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        return {name: float(value) for name, value in re.findall(r"^otstream_(\w+) (\S+)$", response.read().decode(), re.MULTILINE)}


def learner_counts(port: int) -> tuple[float, float]:
    counts = metrics(port)
    return counts["rows_learned_total"], counts["rows_skipped_total"]


def rates(ours: float, theirs: float) -> str:
    return f"{ours:,.0f} against {theirs:,.0f}"


def in_turn(s: Stream, contenders: Sequence[Contender], rounds: int) -> list[list[Outcome]]:
    """Return each contender's outcomes."""
    passes = [[s.drain(contender) for contender in contenders] for _ in range(rounds)]
    return [list(outcomes) for outcomes in zip(*passes, strict=True)]


def mapping(run: Run, cluster: Cluster) -> None:
    heading("The worker, mapping only: rows per CPU-second")
    shapes = [(ROWS, "columns"), (ROWS, "vector"), (1, "columns"), (1, "vector")]
    for (rows, layout), features in itertools.product(run.pick(shapes, shapes[1:3]), run.pick([16, 128], [16])):
        case = f"{rows}-row messages, {features} features, {layout}"
        if not run.wants(case):
            continue
        with stream(run, cluster, "clusters", features, rows, layout) as s:
            # The cost of a one-row message goes by its columns, and not by its bytes.
            small = 40_000 if layout == "vector" else 320_000 // features + 4000
            s.fill(run.pick(small if rows == 1 else (1 << 30) // len(s.messages[0]), 40))
            passes = in_turn(s, [s.map_only(), s.python(s.model()), s.copier()], run.pick(1 if rows == 1 else 3, 1))
            sent, _ = s.last()
        wanted = samples.drift(features)(sent)
        for name, outcomes, want in zip(("otstream", "Python", "the copier"), passes, (wanted, wanted, sent), strict=True):
            require_close(f"{case}, {name}", outcomes[-1].last, want, TOLERANCES[layout])
        ours, python, copier = (median(o.per_cpu_second for o in outcomes) for outcomes in passes)
        show(f"{case}: Python", ours / python, rates(ours, python), 5 if rows == 1 else 1.5)
        show(f"{case}: copier", ours / copier, rates(ours, copier), 0.7 if (rows, features) == (ROWS, 16) else 0)


def learning(run: Run, cluster: Cluster) -> None:
    heading("The worker, learning from every split: rows per CPU-second, against Python with POT")
    for kind, features in itertools.product(samples.kinds(), run.pick([16, 128], [16])):
        case = f"{kind}, {features} features"
        if not run.wants(case):
            continue
        with stream(run, cluster, kind, features) as s:
            s.fill(run.pick(80, 8))
            np.save(run.scratch / "target.npy", s.target)
            ours = s.drain(s.otstream(*peer_worker.SETTINGS), watch_learner=True)
            python = s.drain(s.python(str(run.scratch / "target.npy")))
        require(ours.skipped == 0, f"{case}: otstream skipped {ours.skipped:.0%} of the rows")
        detail = f"{rates(ours.per_cpu_second, python.per_cpu_second)}; drift left {s.error(ours):.2f} and {s.error(python):.2f}"
        show(case, ours.per_cpu_second / python.per_cpu_second, detail, 3)


def latency(s: Stream, settings: Sequence[str], rows_per_second: float) -> str:
    """Describe the time between the broker's appending a message and its output, at a steady rate."""
    gap = ROWS / rows_per_second
    end = PARTITIONS * (1 + s.run.pick(max(50, int(4 / gap / PARTITIONS)), 2))

    def paced() -> Iterator[bytes]:
        began = time.monotonic()
        for k, i in enumerate(s.at(PARTITIONS, end)):
            time.sleep(max(0, began + k * gap - time.monotonic()))
            yield s.messages[i]

    cluster = s.cluster
    with cluster.topic() as source, cluster.topic() as output:
        cluster.publish(source, s.messages[:PARTITIONS])
        with started(s.otstream(*settings, f"topics.source={source}")(output)) as worker:
            cluster.await_count(output, PARTITIONS, worker)
            cluster.publish(source, paced(), PARTITIONS)
            cluster.await_count(output, end, worker)
            worker.stop()
        sent, mapped = (np.array(cluster.times(topic, PARTITIONS, end)) for topic in (source, output))
    p50, p99 = np.percentile(1000 * (mapped - sent), [50, 99])
    offered = ROWS * (len(sent) - 1) / np.ptp(sent)
    return f"p50 {p50:.0f} ms, p99 {p99:.0f} ms over {len(sent)} messages at {offered:,.0f} rows a second"


def load(run: Run, cluster: Cluster) -> None:
    heading("The worker's latency at half of its rate on a backlog, with the broker and the producer on the same cores")
    for kind, features in run.pick([("clusters", 16), (samples.kinds()[-1], 128)], [("clusters", 16)]):
        case = f"{kind}, {features} features"
        if not run.wants(case):
            continue
        with stream(run, cluster, kind, features) as s:
            s.fill(run.pick((600 << 20) // len(s.messages[0]), 40))
            rate = s.drain(s.otstream()).per_second / 2
            note(f"{case}: defaults", latency(s, [], rate))
            note(f"{case}: max_staleness=0", latency(s, ["max_staleness=0"], rate))
