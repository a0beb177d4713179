"""Run the examples against the otstream on PATH: python -m unittest discover examples/python"""

import subprocess
import sys
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from apply_model import Matrix, apply_model, feature_matrix, load_model
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from consume import mapped_tables
from produce import encode

HERE = Path(__file__).parent
SENSORS = HERE.parent / "sensors"
JOINT = ["--method", "joint", "--lambda-gamma", "0.1", "--lambda-map", "0.01", "--max-iter", "20"]


def run(*args: str | Path) -> str:
    return subprocess.run(args, stdout=subprocess.PIPE, text=True, check=True, timeout=180).stdout


class ApplyModelTest(unittest.TestCase):
    def check(self, flags: list[str], arrays: set[str], rows: int, width: int, level: float = 0) -> None:
        """Fit a model that has the given arrays, and compare both ways of applying it to new rows."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        random = np.random.default_rng(1)

        def write(name: str, x: Matrix) -> Path:
            vector = pa.FixedSizeListArray.from_arrays(x[:, 1:].ravel(), width - 1)
            pq.write_table(pa.table({"scalar": x[:, 0], "vector": vector}), folder / name)
            return folder / name

        def draw() -> Matrix:
            return random.uniform(-2, 2, size=(rows, width))

        target = write("target.parquet", draw())
        source, new = (write(name, level + np.exp(0.8 * draw())) for name in ("source.parquet", "new.parquet"))
        file, out = folder / "model.arrow", folder / "mapped.parquet"
        run("otstream", "fit", "--source", source, "--target", target, "--out", file, *flags)
        run("otstream", "map", "--model", file, "--in", new, "--out", out)

        names, model = load_model(file)
        self.assertEqual(set(model) - {"fill", "deviations", "target_rows", "target_units"}, arrays)
        for name in arrays & {"coefficients", "v"}:
            self.assertGreater(np.abs(model[name]).max(), 1e-3, f"{name} has no effect to compare")
        mapped = apply_model(model, feature_matrix(pq.read_table(new), names))
        np.testing.assert_allclose(mapped, feature_matrix(pq.read_table(out), names), rtol=0, atol=1e-9)

    def test_linear(self) -> None:
        self.check(JOINT, {"centre", "matrix", "offset"}, rows=100, width=5)

    def test_limited(self) -> None:
        self.check([*JOINT, "--max-move", "1.5"], {"centre", "matrix", "offset", "max_move"}, rows=100, width=5)

    def test_markers(self) -> None:
        _, model = load_model(HERE.parent.parent / "codec" / "testdata" / "limited-1.arrow")
        mapped = apply_model(model, np.array([[1.0, -200, 3], [1, 2, 3]]))
        np.testing.assert_equal(mapped, [[np.nan] * 3, [0.5, 2, 1]])

    def test_keys_are_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "a map for each key"):
            load_model(HERE.parent.parent / "codec" / "testdata" / "keyed-2.arrow")

    def test_factored(self) -> None:
        self.check(JOINT, {"centre", "u", "v", "offset"}, rows=20, width=200)

    def test_kernel_alone(self) -> None:
        self.check([*JOINT, "--map", "kernel"], {"landmarks", "bandwidths", "coefficients", "bias"}, rows=100, width=3)

    def test_kernel_and_linear_far_from_zero(self) -> None:
        arrays = {"centre", "matrix", "offset", "landmarks", "bandwidths", "coefficients", "bias"}
        self.check(["--map", "kernel", "--set", "learn.pull=0.1"], arrays, rows=1000, width=2, level=1e9)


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
        places = [*first, *first, ("s/0/10", "2/2"), ("s/1/1", "")]
        producer = Producer({"bootstrap.servers": self.brokers})
        for number, (origin, part) in enumerate(places):
            headers: dict[str, str | bytes | None] = {"otstream-origin": origin}
            if part:
                headers["otstream-part"] = part
            producer.produce("replayed", encode(pa.record_batch({"number": [number]})), headers=headers)
        self.assertEqual(producer.flush(60), 0)
        with closing(mapped_tables(self.brokers, "replayed", "test")) as tables:
            self.assertEqual([next(tables)["number"][0].as_py() for _ in range(5)], [0, 1, 2, 6, 7])
