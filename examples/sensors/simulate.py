"""Write the guides' two CSV files beside this script. The readings are made up.

Five sensors smell four gases. In live.csv they have aged: each has an offset, and
picks up some of the others' signal.
"""

from pathlib import Path

import numpy as np

GASES = ["ethanol", "ammonia", "acetone", "toluene"]
SENSORS = 5


def main() -> None:
    random = np.random.default_rng(1)
    signatures = random.normal(size=(len(GASES), SENSORS))
    leak = random.normal(scale=0.8, size=(SENSORS, SENSORS))
    ageing = np.eye(SENSORS) + (leak + leak.T) / 2
    offset = random.normal(size=SENSORS)

    for name, rows in (("training", 600), ("live", 1600)):
        gas = random.integers(len(GASES), size=rows)
        strength = random.uniform(0.3, 1.3, size=(rows, 1))
        x = strength * signatures[gas] + random.normal(scale=0.1, size=(rows, SENSORS))
        if name == "live":
            x = x @ ageing + offset
        lines = [",".join([*(f"s{j + 1}" for j in range(SENSORS)), "gas"])]
        lines += [",".join([*(f"{v:.2f}" for v in 10 + row), GASES[g]]) for row, g in zip(x, gas, strict=True)]
        Path(__file__).with_name(f"{name}.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
