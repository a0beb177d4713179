"""Record POT's answers to the joint problem, for the tests of package ot.

Usage: python scripts/record_pot_fixtures.py > ot/testdata/pot_joint.json

Each answer is scored here by the objective as ot.Joint defines it, from POT's
coupling and map. POT's own loss differs in scale, and penalises a kernel map's bias.
"""

import json
import sys
import warnings
from dataclasses import asdict, dataclass
from importlib.metadata import version

import numpy as np
import ot.mapping as pot  # type: ignore  # POT has no type annotations
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Case:
    """A problem's size and settings. Sigma is zero for a linear map."""

    sources: int
    targets: int
    features: int
    bias: bool
    lambda_gamma: float
    lambda_map: float
    sigma: float = 0.0


CASES = [
    Case(40, 40, 2, True, 0.01, 0.01),
    Case(48, 30, 5, True, 1, 0.001),
    Case(30, 30, 3, True, 100, 1),
    Case(10, 14, 24, True, 0.1, 10),
    Case(40, 40, 2, False, 0.001, 0.001),
    Case(25, 45, 4, False, 1, 1),
    Case(30, 30, 8, False, 10, 0.1),
    Case(12, 9, 20, False, 1, 100),
    Case(40, 40, 2, True, 0.01, 0.01, sigma=3),
    Case(36, 24, 4, True, 1, 0.1, sigma=2),
    Case(30, 30, 6, True, 0.1, 1, sigma=8),
    Case(10, 12, 16, True, 10, 0.001, sigma=5),
    Case(40, 40, 2, False, 0.001, 0.001, sigma=4),
    Case(20, 35, 3, False, 1, 1, sigma=1),
    Case(30, 30, 8, False, 0.1, 0.01, sigma=10),
    Case(14, 10, 18, False, 10, 0.1, sigma=6),
]


def draw(case: Case, seed: int) -> tuple[Matrix, Matrix]:
    """Return two samples of three clusters, the second sheared, bent and shifted."""
    rng = np.random.default_rng(seed)
    d = case.features
    centres = 2 * rng.normal(size=(3, d))
    x, y = (
        centres[rng.integers(3, size=n)] + rng.normal(size=(n, d))
        for n in (case.sources, case.targets)
    )
    y = y @ (np.eye(d) + 0.3 * rng.normal(size=(d, d)) / np.sqrt(d))
    return x.round(2), (y + 0.3 * np.sin(y) + 1).round(2)


def distances(x: Matrix, y: Matrix) -> Matrix:
    """Return the squared distance between each row of x and each row of y."""
    return np.asarray(np.square(x[:, None] - y).sum(axis=2))


def solve(case: Case, x: Matrix, y: Matrix) -> float:
    """Return the objective at which POT stops, with its default stopping rule."""
    n, d = x.shape
    cost = distances(x, y)
    mu = case.lambda_gamma * d / cost.max()
    if case.sigma:
        plan, fitted = pot.joint_OT_mapping_kernel(
            x, y, mu=mu, eta=case.lambda_map, sigma=case.sigma, bias=case.bias
        )
        design = np.exp(-distances(x, x) / (2 * case.sigma**2))
        weights = fitted[:n]
        roughness = np.sum(weights * (design @ weights)) / (n * d)
    else:
        plan, fitted = pot.joint_OT_mapping_linear(
            x, y, mu=mu, eta=case.lambda_map * n / d, bias=case.bias
        )
        design, weights = x, fitted[:d]
        roughness = np.sum((weights - np.eye(d)) ** 2) / d**2
    mapped = design @ weights + (fitted[-1] if case.bias else 0)
    return float(
        np.mean((mapped - n * plan @ y) ** 2)
        + case.lambda_gamma * np.sum(plan * cost) / cost.max()
        + case.lambda_map * roughness
    )


def main() -> None:
    """Write one problem to a line, as a JSON array."""
    warnings.simplefilter("ignore")
    lines = []
    for seed, case in enumerate(CASES):
        x, y = draw(case, seed)
        answer = {"pot": version("POT"), "objective": solve(case, x, y)}
        rows = {"source": x.ravel().tolist(), "target": y.ravel().tolist()}
        lines.append(json.dumps(asdict(case) | answer | rows, separators=(",", ":")))
    sys.stdout.write("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
