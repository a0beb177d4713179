"""Matrices as Arrow data, in both layouts, and the model file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from samples import Affine, Floats

# "columns" is a float64 column per feature, and "vector" one column of float32 lists.
TOLERANCES = {"columns": 1e-12, "vector": 1e-5}
VECTOR = "features"
KEY = "device"


def to_batch(x: Floats, layout: str, keys: pa.Array | None = None) -> pa.RecordBatch:
    """Return the features, followed by one column that is not mapped: the keys, or else an id."""
    rows, features = x.shape
    if layout == "vector":
        columns = {VECTOR: pa.FixedSizeListArray.from_arrays(x.astype(np.float32).ravel(), features)}
    else:
        columns = {f"f{j:03d}": x[:, j] for j in range(features)}
    return pa.record_batch(columns | ({"id": np.arange(rows)} if keys is None else {KEY: keys}))


def to_matrix(batch: pa.RecordBatch) -> NDArray[Any]:
    """Return the features of a batch in either layout, copying only what must be."""
    if batch.schema.field(0).name == VECTOR:
        return np.asarray(batch.column(0).flatten().to_numpy().reshape(batch.num_rows, -1))
    return np.asarray(batch.remove_column(batch.num_columns - 1).to_tensor(row_major=False).to_numpy())


def encode(batch: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def decode(message: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(message).read_next_batch()


def write_model(path: Path, t: Affine, layout: str) -> None:
    features = len(t.centre)
    columns: list[dict[str, object]] = [{"name": f"f{j:03d}"} for j in range(features)]
    if layout == "vector":
        columns = [{"name": VECTOR, "width": features}]
    matrix = pa.array([t.matrix.tolist()], pa.list_(pa.list_(pa.float64(), features)))
    table = pa.table(
        {"centre": [t.centre], "matrix": matrix, "offset": [t.offset]},
        metadata={"otstream.format": "model/1", "otstream.features": json.dumps(columns), "otstream.notes": "{}"},
    )
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def read_model(path: str) -> Affine:
    row = pa.ipc.open_file(path).read_all().to_pylist()[0]
    return Affine(np.array(row["centre"]), np.array(row["matrix"]), np.array(row["offset"]))


def with_columns(batch: pa.RecordBatch, y: Floats) -> pa.RecordBatch:
    """Return the batch with each row of y in place of a feature's column."""
    values, rows = pa.array(y.ravel()), batch.num_rows
    columns = [values.slice(start, rows) for start in range(0, y.size, rows)]
    return pa.RecordBatch.from_arrays([*columns, batch.column(len(columns))], schema=batch.schema)


class Mapper:
    """The Python peers' way to map a batch: one product in the batch's own width and order."""

    def __init__(self, t: Affine) -> None:
        self.matrix, self.bias = t.matrix, t.offset - t.centre @ t.matrix
        self.matrix32, self.bias32 = self.matrix.astype(np.float32), self.bias.astype(np.float32)

    def __call__(self, batch: pa.RecordBatch, x: NDArray[Any]) -> pa.RecordBatch:
        if not np.isfinite(x).all():
            raise ValueError("a feature is not finite")
        if x.dtype == np.float32:
            y = x @ self.matrix32
            y += self.bias32
            return pa.RecordBatch.from_arrays([pa.FixedSizeListArray.from_arrays(y.ravel(), y.shape[1]), batch[1]], schema=batch.schema)
        y = self.matrix.T @ x.T
        y += self.bias[:, None]
        return with_columns(batch, y)
