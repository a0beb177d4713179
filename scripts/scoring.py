"""Models frozen on a stream's target, and the baseline that otstream must beat."""

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from streams import UNSCORED, Floats, Stream

# A device's z-score starts from the target's moments, with the weight of so many rows. That spares it wild first rows.
PRIOR_ROWS = 16


def rolling_z_score(s: Stream, half_life: int) -> Floats:
    """Standardise each row by its device's rows up to it, then give it the target's scale."""
    out, devices = np.empty_like(s.source), np.zeros(len(s.source)) if s.devices is None else s.devices
    for device in np.unique(devices):
        mean, variance, weight = s.target.mean(0), s.target.var(0), 0.0 if s.devices is None else PRIOR_ROWS
        for i in np.flatnonzero(devices == device):
            row, weight = s.source[i], weight * 0.5 ** (1 / half_life) + 1
            variance = (1 - 1 / weight) * (variance + (row - mean) ** 2 / weight)
            mean = mean + (row - mean) / weight if weight > 1 else row
            out[i] = (row - mean) / np.sqrt(np.where(variance > 0, variance, 1))
    return np.asarray(out * s.target.std(0) + s.target.mean(0))


def linear_and_forest() -> list[ClassifierMixin]:
    return [LogisticRegression(max_iter=500), RandomForestClassifier(50, random_state=0)]


def accuracies(s: Stream, versions: dict[str, Floats], kinds: list[ClassifierMixin]) -> dict[str, float]:
    """Score each version of the source, in percent: the mean over its periods and the kinds of classifier."""
    frozen = [make_pipeline(StandardScaler(), kind).fit(s.target, s.target_labels) for kind in kinds]
    periods = [s.periods == period for period in np.unique(s.periods[s.periods != UNSCORED])]
    return {
        name: 100 * float(np.mean([c.score(x[rows], s.labels[rows]) for c in frozen for rows in periods]))
        for name, x in versions.items()
    }


def relative_errors(s: Stream, versions: dict[str, Floats]) -> dict[str, float]:
    """Score each version of the source by its RMSE, in percent of the source's own: the mean over the periods, a ridge and a forest."""
    kinds = Ridge(), RandomForestRegressor(20, min_samples_leaf=2, random_state=0)
    frozen = [make_pipeline(StandardScaler(), kind).fit(s.target, s.target_labels) for kind in kinds]
    periods = [s.periods == period for period in np.unique(s.periods[s.periods != UNSCORED])]

    def rmse(x: Floats) -> float:
        return float(np.mean([np.sqrt(np.mean((m.predict(x[rows]) - s.labels[rows]) ** 2)) for m in frozen for rows in periods]))

    return {name: 100 * rmse(x) / rmse(s.source) for name, x in versions.items()}


def print_row(*cells: str | float) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells), "|", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
