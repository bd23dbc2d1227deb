"""Write measurements into docs/benchmarks.md, between its markers, and draw the chart."""

import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import DECISOR, ROOT, Row

PAGE = ROOT / "docs" / "benchmarks.md"
CHART = ROOT / "docs" / "images" / "benchmarks.png"
LIBRARIES = ("numpy", "scikit-learn", "onnxruntime", "faiss-cpu", "fastapi", "uvicorn")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    every = [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in every)


def cells(row: Row) -> list[str]:
    more_is_better = row.unit.endswith("/s")
    peers = sorted(set(row.figures) - {DECISOR}, key=row.figures.get, reverse=more_is_better)
    target = "" if row.target is None else f"{row.target:g}"
    if row.target and row.ratio < row.target:
        target += ", **missed**"
    return [
        "; ".join([row.case, *row.notes]),
        f"{number(row.figures[DECISOR])} {row.unit}",
        "; ".join(f"{name}: {number(row.figures[name])}" for name in peers),
        f"**{row.ratio:.2f}**" if row.ratio < 10 else f"**{row.ratio:.0f}**",
        target,
    ]


def comparison(rows: Iterable[Row]) -> str:
    return table(["Case", DECISOR, "Against", "Ratio", "Target"], map(cells, rows))


def machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = {
        found.name.removesuffix(".dist-info").replace("-", " ")
        for name in ("mlserver", "bentoml")
        for found in (ROOT / ".venvs" / name).glob(f"lib/*/site-packages/{name}-*.dist-info")
    }
    versions = ", ".join([*(f"{name} {version(name)}" for name in LIBRARIES), *sorted(peers)])
    name = processor[0] if processor else platform.machine()
    cores = len(os.sched_getaffinity(0))
    return f"{name}, {cores} cores; Python {platform.python_version()}, {versions}."


def publish(section: str, text: str) -> None:
    start, end = f"<!-- {section} -->\n", f"<!-- /{section} -->"
    before, _, rest = PAGE.read_text().partition(start)
    if end not in rest:
        raise ValueError(f"{PAGE.name} has no {json.dumps(section)} section")
    PAGE.write_text(f"{before}{start}{text}\n{rest[rest.index(end) :]}")


def chart(rows: Sequence[Row]) -> None:
    figure = Figure(figsize=(8, 0.27 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    places, ratios = np.arange(len(rows)), np.array([row.ratio for row in rows])
    axes.barh(places, ratios - 1, left=1, color="#0072b2", height=0.65)
    figures = axes.secondary_yaxis("right")
    figures.set_yticks(places, [f"{ratio:.1f}×" for ratio in ratios], fontsize=8)
    figures.tick_params(length=0)
    figures.spines["right"].set_visible(False)
    axes.scatter([row.target for row in rows], places, marker="|", s=130, color="#e69f00")
    axes.axvline(1, color="#444444", linewidth=0.8)
    axes.set_xscale("log")
    ticks = [1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_xlim(min(0.9, ratios.min() * 0.9), ratios.max() * 1.05)
    axes.set_yticks(places, [row.case for row in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel("Decisor against the best peer (orange: the target)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=130)
