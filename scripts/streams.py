"""The streams that otstream is scored on. Their data is found through OTSTREAM_DATA."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Texts = NDArray[np.str_]
UNSCORED = -1
GASES = range(1, 7)
# A leak follows so many usual rows, and its last LEAK_END_ROWS are scored.
USUAL_ROWS = 4096
LEAK_END_ROWS = 1024
# So many made-up devices each send DEVICE_ROWS, and are scored after SETTLING_ROWS.
DEVICES, DEVICE_ROWS, SETTLING_ROWS = 30, 1500, 500


@dataclass
class Stream:
    target: Floats
    # Classes are whole numbers, and responses are floats.
    target_labels: Integers | Floats
    source: Floats
    labels: Integers | Floats
    # Rows of one period are scored together, unless it is UNSCORED.
    periods: Integers
    # Each row's device, on a side that has several.
    devices: Texts | None = None
    target_devices: Texts | None = None
    # The source rows whose labels otstream is given, if any.
    revealed: NDArray[np.bool_] | None = None

    @property
    def numeric(self) -> bool:
        return self.labels.dtype.kind == "f"


def names(x: Floats) -> list[str]:
    return [f"f{j:03d}" for j in range(x.shape[1])]


def to_table(x: Floats, **others: Integers | Floats | Texts | pa.Array | None) -> pa.Table:
    return pa.table({**dict(zip(names(x), x.T, strict=True)), **{name: c for name, c in others.items() if c is not None}})


def from_table(table: pa.Table, columns: list[str]) -> Floats:
    return np.column_stack([table[name] for name in columns]).astype(np.float64)


def data_file(name: str) -> Path:
    if not os.environ.get("OTSTREAM_DATA"):
        sys.exit("set OTSTREAM_DATA to the folder that has the data")
    return Path(os.environ["OTSTREAM_DATA"], name)


def read_table(name: str) -> pa.Table:
    return pq.read_table(data_file(f"{name}.parquet"))


def read(name: str) -> tuple[Floats, Integers | Floats]:
    """Return a file's readings and its responses or its classes, which are numbered if they are text."""
    table = read_table(name)
    labels = table["label"].to_numpy()
    if labels.dtype.kind not in "if":
        labels = np.unique(labels, return_inverse=True)[1]
    return from_table(table, [c for c in table.column_names if c not in ("label", "device", "time")]), labels


def wifi() -> Stream:
    """The first three months are the target, and each later one is a period."""
    x, y = read("field/wifi")
    # The last of the 25 months has twice the rows.
    months = np.minimum(np.arange(len(y)) // 1728, 24)
    later = months >= 3
    return Stream(x[~later], y[~later], x[later], y[later], months[later])


def gas(shuffle: np.random.Generator | None = None) -> Stream:
    """Batch 1 is the target, and each later one is a period, in recorded order or shuffled."""
    xs, ys, periods = [], [], []
    for number in range(2, 11):
        x, y = read(f"gas/batch{number:02d}")
        order = shuffle.permutation(len(y)) if shuffle else np.arange(len(y))
        xs.append(x[order])
        ys.append(y[order])
        periods.append(np.full(len(y), number))
    return Stream(*read("gas/batch01"), np.vstack(xs), np.concatenate(ys).astype(np.int64), np.concatenate(periods))


def crosstalk(strength: float, rng: np.random.Generator) -> Stream:
    """A third of batch 7 is the target, a third streams four times, and the rest is scored."""
    x, y = read("gas/batch07")
    x = StandardScaler().fit_transform(x)
    mixing = np.eye(16) + rng.normal(scale=strength / 4, size=(16, 16))
    leaked = np.einsum("nsk,st->ntk", x.reshape(-1, 16, 8), mixing).reshape(-1, 128) + rng.normal(size=128)
    train, live, probe = np.array_split(rng.permutation(len(y)), 3)
    order = np.concatenate([*(rng.permutation(live) for _ in range(4)), probe])
    periods = np.where(np.arange(len(order)) < 4 * len(live), UNSCORED, 0)
    return Stream(x[train], y[train], leaked[order], y[order], periods)


def miscalibrated(gain: float, offset: float, rng: np.random.Generator) -> Stream:
    """Half of batch 7 is the target, with one standardised reading of each of its 16 sensors.

    In the other half each sensor has a random log gain and offset, of the given standard deviations.
    """
    x, y = read("gas/batch07")
    x = StandardScaler().fit_transform(x[:, ::8])
    train, live = np.array_split(rng.permutation(len(y)), 2)
    wrong = x[live] * rng.lognormal(sigma=gain, size=16) + rng.normal(scale=offset, size=16)
    return Stream(x[train], y[train], wrong, y[live], np.zeros(len(live), np.int64))


def leak(leaking: int, in_event: NDArray[np.bool_], rng: np.random.Generator, drift: float = 0) -> Stream:
    """USUAL_ROWS of all gases, and then a row for each of in_event, which is of the leaking gas where that is true.

    Over those later rows each sensor's offset ramps up or down, by between half of drift and all of it.
    """
    s = miscalibrated(0.2, 0.4, rng)
    event = np.concatenate([np.zeros(USUAL_ROWS, bool), in_event])
    drawn = rng.integers(len(s.labels), size=len(event))
    drawn[event] = rng.choice(np.flatnonzero(s.labels == leaking), event.sum())
    # Rows are drawn many times over, and real readings never repeat exactly.
    x = s.source[drawn] + rng.normal(scale=0.01, size=(len(drawn), 16))
    x[USUAL_ROWS:] += np.outer(np.linspace(0, drift, len(in_event)), rng.uniform(0.5, 1, 16) * rng.choice([-1, 1], 16))
    periods = np.full(len(event), UNSCORED)
    periods[np.flatnonzero(event)[-LEAK_END_ROWS:]] = 0
    return Stream(s.target, s.target_labels, x, s.labels[drawn], periods)


def marker(code: float, share: float, rng: np.random.Generator) -> Stream:
    """One miscalibrated sensor sends an error code in a share of the rows. The other rows are scored."""
    s = miscalibrated(0.3, 0.8, rng)
    spoilt = rng.random(len(s.labels)) < share
    s.source[spoilt, rng.integers(16)] = code
    s.periods[spoilt] = UNSCORED
    return s


def devices(rng: np.random.Generator) -> Stream:
    """The devices take turns to send a row of batch 7, and each is a period.

    Each has cross-talk, gains and offsets of its own. The last two move steadily, by about half of their first size.
    """
    s = miscalibrated(0, 0, rng)
    drawn = np.column_stack([rng.choice(len(s.labels), DEVICE_ROWS, replace=False) for _ in range(DEVICES)])
    mixing = np.eye(16) + rng.normal(scale=0.1, size=(DEVICES, 16, 16))

    def ramp(scale: float) -> Floats:
        first = rng.normal(scale=scale, size=(DEVICES, 16))
        return np.linspace(first, rng.normal(first, scale / 2), DEVICE_ROWS)

    x = np.einsum("nds,dst->ndt", s.source[drawn], mixing) * np.exp(ramp(0.2)) + ramp(0.4)
    turn, device = np.divmod(np.arange(drawn.size), DEVICES)
    periods = np.where(turn < SETTLING_ROWS, UNSCORED, device)
    return Stream(s.target, s.target_labels, x.reshape(-1, 16), s.labels[drawn.ravel()], periods, np.char.mod("device-%02d", device))


def wearers(name: str, third: int, calibration_rows: int = 0) -> Stream:
    """The target is one person in three, by name and counting from `third`. Each of the others is a period.

    A source person's first calibration_rows have their labels revealed, and are not scored.
    """
    x, y = read(name)
    people = np.array(read_table(name)["device"].to_pylist())
    numbers = np.unique(people, return_inverse=True)[1]
    new = numbers % 3 != third
    s = Stream(x[~new], y[~new], x[new], y[new], numbers[new], people[new], people[~new])
    if calibration_rows:
        s.revealed = np.zeros(len(s.labels), bool)
        for person in np.unique(s.periods):
            s.revealed[np.flatnonzero(s.periods == person)[:calibration_rows]] = True
        s.periods[s.revealed] = UNSCORED
    return s


def turbine(fault: Callable[[Floats, Floats], None] = lambda *_: None) -> Stream:
    """The first year is the target, and each later one a period. fault changes the source, given the target's deviations."""
    x, y = read("field/turbine")
    years = read_table("field/turbine")["time"].to_numpy().astype(np.int64)
    later = years > years[0]
    s = Stream(x[~later], y[~later], x[later], y[later], years[later])
    fault(s.source, s.target.std(0))
    return s


def referenced(s: Stream, every: int) -> Stream:
    """Reveal the response of one in so many of each device's rows, and leave those unscored."""
    devices, s.revealed = np.zeros(len(s.labels)) if s.devices is None else s.devices, np.zeros(len(s.labels), bool)
    for device in np.unique(devices):
        s.revealed[np.flatnonzero(devices == device)[::every]] = True
    s.periods[s.revealed] = UNSCORED
    return s


def visited(s: Stream, start: int, rows: int) -> Stream:
    """Reveal the responses of one stretch of rows, and score only what follows it."""
    s.revealed = np.zeros(len(s.labels), bool)
    s.revealed[start : start + rows] = True
    s.periods[: start + rows] = UNSCORED
    return s


def air(gas: str) -> Stream:
    """A year of five ageing sensors and the weather, less the hours with a gap. The first third is the target."""
    table = pyarrow.csv.read_csv(
        data_file("air-quality/AirQualityUCI.csv"),
        parse_options=pyarrow.csv.ParseOptions(delimiter=";"),
        convert_options=pyarrow.csv.ConvertOptions(decimal_point=","),
    )
    rows = from_table(table, [*(c for c in table.column_names if c.startswith("PT08")), "T", "RH", "AH", gas])
    rows = rows[(rows > -200).all(1)]
    target, source = np.split(rows, [len(rows) // 3])
    return Stream(target[:, :-1], target[:, -1], source[:, :-1], source[:, -1], np.arange(len(source)) * 4 // len(source))
