"""Run the suites and write docs/benchmarks.md."""

import argparse
import shutil
import sys
from importlib import import_module

from benchmarks import report

SUITES = (
    "serving",
    "library",
    "search",
    "trees",
    "text",
    "embeddings",
    "releases",
    "accuracy",
    "fitting",
    "scaling",
    "resources",
    "tools",
    "sweep",
)


def run(suite: str) -> str:
    """Measure one suite, and give its part of the page."""
    module = import_module(f"benchmarks.{suite}")
    if suite == "sweep":
        return module.tables()
    rows = []
    for row in module.rows():
        print(" | ".join(report.cells(row)), flush=True)
        rows.append(row)
    if suite == "serving":
        report.chart([row for row in rows if row.target])
    return report.comparison(rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    suites = parser.parse_args().suites or SUITES
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}")
    if {"serving", "trees", "text", "embeddings", "releases"} & set(suites) and not shutil.which(
        "wrk"
    ):
        sys.exit("These suites need wrk on PATH (Debian: apt-get install wrk).")
    for suite in suites:
        print(f"== {suite}", flush=True)
        report.publish(suite, run(suite))
    report.publish("machine", report.machine())


if __name__ == "__main__":
    main()
