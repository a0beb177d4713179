"""The joint fit, against POT with its default stopping rule."""

import itertools
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import samples
from harness import Run, heading, require, require_close, show, show_mean
from library import Library, library, timed
from samples import Floats
from scipy.spatial.distance import pdist

import ot

LAMBDAS = [(0.01, 0.01), (1.0, 0.001), (100.0, 1.0)]
# With fewer iterations than this, ot.Joint takes other steps than it does by default.
LEAST_ITERATIONS = 4
# Objectives this close count as equal.
ROUNDING = 1e-9


@dataclass
class Problem:
    """Sigma is zero for a linear map."""

    x: Floats
    y: Floats
    lambda_gamma: float
    lambda_map: float
    sigma: float

    @cached_property
    def cost(self) -> Floats:
        return np.asarray(ot.dist(self.x, self.y))

    @cached_property
    def design(self) -> Floats:
        return np.exp(-ot.dist(self.x, self.x) / (2 * self.sigma**2)) if self.sigma else self.x

    def pot(self) -> tuple[Floats, Floats]:
        """Return POT's coupling, and its map's coefficients with the bias last."""
        n, d = self.x.shape
        mu = self.lambda_gamma * d / self.cost.max()
        with warnings.catch_warnings(action="ignore"):
            if self.sigma:
                plan, fitted = ot.mapping.joint_OT_mapping_kernel(self.x, self.y, mu, self.lambda_map, sigma=self.sigma, bias=True)
            else:
                plan, fitted = ot.mapping.joint_OT_mapping_linear(self.x, self.y, mu, self.lambda_map * n / d, bias=True)
        return plan, fitted

    def objective(self, plan: Floats, fitted: Floats) -> float:
        """Score an answer as ot.Joint defines it."""
        (n, d), weights = self.x.shape, fitted[:-1]
        image = self.design @ weights
        roughness = np.vdot(weights, image) / (n * d) if self.sigma else np.mean((weights - np.eye(d)) ** 2)
        misfit = np.mean((image + fitted[-1] - n * plan @ self.y) ** 2)
        return float(misfit + self.lambda_gamma * np.vdot(plan, self.cost) / self.cost.max() + self.lambda_map * roughness)


def race(go: Library, case: str, p: Problem) -> tuple[float, float]:
    """Return the ratios of POT's time to otstream's: to reach POT's objective, and to stop by itself."""
    theirs, answer = timed(p.pot)
    goal = p.objective(*answer) * (1 + ROUNDING)
    inputs = {"x": p.x, "y": p.y}
    settings = {"Kernel": p.sigma > 0, "Sigma": p.sigma, "LambdaGamma": p.lambda_gamma, "LambdaMap": p.lambda_map}
    fit = go.call("joint", inputs, joint=settings)
    to_stop = min(fit.seconds, go.again())
    plan, fitted = np.split(fit.matrix.ravel(), [p.cost.size])
    plan = plan.reshape(p.cost.shape)
    require_close(f"{case}, marginals", [plan.sum(0), plan.sum(1)], np.full((2, len(plan)), 1 / len(plan)), 1e-9)
    require_close(f"{case}, objective", fit.trace[-1], p.objective(plan, fitted.reshape(-1, p.x.shape[1])), 1e-7)
    detail = f"objective {fit.trace[-1] / goal:.5f} of POT's"
    if fit.trace[-1] > goal:
        detail += ", so the default rule STOPS SHORT"
        settings["Tolerance"] = ROUNDING
        fit = go.call("joint", inputs, joint=settings)
    require(fit.trace[-1] <= goal, f"{case}: otstream did not reach POT's objective")
    steps = next(k for k, objective in enumerate(fit.trace) if objective <= goal)
    fit = go.call("joint", inputs, joint={**settings, "MaxIterations": max(steps, LEAST_ITERATIONS)})
    require(fit.trace[-1] <= goal, f"{case}: the shortened fit did not reach POT's objective")
    to_reach = min(fit.seconds, go.again())
    show(case, theirs / to_reach, f"POT {theirs:5.2f} s; {theirs / to_stop:6.1f}x to stop, at {detail}", 0 if p.sigma else 5)
    return theirs / to_reach, theirs / to_stop


def fit(run: Run) -> None:
    heading("Joint fit: time to reach the objective at which POT stops")
    grid = itertools.product(run.pick([256, 512], [24]), run.pick([2, 16, 128], [16]), run.pick(LAMBDAS, LAMBDAS[1:2]))
    cases, kinds = list(grid), samples.kinds()
    with library(run) as go:
        for variant, floor in (("linear", 20), ("kernel", 10)):
            ratios = []
            for i, (n, d, (lambda_gamma, lambda_map)) in enumerate(cases):
                # POT is slow, so the data sets take turns. So do the lambdas, except in the quickest cases.
                if not run.full and (variant == "kernel" or n > 256) and i % 3 != (i // 3 + i // 9) % 3:
                    continue
                kind = kinds[(i + (variant == "kernel")) % len(kinds)]
                if run.wants(case := f"{variant}, {n} by {d}, {kind}, lambdas {lambda_gamma:g} and {lambda_map:g}"):
                    x, y = samples.pair(kind, n, n, d)
                    sigma = float(np.median(pdist(x))) if variant == "kernel" else 0
                    ratios.append(race(go, case, Problem(x, y, lambda_gamma, lambda_map, sigma)))
            show_mean(f"{variant}, to POT's objective", [reach for reach, _ in ratios], floor)
            show_mean(f"{variant}, to its own stop", [stop for _, stop in ratios], floor)
