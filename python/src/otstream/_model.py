"""What a model file says about its columns, and how a table's are matched with them."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from . import _tables

# The program reads a .npy file as one column of vectors with this name. Arrays go the same way, so that their models serve both.
VECTOR = "features"


def fold(name: str) -> str:
    """Return a name as the program compares it."""
    return name.strip().lower()


def pack(table: pa.Table, apart: Collection[str | None] = ()) -> pa.Table:
    """Return the table with all its columns, but those to keep apart, as one column of vectors."""
    others = [name for name in table.column_names if name in apart]
    values = _tables.matrix(table.drop_columns(others))
    if values.dtype.kind != "f":
        values = values.astype(np.float64)
    vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return pa.table({VECTOR: vectors} | {name: table[name] for name in others})


class Model:
    """A model file's bytes, and its metadata, which docs/messages.md describes."""

    def __init__(self, content: bytes) -> None:
        metadata = pa.ipc.open_file(content).schema.metadata
        features = json.loads(metadata[b"otstream.features"])
        self.content = content
        self.features: list[str] = [feature["name"] for feature in features]
        self.by: str | None = metadata.get(b"otstream.by", b"").decode() or None
        self.notes: dict[str, str] = json.loads(metadata.get(b"otstream.notes", b"null")) or {}
        self.markers: list[str] = json.loads(metadata.get(b"otstream.markers", b"[]"))
        # The width of the arrays that it was fitted on, or 0 if it was fitted on named columns.
        self.width: int = features[0].get("width", 0) if self.features == [VECTOR] else 0

    def is_positional(self, columns: Collection[str]) -> bool:
        """Tell whether these columns are to be packed for the model."""
        return self.width > 0 and VECTOR not in map(fold, columns)


def holders(features: Collection[str | None]) -> set[str]:
    """Return the folded names of these columns, and of the structs that may hold them."""
    paths = [fold(name).split(".") for name in features if name]
    return {".".join(path[:depth]) for path in paths for depth in range(1, len(path) + 1)}


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def in_order_of(table: pa.Table, names: Collection[str]) -> list[str]:
    """Return the names in the order in which the table has those columns or members of structs."""
    exact = {name: i for i, name in enumerate(_flat(table).column_names)}
    loose = {fold(name): i for name, i in exact.items()}
    return sorted(names, key=lambda name: exact.get(name, loose.get(fold(name), 0)))


def select(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Return the named columns or members of structs, under these spellings."""
    table = _flat(table)
    found: dict[str, Any] = dict(zip(table.column_names, table.columns, strict=True))
    found = {fold(name): column for name, column in found.items()} | found
    if lacking := [name for name in names if name not in found and fold(name) not in found]:
        raise ValueError(f"no column is named {lacking[0]!r}")
    return pa.table({name: found[name if name in found else fold(name)] for name in names})
