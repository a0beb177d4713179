"""The package gives the command's models and the command's output."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from otstream import Mapper

FIT = "fit --source source.parquet --target target.parquet --out command.arrow"
MAP = "map --model command.arrow --in source.parquet --out mapped.parquet"


def assert_same_model(mapper):
    mapper.save("python.arrow")
    assert Path("python.arrow").read_bytes() == Path("command.arrow").read_bytes()


def devices(rows):
    device = np.arange(len(rows)) % 2
    return rows.assign(s1=rows.s1 + 5 * device, device=np.where(device, "pump", "fan"))


@pytest.mark.parametrize(
    ("parameters", "flags"),
    [
        ({}, ""),
        ({"label": "gas", "seed": 7, "hold_out": 0.2}, "--label gas --seed 7 --hold-out 0.2"),
        ({"response": "s5", "ignore": "s4"}, "--response s5 --ignore s4"),
        ({"by": "device", "max_move": 1.5}, "--by device --max-move 1.5"),
        ({"map": "kernel", "features": ["s[12]"], "missing_values": [-200]}, "--map kernel --features s[12] --missing-value -200"),
        ({"flags": ["--set", "learn.pull=0.5"]}, "--set learn.pull=0.5"),
    ],
)
def test_frames(command, live, training, parameters, flags):
    source = devices(live)
    command(f"{FIT} {flags}", source=source, target=training)
    command(MAP)
    mapper = Mapper(**parameters).fit(source, Xt=training)
    assert_same_model(mapper)
    for fitted in mapper, Mapper.load("command.arrow"):
        assert_frame_equal(fitted.transform(source), pd.read_parquet("mapped.parquet"), check_exact=True)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_arrays(command, live, training, dtype):
    source, target = (rows.drop(columns="gas").to_numpy(dtype) for rows in (live, training))
    np.save("source.npy", source)
    np.save("target.npy", target)
    command(FIT.replace("parquet", "npy"))
    command(MAP.replace("parquet", "npy"))
    mapper = Mapper().fit(source, Xt=target)
    assert_same_model(mapper)
    for fitted in mapper, Mapper.load("command.arrow"):
        np.testing.assert_array_equal(fitted.transform(source), np.load("mapped.npy"), strict=True)


@pytest.mark.parametrize("parameters", [{}, {"id": "sample"}])
def test_pairs(command, training, parameters):
    target = training[:40].assign(sample=[f"c{i}" for i in range(40)])
    source = target.assign(**{name: 2 * target[name] + target.s1 for name in ("s1", "s2", "s3", "s4", "s5")})
    source = source[::-1] if parameters else source
    command(f"{FIT} --paired {'--id sample' if parameters else ''}", source=source, target=target)
    mapper = Mapper(paired=True, **parameters).fit(source, Xt=target)
    assert_same_model(mapper)
    assert_frame_equal(mapper.transform(source).sort_index(), target, atol=0.05)


def test_labels_given_apart_are_as_a_column(command, live, training):
    source = live.assign(gas=live.gas.where(live.index < 60))
    command(f"{FIT} --label gas", source=source, target=training)
    X, Xt = source.drop(columns="gas"), training.drop(columns="gas")
    assert_same_model(Mapper(label="gas").fit(X, source.gas.tolist(), Xt=Xt, yt=training[["gas"]]))


def test_inverse(command, mapper, live):
    mapper.save("command.arrow")
    mapped = mapper.transform(live)
    command(f"{MAP} --inverse", source=mapped)
    assert_frame_equal(mapper.inverse_transform(mapped), pd.read_parquet("mapped.parquet"), check_exact=True)
    assert_frame_equal(mapper.inverse_transform(mapped), live)


@pytest.mark.parametrize(
    ("flags", "column"),
    [("", "matrix"), ("--map kernel", "landmarks"), ("--max-move 0.5", "max_move")],
)
def test_the_documented_formula(command, live, training, flags, column):
    """NumPy alone applies a model file, by docs/messages.md."""
    command(f"{FIT} {flags}", source=live, target=training)
    command(MAP)
    table = pa.ipc.open_file(Path("command.arrow").read_bytes()).read_all()
    m = {name: np.array(value) for name, value in table.to_pylist()[0].items()}
    assert column in m
    names = [feature["name"] for feature in json.loads(table.schema.metadata[b"otstream.features"])]
    x = live[names].to_numpy()
    mapped = np.zeros_like(x)
    if "centre" in m:
        mapped += (x - m["centre"]) @ m["matrix"] + m["offset"]
    if "landmarks" in m:
        k = np.exp(-0.5 * (((x[:, None] - m["landmarks"]) / m["bandwidths"]) ** 2).sum(axis=2))
        mapped += k @ m["coefficients"] + m["bias"]
    if "max_move" in m:
        mapped = mapped.clip(x - m["max_move"] * m["deviations"], x + m["max_move"] * m["deviations"])
    np.testing.assert_allclose(mapped, pd.read_parquet("mapped.parquet")[names], rtol=1e-9, atol=1e-9)


def test_the_environment_changes_nothing(mapper, live, monkeypatch):
    want = mapper.transform(live)
    monkeypatch.setenv("OTSTREAM_MAX_MOVE", "0.01")
    assert_frame_equal(mapper.transform(live), want)
