"""Apply an otstream model file with NumPy, as `otstream map` does."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def load_model(path: str | Path) -> tuple[list[str], dict[str, Matrix]]:
    """Return the names of a model's feature columns, in order, and its arrays."""
    with pa.ipc.open_file(path) as reader:
        table = reader.read_all()
    metadata = table.schema.metadata or {}
    if metadata.get(b"otstream.format") == b"model/2":
        raise ValueError(f"{path} has a map for each key, which this example does not apply: use `otstream map`")
    if metadata.get(b"otstream.format") != b"model/1":
        raise ValueError(f"{path} is not an otstream model of format model/1")
    names = [feature["name"] for feature in json.loads(metadata[b"otstream.features"])]
    model = {name: np.array(table[name][0].as_py()) for name in table.column_names}
    if b"otstream.markers" in metadata:
        model["markers"] = np.array([number(marker) for marker in json.loads(metadata[b"otstream.markers"])])
    return names, model


def number(marker: str) -> float:
    """Return a marker's value, or NaN for a word, which no matrix holds."""
    try:
        return float(marker.replace(",", "."))
    except ValueError:
        return np.nan


def feature_matrix(table: pa.Table, names: list[str]) -> Matrix:
    """Return the named columns side by side. A list column gives one for each of its values."""
    columns = [table[name].to_numpy() for name in names]
    return np.column_stack([np.vstack(c) if c.dtype == object else c for c in columns]).astype(np.float64)


def apply_model(model: dict[str, Matrix], x: Matrix) -> Matrix:
    """Map each row of x. A row with a NaN or a marker comes out as NaNs."""
    if "markers" in model:
        # A column of float32 holds a marker such as -999.9 rounded.
        x = np.where(np.isin(x, model["markers"]) | np.isin(x, model["markers"].astype(np.float32)), np.nan, x)
    mapped = np.zeros(x.shape)
    if "centre" in model:
        centred = x - model["centre"]
        linear = centred @ model["matrix"] if "matrix" in model else centred + centred @ model["u"] @ model["v"]
        mapped += linear + model["offset"]
    if "landmarks" in model:
        # Subtracting before squaring keeps features such as 1e9 ± 1 accurate.
        squares = [np.square((x - z) / model["bandwidths"]).sum(axis=1) for z in model["landmarks"]]
        mapped += np.exp(-0.5 * np.column_stack(squares)) @ model["coefficients"] + model["bias"]
    if "max_move" in model:
        bound = model["max_move"] * model["deviations"]
        mapped = np.clip(mapped, x - bound, x + bound)
    return mapped
