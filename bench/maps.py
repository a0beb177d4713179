"""Applying a map to 2,048 rows in memory, against NumPy. Neither side allocates."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import samples
from harness import Run, heading, require_close, show
from library import Library, library, milliseconds, timed
from numpy.typing import NDArray
from samples import Affine, Floats

ROWS, LANDMARKS = 2048, 256
Peer = Callable[[], NDArray[Any]]


def numpy_linear(t: Affine, rows: Floats, width: str) -> Peer:
    """The centre is folded into the bias, which saves a pass that otstream makes for accuracy."""
    x, matrix, bias = (v.astype(width) for v in (rows, t.matrix, t.offset - t.centre @ t.matrix))
    y = np.empty_like(x)
    return lambda: np.add(np.matmul(x, matrix, out=y), bias, out=y)


def numpy_kernel(t: Affine, x: Floats, landmarks: Floats, sigma: float, coefficients: Floats) -> Peer:
    """The squared distances are expanded, so that BLAS computes them."""
    linear, k, correction = numpy_linear(t, x, "float64"), np.empty((len(x), len(landmarks))), np.empty_like(x)
    scaled, halves = landmarks.T / sigma**2, (landmarks**2).sum(1) / (2 * sigma**2)

    def apply() -> Floats:
        np.subtract(np.matmul(x, scaled, out=k), halves, out=k)
        np.subtract(k, np.einsum("ij,ij->i", x, x)[:, None] / (2 * sigma**2), out=k)
        np.matmul(np.exp(k, out=k), coefficients, out=correction)
        return np.add(correction, linear(), out=correction)

    return apply


def race(go: Library, case: str, job: str, inputs: dict[str, Floats], peer: Peer, floor: float) -> None:
    if go.run.wants(case):
        ours, (seconds, mapped) = go.call(job, inputs), timed(peer)
        require_close(case, ours.matrix, mapped, 1e-5 if mapped.dtype == np.float32 else 1e-12)
        mine, theirs = go.race(peer, (ours.seconds, seconds), 1.5)
        show(case, theirs / mine, milliseconds(mine, theirs), floor)


def apply(run: Run) -> None:
    heading("Applying a map to 2,048 rows, against NumPy")
    rng = np.random.default_rng(0)
    with library(run) as go:
        for d in run.pick([16, 128, 768], [16]):
            t, x = samples.drift(d), samples.draw("clusters", ROWS, d, rng)
            inputs = {"x": x, **asdict(t)}
            for width in ("float64", "float32"):
                race(go, f"linear, {d} features, {width}", width, inputs, numpy_linear(t, x, width), 1)
        for d in run.pick([2, 16, 128], [16]):
            t, sigma, coefficients = samples.drift(d), 2 * d**0.5, rng.normal(size=(LANDMARKS, d))
            x, landmarks = (samples.draw("clusters", n, d, rng) for n in (ROWS, LANDMARKS))
            inputs = {"x": x, **asdict(t), "landmarks": landmarks, "bandwidths": np.full(d, sigma), "coefficients": coefficients}
            race(go, f"kernel, {d} features", "kernel", inputs, numpy_kernel(t, x, landmarks, sigma, coefficients), 2)
