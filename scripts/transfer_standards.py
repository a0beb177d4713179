"""Score `otstream fit --paired` on corn: the same 80 samples on three spectrometers.

A draw keeps 20 samples for the test. PLS models of the four properties are frozen on the target
instrument's spectra of the other 60, some of which are the standards. The table has their RMSE on the
source instrument's test spectra, in standard deviations of the property: the mean over the six ordered
pairs of instruments, the properties and the draws. Ridge direct standardisation is given the strength,
and the prior of zero or the identity, that is best in hindsight. The data is found through OTSTREAM_DATA.
It is Cargill's, as published by Eigenvector Research.
"""

import argparse
import itertools
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from mapping import call
from scoring import print_head, print_row
from sklearn.cross_decomposition import PLSRegression
from streams import Floats

PROPERTIES = ["moisture", "oil", "protein", "starch"]
TEST_SAMPLES = 20
STANDARDS = 10, 40
# Shares of the standards' sum of squares.
STRENGTHS = np.logspace(-8, 0, 17)
# The most that otstream's error may be, over the better baseline's.
MOST_RATIO = 1.05


def direct_standardisation(x: Floats, y: Floats, rows: Floats, prior: int, strength: float) -> Floats:
    xc, rows = x - x.mean(0), rows - x.mean(0)
    gram = xc @ xc.T
    weights = np.linalg.solve(gram + strength * gram.trace() * np.eye(len(x)), xc @ rows.T).T
    return np.asarray(y.mean(0) + prior * rows + weights @ (y - y.mean(0) - prior * xc))


def otstream(binary: str, x: Floats, y: Floats, rows: Floats) -> Floats:
    """Fit on x and y, where y may go on with unpaired rows, and map the rows."""
    with tempfile.TemporaryDirectory() as folder:
        source, target, raw, mapped, model = (Path(folder, f"{name}.parquet") for name in ("source", "target", "raw", "mapped", "model"))
        for path, values in (source, x), (target, y), (raw, rows):
            spectra = pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
            pq.write_table(pa.table({"id": np.arange(len(values)), "spectrum": spectra}), path)
        call(binary, "fit", "--paired", "--id", "id", "--source", source, "--target", target, "--out", model)
        call(binary, "map", "--model", model, "--in", raw, "--out", mapped)
        return np.array(pq.read_table(mapped)["spectrum"].to_pylist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("otstream", help="the binary")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--components", type=int, default=10, help="of the PLS models")
    parser.add_argument("--unpaired", action="store_true", help="give otstream all 60 of the target's spectra")
    parser.add_argument("--check", action="store_true", help="exit 1 if otstream is over 5%% worse than the better baseline")
    args = parser.parse_args()
    corn = pq.read_table(Path(os.environ["OTSTREAM_DATA"], "field/corn.parquet")).to_pandas().sort_values("id")
    spectra = {device: rows.filter(regex="^nm").to_numpy(float) for device, rows in corn.groupby("device")}
    truth = corn.drop_duplicates("id")[PROPERTIES].to_numpy(float)

    rng = np.random.default_rng(args.seed)
    errors: dict[int, dict[str, list[float]]] = {n: defaultdict(list) for n in STANDARDS}
    for _, (source, target) in itertools.product(range(args.draws), itertools.permutations(spectra.values(), 2)):
        test, train = np.split(rng.permutation(len(truth)), [TEST_SAMPLES])
        frozen = [PLSRegression(args.components, scale=False).fit(target[train], column[train]) for column in truth.T]
        for n in STANDARDS:
            x, y, rows = source[train[:n]], target[train[:n]], source[test]
            versions = {
                "raw": rows,
                "offset": rows + (y - x).mean(0),
                **{f"ridge {p} {s}": direct_standardisation(x, y, rows, p, s) for p in (0, 1) for s in STRENGTHS},
                "otstream": otstream(args.otstream, x, target[train] if args.unpaired else y, rows),
                "target": target[test],
            }
            stacked = np.concatenate(list(versions.values()))
            predicted = np.stack([model.predict(stacked) for model in frozen], axis=1).reshape(len(versions), len(test), -1)
            for name, misses in zip(versions, predicted - truth[test], strict=True):
                errors[n][name].append(float(np.mean(np.sqrt(np.mean(misses**2, axis=0)) / truth.std(0))))

    print_head("Standards", "No correction", "Mean offset", "Ridge, in hindsight", "otstream", "On the target instrument")
    shortfalls = []
    for n in STANDARDS:
        mean = {name: float(np.mean(values)) for name, values in errors[n].items()}
        ridge = min(error for name, error in mean.items() if name.startswith("ridge"))
        print_row(str(n), *(f"{error:.3f}" for error in (mean["raw"], mean["offset"], ridge, mean["otstream"], mean["target"])))
        if args.check and (ratio := mean["otstream"] / min(mean["offset"], ridge)) > MOST_RATIO:
            shortfalls.append(f"{n} standards: the error is {ratio:.3f} times the better baseline's")
    sys.exit("\n".join(shortfalls) or None)


if __name__ == "__main__":
    main()
