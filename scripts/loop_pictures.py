"""Remake the pictures of docs/loop.md and the README, from what that page's own commands write.

It needs otstream on PATH.
"""

import csv
import os
import re
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import fmean

TOP = Path(__file__).resolve().parents[1]
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]
GREY = "#b8b8b8"
X, Y = "s1", "s3"
SIDE, MARGIN = 250, 30
DOTS = 300
# What the pictures need besides the page's files. So large a lambda-gamma gives the exact coupling.
FURTHER = """
otstream map --model prior.arrow --in live.csv --out prior.csv
otstream map --model model.arrow --in live.csv --out transport.csv
head -n 41 prior.csv >split-source.csv
head -n 41 training.csv >split-target.csv
otstream fit --method joint --lambda-gamma 1e6 --source split-source.csv --target split-target.csv --plan plan.csv --out split.arrow
otstream fit --source devices.csv --target training.csv --out shared.arrow
otstream map --model shared.arrow --in devices.csv --out shared.csv
otstream map --model keyed.arrow --in devices.csv --out keyed.csv
pwd
"""

Rows = list[dict[str, str]]
Point = tuple[float, float]


def text(x: float, y: float, words: str, colour: str = "#222", anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" text-anchor="{anchor}">{words}</text>'


def path(lines: list[list[Point]], colour: str, width: float) -> str:
    """Draw polylines. One of a single point is a dot."""
    steps = "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in line) + "h0" for line in lines)
    return f'<path d="{steps}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"/>'


def save(name: str, width: int, height: int, parts: list[str]) -> None:
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    paper = f'font-family="sans-serif" font-size="13"><rect width="{width}" height="{height}" fill="#fff"/>'
    (TOP / "docs" / name).write_text("\n".join([f"{head} {paper}", *parts, "</svg>\n"]))


def scatter(name: str, target: Rows, panels: dict[str, Rows], by: str, plan: Rows | None = None) -> None:
    """Draw each panel's rows over the target's, and join the pairs of a plan. All panels but the first share a scale."""
    ranges: dict[str, Point] = {}
    groups = dict(zip(sorted({row[by] for rows in panels.values() for row in rows}), COLOURS, strict=False))

    def place(row: dict[str, str], left: int) -> Point:
        x, y = ((float(row[f]) - low) / (high - low) for f, (low, high) in ranges.items())
        return left + 8 + x * (SIDE - 16), MARGIN + 8 + (1 - y) * (SIDE - 16)

    parts, size = [text(15, MARGIN + SIDE / 2, Y)], 7 if plan else 3.5
    for i, (title, rows) in enumerate(panels.items()):
        left = MARGIN + i * (SIDE + 10)
        shown = [row for side in (target, *(list(panels.values())[1:] if i else [rows])) for row in side[:DOTS]]
        ranges |= {f: (min(float(r[f]) for r in shown), max(float(r[f]) for r in shown)) for f in (X, Y)}
        parts += [text(left + SIDE / 2, 20, title), text(left + SIDE / 2, MARGIN + SIDE + 17, X)]
        parts.append(f'<rect x="{left}" y="{MARGIN}" width="{SIDE}" height="{SIDE}" fill="none" stroke="#ddd"/>')
        if plan:
            parts.append(path([[place(rows[int(p["source"])], left), place(target[int(p["target"])], left)] for p in plan], "#555", 1))
        parts.append(path([[place(row, left)] for row in target[:DOTS]], GREY, 7))
        parts += [path([[place(row, left)] for row in rows[:DOTS] if row[by] == group], colour, size) for group, colour in groups.items()]
    right = MARGIN + len(panels) * (SIDE + 10)
    for i, (group, colour) in enumerate({"target": GREY, **groups}.items()):
        y = MARGIN + 15 + 20 * i
        parts += [path([[(right + 5, y - 4)]], colour, 8), text(right + 14, y, group, anchor="start")]
    save(name, right + 80, SIDE + 2 * MARGIN, parts)


def stream(raw: Rows, mapped: Rows, target: Rows, usual: int) -> None:
    """Draw the means of 128 rows of one sensor, and a tick where the model changes."""
    block, width, height = 128, 760, 200
    series = [[fmean(float(r[Y]) for r in rows[i : i + block]) for i in range(0, len(rows), block)] for rows in (raw, mapped)]
    low, high = min(map(min, series)) - 0.2, max(map(max, series)) + 0.2

    def place(row: float, value: float) -> Point:
        return MARGIN + width * row / len(raw), MARGIN + height * (high - value) / (high - low)

    parts, bottom = [], MARGIN + height
    edges = [0, 6 * usual, len(raw) - 6 * usual, len(raw) - 4 * usual, len(raw)]
    for title, (start, end) in zip(["usual rows", "ethanol leak", "usual rows", f"{Y} jumps"], pairwise(edges), strict=True):
        x0, x1 = place(start, 0)[0], place(end, 0)[0]
        parts.append(f'<rect x="{x0:.0f}" y="{MARGIN}" width="{x1 - x0:.0f}" height="{height}" fill="none" stroke="#ddd"/>')
        parts.append(text((x0 + x1) / 2, 20, title))
    parts += [text(24, place(0, value)[1] + 4, str(value), anchor="end") for value in range(int(low) + 1, int(high) + 1)]
    level = fmean(float(r[Y]) for r in target)
    parts.append(path([[place(0, level), place(len(raw), level)]], GREY, 5))
    parts.append(text(MARGIN + width + 8, place(0, level)[1] + 18, "target's mean", "#777", "start"))
    for title, values, colour in zip([f"raw {Y}", f"mapped {Y}"], series, [COLOURS[1], COLOURS[0]], strict=True):
        parts.append(path([[place((i + 0.5) * block, v) for i, v in enumerate(values)]], colour, 1.5))
        parts.append(text(MARGIN + width + 8, place(0, values[-1])[1], title, colour, "start"))
    changes = [place(i + 1, 0)[0] for i, (a, b) in enumerate(pairwise(mapped)) if a["otstream_model"] != b["otstream_model"]]
    parts.append(path([[(x, bottom + 6), (x, bottom + 18)] for x in changes], "#222", 1.5))
    parts.append(text(MARGIN + width + 8, bottom + 17, "new models", anchor="start"))
    save("stream.svg", MARGIN + width + 105, bottom + MARGIN, parts)


def main() -> None:
    commands = "".join(re.findall(r"```sh\n(.*?)```", (TOP / "docs/loop.md").read_text(), re.DOTALL))
    with tempfile.TemporaryDirectory() as temporary:
        printed = subprocess.check_output(["bash", "-euc", commands + FURTHER], cwd=TOP, env=os.environ | {"TMPDIR": temporary}, text=True)
        files = {f.stem: list(csv.DictReader(f.read_text().splitlines())) for f in Path(printed.splitlines()[-1]).glob("*.csv")}
    target, live, mapped = files["training"], files["live"], files["transport"]
    scatter("overview.svg", target, {"Live rows, drifted": live, "Mapped by otstream, enlarged": mapped}, "gas")
    scatter("prior.svg", target, {"As they came": live, "The prior": files["prior"], "Transport": mapped}, "gas")
    scatter("coupling.svg", files["split-target"], {"A split of 40 rows": files["split-source"]}, "gas", files["plan"])
    devices = {"As they came": files["devices"], "One shared map": files["shared"], "A map for each": files["keyed"]}
    scatter("keys.svg", target, devices, "device")
    stream(files["stream"], files["mapped"], target, len(live))


if __name__ == "__main__":
    main()
