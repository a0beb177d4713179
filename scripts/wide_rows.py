"""Score `otstream map --learn`, with default settings, on 1,536 features with cross-talk of low rank.

The table has the mean accuracy of nearest neighbour and logistic regression, frozen on the target,
on the last 1,000 source rows. The gas data is found through OTSTREAM_DATA.
"""

import argparse
from dataclasses import replace

import numpy as np
from mapping import map_learning
from scoring import accuracies, print_head, print_row
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from streams import UNSCORED, Floats, Integers, Stream, read

FEATURES, RANK, LEADING, SCORED = 1536, 8, 16, 1000


def lifted(x: Floats, noise: float, rng: np.random.Generator) -> Floats:
    wide = (x - x.mean(0)) @ rng.normal(size=(x.shape[1], FEATURES))
    return np.asarray(wide / wide.std() + rng.normal(scale=noise, size=wide.shape))


def rows(kind: str, rng: np.random.Generator) -> tuple[Floats, Integers | Floats]:
    if kind == "Gas":
        x, y = read("gas/batch07")
        return lifted(StandardScaler().fit_transform(x), 0.1, rng), y
    y = rng.integers(20, size=6000)
    return lifted(rng.normal(scale=0.9, size=(20, 32))[y] + rng.normal(size=(len(y), 32)), 0.5, rng), y


def crosstalk(x: Floats, kind: str, rng: np.random.Generator) -> Floats:
    """Return x·A·B for centred rows. A and B each lie among the rows' leading axes, or anywhere."""
    leading = np.linalg.svd(x[:500], full_matrices=False).Vh[:LEADING]
    a, b = (np.linalg.qr(rng.normal(size=(LEADING, RANK))).Q.T @ leading for _ in range(2))
    if kind == "Among the leading axes":
        return np.asarray(x @ a.T @ b)
    term = x @ rng.normal(size=(FEATURES, RANK)) @ (b if kind == "From anywhere into them" else rng.normal(size=b.shape))
    return np.asarray(term * x.std() / term.std())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    args = parser.parse_args()
    print_head("Rows", "Cross-talk", "No drift", "Unadapted", "otstream")
    for data in ("Gas", "20 Gaussian classes"):
        for kind in ("Among the leading axes", "In random directions", "From anywhere into them"):
            rng = np.random.default_rng(0)
            x, y = rows(data, rng)
            target, source = np.split(rng.permutation(len(y)), [len(y) // 3])
            periods = np.where(np.arange(len(source)) < len(source) - SCORED, UNSCORED, 0)
            s = Stream(x[target], y[target], x[source], y[source], periods)
            seen = replace(s, source=s.source + crosstalk(s.source, kind, rng))
            versions = {"no drift": s.source, "unadapted": seen.source, "otstream": map_learning(args.otstream, seen)}
            print_row(data, kind, *accuracies(s, versions, [KNeighborsClassifier(1), LogisticRegression(C=0.1, max_iter=300)]).values())


if __name__ == "__main__":
    main()
