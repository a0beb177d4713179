"""The scikit-learn transformer."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _tables
from ._files import write_atomically
from ._model import VECTOR, Model, fold, holders, pack
from ._program import run, warn, workspace

Rows = TypeVar("Rows")

_ROW_NUMBER = "otstream_row"
_MISSING_POLICIES = {"nan": "dead", "impute": "impute", "pass": "pass"}


# scikit-learn's own wrapping of the output would give a frame the names of the fit's columns, whatever it held.
class Mapper(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=()):  # type: ignore[call-arg]
    """Maps rows of a source onto a target, as `otstream fit` and `otstream map` do.

    It takes NumPy arrays, and pandas, polars and pyarrow tables. An array's columns are called x0, x1 and so on.
    Parameters have the names of the program's flags, and so do its messages.

    Parameters
    ----------
    label, response : str, optional
        The column of classes, or of a number to predict. Either side may lack it, or have gaps in it.
    by : str, optional
        A column of keys, such as devices' names. Each key gets a map of its own.
    paired : bool
        Source and target are the same samples on two instruments: row by row, or matched by the column `id`.
    id : str, optional
        The column that names each sample.
    features, ignore : list of str, optional
        The columns to map and to leave out, with * and ? as wildcards. By default, the float columns that both sides have.
    map : "linear" or "kernel"
        Only a linear map has an inverse.
    max_move : float, optional
        The most that a feature is corrected, in the target's standard deviations.
    hold_out : float
        The share of the source's rows that is kept out of the fit, for `evaluate`.
    missing : "nan", "impute" or "pass"
        A row that lacks a feature comes back with every feature missing, and a warning; or is mapped with the
        source's mean in each gap; or comes back unmapped. It is never learned from. An imputed gap gets its mapped
        value, unless it held a marker: that comes back as missing.
    missing_values : list, optional
        Markers that stand for a missing value, such as -200.
    seed : int
        Fixes every random draw.
    flags : list of str
        Further arguments for `otstream fit`, such as ["--method", "joint"]. Paths in them must be absolute.

    Attributes
    ----------
    features_ : list of str
        The columns that are mapped.
    notes_ : dict
        How the map was chosen, as `otstream model show` prints it.
    n_features_in_, feature_names_in_
        As in scikit-learn, so they count every column of the source.
    """

    __metadata_request__fit = {"Xt": True, "yt": True}

    def __init__(
        self,
        *,
        label: str | None = None,
        response: str | None = None,
        by: str | None = None,
        paired: bool = False,
        id: str | None = None,
        features: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        map: Literal["linear", "kernel"] = "linear",
        max_move: float | None = None,
        hold_out: float = 0.0,
        missing: Literal["nan", "impute", "pass"] = "nan",
        missing_values: Sequence[float | str] | None = None,
        seed: int = 1,
        flags: Sequence[str] = (),
    ) -> None:
        self.label = label
        self.response = response
        self.by = by
        self.paired = paired
        self.id = id
        self.features = features
        self.ignore = ignore
        self.map = map
        self.max_move = max_move
        self.hold_out = hold_out
        self.missing = missing
        self.missing_values = missing_values
        self.seed = seed
        self.flags = flags

    def fit(self, X: Any, y: Any = None, *, Xt: Any = None, yt: Any = None) -> Self:
        """Learn the map from the source X to the target Xt.

        y and yt are the labels or responses of their rows, for a side that lacks that column. Unless `label`
        or `response` is set, y is ignored, since a Pipeline hands its last step's y to every step.
        """
        outcome = self.label or self.response
        if Xt is None:
            raise ValueError("fit needs the target's rows: fit(source, Xt=target), or in a Pipeline fit(source, STEP__Xt=target)")
        if yt is not None and outcome is None:
            raise ValueError('yt needs Mapper(label="NAME") if it holds classes, or Mapper(response="NAME") if it holds numbers')
        if _texts(self.features) == []:
            raise ValueError("features is empty (None takes the float columns that both sides have)")
        self._missing_policy()
        X, Xt = _tables.checked(X, "X"), _tables.checked(Xt, "Xt")
        roles = [outcome, self.by, self.id]
        columns = _names_beside(X, "X", Xt, roles)
        source, target = _tables.to_arrow(X, columns), _tables.to_arrow(Xt, _names_beside(Xt, "Xt", X, roles))
        names_columns = self.features is not None or self.ignore is not None or any(name in columns for name in roles)
        if _tables.kind(X) == _tables.kind(Xt) == "numpy" and not names_columns:
            source, target = pack(source), pack(target)
        source, target = _tables.with_outcome(source, outcome, y, "y"), _tables.with_outcome(target, outcome, yt, "yt")

        settings: dict[str, Any] = {"label": self.label, "response": self.response, "id": self.id}
        settings |= {"learn.map": self.map, "learn.seed": self.seed}
        settings |= {"features.names": _texts(self.features), "features.ignore": _texts(self.ignore)}
        arguments = ["fit", "--source=source", "--target=target", "--out=model", f"--hold-out={self.hold_out}", f"--paired={self.paired}"]
        with workspace(source=source, target=target) as folder:
            run(folder, [*arguments, *self._shared_flags(), *(_texts(self.flags) or [])], settings)
            model = Model((folder / "model").read_bytes())
        return self._adopt(model, columns, named=_tables.kind(X) != "numpy" and all(isinstance(name, str) for name in _own_names(X)))

    @overload
    def transform(self, X: Sequence[Any] | NDArray[Any]) -> NDArray[Any]: ...
    @overload
    def transform(self, X: Rows) -> Rows: ...
    def transform(self, X: Any) -> Any:
        """Return X with its features mapped, and its rows, index and other columns as they were."""
        mapped = self._apply(X)
        library = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        if library in ("default", _tables.kind(mapped)):
            return mapped
        return _tables.from_arrow(_tables.to_arrow(mapped, self._names(mapped, "X")), library)

    @overload
    def inverse_transform(self, X: Sequence[Any] | NDArray[Any]) -> NDArray[Any]: ...
    @overload
    def inverse_transform(self, X: Rows) -> Rows: ...
    def inverse_transform(self, X: Any) -> Any:
        """Map rows of the target back to the source. A map with no exact inverse raises ValueError."""
        return self._apply(X, "--inverse")

    def set_output(self, *, transform: Literal["default", "pandas", "polars"] | None = None) -> Self:
        """Choose the kind of table that `transform` returns. By default it is the kind that it was given."""
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(f"transform={transform!r} is not one of 'default', 'pandas', 'polars'")
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # under the name that clone copies
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, for `Mapper.load`, `otstream map` or a fleet. It holds a sample of the target's rows."""
        check_is_fitted(self)
        write_atomically(path, self._model.content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return a fitted mapper from any model file.

        The file records neither the parameters of its fit, except `by`, nor the order of the source's columns. So a
        model of named columns takes only tables.
        """
        content = Path(path).read_bytes()
        with workspace(model=content) as folder:
            try:
                run(folder, ["model", "show", "--file=model"], {})
            except ValueError as error:
                raise ValueError(f"{os.fspath(path)}: {error}") from None
        model = Model(content)
        columns = ([f"x{i}" for i in range(model.width)] or model.features) + ([model.by] if model.by else [])
        places = [f"x{i}" for i in range(len(columns))]
        of_arrays = model.width > 0 or set(columns) == set(places)
        mapper = cls(by=model.by)._adopt(model, places if of_arrays and not model.width else columns, named=not of_arrays)
        mapper._knows_order = of_arrays
        return mapper

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _adopt(self, model: Model, columns: list[str], named: bool) -> Self:
        self._model, self._columns, self._knows_order = model, columns, True
        self.features_ = columns if model.is_positional(columns) else model.features
        self.notes_ = model.notes
        self.n_features_in_ = len(columns)
        if named:
            self.feature_names_in_ = np.array(columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _missing_policy(self) -> str:
        if self.missing not in _MISSING_POLICIES:
            raise ValueError(f"missing={self.missing!r} is not one of {', '.join(map(repr, _MISSING_POLICIES))}")
        return _MISSING_POLICIES[self.missing]

    def _shared_flags(self) -> list[str]:
        """Return the flags that fit, map and evaluate all take."""
        flags = [f"--{name}={value}" for name, value in (("by", self.by), ("max-move", self.max_move)) if value is not None]
        return ["--format=arrow", *flags, *(f"--missing-value={marker}" for marker in _texts(self.missing_values) or [])]

    def _names(self, data: Any, role: str) -> list[str]:
        """Return the names of the columns. An array has those of the fit's source: all of them, or only its features."""
        if _tables.kind(data) != "numpy" or data.shape[1] == self._model.width:
            return _tables.names(data)
        features = list(map(fold, self.features_))  # in the order of the fit's target
        own = [name for name in self._columns if fold(name) in features]
        advice = f"give a data frame with the columns {', '.join(self.features_):.200}"
        if not self._knows_order:
            raise ValueError(f"{role} is an array, but a model file does not record the order of the source's columns: {advice}")
        if role == "target" and own != sorted(own, key=lambda name: features.index(fold(name))):
            raise ValueError(f"target is an array, but the fit's source and target had their columns in different orders: {advice}")
        for names in (self._columns, own):
            if len(names) == data.shape[1]:
                return names
        raise ValueError(f"{role} has {data.shape[1]} features, but Mapper is expecting {self.n_features_in_} features as input")

    def _apply(self, X: Any, *flags: str) -> Any:
        check_is_fitted(self)
        X = _tables.checked(X, "X")
        names = self._names(X, "X")
        if self._model.is_positional(names):
            table = _tables.to_arrow(X, names)
            if len(names) != self._model.width:
                raise ValueError(f"X has {len(names)} columns, but the map was fitted on arrays of {self._model.width}")
            values = _tables.matrix(self._map_rows(pack(table), flags).select([VECTOR]))
            return _tables.replaced(X, {i: pa.array(column, from_pandas=True) for i, column in enumerate(values.T)})
        features, holding = set(map(fold, self._model.features)), holders(self._model.features)
        needed = holding | holders([self.by, self._model.by])
        table = _tables.to_arrow(X, names, lambda name: fold(name) in needed)
        if not table.num_columns:
            raise ValueError(f"X has none of the map's features, such as {self._model.features[0]!r}")
        mapped = self._map_rows(table, flags)
        changed = {i: name for i, name in enumerate(names) if fold(name) in holding}
        return _tables.replaced(X, {i: _merge(name, table[name], mapped[name], features) for i, name in changed.items()})

    def _map_rows(self, table: pa.Table, flags: Sequence[str]) -> pa.Table:
        """Run `otstream map`. A row that it rejects keeps its place, as nulls."""
        numbers = pa.array(np.arange(len(table)))
        arguments = ["map", "--model=model", "--in=X", "--out=mapped.arrow", "--max-rejected=1", *self._shared_flags(), *flags]
        with workspace(model=self._model.content, X=table.append_column(_ROW_NUMBER, numbers)) as folder:
            summary = run(folder, arguments, {"features.missing": self._missing_policy()})
            mapped = pa.ipc.open_file((folder / "mapped.arrow").read_bytes()).read_all()
        if len(mapped) == len(table):
            return mapped
        cause = summary.partition("the first: ")[2].strip().replace("set features.missing", "set missing")
        warn(f"{len(table) - len(mapped)} of {len(table)} rows could not be mapped, and come back with no features. The first: {cause}")
        return mapped.take(pc.index_in(numbers, mapped[_ROW_NUMBER].combine_chunks()))


def _merge(name: str, old: pa.Array, mapped: pa.Array, features: set[str]) -> pa.Array:
    """Return a column with its features from `mapped`, and any other member of a struct from `old`."""
    old, mapped = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in (old, mapped))
    if fold(name) in features:
        return mapped
    if not pa.types.is_struct(old.type):
        return old
    members = [field.name for field in old.type]
    children = [_merge(f"{name}.{member}", a, b, features) for member, a, b in zip(members, old.flatten(), mapped.flatten(), strict=True)]
    return pa.StructArray.from_arrays(children, members, mask=old.is_null())


def _names_beside(data: Any, role: str, other: Any, roles: Sequence[str | None]) -> list[str]:
    """Return the names of one side's columns. An array takes the other side's, with or without the label, key and id."""
    if _tables.kind(data) != "numpy":
        return _tables.names(data)
    theirs = _tables.names(other)
    for names in (theirs, [name for name in theirs if name not in roles]):
        if len(names) == data.shape[1]:
            return names
    if any(name in roles for name in _tables.names(data)):
        return _tables.names(data)
    raise ValueError(f"{role} is an array of {data.shape[1]} columns, but the other side has {len(theirs)}")


def _own_names(frame: Any) -> Iterable[Any]:
    return frame.columns if _tables.kind(frame) == "pandas" else _tables.names(frame)


def _texts(values: Any) -> list[str] | None:
    """Return a parameter that is a list, or one value in place of one, as text."""
    if values is None:
        return None
    return [str(value) for value in (values if isinstance(values, Iterable) and not isinstance(values, str) else [values])]
