"""Writes the user's files."""

import os
import uuid
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    pending = Path(path).with_name(f".otstream-{uuid.uuid4().hex}")
    try:
        with pending.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        pending.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        pending.unlink(missing_ok=True)
