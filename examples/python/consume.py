"""Train a scikit-learn classifier once, then feed it a fleet's mapped rows, without repeats."""

import argparse
from collections.abc import Generator
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.csv
from confluent_kafka import Consumer, KafkaException
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Repeats:
    """Recognises the output that a worker publishes again after a crash.

    Each source partition's output first appears in order, so its furthest epoch, offset and part are
    enough. To drop repeats across restarts too, store `furthest` together with your results.
    """

    def __init__(self) -> None:
        self.furthest: dict[bytes, tuple[int, int, int]] = {}

    def seen(self, origin: bytes, epoch: bytes | None, part: bytes | None) -> bool:
        partition, _, offset = origin.rpartition(b"/")
        place = (int(epoch or 0), int(offset), int(part.split(b"/")[0]) if part else 0)
        if place <= self.furthest.get(partition, (-1, 0, 0)):
            return True
        self.furthest[partition] = place
        return False


def mapped_tables(brokers: str, topic: str, group: str) -> Generator[pa.Table, None, None]:
    """Yield each message once. Its offset is stored only when the caller asks for the next."""
    settings = {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.offset.store": False}
    repeats = Repeats()
    with closing(Consumer({"bootstrap.servers": brokers, **settings})) as consumer:
        consumer.subscribe([topic])
        while True:
            if (message := consumer.poll(1)) is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            headers = {key: value for key, value in dict(message.headers() or []).items() if isinstance(value, bytes)}
            if not repeats.seen(headers["otstream-origin"], headers.get("otstream-origin-epoch"), headers.get("otstream-part")):
                yield pa.ipc.open_stream(message.value()).read_all()
            consumer.store_offsets(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", default="127.0.0.1:9092")
    parser.add_argument("--topic", required=True)
    parser.add_argument("--group", default="classifier")
    parser.add_argument("--training", required=True, help="a CSV file of features and a label")
    parser.add_argument("--label", required=True)
    parser.add_argument("--rows", type=int, help="stop after this many rows")
    args = parser.parse_args()

    training = pyarrow.csv.read_csv(args.training)
    features = [name for name in training.column_names if name != args.label]
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    classifier.fit(np.column_stack(training.select(features).columns), training[args.label].to_numpy())

    rows = 0
    with closing(mapped_tables(args.brokers, args.topic, args.group)) as tables:
        for table in tables:
            if len(table) > 0:
                print(*classifier.predict(np.column_stack(table.select(features).columns)), sep="\n", flush=True)
            rows += len(table)
            if args.rows is not None and rows >= args.rows:
                break


if __name__ == "__main__":
    main()
