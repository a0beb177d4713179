"""Bad input gets an error or a warning that names its cause."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import _otstream_program
from otstream import Mapper


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X, Xt: Mapper().fit(X, Xt), "Xt=target"),
        (lambda X, Xt: Mapper().fit(X, Xt=Xt, yt=Xt.gas), "yt needs"),
        (lambda X, Xt: Mapper(label="kind").fit(X, [1, 2], Xt=Xt), "y has 2 values for 400 rows"),
        (lambda X, Xt: Mapper(label="kind").fit(X, Xt=Xt), 'neither file has a label in a column named "kind"$'),
        (lambda X, Xt: Mapper(map="cubic").fit(X, Xt=Xt), "cubic"),
        (lambda X, Xt: Mapper(missing="drop").fit(X, Xt=Xt), "missing='drop' is not one of"),
        (lambda X, Xt: Mapper(flags=["--speed"]).fit(X, Xt=Xt), "unknown flag: --speed$"),
        (lambda X, Xt: Mapper(features=[]).fit(X, Xt=Xt), "features is empty"),
        (lambda X, Xt: Mapper().fit(X[["s1", "s1"]], Xt=Xt), "X has more than one column named 's1'"),
        (lambda X, Xt: Mapper().fit(X.s1, Xt=Xt), r"shape \(400,\)"),
        (lambda X, Xt: Mapper().fit(X, Xt=scipy.sparse.eye_array(3)), "Xt must be .* dense"),
        (lambda X, Xt: Mapper().fit(np.ones((9, 2)), Xt=np.ones((9, 3))), "array of 2 columns, but the other side has 3"),
    ],
)
def test_bad_fits(live, training, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(live, training)


def test_bad_rows(mapper, live):
    for rows, cause in (live.drop(columns="s3"), '"s3"'), (live[["gas"]], "none of the map"), (np.ones((2, 3)), "has 3 features"):
        with pytest.raises(ValueError, match=cause):
            mapper.transform(rows)


def test_a_fit_warns(live, training):
    with pytest.warns(UserWarning, match=r"left out rows that lack a feature \(file: source, rows: 1,"):
        Mapper().fit(live.assign(s1=live.s1.where(live.index > 0)), Xt=training)
    with pytest.warns(UserWarning, match="column 's1' is read as text"):
        source, target = (rows.assign(s1=[*rows.s1[1:], "n.a."]) for rows in (live, training))
        assert "s1" not in Mapper().fit(source, Xt=target).features_


def test_bad_files(mapper):
    Path("junk").write_text("junk")
    with pytest.raises(ValueError, match="^junk: "):
        Mapper.load("junk")
    os.mkdir("folder")
    with pytest.raises(IsADirectoryError, match="'folder'"):
        mapper.save("folder")
    assert sorted(os.listdir()) == ["folder", "junk"]


def test_a_killed_program(mapper, live, monkeypatch):
    Path("program").write_text("#!/bin/sh\nkill -9 $$\n")
    os.chmod("program", 0o700)
    monkeypatch.setattr(_otstream_program, "PATH", os.path.abspath("program"))
    with pytest.raises(RuntimeError, match="signal 9"):
        mapper.transform(live)
