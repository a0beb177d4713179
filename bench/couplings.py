"""Couplings, against POT and SciPy. Both sides are given the cost matrix."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import samples
from harness import Run, heading, require, require_close, show, show_mean
from library import Library, library, milliseconds, timed
from samples import Floats
from scipy.optimize import linear_sum_assignment

import ot

# The share of the mass that POT is asked to misplace at most.
MARGINAL_ERROR = 1e-6


def problems(run: Run, group: str, n: int, m: int, features: Sequence[int] = (2, 16, 128)) -> Iterator[tuple[str, Floats]]:
    for kind, d in itertools.product(samples.kinds(), run.pick(features, [16])):
        if run.wants(case := f"{group}, {kind}, {d} features"):
            yield case, ot.dist(*samples.pair(kind, n, m, d))


def misplaced(plan: Floats, a: Floats, b: Floats) -> float:
    return float(np.abs(plan.sum(1) - a).sum() + np.abs(plan.sum(0) - b).sum())


def emd(a: Floats, b: Floats, cost: Floats) -> Floats:
    return np.asarray(ot.emd(a, b, cost, numItermax=10**9))


def race_exact(go: Library, case: str, cost: Floats, weights: dict[str, Floats]) -> float:
    a, b = weights.values() or (ot.unif(len(cost)), ot.unif(len(cost)))
    ours = go.call("exact", {"cost": cost, **weights})
    require(ours.matrix.min() >= 0 and misplaced(ours.matrix, a, b) < 1e-9, f"{case}: the marginals are wrong")
    name = "POT"
    peer: Callable[[], object] = partial(emd, a, b, cost)
    seconds, plan = timed(partial(emd, a, b, cost))
    require_close(case, np.vdot(ours.matrix, cost), np.vdot(plan, cost), 1e-9)
    if not weights:
        other, pairs = timed(partial(linear_sum_assignment, cost))
        require_close(case, np.vdot(ours.matrix, cost), cost[pairs].mean(), 1e-9)
        if other < seconds:
            name, peer, seconds = "SciPy", partial(linear_sum_assignment, cost), other
    mine, theirs = go.race(peer, (ours.seconds, seconds), 0.7)
    return show(case, theirs / mine, f"{milliseconds(mine, theirs)} ({name})")


def exact(run: Run) -> None:
    with library(run) as go:
        heading("Exact coupling from cold, against the faster of POT and SciPy")
        for n in run.pick([256, 512, 1024, 2048], [64]):
            ratios = [race_exact(go, case, cost, {}) for case, cost in problems(run, f"{n} rows", n, n)]
            show_mean(f"{n} rows", ratios, 3)
        heading("Exact coupling of unequal sizes with weights, against POT")
        for n, m in run.pick([(256, 384), (700, 1000), (2048, 500)], [(40, 70)]):
            a, b = np.split(np.random.default_rng(n).uniform(0.1, 1, n + m), [n])
            weights, group = {"a": a / a.sum(), "b": b / b.sum()}, f"{n} by {m}"
            show_mean(group, [race_exact(go, case, cost, weights) for case, cost in problems(run, group, n, m)], 1.5)


def race_sinkhorn(go: Library, case: str, cost: Floats, epsilon: float) -> float:
    """POT runs first, for at most its default of 1,000 iterations. otstream must then reach the error that POT did."""
    a = ot.unif(len(cost))
    # POT's threshold is on the Euclidean norm of the error.
    peer = partial(ot.sinkhorn, a, a, cost, epsilon, stopThr=MARGINAL_ERROR / np.sqrt(len(a)), warn=False)
    seconds, plan = timed(peer)
    error = misplaced(plan, a, a)
    require(error <= 0.05, f"{case}: POT misplaced {error:.1e} of the mass")
    error = max(error, 1e-12)
    ours = go.call("entropic", {"cost": cost}, entropic={"Epsilon": epsilon, "Tolerance": error})
    require(misplaced(ours.matrix, a, a) <= 1.01 * error, f"{case}: otstream misplaced more mass than POT")
    require_close(case, np.vdot(ours.matrix, cost), np.vdot(plan, cost), 1e-6 + 2 * error * cost.max() / np.vdot(plan, cost))
    mine, theirs = go.race(peer, (ours.seconds, seconds), 0.5)
    return show(case, theirs / mine, f"{milliseconds(mine, theirs)}, to {error:.0e}")


def sinkhorn(run: Run) -> None:
    heading("Sinkhorn to the same marginal error, against POT; epsilon is a share of the mean cost")
    with library(run) as go:
        for n, share in itertools.product(run.pick([256, 1024], [64]), run.pick([0.1, 0.02], [0.1])):
            group = f"{n} rows, epsilon {share}"
            # A far outlier's row would underflow in POT, which then gives up.
            capped = ((case, np.minimum(cost, 500 * share * cost.mean())) for case, cost in problems(run, group, n, n))
            show_mean(group, [race_sinkhorn(go, case, cost, share * cost.mean()) for case, cost in capped], 3)
