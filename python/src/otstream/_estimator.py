"""Lets `otstream evaluate --predict` ask an estimator in this process, which so needs neither importing nor pickling."""

import os
import selectors
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from . import _model, _tables

# The command names its file on one pipe, waits for a line on the other, and prints what `answer` left for it.
_COMMAND = ["sh", "-c", 'echo "$0" >asked && read -r line <answered && cat predictions']
# The user can interrupt a slow estimator, so the program need not.
FLAGS = [f"--predict={shlex.join(_COMMAND)}", "--predict-timeout=8760h"]
# How often to see whether the program has ended, in seconds.
_POLL = 0.02


@contextmanager
def answering(folder: Path, predict: Callable[[pa.Table], Any]) -> Iterator[Callable[[], None]]:
    """Make the pipes, and yield a function that waits a moment for the command to name a file, and predicts for it."""
    os.mkfifo(folder / "asked")
    os.mkfifo(folder / "answered")
    # Opened for both reading and writing, a pipe neither waits for the other end nor closes when that goes.
    with (
        open(folder / "asked", "r+b", buffering=0) as asked,
        open(folder / "answered", "r+b", buffering=0) as answered,
        selectors.DefaultSelector() as selector,
    ):
        selector.register(asked, selectors.EVENT_READ)

        def answer() -> None:
            if not selector.select(_POLL):
                return
            with pyarrow.parquet.ParquetFile(os.fsdecode(asked.readline().removesuffix(b"\n"))) as file:
                rows = file.read()
            predictions = np.asarray(predict(rows))
            if predictions.shape not in ((len(rows),), (len(rows), 1)):
                raise ValueError(f"the estimator's predictions for {len(rows)} rows have the shape {predictions.shape}")
            (folder / "predictions").write_text("".join(f"{value}\n" for value in predictions.ravel()), encoding="utf-8")
            answered.write(b"\n")

        yield answer


class Predictor:
    """Hands the program's rows to an estimator, in the form that it was fitted on.

    An estimator that is not fitted is left so, and a copy is fitted on the target. `library` is the kind of the user's
    target, and `columns` are the names of its columns, which a model of arrays has packed into one.
    """

    def __init__(self, estimator: Any, model: _model.Model, target: pa.Table, outcome: str, library: str, columns: list[str]) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "predict"):
            raise TypeError(f"the estimator must be an object with a predict method, but is {estimator!r}")
        self.estimator, self.model, self.library, self.columns = estimator, model, library, columns
        self.features = _model.in_order_of(target, model.features)
        features = _model.select(target, self.features)
        complete = _complete(_tables.matrix(features), model.markers)
        if not self._is_fitted(features.filter(complete).slice(0, 2)):
            if _model.fold(outcome) not in map(_model.fold, target.column_names):
                raise ValueError(f"the estimator is not fitted, and the target has no column {outcome!r} or yt to fit it on")
            answers = _model.select(target, [outcome])[0]
            known = np.array([value not in (None, "") and value == value for value in answers.to_pylist()], dtype=bool)
            self.estimator = clone(estimator, safe=False)
            self.estimator.fit(self._input(features.filter(complete & known)), np.array(answers.filter(complete & known).to_pylist()))

    def __call__(self, rows: pa.Table) -> Any:
        return self.estimator.predict(self._input(rows))

    def _is_fitted(self, rows: pa.Table) -> bool:
        with suppress(NotFittedError, AttributeError):
            if hasattr(self.estimator, "fit"):
                check_is_fitted(self.estimator)
            return True
        # The user's own class need not follow scikit-learn's conventions, so only a trial can tell.
        try:
            self(rows)
        except Exception:
            return False
        return True

    def _input(self, rows: pa.Table) -> Any:
        features = rows.select(self.features)
        if self.model.is_positional(self.columns):
            rows = features = pa.table(dict(zip(self.columns, _tables.matrix(features).T, strict=True)))
        names = getattr(self.estimator, "feature_names_in_", None)
        if names is None:
            return _tables.from_arrow(features, "numpy" if hasattr(self.estimator, "n_features_in_") else self.library)
        try:
            features = _model.select(rows, list(names))
        except ValueError as error:
            raise ValueError(f"the estimator is given only the map's features and keys, among which {error}") from None
        return _tables.from_arrow(features, "pandas" if self.library == "numpy" else self.library)


def _complete(values: NDArray[Any], markers: list[str]) -> NDArray[np.bool_]:
    """Tell which rows have every feature."""
    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    present = np.isfinite(values)
    for marker in markers:
        with suppress(ValueError):  # a word is in no column of numbers
            present &= (values != float(marker)) & (values != np.float32(marker))
    return np.asarray(present.all(axis=1))
