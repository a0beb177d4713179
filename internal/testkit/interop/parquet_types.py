"""Check that pyarrow, polars and DuckDB read a mapped Parquet file as they read its input.

Usage: python internal/testkit/interop/parquet_types.py OTSTREAM

Each of them writes a file with every type that it has, and each then compares the types, the values and
the results of filters. A type may instead be refused, by the name of its column.
"""

import contextlib
import datetime as dt
import decimal
import functools
import math
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

REPEATS = 5
# Columns that otstream may refuse, which get a file each.
REFUSED = {"variant", "geometry", "int array"}

# A reader gives, for one column of a file, its type, its values and how many rows each filter finds.
Reader = Callable[[Path, str], list[Any]]


def arrow_columns() -> dict[str, pa.Array]:
    """Four values of each type: its extremes, where it has them, and a null."""
    values: list[tuple[pa.DataType, list[Any]]] = [(pa.bool_(), [True, False, True]), (pa.null(), [None] * 3)]
    for bits in [8, 16, 32, 64]:
        values += [(pa.type_for_alias(f"int{bits}"), [7, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1])]
        values += [(pa.type_for_alias(f"uint{bits}"), [7, 2**bits - 1, 2 ** (bits - 1)])]
    values += [(t, [7.5, -0.0, -math.inf]) for t in [pa.float16(), pa.float32(), pa.float64()]]
    values += [(t, ["", "é€", "z" * 50]) for t in [pa.string(), pa.large_string(), pa.string_view()]]
    values += [(t, [b"\xff", b"", b"\x00a"]) for t in [pa.binary(), pa.large_binary(), pa.binary_view()]]
    values += [(pa.binary(2), [b"\xff\x00", b"ab", b"\x00\x01"])]
    prices = [decimal.Decimal(text) for text in ["1.25", "-300.00", "999.99"]]
    values += [(t, prices) for t in [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(30, 2), pa.decimal256(50, 2)]]
    values += [(t, [dt.date(2024, 2, 29), dt.date(1, 1, 1), dt.date(9999, 12, 31)]) for t in [pa.date32(), pa.date64()]]
    values += [(t, [1, 0, 86399]) for t in [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]]
    for unit in ["s", "ms", "us", "ns"]:
        values += [(pa.timestamp(unit, zone), [1, -86401, 2 * 10**9]) for zone in [None, "UTC", "Europe/Paris"]]
        values += [(pa.duration(unit), [1, -5, 10**9])]
    strict = pa.field("element", pa.uint32(), nullable=False)
    point = pa.struct([strict.with_name("n"), ("at", pa.timestamp("ns")), ("tags", pa.list_(pa.string()))])
    points = [{"n": 2**32 - 1, "at": -1, "tags": ["a", None]}, {"n": 7, "at": None, "tags": None}, {"n": 0, "at": 5, "tags": []}]
    values += [(t, [[1, 2], [], [3]]) for t in [pa.list_(strict), pa.large_list(pa.int8()), pa.list_(pa.duration("s"))]]
    values += [(pa.list_(pa.float32(), 2), [[1, 2], [None, 3], [4, 5]]), (point, points)]
    values += [(pa.list_(point), [[*points, None], [], points[:1]]), (pa.list_(pa.list_(pa.bool_())), [[[True], [], None], [], [[None]]])]
    values += [(pa.map_(pa.string(), t), [{"a": 1, "b": 2}, {}, {"c": 3}]) for t in [pa.timestamp("ms", "Asia/Tokyo"), strict]]
    values += [(pa.dictionary(pa.int8(), pa.string(), ordered=True), ["b", "a", "b"])]
    values += [(pa.json_(), ['{"a": 1}', "[]", '"é"']), (pa.uuid(), [uuid.UUID(int=n).bytes for n in [7, 2**128 - 1, 0]])]
    columns = {f"c{i}_{t.__class__.__name__}": pa.array([*v, None], t) for i, (t, v) in enumerate(values)}
    columns["nan"] = pa.array([1.0, 2.0, math.nan, None])
    columns["unfilled"] = pa.nulls(4, pa.int32())
    columns["numbered"] = pa.array([5, 6, 5, None]).dictionary_encode()
    columns["ids"] = pa.ListArray.from_arrays([0, 1, 1, 3, 4], list(columns.values())[len(values) - 1])
    return columns


DUCKDB_VALUES = {
    **{t: ["7", "0", "127"] for t in ["tinyint", "smallint", "integer", "bigint", "hugeint", "uhugeint", "float", "double"]},
    **{t: ["7", "0", str(2**bits - 1)] for t, bits in [("utinyint", 8), ("usmallint", 16), ("uinteger", 32), ("ubigint", 64)]},
    **{f"decimal({digits}, 2)": ["1.25", "-30", "99.99"] for digits in [4, 9, 18, 38]},
    **{t: ["2024-02-29", "1700-01-01", "2200-12-31"] for t in ["date", "timestamp_s", "timestamp_ms", "timestamp_ns"]},
    **{t: ["2024-02-29 01:02:03.456789", "0001-01-01", "9999-12-31"] for t in ["timestamp", "timestamptz"]},
    **{t: ["01:02:03.5", "00:00:00", "23:59:59"] for t in ["time", "timetz", "time_ns"]},
    **{t: ["a", "b", "c"] for t in ["varchar", "blob", "enum('c', 'b', 'a')"]},
    **{t: ["1", "0", "1"] for t in ["boolean", "bit", "bignum", "variant"]},
    "interval": ["1 month 2 days", "3 seconds", "0 days"],
    "uuid": [str(uuid.UUID(int=n)) for n in [7, 2**128 - 1, 0]],
    "json": ['{"a": 1}', "[]", "2"],
    "geometry": ["POINT (1 2)"] * 3,
    "json[]": ["[1, 2]", "[]", "[null]"],
    "integer[2]": ["[1, 2]", "[3, null]", "[4, 5]"],
    "float[2]": ["[1, 2]", "[3, null]", "[4, 5]"],
    "struct(t time, n ubigint)": ["{t: ''01:02:03'', n: 1}", "{t: null, n: 2}", "{t: ''00:00:00'', n: null}"],
    "map(varchar, interval)": ["{a=1 day}", "{}", "{b=null}"],
    "union(n integer, s varchar)": ["a", "b", "c"],
}


def write_inputs(folder: Path) -> None:
    """Every file has the feature x."""
    rows = [i % 4 for i in range(4 * REPEATS)]
    table = pa.table(
        {"x": [i / 4 for i in range(len(rows))], **{name: pa.concat_arrays([a] * REPEATS) for name, a in arrow_columns().items()}}
    )
    narrow = [name for name in table.column_names if "Decimal32" in name or "Decimal64" in name]  # otstream cannot read their Arrow schema
    pq.write_table(table.drop_columns(narrow), folder / "pyarrow.parquet", row_group_size=12, write_page_checksum=True)
    pq.write_table(table.select(["x", *narrow, "numbered"]), folder / "narrow.parquet")
    times = [f.name for f in table.schema if f.name == "x" or "at: timestamp" in str(f.type) or str(f.type).endswith("[ns]")]
    far = pa.array([dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1, 1), dt.datetime(1969, 12, 31, 1), None] * REPEATS)
    pq.write_table(
        table.select(times).append_column("far", far), folder / "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )

    frame = pl.DataFrame({"x": table["x"]})
    for name in table.column_names:
        if "256" not in name and not isinstance(table[name].type, pa.BaseExtensionType):
            frame = frame.with_columns(pl.Series(name, table[name]))
    words = pl.Series(["b", "a", "b", None] * REPEATS)
    frame.with_columns(category=words.cast(pl.Categorical), level=words.cast(pl.Enum(["b", "c", "a"]))).write_parquet(
        folder / "polars.parquet"
    )

    selects: dict[str, list[str]] = {}
    for kind, texts in DUCKDB_VALUES.items():
        listed = ", ".join(f"'{text}'" for text in texts)
        name = kind.replace("integer[2]", "int array")  # a null one is written against the format
        file = name if name in REFUSED else "intervals" if "interval" in name else "duckdb"  # polars reads no file with an interval
        selects.setdefault(file, ["i::double / 4 as x"]).append(f'[{listed}, null][i % 4 + 1]::{kind} as "{name}"')
    for name, columns in selects.items():
        duckdb.execute(f"copy (select {', '.join(columns)} from range({len(rows)}) t(i)) to '{folder / name}.parquet'")


@functools.cache
def dataset(path: Path) -> ds.Dataset:
    """It keeps the file's footer, by whose statistics it skips row groups."""
    found = ds.dataset(path)
    for fragment in found.get_fragments():
        fragment.ensure_complete_metadata()
    return found


def with_pyarrow(path: Path, name: str) -> list[Any]:
    this, column = pc.field(name), dataset(path).to_table([name])[name].combine_chunks()
    found = [dataset(path).count_rows(this.is_null())]
    with contextlib.suppress(pa.ArrowNotImplementedError):  # some types have no order
        found += [dataset(path).count_rows(test) for test in [this == column[0], this == column[1], this > column[0]]]
    return [column.type, repr(column.to_pylist()) if pa.types.is_floating(column.type) else column, found]


def with_polars(path: Path, name: str) -> list[Any]:
    scan, this = pl.scan_parquet(path), pl.col(name)
    column = scan.select(this).collect().to_series()
    tests = [this.is_null()]
    if not column.dtype.is_nested() and not isinstance(column.dtype, pl.BaseExtension | pl.Null):
        first, second = (pl.lit(column.slice(i, 1)).first() for i in range(2))
        tests += [this == first, this == second, this > first]
    return [column.dtype, repr(column.to_physical().to_list()), [scan.filter(test).select(this).collect().height for test in tests]]


def with_duckdb(path: Path, name: str) -> list[Any]:
    rows = duckdb.execute(f"""select typeof("{name}"), "{name}"::varchar from '{path}'""").fetchall()
    kind, tests = rows[0][0], ["is null"]
    if kind != '"NULL"' and not kind.endswith((")", "]")) or kind.startswith("DECIMAL"):
        first, second = (f"$${text}$$::{kind}" for _, text in rows[:2])
        tests += [f"= {first}", f"= {second}", f"> {first}"]
    counts = ", ".join(f"""(select count(*) from '{path}' where "{name}" {test})""" for test in tests)
    return [kind, rows, duckdb.execute(f"select {counts}").fetchall()]


def attempt(reader: Reader, path: Path, name: str) -> list[Any] | None:
    try:
        return reader(path, name)
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException, duckdb.Error):
        return None


def compare(source: Path, mapped: Path, compared: list[str]) -> Iterator[str]:
    for name in pq.read_schema(source).names[1:]:
        for reader in [with_pyarrow, with_duckdb] + [with_polars] * (source.stem != "intervals"):
            want = attempt(reader, source, name)
            if want is None:
                continue  # it cannot read the input either
            compared.append(reader.__name__)
            got = attempt(reader, mapped, name)
            if got is None:
                yield f"{name}: {reader.__name__} cannot read it"
                continue
            yield from (
                f"{name}, {reader.__name__}: {str(a)!r:.200} is not {str(b)!r:.200}" for a, b in zip(got, want, strict=True) if a != b
            )
    group = pq.read_metadata(mapped).row_group(0)
    for chunk in map(group.column, range(group.num_columns)):
        if chunk.statistics is not None and chunk.statistics.has_distinct_count:
            yield f"{chunk.path_in_schema}: it claims {chunk.statistics.distinct_count} distinct values"


def map_file(otstream: str, path: Path, folder: Path, out: str) -> subprocess.CompletedProcess[str]:
    command = [otstream, "map", "--model", "model.arrow", "--in", str(path), "--out", out]
    return subprocess.run(command, cwd=folder, check=False, capture_output=True, text=True)


def main(otstream: str) -> int:
    faults: list[str] = []
    compared: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, inputs = Path(scratch), Path(scratch, "in")
        inputs.mkdir()
        write_inputs(inputs)
        for name, shift in [("source", 5), ("target", 0)]:
            pq.write_table(pa.table({"x": [math.sin(i) + shift for i in range(200)]}), folder / f"{name}.parquet")
        fit = [otstream, "fit", "--source", "source.parquet", "--target", "target.parquet", "--out", "model.arrow"]
        subprocess.run(fit, cwd=folder, check=True, capture_output=True)
        for path in sorted(inputs.iterdir()):
            run = map_file(otstream, path, folder, path.name)
            if run.returncode == 0:
                faults += [f"{path.stem}: {fault}" for fault in compare(path, folder / path.name, compared)]
            elif path.stem in REFUSED and f'column "{path.stem}"' in run.stderr:
                print(f"{path.stem} is refused by its column")
            else:
                faults.append(f"{path.stem}: {run.stderr.strip()}")
        damaged = bytearray((inputs / "pyarrow.parquet").read_bytes())
        chunk = pq.read_metadata(inputs / "pyarrow.parquet").row_group(0).column(0)
        damaged[chunk.data_page_offset - 1] ^= 1  # the last byte of the feature's dictionary
        (folder / "damaged.parquet").write_bytes(damaged)
        if "checksum" not in map_file(otstream, folder / "damaged.parquet", folder, "never.parquet").stderr:
            faults.append("a page that does not match its checksum is not refused")
    print(*faults, sep="\n")
    print("columns compared:", {name: compared.count(name) for name in sorted(set(compared))}, "faults:", len(faults))
    return 1 if faults or len(set(compared)) < 3 else 0


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve())))
