"""The worker for messages of one event in Python, on confluent-kafka, NumPy, and orjson or fastavro.

Usage: peer_events.py BROKERS GROUP SOURCE OUTPUT MODEL.arrow [REGISTRY]

It reads Avro if it has a registry, and otherwise JSON. It maps each poll's events by one product,
delivers at least once, and on SIGTERM prints its CPU seconds, less the interpreter's start and exit.
"""

import functools
import io
import operator
import signal
import sys
import threading
import time
import urllib.request
from typing import Any

import fastavro
import numpy as np
import orjson
from confluent_kafka import Consumer, Producer
from peer_worker import raise_fault
from tables import read_model

POLL_MESSAGES = 2000
FRAME_BYTES = 5


class Avro:
    """Confluent's framing, without the checks and hooks that make its own serializers slower."""

    def __init__(self, registry: str) -> None:
        self.registry = registry
        self.schema = functools.cache(self.fetch)

    def fetch(self, frame: bytes) -> Any:
        with urllib.request.urlopen(f"{self.registry}/schemas/ids/{int.from_bytes(frame)}") as response:
            return fastavro.parse_schema(orjson.loads(orjson.loads(response.read())["schema"]))

    def loads(self, value: bytes) -> Any:
        return fastavro.schemaless_reader(io.BytesIO(value[FRAME_BYTES:]), self.schema(value[:FRAME_BYTES]), None)

    def dumps(self, event: dict[str, Any], like: bytes) -> bytes:
        out = io.BytesIO()
        out.write(like[:FRAME_BYTES])
        fastavro.schemaless_writer(out, self.schema(like[:FRAME_BYTES]), event)
        return out.getvalue()


def main(brokers: str, group: str, source: str, output: str, path: str, registry: str = "") -> None:
    model, avro = read_model(path), Avro(registry) if registry else None
    began, stop = time.process_time(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    names = [f"f{j:03d}" for j in range(len(model.centre))]
    features, loads = operator.itemgetter(*names), avro.loads if avro else orjson.loads
    consumer = Consumer({
        "bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest",
        "enable.auto.commit": False, "fetch.queue.backoff.ms": 10,
    })  # fmt: skip
    producer = Producer({"bootstrap.servers": brokers, "acks": "all", "delivery.report.only.error": True, "on_delivery": raise_fault})
    consumer.subscribe([source])
    while not stop.is_set():
        if not (messages := consumer.consume(POLL_MESSAGES, 0.05)):
            continue
        values = [m.value() or b"" for m in messages]
        events = list(map(loads, values))
        x = np.array(list(map(features, events)))
        if not np.isfinite(x).all():
            raise ValueError("a feature is not finite")
        for m, value, event, y in zip(messages, values, events, model(x).tolist(), strict=True):
            event.update(zip(names, y, strict=True))
            partition = m.partition() or 0
            producer.produce(
                output, avro.dumps(event, value) if avro else orjson.dumps(event), m.key(), partition, timestamp=m.timestamp()[1],
                headers=[("otstream-model", "python"), ("otstream-origin", f"{source}/{partition}/{m.offset()}")],
            )  # fmt: skip
        producer.flush()
        consumer.commit()
    consumer.close()
    print(time.process_time() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
