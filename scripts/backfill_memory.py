"""Measure how `otstream map` scales with its input, and that it survives SIGKILL.

    python scripts/backfill_memory.py ./otstream

It needs NumPy, pyarrow and about 6 GB in TMPDIR, and exits with 1 if a bound is missed.
"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FEATURES = 16
GROUP_ROWS = 1_000_000

# A child starts with its parent's peak memory, so a small process does the measuring.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime)
"""


def write(path: Path, rows: int, gain: float) -> None:
    """Write normal float64 features as Parquet, with pyarrow's default settings."""
    random = np.random.default_rng(rows)
    schema = pa.schema([(f"f{j}", pa.float64()) for j in range(FEATURES)])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, GROUP_ROWS):
            columns = gain * random.normal(size=(FEATURES, min(GROUP_ROWS, rows - start)))
            writer.write_table(pa.table(list(columns), schema=schema))


def measure(command: list[str]) -> tuple[float, float]:
    """Return a command's peak resident memory in MB, and its CPU seconds."""
    peak, cpu = subprocess.check_output([sys.executable, "-c", METER, *command]).split()
    return int(peak) / 1e6, float(cpu)


def take_digest(path: Path) -> str:
    """Hash a file and remove it."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    path.unlink()
    return digest


def kill_at(command: list[str], folder: Path, size: int) -> None:
    """Kill a command once it has written some bytes under a folder."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while sum(path.stat().st_size for path in folder.rglob("*")) < size:
            if process.poll() is not None:
                sys.exit("the run ended before it was killed")
            time.sleep(0.02)
        process.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--rows", type=int, default=20_000_000, help="of the larger input")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        source, target, model = work / "source.parquet", work / "target.parquet", work / "model.arrow"
        out = work / "out" / "mapped.parquet"
        write(source, 2000, 2)
        write(target, 3000, 1)
        fit = [args.otstream, "fit", f"--source={source}", f"--target={target}", f"--out={model}"]
        subprocess.run(fit, check=True, capture_output=True)
        command = [args.otstream, "map", f"--model={model}", f"--in={source}", f"--out={out}"]
        peaks = []
        for rows in (args.rows // 10, args.rows):
            write(source, rows, 2)
            peak, cpu = measure(command)
            print(f"{rows:>11,} rows: peak {peak:.0f} MB, {cpu:.1f} CPU seconds", flush=True)
            peaks.append(peak)
        size, clean = out.stat().st_size, take_digest(out)
        kill_at(command, out.parent, size // 2)
        absent = not out.exists()
        measure(command)
        checks = {
            "the peak is under 300 MB": peaks[1] < 300,
            "it is within 20% of that for a tenth of the rows": peaks[1] < 1.2 * peaks[0],
            "SIGKILL halfway leaves no output": absent,
            "the rerun writes the bytes of a clean run": take_digest(out) == clean,
            "and leaves nothing else": not any(out.parent.iterdir()),
        }
    for text, holds in checks.items():
        print("ok    " if holds else "FAILED", text)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
