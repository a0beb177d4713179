import json
import threading
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

from otstream import Mapper, evaluate

SENSORS = ["s1", "s2", "s3", "s4", "s5"]


def test_the_figures_are_the_commands(command, mapper, live, training):
    mapper.save("model.arrow")
    line = "evaluate --model model.arrow --source source.parquet --target target.parquet --label gas --json"
    want = json.loads(command(line, source=live, target=training).replace(".parquet", ""))
    report = evaluate(mapper, live, training, label="gas")
    assert (report.figures, report.outcome, str(report)) == (want, want["outcome"], want["verdict"])
    with pytest.warns(UserWarning, match='Both files also have "gas"'):
        assert evaluate(mapper, live, training).outcome == "closer"


@pytest.mark.parametrize("form", ["reordered", "array", "polars", "unfitted"])
def test_the_users_estimator_is_the_one_scored(mapper, live, training, form):
    rows = live.assign(s1=live.s1 + 0.001)  # unseen, so that all are used
    features = {"reordered": lambda t: t[SENSORS[::-1]], "array": lambda t: t[SENSORS].to_numpy()}.get(form, lambda t: t[SENSORS])
    fitted = LinearDiscriminantAnalysis().fit(features(training), training.gas)
    given = LinearDiscriminantAnalysis() if form == "unfitted" else fitted
    convert = pl.from_pandas if form == "polars" else lambda t: t
    accuracy = evaluate(mapper, convert(rows), convert(training), estimator=given, label="gas").figures["accuracy"]
    assert accuracy["unadapted"] == pytest.approx(fitted.score(features(rows), rows.gas))
    assert accuracy["mapped"] == pytest.approx(fitted.score(features(mapper.transform(rows)), rows.gas))
    assert hasattr(given, "coef_") == (form != "unfitted")


def test_an_estimator_without_names_gets_the_columns_in_the_targets_order(live, training):
    mapper = Mapper().fit(live[:200], Xt=training[SENSORS[::-1]])
    rows, fitted = live[200:], LinearDiscriminantAnalysis().fit(training[SENSORS].to_numpy(), training.gas)
    accuracy = evaluate(mapper, rows, training, fitted, label="gas").figures["accuracy"]
    assert accuracy["mapped"] == pytest.approx(fitted.score(mapper.transform(rows)[SENSORS].to_numpy(), rows.gas))
    with pytest.raises(ValueError, match="target is an array"):
        evaluate(mapper, rows, training[SENSORS[::-1]].to_numpy())


def test_a_regressor_on_arrays_with_gaps_in_the_target(live, training):
    X, Xt = live[SENSORS].to_numpy(), training[SENSORS].to_numpy(copy=True)
    mapper = Mapper(missing_values=[-200]).fit(X[:200], Xt=Xt)
    y, yt = X[200:, 0], Xt[:, 0].copy()
    Xt[0, 0], Xt[1, 0], yt[2] = np.nan, -200, np.nan
    with pytest.warns(UserWarning, match="2 rows of target lack a feature"):
        rmse = evaluate(mapper, X[200:], Xt, LinearRegression(), y=y, yt=yt).figures["rmse"]
    assert rmse["unadapted"] == pytest.approx(0, abs=1e-9)
    assert rmse["mapped"] == pytest.approx(np.sqrt(np.mean((mapper.transform(X[200:])[:, 0] - y) ** 2)))


def test_a_class_that_can_be_neither_imported_nor_pickled(live, training):
    class Centroids:
        def fit(self, X, y):
            self.centres = X.groupby(y).mean()

        def predict(self, X):
            return self.centres.index[((X.to_numpy()[:, None] - self.centres.to_numpy()) ** 2).sum(axis=2).argmin(axis=1)]

    rows = live.assign(device=live.index % 2)
    mapper = Mapper(label="gas", by="device", hold_out=0.5).fit(rows, Xt=training)
    figures = evaluate(mapper, rows, training, Centroids()).figures
    assert figures["accuracy"]["mapped"] > 0.9 and len(figures["keys"]["keys"]) == 2

    wrong = Centroids()
    wrong.fit(training[SENSORS], np.roll(training.gas, 1))
    wrong.lock = threading.Lock()
    assert evaluate(mapper, rows, training, wrong).figures["accuracy"]["mapped"] < 0.9


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_the_estimators_exception_is_raised(mapper, live, training, error):
    class Broken:
        def predict(self, X):
            raise error

    with pytest.raises(error):
        evaluate(mapper, live, training, Broken(), label="gas")


def test_bad_calls(mapper, live, training):
    class Short:
        def predict(self, X):
            return [1]

    wider = LinearDiscriminantAnalysis().fit(training[SENSORS].assign(age=1.0), training.gas)
    for target, estimator, label, cause in [
        (training, Short(), None, "give label="),
        (training, Short(), "gas", r"have the shape \(1,\)"),
        (training, Short(), "kind", 'column named "kind"'),
        (training, wider, "gas", "no column is named 'age'"),
        (training[SENSORS], LinearDiscriminantAnalysis(), "gas", "not fitted, and the target has no column 'gas'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evaluate(mapper, live, target, estimator, label=label)


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_a_notebook_gets_one_closed_frame_in_which_text_stays_text(mapper, live, training):
    text = '"></iframe><marquee>&amp;'
    report = evaluate(mapper, live.replace("ammonia", text), training.replace("ammonia", text), label="gas")
    [(tag, attributes)] = tags(report._repr_html_())
    assert (tag, attributes["sandbox"], attributes["srcdoc"]) == ("iframe", "", report.html)
    assert "marquee" in report.html and "marquee" not in dict(tags(report.html))
    report.save("report.html")
    assert Path("report.html").read_text() == report.html
