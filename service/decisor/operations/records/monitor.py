"""What a model has been answering, how well, and on what inputs.

Whole blocks are counted from their summaries. Only the blocks at the ends of the period, and the
newest few, are read.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from decisor.classifier import Classifier
from decisor.engine.result import REASON_NAMES, Label, Reason
from decisor.features.drift import BINS, Profile
from decisor.learning.evaluation import check_report_size
from decisor.learning.figures import Outcome, report
from decisor.learning.probabilities import ProbabilityTally
from decisor.limits import Limits
from decisor.operations import names
from decisor.operations.catalog import Catalog
from decisor.operations.records import blocks
from decisor.operations.records.inputs import as_json, decoded, matrix
from decisor.operations.records.recorded_version import RecordedVersion
from decisor.operations.records.selection import EPOCH, Selection
from decisor.store.decisions import DAY, Block
from decisor.table.cells import spelling

_REJECTED = (Reason.LOW_CONFIDENCE, Reason.OUTLIER)


@dataclass
class _Tally:
    labels: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    drift: Any = 0  # the counts of the rows that share the reference version's profile

    def add(self, summary: Mapping[str, Any], classes: Sequence[Label], profile: str) -> None:
        self.labels.update(dict(zip(map(spelling, classes), summary["labels"], strict=True)))
        self.reasons.update(dict(zip(REASON_NAMES, summary["reasons"], strict=False)))
        if summary["profile"] == profile:
            self.drift = self.drift + np.asarray(summary["drift"]).reshape(-1, BINS)

    def figures(self, profile: Profile) -> dict[str, Any]:
        rows = int(self.labels.total() + self.reasons.total())
        return {
            "rows": rows,
            "labels": {label: int(count) / rows for label, count in self.labels.items()},
            "reasons": {why: int(count) / rows for why, count in self.reasons.items() if count},
            "drift": profile.compare(self.drift) if np.ndim(self.drift) else [],
        }


def monitor(catalog: Catalog, name: str, selection: Selection) -> dict[str, Any]:
    with catalog.reading() as reader:
        times, asked = selection.resolved(reader, name)
        decisions, live = reader.decisions, names.find_state(reader, name).live
        size, hint = decisions.outcome_bytes(name, times, asked), "Ask for a shorter period"
        catalog.limits.check("answer_bytes", size, "bytes of decisions with outcomes", hint)
        chosen = decisions.blocks(name, times, asked)
        inside = [b.id for b in chosen if b.first_time in times and b.last_time in times]
        summaries = decisions.read(inside, "summary")
        uncounted = blocks.fetch(decisions, [b for b in chosen if b.id not in summaries])
        outcomes = decisions.read([block.id for block in chosen], "outcomes")
        classes = {
            version: names.find(reader, name, version).summary["classes"]
            for version in {block.version for block in chosen}
        }
    parts = list(_summaries(catalog, name, times, chosen, summaries, uncounted))
    by_version: Counter[int] = Counter()
    for version, _, summary in parts:
        by_version[version] += int(sum(summary["labels"]) + sum(summary["reasons"]))
    answer = {"model": name, "versions": {str(v): by_version[v] for v in sorted(by_version)}}
    if not parts:
        nothing = {"rows": 0, "labels": {}, "reasons": {}, "days": [], "performance": None}
        return answer | nothing | {"version": asked, "drift": [], "notes": []}

    reference = live.version if live and live.version in by_version else max(by_version)
    classifier = catalog.load(name, reference).classifier
    recorded, whole, days = (
        RecordedVersion.of(classifier),
        _Tally(),
        defaultdict[int, _Tally](_Tally),
    )
    for version, day, summary in parts:
        summary["drift"] = np.asarray(summary["drift"])
        for tally in (whole, days[day]):
            tally.add(summary, classes[version], recorded.profile_key)
    labelled = defaultdict(list)
    for block in chosen:
        if block.id in outcomes:
            labelled[block.version].append(blocks.from_bytes(outcomes.pop(block.id)))
    known = {v: blocks.within(blocks.joined(rows), times) for v, rows in labelled.items()}
    performance, accuracy = _performance(known, classes, classifier, catalog.limits)
    figures = whole.figures(recorded.profile)
    return answer | {
        "version": reference,
        **figures,
        "days": [_day(day, days[day].figures(recorded.profile), accuracy) for day in sorted(days)],
        "performance": performance,
        "notes": _notes(figures, int(whole.drift[0].sum()), reference),
    }


def _summaries(
    catalog: Catalog,
    name: str,
    times: range,
    chosen: Sequence[Block],
    stored: Mapping[int, bytes],
    uncounted: Sequence[blocks.Stored],
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The version, day and summary of each block, or of the period's part of it."""
    for block in chosen:
        if block.id in stored:
            yield block.version, block.first_time // DAY, orjson.loads(stored[block.id])
    groups = defaultdict(list)
    for each in uncounted:
        groups[each.block.version, each.block.first_time // DAY].append(each.rows())
    for (version, day), tables in groups.items():
        if len(rows := blocks.within(blocks.joined(tables), times)):
            classifier = catalog.load(name, version).classifier
            yield version, day, RecordedVersion.of(classifier).summary(rows)


def _performance(
    known: Mapping[int, pa.Table],
    classes: Mapping[int, Sequence[Label]],
    reference: Classifier,
    limits: Limits,
) -> tuple[dict[str, Any] | None, dict[int, tuple[int, int]]]:
    """The figures of `evaluate`, and by day the number of outcomes and of right answers.

    Versions may differ in their classes, so the report has every class that occurs.
    """
    known = {version: rows for version, rows in known.items() if len(rows)}
    if not known:
        return None, {}
    truths = {version: decoded(rows["outcome"]) for version, rows in known.items()}
    listed = [reference.classes, *(classes[v] for v in known), *(t.levels for t in truths.values())]
    every = {as_json(label): label for labels in listed for label in labels}
    position = {text: at for at, text in enumerate(every)}
    check_report_size(len(every), limits)

    def positions(labels: Sequence[Any]) -> np.ndarray:
        return np.array([*(position[as_json(label)] for label in labels), -1])

    def column(name: str) -> np.ndarray:
        return np.concatenate([rows[name].to_numpy() for rows in known.values()])

    truth = np.concatenate([positions(levels)[codes] for levels, codes in truths.values()])
    decided = np.concatenate(
        [positions(classes[version])[rows["label"].to_numpy()] for version, rows in known.items()]
    )
    reasons, guesses, highest, tally = column("reason"), decided.copy(), np.zeros(len(truth)), None
    if all("probabilities" in rows.column_names for rows in known.values()):
        tally, start = ProbabilityTally(truth, len(every)), 0
        for version, rows in known.items():
            at, own = start + np.arange(len(rows)), positions(classes[version])[:-1]
            probabilities = matrix(rows["probabilities"])
            tally.add(at, probabilities, own)
            highest[at], start = probabilities.max(axis=1), start + len(rows)
            # The record does not say what a rejected row would have got: take its likeliest class.
            rejected = (decided[at] < 0) & np.isin(reasons[at], _REJECTED)
            guesses[at[rejected]] = own[probabilities[rejected].argmax(axis=1)]
    figures = report(
        truth,
        Outcome(decided, reasons, guesses, highest),
        list(every.values()),
        reference.document.loss if len(every) == len(reference.classes) else None,
        reference.document.reject,
        "min_probability" if tally else None,
        tally,
    )
    days = column("time") // DAY
    first = int(days.min())
    counts = zip(
        np.bincount(days - first), np.bincount(days - first, truth == decided), strict=True
    )
    return figures, {first + at: (int(rows), int(right)) for at, (rows, right) in enumerate(counts)}


def _day(day: int, figures: dict[str, Any], accuracy: Mapping[int, tuple[int, int]]) -> Any:
    drift, (outcomes, right) = figures.pop("drift"), accuracy.get(day, (0, 0))
    return {
        "day": (EPOCH + timedelta(days=day)).date().isoformat(),
        **figures,
        "outcomes": outcomes,
        "accuracy": right / outcomes if outcomes else None,
        "max_psi": max((each["psi"] for each in drift if each["psi"] is not None), default=None),
        "drifted": [each["feature"] for each in drift if each["drifted"]],
    }


def _notes(figures: Mapping[str, Any], compared: int, version: int) -> list[str]:
    notes = []
    if all(each["psi"] is None for each in figures["drift"]):
        notes.append(
            f"Version {version} has no profile of its training rows, so drift shows only missing "
            "values. A fit stores a profile."
        )
    if compared < figures["rows"]:
        notes.append(
            f"Drift is for the {compared:,} rows of version {version} and of versions from the "
            "same fit. Give `version` to see another's."
        )
    return notes
