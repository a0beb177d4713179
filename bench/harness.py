"""What every suite shares: the run's options, its Go programs and its table of ratios."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

ROOT = Path(__file__).resolve().parent.parent
T = TypeVar("T")


class Failure(Exception):
    """The answers disagree, or a contender did not finish."""


@dataclass
class Run:
    """One run's options. Its scratch folder is deleted afterwards."""

    scratch: Path
    quick: bool
    full: bool
    match: str
    brokers: str | None
    against: str | None
    programs: dict[str, str] = field(default_factory=dict)

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def wants(self, case: str) -> bool:
        return re.search(self.match, case) is not None

    def program(self, package: str) -> str:
        """Return the path of a Go package's binary, which is built on first use."""
        if package not in self.programs:
            self.programs[package] = str(self.scratch / Path(package).name)
            subprocess.run(["go", "build", "-o", self.programs[package], f"./{package}"], cwd=ROOT, check=True)
        return self.programs[package]


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise Failure(fault)


def require_close(what: str, got: ArrayLike, want: ArrayLike, tolerance: float) -> None:
    """Fail unless the two agree to a share of the largest wanted value."""
    a, b = np.asarray(got), np.asarray(want)
    require(a.shape == b.shape, f"{what}: the shapes are {a.shape} and {b.shape}")
    error = np.abs(a - b).max() / np.abs(b).max()
    require(bool(error <= tolerance), f"{what}: the answers differ by {error:.1e}, and may by {tolerance:.0e}")


def heading(title: str) -> None:
    print(f"\n{title}", flush=True)


def note(case: str, text: str) -> None:
    print(f"  {case:<60}{text}", flush=True)


def show(case: str, ratio: float, detail: str = "", floor: float = 0) -> float:
    """Print and return a ratio, which is above 1 where otstream is the faster."""
    verdict = f"{'meets' if ratio >= floor else 'MISSES'} {floor:g}" if floor else ""
    note(case, f"{ratio:7.2f}x  {verdict:<12}{detail}".rstrip())
    return ratio


def show_cost(case: str, cost: float, unit: str, ceiling: float, detail: str = "") -> None:
    """Print a figure that is better when it is lower."""
    verdict = f"{'meets' if cost <= ceiling else 'MISSES'} {ceiling:g}"
    note(case, f"{cost:7.2f}{unit:<3}{verdict:<12}{detail}".rstrip())


def show_mean(case: str, ratios: Sequence[float], floor: float = 0) -> None:
    if ratios:
        spread = f"geometric mean of {len(ratios)}, from {min(ratios):.2f} to {max(ratios):.2f}"
        show(case, float(np.exp(np.log(ratios).mean())), spread, floor)
