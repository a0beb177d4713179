"""Check that Spark reads a mapped Parquet folder as it reads its input.

Usage: python internal/testkit/interop/spark_types.py OTSTREAM

It needs Java 17, and pyspark and numpy. Spark writes every type that it has, beside an integer, a
decimal, a nested and a vector feature, and then compares the types, the values and the results of filters.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

ROWS, SHIFT = 400, 50
FEATURES = ["count", "price", "fields.a", "vector"]
TIMES = ["2024-02-29 01:02:03.456789", "0001-01-01", "9999-12-31 23:59:59"]
VALUES = {
    **{t: ["7", "-128", "127"] for t in ["tinyint", "smallint", "int", "bigint"]},
    **{t: ["7.5", "NaN", "-Infinity"] for t in ["float", "double"]},
    **{f"decimal({digits}, 2)": ["1.25", "-30", "99.99"] for digits in [4, 18, 38]},
    **{t: ["é", "", "b"] for t in ["string", "binary"]},
    **{t: TIMES for t in ["date", "timestamp", "timestamp_ntz"]},
    "boolean": ["true", "false", "true"],
    "interval year to month": ["1-2", "-3-0", "0-0"],
    "interval day to second": ["1 02:03:04", "-1 00:00:00", "0 00:00:01"],
}


def rows(spark: SparkSession, shift: int) -> DataFrame:
    frame = spark.range(ROWS, numPartitions=1).selectExpr(
        "id",
        f"int(10 * randn(1)) + {shift} as count",
        f"cast(randn(2) + {shift} as decimal(9, 3)) as price",
        f"named_struct('a', int(10 * randn(3)) + {shift}, 'note', string(id)) as fields",
        f"array(randn(4) + {shift}, randn(5) + {shift}) as vector",
    )
    flat = {
        f"c{i}": f.element_at(f.array(*map(f.lit, [*texts, None])), (f.col("id") % 4 + 1).cast("int")).cast(kind)
        for i, (kind, texts) in enumerate(VALUES.items())
    }
    time = flat[f"c{list(VALUES).index('timestamp')}"]
    nested = {"list": f.array(time), "map": f.create_map(f.lit("k"), time), "struct": f.struct(time.alias("t"), f.array("id").alias("ids"))}
    return frame.withColumns({"vector": array_to_vector("vector"), **flat, **nested})


def compare(source: DataFrame, mapped: DataFrame) -> Iterator[str]:
    retyped = {"count": "double", "price": "double", "fields": "struct<a:double,note:string>"}
    raw = [("raw_count", "int"), ("raw_price", "decimal(9,3)"), ("raw_fields.a", "int"), ("raw_vector", "array<double>")]
    want = [(name, retyped.get(name, kind)) for name, kind in source.dtypes] + raw
    if mapped.dtypes[: len(want)] != want:
        yield f"the types are {mapped.dtypes}, not {want}"
    others = ["id", "fields.note", *source.columns[5:]]
    texts = [frame.select(*(f.col(name).cast("string") for name in others)).orderBy("id").collect() for frame in [source, mapped]]
    if texts[0] != texts[1]:
        yield "some values differ"
    for i, (kind, values) in enumerate(VALUES.items()):
        column, value = f.col(f"c{i}"), f.lit(values[0]).cast(kind)
        for test in [column == value, column > value]:
            if source.filter(test).count() != mapped.filter(test).count():
                yield f"{test} finds other rows"
    means = mapped.select(f.avg("count"), f.avg("price"), f.avg("fields.a"), f.avg(vector_to_array(f.col("vector"))[1])).head(1)[0]
    if max(map(abs, means)) > SHIFT / 10:
        yield f"the features are not mapped: {means}"


def main(otstream: str) -> int:
    spark = (
        SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate()
    )
    spark.conf.set("spark.sql.codegen.wholeStage", "false")
    faults = []
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run([otstream, *arguments], cwd=folder, check=False, capture_output=True, text=True)

        rows(spark, 0).write.parquet(f"{folder}/target")
        for name, times, legacy, codec in [("usual", "INT96", "false", "snappy"), ("legacy", "TIMESTAMP_MICROS", "true", "lz4")]:
            spark.conf.set("spark.sql.parquet.outputTimestampType", times)
            spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
            rows(spark, SHIFT).write.parquet(f"{folder}/{name}", compression=codec)
            runs = [
                run("fit", "--source", name, "--target", "target", "--features", ",".join(FEATURES), "--out", "model.arrow"),
                run("map", "--model", "model.arrow", "--in", name, "--out", f"{name}-mapped", "--keep-raw", "--annotate"),
            ]
            found = [r.stderr for r in runs if r.returncode] or compare(
                *(spark.read.parquet(f"{folder}/{n}") for n in [name, f"{name}-mapped"])
            )
            faults += [f"{name}: {fault}" for fault in found]

        rows(spark, SHIFT).withColumn("anything", f.parse_json(f.lit("[1]"))).write.parquet(f"{folder}/variant")
        if 'column "anything"' not in (refusal := run("map", "--model", "model.arrow", "--in", "variant", "--out", "never")).stderr:
            faults.append(f"a variant is not refused by its column: {refusal.stderr}")
    print(*faults, f"Spark {spark.version}: {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve())))
