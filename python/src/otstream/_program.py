"""Runs the Go program in a temporary folder, and turns what it reports into warnings and exceptions."""

import inspect
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

import _otstream_program

# How long an interrupted program has to end its children, in seconds.
_GRACE = 5
# The program holds a batch whole, so this bounds its memory.
_BATCH_VALUES = 1 << 20


def warn(message: str) -> None:
    """Warn at the line of the user's code that called this package, directly or through scikit-learn."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("otstream", "sklearn", "joblib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(f"otstream: {message}", UserWarning, stacklevel=level)


@contextmanager
def workspace(**files: pa.Table | bytes) -> Iterator[Path]:
    """Yield a temporary folder that has these files, with tables as Arrow. Messages then call each by its keyword."""
    with tempfile.TemporaryDirectory(prefix="otstream-") as name:
        folder = Path(name).absolute()
        for file, content in files.items():
            if isinstance(content, bytes):
                (folder / file).write_bytes(content)
                continue
            with pa.ipc.new_file(str(folder / file), content.schema, options=pa.ipc.IpcWriteOptions(unify_dictionaries=True)) as writer:
                writer.write_table(content, max_chunksize=max(1, _BATCH_VALUES * 8 * len(content) // max(1, content.nbytes)))
        yield folder


def run(folder: Path, arguments: Sequence[str], settings: Mapping[str, Any], meanwhile: Callable[[], None] | None = None) -> str:
    """Return a command's output. The settings are configuration keys, with None for the default.

    `meanwhile` is called again and again while the program runs. The program has ended when this returns or raises.
    """
    (folder / "settings").write_text(_configuration({**settings, "log.format": "json", "log.level": "warn"}), encoding="utf-8")
    # A result must depend on the parameters alone, and the program's own temporary files must go with the folder.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTSTREAM_")} | {"TMPDIR": str(folder)}
    command = [_otstream_program.PATH, *arguments, "--config=settings"]
    with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=log)
    try:
        while meanwhile and process.poll() is None:
            meanwhile()
        process.wait()
    finally:
        _stop(process)
    _relay((folder / "stderr").read_text("utf-8", "replace"), process.returncode)
    return (folder / "stdout").read_text("utf-8", "replace")


def _configuration(settings: Mapping[str, Any]) -> str:
    """Return a configuration file, as JSON, which is also YAML. Unlike a flag, it takes names with commas in a list."""
    root: dict[str, Any] = {}
    for key, value in settings.items():
        if value is not None:
            section, _, name = key.rpartition(".")
            (root.setdefault(section, {}) if section else root)[name] = value
    return json.dumps(root, ensure_ascii=False, default=str)


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.terminate()
        process.wait(_GRACE)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
        process.wait()


def _relay(log: str, status: int) -> None:
    """Warn of each entry in the program's log, and raise its error, if any."""
    complaint = ""
    for line in log.split("\n"):
        if line.startswith('{"level":'):
            entry = json.loads(line)
            details = ", ".join(f"{key}: {value}" for key, value in entry.items() if key not in ("level", "ts", "msg"))
            warn(f"{entry['msg']} ({details})" if details else entry["msg"])
        elif not line.startswith("See `otstream"):
            complaint += line + "\n"
    if status != 0 and complaint.startswith("otstream: "):
        raise ValueError(complaint.removeprefix("otstream: ").strip())
    if status != 0:
        ending = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
        raise RuntimeError(f"the otstream program {ending}\n{complaint}".strip())
