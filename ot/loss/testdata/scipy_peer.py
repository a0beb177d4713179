"""Time a loop over SciPy's assignment solver, for BenchmarkMatchingAgainstSciPy.

Standard input has a JSON list of batches, each a list of square matrices. Standard
output gets the mean nanoseconds per batch and the sum of all the optimal values.
The loop only solves: it forms neither the values nor the gradients.
"""

import json
import sys
import time

import numpy as np
from scipy.optimize import linear_sum_assignment

SECONDS = 1.0


def main() -> None:
    batches = np.array(json.load(sys.stdin), dtype=np.float64)
    problems = [costs for batch in batches for costs in batch]
    total = sum(float(costs[linear_sum_assignment(costs)].sum()) for costs in problems)
    passes, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        for costs in problems:
            linear_sum_assignment(costs)
        passes += 1
    print(1e9 * elapsed / (passes * len(batches)), total)


if __name__ == "__main__":
    main()
