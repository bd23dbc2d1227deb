"""Fits and evaluations, for a person to read."""

import json
import shutil
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from decisor.cli.messages import for_command_line
from decisor.cli.terminal import percent, rounded, say, say_table, shown
from decisor.errors import counted

if TYPE_CHECKING:
    from decisor.client.answers import Drift, FitResults, Fitted, Report, StoredReport

_LEADERS = 5
_MOST_IMPORTANT = 10
_MOST_DRIFTED = 20
_WIDEST_MATRIX = 20
_WORST = 15  # pairs and classes that are listed, when there are too many for the matrix


def say_fit(fitted: "Fitted") -> None:
    say(
        f"Stored {fitted['name']} version {fitted['version']}: {fitted['method']}, from "
        f"{counted(fitted['rows'], 'row')}, {counted(len(fitted['features']), 'feature')} "
        f"and {counted(len(fitted['classes']), 'class')}."
    )
    _say_results(fitted)


def say_stored_report(stored: "StoredReport", details: Collection[str]) -> None:
    say(
        f"{stored['model']} version {stored['version']}: {stored['method']}, from "
        f"{counted(stored['rows'], 'row')}."
    )
    _say_results(stored, details)
    if stored["options"] is not None:
        say()
        say(f"Options: {json.dumps(stored['options'], ensure_ascii=False)}")
        say(f"Digest of the data: {stored['data_digest']}")


def _say_results(fitted: "FitResults", details: Collection[str] = ()) -> None:
    _say_notes(fitted["notes"])
    if board := fitted["leaderboard"]:
        say()
        say(f"The best of {counted(len(board), 'candidate')}:")
        rows = [
            (
                entry["method"],
                " ".join(f"{key}={shown(value)}" for key, value in entry["options"].items()),
                percent(entry["accuracy"]),
                rounded(entry["average_loss"]),
            )
            for entry in board[:_LEADERS]
        ]
        say_table(("method", "options", "accuracy", "average loss"), rows, "<<>>")
    if report := fitted["report"]:
        say()
        say("Cross-validated, so on rows that each model had not seen:")
        say_evaluation(report, details=details)
        _say_importance(report)


def _say_importance(report: "Report") -> None:
    ranked = report.get("importance") or []
    if len(ranked) > 1:
        say()
        if len(ranked) > _MOST_IMPORTANT:
            say(f"The {_MOST_IMPORTANT} most important of {len(ranked):,} features:")
        rows = [(each["feature"], percent(each["importance"])) for each in ranked[:_MOST_IMPORTANT]]
        say_table(("feature", "importance"), rows, "<>")


def say_evaluation(
    report: "Report", notes: Sequence[str] = (), details: Collection[str] = ()
) -> None:
    """`details` may name coverage, thresholds and calibration."""
    _say_notes(notes)
    say(
        f"Accuracy {percent(report['accuracy'])} ({report['correct']:,} of "
        f"{counted(report['rows'], 'row')}), average loss {rounded(report['average_loss'])}."
    )
    low, high = map(percent, report["accuracy_interval"])
    baseline = report["baseline"]
    say(f"The 95% interval of that accuracy is {low} to {high}.")
    say(
        f"Baseline {percent(baseline['accuracy'])} (always {baseline['class']}), "
        f"average loss {rounded(baseline['average_loss'])}."
    )
    more = [f"Balanced accuracy {percent(report['balanced_accuracy'])}"]
    if calibration := report["calibration"]:
        more += [f"AUC {rounded(report['auc'])}", f"log loss {rounded(report['log_loss'])}"]
        more.append(f"calibration error {percent(calibration['error'])}")
    say(", ".join(more) + ".")
    if report["undecided"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in report["reasons"].items())
        say(f"{counted(report['undecided'], 'row')} got no label: {reasons}.")
    say()
    classes = report["per_class"]
    if len(classes) <= _WIDEST_MATRIX:
        _say_matrix(report)
        say()
    else:
        _say_mistakes(report)
        say()
        say(f"The {_WORST} worst of {len(classes):,} classes:")
        classes = sorted(classes, key=lambda each: 2 if each["f1"] is None else each["f1"])[:_WORST]
    rows = [
        (each["class"], f"{each['rows']:,}", percent(each["precision"]), percent(each["recall"]))
        for each in classes
    ]
    say_table(("class", "rows", "precision", "recall"), rows, "<>>>")
    for detail in details:
        say()
        _DETAILS[detail](report)


def say_drift(drift: Sequence["Drift"], notes: Sequence[str] = ()) -> None:
    """The features that have drifted, the furthest first."""
    _say_notes(notes)
    drifted = sorted((each for each in drift if each["drifted"]), key=lambda e: -(e["psi"] or 0))
    if drifted:
        say(f"Drifted since the fit: {counted(len(drifted), 'feature')}.")
        rows = [
            (
                each["feature"],
                rounded(each["psi"]),
                percent(each["missing"]),
                percent(each["outside"]),
            )
            for each in drifted[:_MOST_DRIFTED]
        ]
        say_table(("feature", "PSI", "missing", "outside the fitted range"), rows, "<>>>")
    elif any(each["drifted"] is False for each in drift):
        say("No feature has drifted.")


def _say_notes(notes: Sequence[str]) -> None:
    for note in notes:
        say(f"- {for_command_line(note)}")


def _say_matrix(report: "Report") -> None:
    names = list(map(shown, report["classes"]))
    columns, counts = names, [list(row) for row in report["confusion"]]
    if max(map(len, names)) + sum(len(n) + 2 for n in names) + 25 > shutil.get_terminal_size()[0]:
        numbers = [f"#{number}" for number in range(1, len(names) + 1)]
        if len("".join(numbers)) < len("".join(names)):
            columns, names = numbers, list(map(" ".join, zip(numbers, names, strict=True)))
    if report["undecided"]:
        columns = [*columns, "(no label)"]
        for row, figures in zip(counts, report["per_class"], strict=True):
            row.append(figures["undecided"])
    rows = [
        (name, *(count or "." for count in row)) for name, row in zip(names, counts, strict=True)
    ]
    say_table((r"true \ decided", *columns), rows, "<" + ">" * len(columns))


def _say_mistakes(report: "Report") -> None:
    classes = report["classes"]
    mistakes = [
        (classes[true], classes[decided], count)
        for true, row in enumerate(report["confusion"])
        for decided, count in enumerate(row)
        if count and true != decided
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    say("The most confused pairs (--json has the whole confusion matrix):")
    say_table(("true", "decided", "rows"), mistakes[:_WORST], "<<>")


def _say_coverage(report: "Report") -> None:
    if not report["coverage"]:
        say("This model has no threshold at which to reject.")
        return
    rows = [
        (rounded(point["threshold"]), percent(point["coverage"]), percent(point["accuracy"]))
        for point in report["coverage"]
    ]
    say_table((report["coverage_by"], "rows labelled", "accuracy"), rows, ">>>")


def _say_thresholds(report: "Report") -> None:
    if not report["thresholds"]:
        say("Thresholds need a model of two classes that gives probabilities.")
        return
    rows = [
        (
            rounded(row["threshold"]),
            *map(percent, (row["flagged"], row["precision"], row["recall"])),
            rounded(row["average_loss"]),
            json.dumps(row["loss"], ensure_ascii=False, separators=(",", ":")),
        )
        for row in report["thresholds"]
    ]
    say(f"Flagging each row whose probability of {report['positive_class']} is above a threshold:")
    header = "threshold", "flagged", "precision", "recall", "average loss", "--loss to use"
    say_table(header, rows, ">>>>><")


def _say_calibration(report: "Report") -> None:
    if not (calibration := report["calibration"]):
        say("This model gives no probabilities.")
        return
    rows = [
        (percent(each["probability"]), percent(each["observed"]), f"{each['rows']:,}")
        for each in calibration["bins"]
    ]
    subject = "the likeliest class" if calibration["class"] is None else calibration["class"]
    say_table((f"probability of {subject}", "came true", "rows"), rows, ">>>")


_DETAILS = {
    "coverage": _say_coverage,
    "thresholds": _say_thresholds,
    "calibration": _say_calibration,
}
