"""The inputs: clustered synthetic rows, and the gas sensor set if OTSTREAM_DATA names it."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

Floats = NDArray[np.float64]
CLUSTERS = 6
GAS_FEATURES = 128


def kinds() -> list[str]:
    return ["clusters", "gas"] if os.environ.get("OTSTREAM_DATA") else ["clusters"]


@functools.cache
def gas(batch: int, features: int) -> Floats:
    """Return a batch's rows, on evenly spaced features: at 16, one for each sensor."""
    table = pq.read_table(Path(os.environ["OTSTREAM_DATA"], "gas", f"batch{batch:02d}.parquet"))
    return np.column_stack([table[f"f{j:03d}"] for j in range(0, GAS_FEATURES, GAS_FEATURES // features)])


def standard_gas(batch: int, features: int) -> Floats:
    """Return a batch in the units of batch 7."""
    return np.asarray((gas(batch, features) - gas(7, features).mean(0)) / gas(7, features).std(0))


@dataclass(frozen=True)
class Affine:
    """The map (x - centre) @ matrix + offset."""

    centre: Floats
    matrix: Floats
    offset: Floats

    def __call__(self, x: Floats) -> Floats:
        return (x - self.centre) @ self.matrix + self.offset


def drift(features: int) -> Affine:
    """Return a shift, with cross-talk between the features."""
    rng = np.random.default_rng(features)
    leak = rng.normal(scale=0.3 / np.sqrt(features), size=(features, features))
    return Affine(rng.normal(size=features), np.eye(features) + leak, rng.normal(size=features))


def draw(kind: str, rows: int, features: int, rng: np.random.Generator) -> Floats:
    """Return any number of rows from one distribution. Gas rows get a little noise, so that none repeats."""
    if kind == "gas":
        return rng.choice(standard_gas(7, features), rows) + rng.normal(scale=0.01, size=(rows, features))
    centres = np.random.default_rng(0).normal(scale=2, size=(CLUSTERS, features))
    return rng.choice(centres, rows) + rng.normal(size=(rows, features))


def pair(kind: str, sources: int, targets: int, features: int) -> tuple[Floats, Floats]:
    """Return a source and a target. The gas set's drift is its own, from batch 7 to batch 10."""
    rng = np.random.default_rng([sources, targets, features])
    if kind == "gas":
        source, target = standard_gas(10, features), standard_gas(7, features)
        return rng.choice(source, sources, replace=False), rng.choice(target, targets, replace=False)
    return drift(features)(draw(kind, sources, features, rng)), draw(kind, targets, features, rng)
