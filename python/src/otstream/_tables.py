"""Converts between the user's arrays and data frames and Arrow tables. pandas and polars are imported only where they are used."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._program import warn


def kind(data: Any) -> str:
    """Return "pandas", "polars", "pyarrow" or, for anything else, "numpy"."""
    for library, name in (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")):
        if isinstance(data, getattr(sys.modules.get(library), name, ())):
            return library
    return "numpy"


def checked(data: Any, role: str) -> Any:
    """Return a data frame as it is, and anything else as a matrix."""
    if kind(data) != "numpy":
        if repeated := [name for name, count in Counter(names(data)).items() if count > 1]:
            raise ValueError(f"{role} has more than one column named {repeated[0]!r}")
        return data
    array = np.asarray(data)
    if array.ndim != 2 or array.shape[1] == 0:
        found = f"an array of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(f"{role} must be a data frame, or a dense array of rows and columns, but is {found}")
    if np.ma.is_masked(data):
        return np.where(data.mask, np.nan, array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def names(data: Any) -> list[str]:
    """Return the names of the columns. An array's are x0, x1 and so on, as in scikit-learn."""
    if kind(data) == "numpy":
        return [f"x{i}" for i in range(data.shape[1])]
    return [str(name) for name in (data.column_names if kind(data) == "pyarrow" else data.columns)]


def to_arrow(data: Any, columns: Sequence[str], wanted: Callable[[str], bool] = lambda _: True) -> pa.Table:
    """Return the wanted columns of data, which are given these names, as a table."""
    pick = {"numpy": lambda i: data[:, i], "pandas": lambda i: data.iloc[:, i], "polars": lambda i: data.to_series(i)}
    at = pick.get(kind(data)) or data.column
    return pa.table({name: _column(at(i), name) for i, name in enumerate(columns) if wanted(name)})


def _column(values: Any, name: str) -> pa.Array:
    try:
        if isinstance(values, pa.ChunkedArray):
            array = values
        else:
            array = values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        warn(f"column {name!r} is read as text, and so is no feature: {error}")
        return pa.array([None if str(value) in ("None", "nan", "<NA>", "NaT") else str(value) for value in values], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def with_outcome(table: pa.Table, name: str | None, values: Any, role: str) -> pa.Table:
    """Add labels or responses, row by row, unless the table has that column."""
    if name is None or values is None or name in table.column_names:
        return table
    if kind(values) != "numpy" or np.ndim(values) != 1:
        values = checked(values, role)
        if values.shape[1] != 1:
            raise ValueError(f"{role} has {values.shape[1]} columns, and must have one")
        column = to_arrow(values, [role])[0]
    else:
        column = _column(values, role)
    if len(column) != len(table):
        raise ValueError(f"{role} has {len(column)} values for {len(table)} rows")
    return table.append_column(name, column)


def matrix(table: pa.Table) -> NDArray[Any]:
    """Return the columns side by side, with NaN for null. A column of vectors gives one for each of their values."""
    parts = []
    for column in table.columns:
        if pa.types.is_nested(column.type):
            column = column.combine_chunks()
            width = len(column.drop_null()[0]) if column.null_count < len(column) else getattr(column.type, "list_size", 0)
            values = column.cast(pa.list_(column.type.value_type, width)).flatten().to_numpy(zero_copy_only=False)
            part = np.full((len(column), width), np.nan, np.result_type(values, np.float16))
            part[column.is_valid().to_numpy(zero_copy_only=False)] = values.reshape(-1, width)
        else:
            part = column.to_numpy()
        parts.append(part)
    return np.column_stack(parts)


def from_arrow(table: pa.Table, library: str) -> Any:
    """Return a table as that kind of data."""
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    if library == "pandas":
        return table.to_pandas()
    return table if library == "pyarrow" else matrix(table)


def replaced(data: Any, columns: Mapping[int, pa.Array]) -> Any:
    """Return a copy of data with new columns in these places."""
    library = kind(data)
    if library == "numpy":
        copy = data.astype(data.dtype if data.dtype.kind in "fO" else np.float64)
        for i, column in columns.items():
            copy[:, i] = column.to_numpy(zero_copy_only=False)
        return copy
    if library == "pandas":
        import pandas

        series = [_series(columns[i], old) if i in columns else old for i, (_, old) in enumerate(data.items())]
        copy = pandas.concat(series, axis=1).set_axis(data.columns, axis=1)
        copy.attrs = data.attrs
        return copy
    old = names(data)
    if library == "polars":
        return data.with_columns(from_arrow(pa.table({old[i]: column for i, column in columns.items()}), library))
    for i, column in columns.items():
        data = data.set_column(i, data.field(i).with_type(column.type).with_nullable(True), column)
    return data


def _series(column: pa.Array, like: Any) -> Any:
    """Return a pandas series with the index of another, and its way to store values: NumPy, nullable or Arrow."""
    import pandas

    types: Any = None
    if isinstance(like.dtype, pandas.ArrowDtype):
        types = pandas.ArrowDtype
    elif getattr(like.dtype, "na_value", None) is pandas.NA:
        types = {pa.float32(): pandas.Float32Dtype(), pa.float64(): pandas.Float64Dtype()}.get
    return column.to_pandas(types_mapper=types).set_axis(like.index).copy()  # since Arrow's memory is read-only
