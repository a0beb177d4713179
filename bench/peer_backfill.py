"""The backfill in Python, on pyarrow and NumPy.

Usage: peer_backfill.py MODEL IN OUT

It prints the seconds that it took, less the interpreter's start and exit.
"""

import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tables import Mapper, read_model, to_matrix


def backfill(model: str, source: str, output: str) -> None:
    """Map one batch while the last is written. A dictionary would only slow the writing of floats."""
    mapper, reader = Mapper(read_model(model)), pq.ParquetFile(source)
    with pq.ParquetWriter(output, reader.schema_arrow, use_dictionary=False) as writer, ThreadPoolExecutor(1) as background:
        writing: Future[None] = background.submit(lambda: None)
        for batch in reader.iter_batches(32_768):
            mapped = mapper(batch, to_matrix(batch))
            writing.result()
            writing = background.submit(writer.write_batch, mapped)
        writing.result()
    with open(output, "rb") as written:
        os.fsync(written.fileno())


if __name__ == "__main__":
    pa.set_cpu_count(len(os.sched_getaffinity(0)))
    pa.array(np.zeros(1))  # imports pandas, if that is installed
    began = time.perf_counter()
    backfill(*sys.argv[1:])
    print(time.perf_counter() - began)
