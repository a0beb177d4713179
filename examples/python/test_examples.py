"""Run the examples against the otstream on PATH: python -m unittest discover examples/python"""

import subprocess
import sys
import unittest
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from consume import mapped_tables
from produce import encode

HERE = Path(__file__).parent
SENSORS = HERE.parent / "sensors"


def run(*args: str | Path) -> str:
    return subprocess.run(args, stdout=subprocess.PIPE, text=True, check=True, timeout=180).stdout


class StreamTest(unittest.TestCase):
    def start(self, *args: str) -> subprocess.Popen[str]:
        process = self.enterContext(subprocess.Popen(["otstream", *args], stdout=subprocess.PIPE, text=True))
        self.addCleanup(process.terminate)
        return process

    def setUp(self) -> None:
        broker = self.start("broker", "--listen", "127.0.0.1:0")
        assert broker.stdout is not None
        self.brokers = broker.stdout.readline().strip()

    def create(self, topic: str) -> None:
        admin = AdminClient({"bootstrap.servers": self.brokers})
        admin.create_topics([NewTopic(topic, num_partitions=1)])[topic].result(60)

    def test_a_frozen_classifier_stays_accurate(self) -> None:
        for topic in ("gas.target", "gas.source", "gas.mapped"):
            self.create(topic)
        self.start("run", "--brokers", self.brokers, "--name", "gas", "--label", "gas")
        for topic, file in (("gas.target", "training.csv"), ("gas.source", "live.csv")):
            run(sys.executable, HERE / "produce.py", "--brokers", self.brokers, "--topic", topic, SENSORS / file)
        truth = pyarrow.csv.read_csv(SENSORS / "live.csv")["gas"].to_pylist()
        flags = ["--brokers", self.brokers, "--topic", "gas.mapped", "--label", "gas", "--rows", str(len(truth))]
        predicted = run(sys.executable, HERE / "consume.py", "--training", SENSORS / "training.csv", *flags).split()
        self.assertGreater(np.mean([a == b for a, b in zip(predicted, truth, strict=True)]), 0.95)

    def test_repeats_are_dropped(self) -> None:
        self.create("replayed")
        first = [("s/0/9", ""), ("s/1/0", ""), ("s/0/10", "1/2")]
        after_a_cut = [("s/0/7", ""), ("s/0/7", "")]  # a new leader gives out the lost offsets again
        places = [*first, *first, ("s/0/10", "2/2"), *after_a_cut, ("s/1/1", "")]
        producer = Producer({"bootstrap.servers": self.brokers})
        for number, (origin, part) in enumerate(places):
            headers: dict[str, str | bytes | None] = {"otstream-origin": origin}
            if (origin, part) in after_a_cut:
                headers["otstream-origin-epoch"] = "1"
            if part:
                headers["otstream-part"] = part
            producer.produce("replayed", encode(pa.record_batch({"number": [number]})), headers=headers)
        self.assertEqual(producer.flush(60), 0)
        with closing(mapped_tables(self.brokers, "replayed", "test")) as tables:
            self.assertEqual([next(tables)["number"][0].as_py() for _ in range(6)], [0, 1, 2, 6, 7, 9])
