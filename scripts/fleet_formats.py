"""Check that events from confluent-kafka's serializers come back through its deserializers, with the values that Arrow gets.

It starts a mock schema registry. Each format's events change their schema halfway, while the registry is down.
Then a fleet learns from Telegraf's JSON, with the target published as Arrow.
"""

import argparse
import base64
import contextlib
import copy
import datetime
import decimal
import json
import os
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import Consumer, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

Event = dict[str, Any]
ROWS, PATIENCE, USER, PASSWORD = 200, 120, "fleet", "open-sesame"
FEATURES = ["air.temp", "air.humidity", "count"]
WRITTEN = int(1000 * time.time()) - 60_000


class Registry(ThreadingHTTPServer):
    """The requests of Confluent's registry that its serializers and otstream make, behind basic authentication."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas: list[Event] = []
        self.down, self.dropped = False, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()


class RegistryHandler(BaseHTTPRequestHandler):
    server: Registry

    def answer(self) -> tuple[int, Any]:
        path, schemas = self.path.split("?")[0].split("/")[1:], self.server.schemas
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if path == ["schemas", "types"]:
            return 200, ["AVRO", "JSON"]
        if path[:2] == ["schemas", "ids"] and 0 < int(path[2]) <= len(schemas):
            return 200, schemas[int(path[2]) - 1]
        if self.command == "POST" and path[0] == "subjects":
            schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if schema not in schemas:
                schemas.append(schema)
            return 200, {**schema, "id": schemas.index(schema) + 1, "subject": path[1], "version": schemas.index(schema) + 1}
        return 404, {"error_code": 40403 if path[:2] == ["schemas", "ids"] else 404, "message": "Not found"}

    def do_GET(self) -> None:
        if self.server.down:
            self.server.dropped += 1
            return  # which closes the connection
        status, body = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise SystemExit(f"fleet_formats: {fault}")


def await_that(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        require(time.monotonic() < deadline, f"gave up waiting until {what}")
        time.sleep(0.05)


class Fleet:
    """One worker, and its topics of one partition."""

    def __init__(self, program: str, brokers: str, *flags: str) -> None:
        self.program, self.name = program, f"formats-{uuid.uuid4().hex[:8]}"
        self.flags = ["--brokers", brokers, *flags]
        common: Event = {"bootstrap.servers": brokers, "log_level": 3}
        admin = AdminClient(common)
        for creation in admin.create_topics([NewTopic(f"{self.name}.{role}", 1) for role in ("source", "mapped", "dead")]).values():
            creation.result()
        self.producer = Producer({**common, "topic.metadata.propagation.max.ms": 1000 * PATIENCE})
        self.consumer = Consumer({**common, "group.id": "check", "enable.auto.commit": False, "fetch.wait.max.ms": 10})

    def command(self, *arguments: str) -> list[str]:
        return [self.program, *arguments, *self.flags]

    @contextlib.contextmanager
    def running(self, *flags: str) -> Iterator[Path]:
        """Yield the worker's log."""
        with tempfile.NamedTemporaryFile() as log, subprocess.Popen(self.command("run", "--name", self.name, *flags), stderr=log) as worker:
            try:
                yield Path(log.name)
            except BaseException:
                print(Path(log.name).read_text())
                raise
            finally:
                worker.terminate()
                self.consumer.close()

    def send(self, values: Sequence[bytes | None], first: int = 0) -> None:
        for i, value in enumerate(values, first):
            self.producer.produce(f"{self.name}.source", value, f"k{i}", timestamp=WRITTEN + i, headers=[("trace", str(i))])
        require(self.producer.flush(PATIENCE) == 0, "could not publish")

    def count(self, role: str) -> int:
        ends = self.consumer.get_watermark_offsets(TopicPartition(f"{self.name}.{role}", 0), PATIENCE)
        return int(ends[1])

    def read(self, role: str, count: int) -> list[Message]:
        self.consumer.assign([TopicPartition(f"{self.name}.{role}", 0, 0)])
        messages = self.consumer.consume(count, PATIENCE)
        require(len(messages) == count == self.count(role), f"{self.name}.{role} has {self.count(role)} messages, and not {count}")
        return messages


def readings(seed: int, drift: float) -> pa.Table:
    x = np.random.default_rng(seed).normal([20, 50, 1000], [2, 5, 100], (2 * ROWS, 3)) * (1 + drift)
    return pa.table(dict(zip(FEATURES, [x[:, 0], x[:, 1], x[:, 2].astype(int)], strict=True)))


def as_arrow(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def avro_schema(later: bool) -> str:
    air = [{"name": "temp", "type": "double"}, {"name": "humidity", "type": ["null", "double"]}]
    fields: list[Event] = [
        {"name": "serial", "type": "long"},
        {"name": "air", "type": {"type": "record", "name": "Air", "fields": air}},
        {"name": "count", "type": "long" if later else "int"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}},
        {"name": "site", "type": ["null", "string"]},
    ]
    added = [{"name": "firmware", "type": "string", "default": ""}] * later
    return json.dumps({"type": "record", "name": "Reading", "fields": added + fields})


def json_schema(later: bool) -> str:
    air = {"type": "object", "properties": {"temp": {"type": "number"}, "humidity": {"type": "number"}}}
    properties: Event = {"serial": {"type": "integer"}, "air": air, "count": {"type": "integer"}, "site": {"type": ["null", "string"]}}
    properties |= {"firmware": {"type": "string"}} if later else {}
    return json.dumps({"title": "Reading", "type": "object", "additionalProperties": False, "properties": properties})


def event(kind: str, i: int, row: Event) -> Event:
    e: Event = {"firmware": "2.0"} if i >= ROWS else {}
    e |= {"serial": 2**62 + i, "air": {"temp": row["air.temp"], "humidity": row["air.humidity"]}, "count": row["count"]}
    if kind == "avro":
        e |= {"at": datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC), "price": decimal.Decimal(i) / 100}
    return e | {"site": "Zürich 🌡" if i % 2 else None}


def check_framed(program: str, brokers: str, model: Path, kind: str, keep_raw: bool) -> None:
    registry, source = Registry(), readings(2, 0.3)
    client = SchemaRegistryClient({"url": registry.url, "basic.auth.user.info": f"{USER}:{PASSWORD}"})
    fleet = Fleet(
        program, brokers, *(f"--set={s}" for s in (f"messages.format={kind}", f"registry.url={registry.url}", f"registry.username={USER}"))
    )
    serializers: list[Any] = [
        AvroSerializer(client, avro_schema(v)) if kind == "avro" else JSONSerializer(json_schema(v), client) for v in (False, True)
    ]
    events = [event(kind, i, row) for i, row in enumerate(source.to_pylist())]
    values = [serializers[i >= ROWS](e, SerializationContext(f"{fleet.name}.source", MessageField.VALUE)) for i, e in enumerate(events)]
    with fleet.running("--model", str(model), "--map-only", *["--keep-raw"] * keep_raw) as log:
        fleet.send(values[:ROWS])
        fleet.read("mapped", ROWS)
        registry.down = True
        fleet.send([*values[ROWS:], values[0][:-1], as_arrow(source)], ROWS)
        await_that(lambda: registry.dropped >= 4, "the worker has retried")
        require((fleet.count("mapped"), fleet.count("dead")) == (ROWS, 0), f"{kind}: the worker did not pause")
        registry.down = False
        *mapped, arrow = fleet.read("mapped", 2 * ROWS + 1)
        require(fleet.read("dead", 1)[0].value() == values[0][:-1], f"{kind}: the message that was cut short is not the dead one")
        require("waiting for the schema registry" in log.read_text() and PASSWORD not in log.read_text(), f"{kind}: the log is wrong")
    deserializer: Any = AvroDeserializer(client) if kind == "avro" else JSONDeserializer(None, schema_registry_client=client)
    for i, (m, row) in enumerate(zip(mapped, pa.ipc.open_stream(arrow.value()).read_all().to_pylist(), strict=True)):
        got, want = deserializer(m.value(), SerializationContext(f"{fleet.name}.mapped", MessageField.VALUE)), copy.deepcopy(events[i])
        want |= {"air": {"temp": row["air.temp"], "humidity": row["air.humidity"]}, "count": round(row["count"])}
        want |= {name.replace(".", "_") if kind == "avro" else name: v for name, v in row.items() if name.startswith("raw_")}
        require(list(got.items()) == list(want.items()) and got["air"] != events[i]["air"], f"{kind}: event {i} is {got}, and not {want}")
        kept = (m.key(), m.timestamp()[1], dict(m.headers() or [])["trace"])
        require(kept == (b"k%d" % i, WRITTEN + i, b"%d" % i), f"{kind}: event {i} has {kept}")
    out = model.with_name(f"{fleet.name}.parquet")
    subprocess.run(
        fleet.command("produce", "--topic", f"{fleet.name}.copy", "--partitions=1", str(model.with_name("source.parquet"))), check=True
    )
    subprocess.run(fleet.command("consume", "--topic", f"{fleet.name}.copy", "--out", str(out)), check=True)
    require(pq.read_table(out).equals(source), f"{kind}: produce and consume changed the rows")
    print(f"{kind}{', with --keep-raw' * keep_raw}: {len(mapped)} events equal Arrow's rows, across a schema change and an outage")


def check_telegraf(program: str, brokers: str, folder: Path) -> None:
    names = [f"fields.{name}" for name in ("temp", "humidity", "count")]
    target, fleet = readings(1, 0).rename_columns(names), Fleet(program, brokers)
    pq.write_table(target, folder / "telegraf.parquet")
    subprocess.run(fleet.command("produce", "--topic", f"{fleet.name}.target", str(folder / "telegraf.parquet")), check=True)
    rows = readings(2, 0.3).rename_columns(["temp", "humidity", "count"]).to_pylist()
    events = [
        {"fields": {**row, "state": "ok"}, "name": "air", "tags": {"host": f"h{i % 2}"}, "timestamp": i} for i, row in enumerate(rows)
    ]
    fleet.send([json.dumps(e, sort_keys=True, separators=(",", ":")).encode() + b"\n" for e in events])
    with fleet.running("--set=messages.format=json", "--features", "fields.*", "--by", "tags.host", f"--set=warmup_rows={len(events)}"):
        mapped = [json.loads(m.value() or b"") for m in fleet.read("mapped", len(events))]
    require(
        [{**e, "fields": e["fields"]["state"]} for e in mapped] == [{**e, "fields": "ok"} for e in events], "Telegraf: other fields changed"
    )
    for name in names:
        mean, column = np.mean([e["fields"][name.removeprefix("fields.")] for e in mapped]), target[name].to_numpy()
        require(abs(mean - column.mean()) < 0.3 * column.std(), f"Telegraf: {name} has the mean {mean}, and the target {column.mean()}")
    print(f"Telegraf: {len(mapped)} events are mapped onto the target")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream")
    parser.add_argument("--brokers", required=True)
    args = parser.parse_args()
    os.environ["OTSTREAM_REGISTRY_PASSWORD"] = PASSWORD
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(5) as pool:
        source, target, model = (Path(scratch, name) for name in ("source.parquet", "target.parquet", "model.arrow"))
        pq.write_table(readings(2, 0.3), source)
        pq.write_table(readings(1, 0), target)
        fit: list[str | Path] = ["fit", "--source", source, "--target", target, "--features", ",".join(FEATURES), "--out", model]
        subprocess.run([args.otstream, *fit], check=True, capture_output=True)
        checks = [
            pool.submit(check_framed, args.otstream, args.brokers, model, kind, raw) for kind in ("avro", "json") for raw in (False, True)
        ]
        for check in [*checks, pool.submit(check_telegraf, args.otstream, args.brokers, Path(scratch))]:
            check.result()


if __name__ == "__main__":
    main()
