"""Judges a map by `otstream evaluate`."""

import json
from contextlib import nullcontext
from typing import Any

import pyarrow as pa
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from . import _estimator, _tables
from ._mapper import Mapper
from ._model import fold, pack
from ._program import run, warn, workspace
from ._report import Report


def evaluate(
    mapper: Mapper,
    source: Any,
    target: Any,
    estimator: Any = None,
    *,
    label: str | None = None,
    response: str | None = None,
    y: Any = None,
    yt: Any = None,
    by: str | None = None,
) -> Report:
    """Judge a fitted mapper beside doing nothing and a z-score, as `otstream evaluate` does.

    Give source rows that the mapper has not seen, or fit it with `hold_out`.

    Parameters
    ----------
    estimator : object with `predict`, optional
        Your own model, in place of the three built-in ones. It gets the map's features, and the keys too if it was
        fitted on them. If it is not fitted, a copy is fitted on the target.
    label, response : str, optional
        The column of the right answers: classes, or a number. By default it is the mapper's.
    y, yt : array, optional
        The right answers for a source or a target that lacks that column. If no column is named, they are numbers
        where the estimator is a regressor, and otherwise classes.
    by : str, optional
        A column of keys, each of which is judged too. By default it is the mapper's.
    """
    if not isinstance(mapper, Mapper):
        raise TypeError(f"evaluate needs a Mapper, but got a {type(mapper).__name__} (of a Pipeline, give that step)")
    check_is_fitted(mapper)
    model = mapper._model
    source, target = _tables.checked(source, "source"), _tables.checked(target, "target")
    source_names, target_names = mapper._names(source, "source"), mapper._names(target, "target")
    has_answers = y is not None or yt is not None
    if label is None and response is None:
        if has_answers or fold(mapper.label or mapper.response or "") in map(fold, source_names + target_names):
            label, response = mapper.label, mapper.response
    if label is None and response is None and has_answers:
        label, response = (None, "response") if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator) else ("label", None)
    outcome = label or response
    if outcome is not None and has_answers and outcome in mapper.features_:
        raise ValueError(f"{outcome!r} is a feature, so give the answers another name with label= or response=")

    def prepared(data: Any, names: list[str], answers: Any, role: str) -> pa.Table:
        table = _tables.to_arrow(data, names)
        return _tables.with_outcome(pack(table, [outcome, by]) if model.is_positional(names) else table, outcome, answers, role)

    tables = {"source": prepared(source, source_names, y, "y"), "target": prepared(target, target_names, yt, "yt")}
    arguments = ["evaluate", "--model=model", "--source=source", "--target=target", "--json", "--html=report.html"]
    arguments += mapper._shared_flags() + ([f"--by={by}"] if by else [])
    predict = None
    if estimator is not None:
        if outcome is None:
            raise ValueError("an estimator is scored against the source's right answers: give label=, response= or y=")
        columns = [name for name in target_names if name not in (outcome, by)]
        predict = _estimator.Predictor(estimator, model, tables["target"], outcome, _tables.kind(target), columns)
        arguments += _estimator.FLAGS

    with workspace(model=model.content, **tables) as folder, _estimator.answering(folder, predict) if predict else nullcontext() as answer:
        figures = json.loads(run(folder, arguments, {"label": label, "response": response, "learn.seed": mapper.seed}, answer))
        page = (folder / "report.html").read_text("utf-8")
    for sentence in figures["warnings"]:
        warn(sentence)
    return Report(figures, page)
