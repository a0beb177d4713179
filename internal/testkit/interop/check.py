"""Check the codec against pyarrow, polars, pandas and NumPy.

Run from the repository's root: python internal/testkit/interop/check.py

With OTSTREAM_DATA set, Apache's public test files in its arrow-ipc and parquet
folders are checked too. Every file must come out as pyarrow reads it, or be
refused for one of the reasons that the docs state.
"""

import csv
import datetime as dt
import decimal
import functools
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS = 60
FILE_ROUTES = ["arrow", "arrows", "parquet"]
UNSUPPORTED = re.compile(
    r'column ".*" has the type (union|run_end_encoded|(large_)?list_view|decimal(32|64)|int128), which is not supported'
    r'|column ".*": the encoding BYTE_STREAM_SPLIT is supported only'
)
NOT_IN_PARQUET = re.compile(r'column ".*" has the type .*, which Parquet cannot hold')


def read(path: Path) -> pa.Table:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return pq.ParquetFile(path).read()
    return (pa.ipc.open_file if magic == b"ARRO" else pa.ipc.open_stream)(path).read_all()


def write_stream(table: pa.Table, path: Path, compression: str | None = None) -> None:
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(path, table.schema, options=options) as writer:
        writer.write_table(table)


def feature(rows: int) -> list[float]:
    """Every seventh row is rejected, so that the others have to be gathered."""
    return [math.nan if i % 7 == 1 else i / 4 for i in range(rows)]


def sample_columns() -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "text": [f"a string too long to be inline {i}" if i % 3 else "é" for i in range(ROWS)],
        "count": [i * 10**15 for i in range(ROWS)],
        "flag": [i % 3 == 0 for i in range(ROWS)],
        "when": [dt.datetime(2024, 1, 1, 0, i) for i in range(ROWS)],
        "zoned": [dt.datetime(2024, 1, 1, 0, i, tzinfo=dt.UTC) for i in range(ROWS)],
        "day": [dt.date(2024, 1, 1 + i % 28) for i in range(ROWS)],
        "clock": [dt.time(1, i) for i in range(ROWS)],
        "span": [dt.timedelta(seconds=i) for i in range(ROWS)],
        "price": [decimal.Decimal(i - 30).scaleb(-2) for i in range(ROWS)],
        "blob": [bytes([i]) * i for i in range(ROWS)],
        "tags": [[f"a tag that is rather long {k}" for k in range(i % 4)] for i in range(ROWS)],
        "point": [{"u": i, "v": str(i)} for i in range(ROWS)],
        "kind": [["the third category of all", "b", "a"][i % 3] for i in range(ROWS)],
    }
    with_nulls = {name: [None if i % 5 == 2 else v for i, v in enumerate(values)] for name, values in columns.items()}
    return {"x": feature(ROWS), **with_nulls, "nothing": [None] * ROWS}


def write_dataframes(folder: Path) -> None:
    frame = pl.DataFrame(sample_columns()).with_columns(
        pl.col("kind").cast(pl.Categorical),
        level=pl.col("kind").cast(pl.Enum(["b", "unused", "a", "the third category of all"])),
        pair=pl.Series([None if i == 3 else [i, 1.5] for i in range(ROWS)], dtype=pl.Array(pl.Float32, 2)),
        zoned=pl.col("zoned").dt.convert_time_zone("Europe/Paris"),
    )
    frame.write_ipc(folder / "polars.arrow")
    frame.write_ipc_stream(folder / "polars.arrows")
    frame.write_ipc_stream(folder / "polars-lz4.arrows", compression="lz4")
    frame.write_parquet(folder / "polars.parquet")
    frame.select("x", big=pl.lit(1, pl.Int128)).write_ipc_stream(folder / "polars-int128.arrows")

    table = pd.DataFrame(sample_columns()).astype({"kind": "category", "flag": "boolean"})
    table["level"] = pd.Categorical(table["kind"], ["b", "unused", "a", "the third category of all"], ordered=True)
    table.to_feather(folder / "pandas.feather")
    table.iloc[::-1].set_index("count").to_parquet(folder / "pandas.parquet", row_group_size=25)
    write_stream(pa.Table.from_pandas(table.sample(frac=1, random_state=0)), folder / "pandas.arrows", "zstd")
    write_stream(pa.Table.from_pandas(pd.DataFrame({"x": pd.array([1, 2], "Int64")})), folder / "pandas-integer.arrows")


def write_awkward_tables(folder: Path) -> None:
    """Dictionaries and times of the kinds that the Go library has mishandled."""
    rows = 40_000
    ids = pa.array([None if i % 11 == 0 else f"{i:040d}" for i in range(rows)])
    table = pa.table(
        {
            "ids": ids,
            "many": ids.dictionary_encode(),
            "repeats": pa.DictionaryArray.from_arrays([i % 4 for i in range(rows)], ["a", None, "a", ""]),
            "unused": pa.DictionaryArray.from_arrays(pa.nulls(rows, pa.int8()), ["a"]),
            "none": pa.nulls(rows, pa.dictionary(pa.int8(), pa.string())),
            "gaps": pa.array([None if i % 7 < 2 or 900 < i < 30_000 else i / 3 for i in range(rows)], pa.float32()),
            "noise": pa.array(np.random.default_rng(0).normal(size=rows), mask=np.arange(rows) % 1000 == 5),
            "seconds": pa.array(range(rows), pa.timestamp("s")),
            "nanoseconds": pa.array(range(rows), pa.timestamp("ns")),
            "counts": pa.array([None if i % 3 else [i, None] for i in range(rows)], pa.list_(pa.uint32())),
        }
    )
    with pa.ipc.new_file(folder / "awkward.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=15_000)
    for codec in ["lz4", "zstd", "brotli"]:
        pq.write_table(table.drop_columns("repeats"), folder / f"awkward-{codec}.parquet", compression=codec)
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    batches = [pa.record_batch({"d": pa.array(list(w)).dictionary_encode()}) for w in ["ab", "abca", "zb"]]
    with pa.ipc.new_stream(folder / "deltas.arrows", batches[0].schema, options=options) as writer:
        writer.write_table(pa.Table.from_batches(batches))


def write_float_pages(folder: Path) -> None:
    """Floats and vectors, whose pages otstream handles itself, in each way that pyarrow and polars lay them out."""
    rng, rows = np.random.default_rng(0), 3000
    noise = rng.normal(size=(rows, 40)).astype(np.float32)
    ragged = [None if i % 13 == 0 else [None if k == i % 7 else k / 4 for k in range(i % 20)] for i in range(rows)]
    table = pa.table(
        {
            "dense": pa.FixedSizeListArray.from_arrays(noise.ravel(), 40),
            "name": [f"row {i % 9}" for i in range(rows)],
            "ragged": pa.array(ragged, pa.list_(pa.float64())),
            "noise": rng.normal(size=rows),
            "gaps": pa.array(noise[:, 0].round(1), mask=noise[:, 1] > 1),
            "strict": pa.array(noise.tolist(), pa.list_(pa.field("element", pa.float64(), nullable=False))),
        }
    )
    table = table.cast(pa.schema([f.with_nullable(f.name not in ("strict", "noise")) for f in table.schema]))
    layouts: dict[str, dict[str, Any]] = {
        "small": {"data_page_size": 500, "dictionary_pagesize_limit": 2000, "write_batch_size": 64, "row_group_size": 1100},
        "second": {"data_page_version": "2.0", "data_page_size": 5000, "compression": "zstd", "write_page_checksum": True},
        "split": {"use_dictionary": ["name"], "use_byte_stream_split": ["noise", "gaps", "dense.list.element"], "compression": "gzip"},
        "old": {"version": "1.0", "compression": "none", "use_compliant_nested_type": False},
    }
    for name, options in layouts.items():
        pq.write_table(table, folder / f"floats-{name}.parquet", **options)
    pl.DataFrame(table).write_parquet(folder / "floats-polars.parquet")


def write_public_files(data: Path, folder: Path) -> None:
    for path in [*data.glob("arrow-ipc/*/*"), *data.glob("parquet/*.parquet")]:
        suffix = {".stream": ".arrows", ".arrow_file": ".arrow"}.get(path.suffix, path.suffix)
        name = f"{path.parent.name}-{path.stem}"
        shutil.copy(path, folder / f"{name}{suffix}")
        if suffix != ".parquet":
            table = read(path)
            table = table.append_column("x", pa.array(feature(table.num_rows), pa.float64()))
            write_stream(table, folder / f"{name}-{suffix[1:]}-x.arrows")


@functools.lru_cache(1)
def expected(path: Path) -> pa.Table:
    table = read(path)
    if "x" not in table.column_names or not (pa.types.is_floating(table["x"].type) or path.name.startswith("pandas")):
        return table
    doubled = pc.multiply(table["x"].cast(pa.float64()), 2)
    width = table["x"].type if pa.types.is_floating(table["x"].type) else pa.float64()
    table = table.set_column(table.column_names.index("x"), "x", doubled.cast(width))
    kept = [table.slice(i, 1) for i, v in enumerate(doubled.to_pylist()) if v is not None and math.isfinite(v)]
    return pa.concat_tables([table.slice(0, 0), *kept])


def values(column: pa.ChunkedArray) -> str:
    """The values alone, whatever their dictionaries, with NaN equal to itself."""
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        return repr(column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64()).to_pylist())
    return repr(column.to_pylist())


def differences(got: pa.Table, want: pa.Table, exact: bool) -> Iterator[str]:
    got.validate(full=False)
    if got.column_names != want.column_names or got.num_rows != want.num_rows:
        yield f"{got.num_rows} rows of {got.column_names}, not {want.num_rows} of {want.column_names}"
        return
    for name, a, b in zip(want.column_names, got.columns, want.columns, strict=True):
        if not exact and pa.types.is_timestamp(b.type):  # Parquet has no unit as coarse as the second
            b = b.cast(pa.timestamp(a.type.unit, b.type.tz))
        if exact and a.type != b.type:
            yield f"{name} is {a.type}, not {b.type}"
        elif not a.equals(b) and values(a) != values(b):
            yield f"{name} is {values(a)[:150]}, not {values(b)[:150]}"


def through_parquet(table: pa.Table) -> pa.Table:
    """What is left of a table after pyarrow has written it to Parquet itself."""
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(table, sink)
        return pq.ParquetFile(pa.BufferReader(sink.getvalue())).read()
    except (pa.ArrowException, OSError):
        return table


def check_table(path: Path, out: Path, tally: Counter[str]) -> Iterator[str]:
    routes = FILE_ROUTES + ([] if path.suffix == ".parquet" else ["message", "parts"])
    for route in routes:
        error = out / f"{path.name}.{route}.error"
        if error.exists():
            text = error.read_text()
            if not (UNSUPPORTED.search(text) or (route == "parquet" and NOT_IN_PARQUET.search(text))):
                yield f"{route}: {text[:300]}"
            tally["refused by column and type"] += 1
            if route == "arrow" or (route == "parquet" and NOT_IN_PARQUET.search(text)):
                print(f"{path.name} is refused: {text[text.find('column') :]}")
            continue
        want = expected(path)
        parts = "" if route in FILE_ROUTES else ".[0-9]*"
        got = pa.concat_tables(read(part) for part in sorted(out.glob(f"{path.name}.{route}{parts}")))
        if route == "parquet":
            if path.name.startswith("floats") and not pl.read_parquet(out / f"{path.name}.parquet").equals(pl.DataFrame(want)):
                yield "parquet: polars reads other values"
            want = through_parquet(want)
        elif path.suffix != ".parquet" and "integer" not in path.name and not got.schema.equals(want.schema, True):
            yield f"{route}: the schema or its metadata changed"
        # Parquet's readers differ over what to call a list's elements, and whether they may be null.
        exact = route != "parquet" and "datapage_v2" not in path.name and not path.name.startswith("floats")
        yield from (f"{route}: {d}" for d in differences(got, want, exact))
        if path.name.startswith("pandas") and route != "parts":
            frame, original = got.to_pandas(), want.to_pandas()
            if "level" in frame and list(frame["level"].cat.categories) != list(original["level"].cat.categories):
                yield f"{route}: the categories changed"
        tally["equal"] += 1
    yield from check_text(path, out)


def check_text(path: Path, out: Path) -> Iterator[str]:
    """Whatever can be read can be written as lines that Python parses."""
    if (out / f"{path.name}.arrows.error").exists():
        return
    want = expected(path)
    with (out / f"{path.name}.jsonl").open() as file:
        rows = [json.loads(line) for line in file]
    with (out / f"{path.name}.csv").open(newline="", errors="replace") as file:
        lines = list(csv.reader(file))
    if len(rows) != want.num_rows or len(lines) != 1 + want.num_rows:
        yield "a text file has the wrong number of rows"
    if "x" in want.column_names and [row["x"] for row in rows] != want["x"].to_pylist():
        yield "jsonl: x differs"


def write_arrays(folder: Path) -> None:
    matrix = np.random.default_rng(0).uniform(0, 100, (ROWS, 5))
    for dtype in ["<f8", ">f8", "<f4", "<f2", ">i2", "u1", "<i8"]:
        name = dtype.replace("<", "").replace(">", "big-")
        np.save(folder / f"{name}.npy", matrix.astype(dtype))
        np.save(folder / f"{name}-fortran.npy", np.asfortranarray(matrix.astype(dtype)))
    np.save(folder / "flat.npy", matrix[:, 0])


def check_array(path: Path, out: Path) -> Iterator[str]:
    want, got = np.load(path), np.load(out / f"{path.name}.npy")
    if not np.array_equal(got, want) or (want.dtype.kind == "f" and got.itemsize != want.itemsize):
        yield "npy: the array changed"
    if read(out / f"{path.name}.parquet")["features"].to_pylist() != want.tolist():
        yield "parquet: the array changed"


def main() -> int:
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        inputs, out = Path(scratch, "in"), Path(scratch, "out")
        inputs.mkdir()
        out.mkdir()
        write_dataframes(inputs)
        write_awkward_tables(inputs)
        write_float_pages(inputs)
        write_arrays(inputs)
        if data := os.environ.get("OTSTREAM_DATA"):
            write_public_files(Path(data), inputs)
        else:
            print("OTSTREAM_DATA is not set: skipping Apache's test files")
        subprocess.run(["go", "run", "./internal/testkit/interop", inputs, out], check=True)

        for path in sorted(inputs.iterdir()):
            if path.suffix == ".npy":
                faults = check_array(path, out)
            else:
                faults = check_table(path, out, tally)
            tally["files"] += 1
            try:
                for fault in faults:
                    print(f"{path.name}: {fault}")
                    tally["faults"] += 1
            except (pa.ArrowException, OSError, ValueError) as error:
                print(f"{path.name}: the output cannot be read: {error}")
                tally["faults"] += 1
    print(dict(tally))
    return 1 if tally["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
