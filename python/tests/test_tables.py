"""What goes in comes back, with only the features' values changed."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from otstream import Mapper

SENSORS = ["s1", "s2", "s3", "s4", "s5"]


def test_pandas_keeps_its_index_columns_and_types(mapper, live):
    rows = live.astype({"s1": "float32", "s2": "Float64", "s3": "double[pyarrow]", "gas": "category"}).iloc[:, ::-1]
    rows = rows.assign(odd=[object(), 1] * 200).rename(columns={"s4": " S4"}).set_axis(pd.Index(["b", "a"] * 200, name="site"))
    before = rows.copy()
    got = mapper.transform(rows)
    assert_frame_equal(rows, before)
    assert_frame_equal(got[["gas", "odd"]], rows[["gas", "odd"]])
    pd.testing.assert_series_equal(got.dtypes, rows.dtypes)
    np.testing.assert_allclose(got[["s1", "s2", "s3", " S4", "s5"]].to_numpy(float), mapper.transform(live)[SENSORS], atol=1e-5)


def test_polars_and_pyarrow(mapper, live, training):
    want = mapper.transform(live)
    fitted = Mapper(hold_out=0.25).fit(pl.from_pandas(live), Xt=pa.table(training))
    rows = pl.from_pandas(live).with_columns(pl.col("gas").cast(pl.Categorical), big=pl.lit(2**100, pl.Int128))
    polars.testing.assert_frame_equal(fitted.transform(rows), rows.with_columns(pl.from_pandas(want[SENSORS])))
    assert fitted.transform(pa.table(live)).equals(pa.table(want))


def test_integer_features_become_floats(mapper, live):
    rows = live.assign(s1=live.s1.round().astype("int32"), s2=live.s2.round().astype("Int64"))
    assert_frame_equal(mapper.transform(rows), mapper.transform(rows.astype({"s1": "float64", "s2": "Float64"})))
    array = live[SENSORS].to_numpy(int)
    np.testing.assert_array_equal(mapper.transform(array), mapper.transform(array.astype(float)), strict=True)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda rows: rows[SENSORS].to_numpy()])
def test_a_row_with_a_gap_keeps_its_place(mapper, live, convert):
    rows, want = live.copy(), mapper.transform(live)
    rows.loc[[0, 7], "s2"] = [np.nan, np.inf]
    want.loc[[0, 7], SENSORS] = np.nan
    with pytest.warns(UserWarning, match='2 of 400 rows could not be mapped.*row 0, column "s2"') as caught:
        got = mapper.transform(convert(rows))
    assert caught[0].filename == __file__
    assert_frame_equal(pd.DataFrame(np.asarray(got)), pd.DataFrame(np.asarray(convert(want))), atol=1e-12)


def test_other_ways_with_gaps(mapper, live):
    rows = live[:3].assign(s2=[9.0, np.nan, -200])
    changed = copy.copy(mapper).set_params(missing_values=-200)
    assert_frame_equal(changed.set_params(missing="pass").transform(rows)[1:], rows[1:].replace(-200, np.nan))
    assert changed.set_params(missing="impute").transform(rows).s2.isna().tolist() == [False, False, True]


def test_no_rows_and_no_complete_rows(mapper, live):
    assert_frame_equal(mapper.transform(live[:0]), live[:0])
    with pytest.warns(UserWarning, match="2 of 2 rows"):
        assert mapper.transform(live[:2].assign(s1=np.nan))[SENSORS].isna().all(axis=None)


def test_arrays_and_frames_meet_by_position(mapper, live, training):
    X, Xt, want = live[SENSORS], training[SENSORS], mapper.transform(live)[SENSORS]
    for source, target in (X.to_numpy(), Xt), (X, Xt.to_numpy()), (X.to_numpy().tolist(), Xt.to_numpy()):
        fitted = Mapper(hold_out=0.25).fit(source, Xt=target)
        assert_frame_equal(fitted.transform(X), want)
        np.testing.assert_allclose(fitted.transform(X.to_numpy()), want)
    with pytest.warns(UserWarning, match="1 of 2 rows"):
        got = fitted.transform(np.ma.masked_array(X[:2], [[1, 0, 0, 0, 0], [0] * 5]))
    np.testing.assert_allclose(got, [[np.nan] * 5, want.iloc[1]])
    with pytest.warns(UserWarning, match="1 of 1 rows"):
        assert np.isnan(fitted.transform([[np.nan] * 5])).all()


def test_an_arrays_column_may_hold_keys(live, training):
    rows = live[SENSORS].assign(s1=live.s1 + 5 * (live.index % 2), device=live.index % 2)
    want = Mapper(by="device").fit(rows, Xt=training).transform(rows)
    np.testing.assert_allclose(Mapper(by="x5").fit_transform(rows.to_numpy(), Xt=training[SENSORS].to_numpy()), want)


def test_vectors_structs_and_awkward_names(mapper, live, training):
    def nest(rows):
        rows = pl.from_pandas(rows)
        return rows.select(pl.col("s1").alias("a, °b"), pl.struct("s5", "gas").alias("f"), v=pl.concat_list("s2", "s3", "s4"))

    fitted = Mapper(features=["a, °b", "f.s5", "v"], hold_out=0.25).fit(nest(live), Xt=nest(training))
    want = mapper.transform(live)
    polars.testing.assert_frame_equal(fitted.transform(nest(live)), nest(want))
    with pytest.warns(UserWarning, match="1 of 400 rows"):
        got = fitted.transform(nest(live.assign(s1=live.s1.where(live.index > 0))))
    assert got.row(0) == (None, {"s5": None, "gas": live.gas[0]}, None)


def test_a_loaded_mapper_never_guesses_the_order_of_an_array(live, training):
    keyed = np.c_[live.index % 2, live[SENSORS]], np.c_[training.index % 2, training[SENSORS]]
    fitted = Mapper(by="x0").fit(keyed[0], Xt=keyed[1])
    fitted.save("keyed.arrow")
    np.testing.assert_array_equal(Mapper.load("keyed.arrow").transform(keyed[0]), fitted.transform(keyed[0]))

    rows = live[SENSORS[::-1]]
    fitted = Mapper().fit(rows, Xt=training)
    np.testing.assert_array_equal(fitted.transform(rows.to_numpy()), fitted.transform(rows))
    fitted.save("named.arrow")
    with pytest.raises(ValueError, match="give a data frame with the columns s1, s2"):
        Mapper.load("named.arrow").transform(rows.to_numpy())
