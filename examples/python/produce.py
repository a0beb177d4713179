"""Publish a CSV file to a topic as otstream reads it: one Arrow IPC stream a message."""

import argparse

import pyarrow as pa
import pyarrow.csv
from confluent_kafka import KafkaError, KafkaException, Message, Producer


def encode(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    # Closing the writer adds the end-of-stream marker, without which a message counts as cut short.
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def publish(brokers: str, topic: str, table: pa.Table, rows: int = 128) -> None:
    """Return once the brokers have acknowledged every row, or raise."""

    def delivered(error: KafkaError | None, _: Message) -> None:
        if error is not None:
            raise KafkaException(error)

    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "message.timeout.ms": 30_000})
    for batch in table.to_batches(max_chunksize=rows):
        while len(producer) >= 1000:
            producer.poll(0.1)
        producer.produce(topic, encode(batch), on_delivery=delivered)
    producer.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    parser.add_argument("--topic", required=True)
    parser.add_argument("file")
    args = parser.parse_args()
    table = pyarrow.csv.read_csv(args.file)
    publish(args.brokers, args.topic, table)
    print(f"published {len(table)} rows to {args.topic}")


if __name__ == "__main__":
    main()
