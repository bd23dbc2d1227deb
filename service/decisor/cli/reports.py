"""Fits and evaluations, for a person to read."""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

from decisor.cli.messages import for_command_line
from decisor.cli.terminal import counted, say, say_table, shown

if TYPE_CHECKING:
    from decisor.client.answers import Fitted, Report

_LEADERS = 5
_WIDEST_MATRIX = 40
_MISTAKES = 20


def say_fit(fitted: "Fitted") -> None:
    say(
        f"Stored {fitted['name']} version {fitted['version']}: {fitted['method']}, from "
        f"{counted(fitted['rows'], 'row')}, {counted(len(fitted['features']), 'feature')} "
        f"and {counted(len(fitted['classes']), 'class')}."
    )
    _say_notes(fitted["notes"])
    if board := fitted["leaderboard"]:
        say()
        say(f"The best of {counted(len(board), 'candidate')}:")
        rows = [
            (
                entry["method"],
                " ".join(f"{key}={shown(value)}" for key, value in entry["options"].items()),
                _percent(entry["accuracy"]),
                _number(entry["average_loss"]),
            )
            for entry in board[:_LEADERS]
        ]
        say_table(("method", "options", "accuracy", "average loss"), rows, "<<>>")
    if report := fitted["report"]:
        say()
        say("Cross-validated, so on rows that each model had not seen:")
        say_evaluation(report)


def say_evaluation(report: "Report", notes: Sequence[str] = (), coverage: bool = False) -> None:
    say(
        f"Accuracy {_percent(report['accuracy'])} ({report['correct']:,} of "
        f"{counted(report['rows'], 'row')}), average loss {_number(report['average_loss'])}."
    )
    if report["undecided"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in report["reasons"].items())
        say(f"{counted(report['undecided'], 'row')} got no label: {reasons}.")
    _say_notes(notes)
    say()
    (_say_matrix if len(report["classes"]) <= _WIDEST_MATRIX else _say_mistakes)(report)
    say()
    rows = [
        (each["class"], f"{each['rows']:,}", _percent(each["precision"]), _percent(each["recall"]))
        for each in report["per_class"]
    ]
    say_table(("class", "rows", "precision", "recall"), rows, "<>>>")
    if coverage:
        say()
        _say_coverage(report)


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
    say("The most common mistakes (--json has the whole confusion matrix):")
    say_table(("true", "decided", "rows"), mistakes[:_MISTAKES], "<<>")


def _say_coverage(report: "Report") -> None:
    if not report["coverage"]:
        say("This model has no threshold at which to reject.")
        return
    rows = [
        (_number(point["threshold"]), _percent(point["coverage"]), _percent(point["accuracy"]))
        for point in report["coverage"]
    ]
    say_table((report["coverage_by"], "rows labelled", "accuracy"), rows, ">>>")


def _percent(share: float | None) -> str:
    """Never rounds up to 100%, which would suggest that there was no mistake."""
    if share is None:
        return "-"
    return f"{min(share, 0.999) if share < 1 else share:.1%}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
