"""The report that was stored with a version when it was fitted."""

from typing import Any

from decisor.errors import NotFoundError
from decisor.operations.catalog import Catalog
from decisor.operations.names import Which


def read_report(
    catalog: Catalog, name: str, version: Which, sees_training_data: bool
) -> dict[str, Any]:
    summary, stored = catalog.report(name, version)
    if stored is None:
        raise NotFoundError(_why_none(catalog, summary), code="no_report")
    if not sees_training_data:
        stored = _without_training_values(stored)
    about = {"model": name, "version": summary["version"], "created_at": summary["created_at"]}
    return stored | about


def _without_training_values(stored: dict[str, Any]) -> dict[str, Any]:
    """Notes and options may quote cells, and a digest would confirm a guess at the data."""
    report = stored.get("report")
    if isinstance(report, dict) and report.get("coverage_by") == "max_distance":
        report = report | {"coverage_by": None, "coverage": []}  # distances between training rows
    shown = {key: stored.get(key) for key in ("method", "rows", "leaderboard", "warnings")}
    hidden = {"notes": stored.get("warnings"), "options": None, "data_digest": None}
    return shown | hidden | {"report": report}


def _why_none(catalog: Catalog, summary: dict[str, Any]) -> str:
    """An earlier report does not describe a changed model, so it is only pointed to."""
    name, number = summary["name"], summary["version"]
    history, source = {each["version"]: each for each in catalog.versions(name, 1000)[0]}, summary
    while source and source.get("origin") != "fit":
        source = history.pop(source.get("from_version"), {})
    why = "it was not made by a fit" if summary.get("origin") else "Decisor 0.1.0 kept none"
    hint = f" The last fit that it goes back to made version {source['version']}." if source else ""
    return (
        f"Version {number} of {name} has no report, because {why}.{hint} "
        "To score this version, evaluate it on labelled rows."
    )
