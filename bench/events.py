"""The worker on messages of one event, in JSON and in Avro."""

import contextlib
import itertools
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median
from typing import Any

import numpy as np
import orjson
import peer_events
import samples
from cluster import PARTITIONS, PATIENCE, Cluster, started
from confluent_kafka import Producer
from harness import Run, heading, require, require_close, show
from peer_worker import raise_fault
from streams import Contender, Stream, rates

FRAME = b"\0\0\0\0\1"
DISTINCT = 1021
# A sensor's reading has a few digits, and a computed feature all that a float64 has.
DECIMALS = {"JSON, 3 decimals": 3, "JSON, all digits": None, "Avro": None}


@contextlib.contextmanager
def registry(names: list[str]) -> Iterator[str]:
    """Yield the address of a registry whose every schema is that of the events."""
    fields = [{"name": "time", "type": "long"}, {"name": "device", "type": "string"}, *({"name": n, "type": "double"} for n in names)]
    answer = orjson.dumps({"schema": orjson.dumps({"type": "record", "name": "Event", "fields": fields}).decode()})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish(s: Stream, count: int) -> None:
    """Fill the source as a producer with the default settings would, which sends many events in each batch."""
    producer = Producer({"bootstrap.servers": s.cluster.brokers, "on_delivery": raise_fault, "delivery.report.only.error": True})
    for i, message in enumerate(s.at(0, count)):
        producer.produce(s.source_topic, s.messages[message], b"device-%d" % (i % 100), i % PARTITIONS)
        if i % 50_000 == 0:
            producer.flush(PATIENCE)
    require(producer.flush(PATIENCE) == 0, "could not publish the events")
    s.count = count


def drain(s: Stream, contender: Contender) -> tuple[float, list[bytes]]:
    """Return the events mapped per CPU-second, and the last of each partition."""
    with s.cluster.topic() as output, started(contender(output)) as worker:
        s.cluster.await_count(output, s.count, worker)
        cpu = worker.stop()
        return s.count / cpu, [m.value() or b"" for _, m in sorted(s.cluster.read(output, s.count - PARTITIONS, s.count))]


def compare(run: Run, cluster: Cluster, case: str, kind: str, features: int) -> None:
    names, x = [f"f{j:03d}" for j in range(features)], samples.draw("clusters", DISTINCT, features, np.random.default_rng(features))
    if decimals := DECIMALS[kind]:
        x = x.round(decimals)
    events = [
        {"time": 1_700_000_000_000 + i, "device": f"device-{i % 100}", **dict(zip(names, row, strict=True))}
        for i, row in enumerate(x.tolist())
    ]
    with registry(names) as url, cluster.topic() as source, cluster.topic() as target:
        avro = peer_events.Avro(url) if kind == "Avro" else None
        messages = [avro.dumps(e, FRAME) if avro else orjson.dumps(e) for e in events]
        s = Stream(run, cluster, "columns", [], messages, x, source, target)
        publish(s, run.pick(8_000_000 // features, 400))
        ours = s.otstream(
            "map_only=true", f"model={s.model()}", *(["messages.format=avro", f"registry.url={url}"] if avro else ["messages.format=json"])
        )

        def python(output: str) -> list[str]:
            return [sys.executable, peer_events.__file__, cluster.brokers, output, source, output, s.model(), url if avro else ""]

        passes = [[drain(s, contender) for contender in (ours, python)] for _ in range(run.pick(3, 1))]
        last = s.at(s.count - PARTITIONS, s.count)
        for name, (_, values) in zip(("otstream", "Python"), passes[-1], strict=True):
            out = [avro.loads(v) if avro else orjson.loads(v) for v in values]
            require_close(f"{case}, {name}", [[e[n] for n in names] for e in out], samples.drift(features)(x[last]), 1e-12)
            require([e["time"] for e in out] == [events[i]["time"] for i in last], f"{case}, {name}: the times changed")
    fast, slow = (median(rate for rate, _ in outcomes) for outcomes in zip(*passes, strict=True))
    show(f"{case}: Python", fast / slow, rates(fast, slow), 5)


def mapping(run: Run, cluster: Cluster) -> None:
    heading("The worker, mapping messages of one event: rows per CPU-second")
    for kind, features in itertools.product(run.pick(list(DECIMALS), list(DECIMALS)[1:]), run.pick([16, 128], [16])):
        if run.wants(case := f"{kind}, {features} features"):
            compare(run, cluster, case, kind, features)
