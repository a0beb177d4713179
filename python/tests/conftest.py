import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import otstream


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def live(root):
    return pd.read_csv(root / "examples/sensors/live.csv")[:400]


@pytest.fixture(scope="session")
def training(root):
    return pd.read_csv(root / "examples/sensors/training.csv")[:200]


@pytest.fixture(scope="session")
def mapper(live, training):
    return otstream.Mapper(hold_out=0.25).fit(live, Xt=training)


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, tmp_path_factory, monkeypatch):
    """Every test runs in a folder of its own, and must leave no temporary file and no child."""
    scratch = tmp_path_factory.mktemp("scratch with a ' and spaces")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.chdir(tmp_path)
    yield
    assert list(scratch.iterdir()) == []
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


@pytest.fixture
def command():
    """Runs the installed command on a line of words, after saving tables as NAME.parquet."""

    def run(line, **tables):
        for name, table in tables.items():
            table.to_parquet(f"{name}.parquet", index=False)
        program = Path(sysconfig.get_path("scripts"), "otstream")
        return subprocess.run([program, *line.split()], stdout=subprocess.PIPE, text=True, check=True).stdout

    return run
