import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from otstream import Mapper


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("label", [None, "gas"])
def test_a_pipeline_gives_the_commands_output_after_clone_and_pickle(command, live, training, routing, label):
    flags = "--label gas" if label else ""
    command(f"fit --source old.parquet --target new.parquet --out model.arrow {flags}", old=training, new=live)
    command("map --model model.arrow --in old.parquet --out mapped.parquet")
    X, given = training.drop(columns="gas"), {"Xt": live.drop(columns="gas")} | ({"yt": live.gas} if label else {})
    pipeline = clone(Pipeline([("map", Mapper(label=label)), ("classify", LinearDiscriminantAnalysis())]))
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline.fit(X, training.gas, **{name if routing else f"map__{name}": value for name, value in given.items()})
    pipeline = pickle.loads(pickle.dumps(pipeline))
    assert_frame_equal(pipeline[:1].transform(X), pd.read_parquet("mapped.parquet").drop(columns="gas"), check_exact=True)


def test_the_target_can_go_through_earlier_steps(live, training):
    X, Xt = live.drop(columns="gas"), training.drop(columns="gas")
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("scale", StandardScaler()), ("map", Mapper())], transform_input=["Xt"])
        mapped = pipeline.fit_transform(X, Xt=Xt)
        np.testing.assert_allclose(pipeline.inverse_transform(mapped), X)
    np.testing.assert_allclose(pipeline[0].inverse_transform(mapped).mean(axis=0), Xt.mean(), atol=0.3)


def test_in_a_column_transformer(mapper, live, training):
    sensors = list(live.columns[:5])
    columns = ColumnTransformer([("map", Mapper(hold_out=0.25), sensors)], remainder="passthrough", verbose_feature_names_out=False)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_frame_equal(columns.set_output(transform="pandas").fit_transform(live, Xt=training), mapper.transform(live))


def test_a_clone_has_the_parameters_and_no_map(mapper, live):
    twin = clone(copy.copy(mapper).set_params(by="device", features=["s*"]))
    assert twin.get_params() == Mapper(hold_out=0.25, by="device", features=["s*"]).get_params()
    for call in twin.transform, twin.save, twin.get_feature_names_out:
        with pytest.raises(NotFittedError):
            call(live)


def test_names_and_output_containers(mapper, live, training):
    assert mapper.get_feature_names_out().tolist() == list(live.columns)
    assert mapper.features_ == list(live.columns[:5])
    backwards, want = live.iloc[:, 4::-1], mapper.transform(live).iloc[:, 4::-1]
    assert_frame_equal(copy.copy(mapper).set_output(transform="pandas").transform(backwards), want)
    with sklearn.config_context(transform_output="polars"):
        assert mapper.transform(backwards).equals(pl.from_pandas(want))

    refitted = copy.copy(mapper).fit(backwards.to_numpy(), Xt=training.iloc[:, 4::-1].to_numpy())
    assert refitted.get_feature_names_out().tolist() == ["x0", "x1", "x2", "x3", "x4"]
    got = clone(refitted.set_output(transform="pandas")).fit_transform(backwards.to_numpy(), Xt=training.iloc[:, 4::-1].to_numpy())
    assert list(got.columns) == ["x0", "x1", "x2", "x3", "x4"]
