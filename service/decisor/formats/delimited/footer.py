"""Totals, averages and footnotes under a table, which are not samples."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from decisor.formats.delimited.layout import Hints, Layout
from decisor.formats.delimited.rows import Row, bad_line, filled, is_blank, walk
from decisor.formats.delimited.text_table import TextTable
from decisor.table import numerals

Statistic = Callable[[Any], Any]
_SPREADS: list[Statistic] = [np.std, partial(np.std, ddof=1), np.var, partial(np.var, ddof=1)]
_SUM = (
    r"(grand |sub)?total[se]?|sum(me|ma|a)?|gesamt\w*|somme|totaal|razem|toplam|итого|всего|сумма"
    r"|合计|合計|总计"
)
_MEAN = (
    r"averages?|avg|means?|mittel(wert)?|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde"
    r"|среднее|平均[值値]?"
)
# The words that name a summary row, and the statistics that each may stand for.
_SUMMARIES: dict[str, list[Statistic]] = {
    _SUM: [np.sum],
    _MEAN: [np.mean],
    r"m[eé]dian[ae]?|медиана": [np.median],
    r"min(imum)?": [np.min],
    r"max(imum)?": [np.max],
    r"count|anzahl": [len],
    r"s\.?d|st(d|andard)?[. ]*(dev(iation)?)?|var(iance)?": _SPREADS,
}
_SUMMARY_WORDS = {
    re.compile(rf"(overall )?({words})[.:]?( ?\(.{{1,20}}\))?", re.I): statistics
    for words, statistics in _SUMMARIES.items()
}
_ANY_SUMMARY = re.compile("|".join(words.pattern for words in _SUMMARY_WORDS), re.I)
# Phrases such as "Overall" or "Column average" also occur in samples. Such a row is a summary only
# if its numbers are sums or means.
_VAGUE_SUMMARY = re.compile(
    rf"(\w+ ){{0,2}}({_SUM}|{_MEAN}|overall|all|[ø⌀∑Σ])( \w+){{0,3}}[.:]?", re.I
)
# How a footnote starts: with a mark, with "(1) " or "(25 rows", or with a lead such as "Source:".
_NOTE = re.compile(r"\s*([*†‡©¹²³]|# |\(?\d\) |\(\d+ rows|[^\W\d][\w ]{1,20}(:(\s|$)|\uff1a))")
_SEPARATORS = re.compile(r'[,;\t|"]')
_PLAIN_NUMBERS = re.compile(rb"[-+0-9.,;|eE \t]*+")
_CURRENCY = re.compile(r"[$€£¥₹₽%]")
_MOST_LINES = 30  # in a footer
_MOST_COLUMNS = 12  # whose statistics are compared
_MOST_READS = 3  # summary rows that are checked, since each check reads the whole table above
_LEAST_ROWS = 10  # with fewer, a sample may well equal the mean of the others


def may_have_footer(text: bytes) -> bool:
    """A quick test of the two ends of the last line. False if it is an ordinary row."""
    tail = text[-1000:]
    end = len(text) - len(tail) + len(tail.rstrip(b" \t\n,;|"))
    start = text.rfind(b"\n", 0, end) + 1
    ends = text[start : min(end, start + 200)] + b"," + text[max(start + 200, end - 100) : end]
    if _PLAIN_NUMBERS.fullmatch(ends):
        return False
    cells = filled(_SEPARATORS.split(ends.decode(errors="replace")))
    words = [cell.strip() for cell in cells if not numerals.PLAIN.fullmatch(cell)]
    if len(words) == len(cells) or _NOTE.match(cells[0]):
        return True
    return _summary_column(cells) is not None


def without_footer(
    text: bytes, layout: Layout, hints: Hints, read: Callable[[bytes], TextTable]
) -> TextTable | None:
    """The table above the footer, or None if the last lines are ordinary rows.

    A footer starts at a line that is plainly a footnote, or whose numbers summarise the rows above.
    """
    suspects = list(_last_lines(text, layout, hints.first_line))[::-1]
    reads = 0
    for at, (offset, row) in enumerate(suspects):
        above = [each for each in layout.sample if each.line < row.line]
        if len(above) < 2:
            continue
        column = _summary_column(row.cells)
        if column is None:
            if not _is_footnote(row, above, layout, _follows_blank(text, offset)):
                continue
            table = read(text[:offset])
        elif reads == _MOST_READS or row.cells[column].strip() in _cells(above, column):
            continue
        else:
            table, reads = read(text[:offset]), reads + 1
            is_summary = _is_summary(row, column, table, hints)
            if is_summary is None and hints.footer is None:  # it may be either
                detail = (
                    "this may be a sample, or a row of totals or averages. Send footer=false if "
                    "it is a sample, or footer=true to pass it over."
                )
                if not hints.keep_ragged:
                    raise bad_line(row.line, detail)
                # Keep the line as a bad row, which is undecided. Any footer starts below it.
                table = read(text[: text.find(b"\n", offset) + 1 or None])
                table.ragged, at = {**table.ragged, table.rows - 1: detail}, at + 1
            elif is_summary is False:
                continue
        table.footer = [each.line for _, each in suspects[at:]]
        if table.footer:
            table.skipped = np.append(table.skipped, table.footer).astype(np.intp)
            table.note(
                f"The lines from {table.footer[0]} on were passed over as a summary or footnotes. "
                "If they are samples, send footer=false."
            )
        return table
    return None


def _last_lines(text: bytes, layout: Layout, first_line: int) -> Iterator[tuple[int, Row]]:
    """From the end upwards, the lines that could be part of a footer, each with its offset."""
    end = len(text.rstrip(f" \t\n{layout.delimiter}".encode()))
    line = first_line + text.count(b"\n", 0, end)
    if (end := text.find(b"\n", end)) < 0:
        end = len(text)
    for number in range(line, max(layout.line, line - _MOST_LINES), -1):
        start = text.rfind(b"\n", 0, end) + 1
        if text.count(b'"', start, end) % 2:  # part of a cell that has several lines
            return
        row = next(walk(text[start:end], layout.delimiter, number, strict=False), None)
        if row and not is_blank(row.cells):
            cells = filled(row.cells)
            is_words = len(cells) == 1 and not numerals.is_meant_as_number(cells[0])
            if not is_words and not _NOTE.match(cells[0]) and _summary_column(row.cells) is None:
                return
            yield start, row
        end = start - 1


def _follows_blank(text: bytes, offset: int) -> bool:
    return not text[text.rfind(b"\n", 0, offset - 1) + 1 : offset].strip(b" \t\n,;|")


def _summary_column(cells: list[str]) -> int | None:
    """Which cell has a word such as Total. A vague word counts only beside two or more numbers."""
    words = {at: cell.strip() for at, cell in enumerate(cells) if not numerals.is_number(cell)}
    has_numbers = len(cells) - len(words) >= 2
    for pattern in [_ANY_SUMMARY, _VAGUE_SUMMARY] if has_numbers else [_ANY_SUMMARY]:
        for at, word in words.items():
            if pattern.fullmatch(word):
                return at
    return None


def _cells(rows: list[Row], column: int) -> list[str]:
    return [row.cells[column].strip() for row in rows if column < len(row.cells)]


def _is_footnote(row: Row, above: list[Row], layout: Layout, follows_blank: bool) -> bool:
    """Whether a row is a note, and not a sample in which most values are missing."""
    cells = filled(row.cells)
    others = _cells(above, row.cells.index(cells[0]))
    is_prose = any(len(cell.split()) > 2 for cell in others)
    if layout.width == 1 or (is_prose and layout.width == 2 and len(row.cells) <= 2):
        return False
    if _NOTE.match(cells[0]) and not any(map(_NOTE.match, others)):
        is_full = len(row.cells) == layout.width and any(map(numerals.is_number, cells))
        if not is_full and (len(cells) < min(3, layout.width) or len(row.cells) != layout.width):
            return True
    words = len(cells[0].split())
    stands_apart = follows_blank and above[1].line == above[0].last_line + 1
    return len(cells) == 1 and ((words > 1 and stands_apart) or (words > 2 and not is_prose))


def _is_summary(row: Row, column: int, table: TextTable, hints: Hints) -> bool | None:
    """Whether a row with a word such as Total in `column` sums up the table. None if in doubt."""
    word, width = row.cells[column].strip(), table.width
    named = [each for words, each in _SUMMARY_WORDS.items() if words.fullmatch(word)]
    if column >= width:
        return None if named else False
    names = table.raw(column).levels
    if word in (str(name).strip() for name in names):
        return False
    statistics: list[Statistic] = named[0] if named else [np.sum, np.mean]
    cells = dict(enumerate(row.cells[:width]))
    numbers = [at for at, cell in cells.items() if numerals.is_meant_as_number(cell)]
    verdicts = (_summarises(cells[at], table, at, statistics) for at in numbers[:_MOST_COLUMNS])
    matches = [verdict for verdict in verdicts if verdict is not None]
    has_other_words = len(filled(row.cells)) > len(numbers) + 1
    if not named:
        return len(matches) >= 2 and all(matches) and table.rows >= _LEAST_ROWS
    # A sample's numbers may match by chance, above all those of a person called Max.
    is_extreme = statistics[0] in (np.min, np.max)
    if has_other_words:
        return bool(matches) and all(matches) and not is_extreme
    if matches and sum(matches) >= len(matches) * (1 if is_extreme else 0.5):
        return True
    if table.is_numeric(column):
        return True
    # The numbers do not match. In a column of names, the word is then a name too. But if the text
    # is only a part of a file, the numbers may summarise the whole file.
    is_name = 2 * len(names) > table.rows and len(numbers) + 1 == width
    has_all_rows = hints.first_line == 1
    return False if is_name and matches and has_all_rows else None


def _summarises(
    cell: str, table: TextTable, column: int, statistics: list[Statistic]
) -> bool | None:
    """Whether a cell is a statistic of its column, as rounded. None if the column cannot tell."""
    cell, (levels, codes) = _CURRENCY.sub("", cell).strip(), table.raw(column)
    texts = [_CURRENCY.sub("", str(level)) for level in levels]
    mark = table.decimal or next(iter(numerals.decimal_marks([*texts, cell])), None)
    mark = mark or ("," if table.layout.delimiter == ";" else ".")
    claimed = numerals.parse(cell, mark)
    values = np.array([*(numerals.parse(text, mark) for text in texts), None], float)[codes]
    values = values[np.isfinite(values)]
    if claimed is None or len(values) < 2 or (values == claimed).all():
        return None
    rounding = 0.51 * 10.0 ** -len(cell.partition(mark)[2])
    with np.errstate(all="ignore"):
        errors = (abs(statistic(values) - claimed) for statistic in statistics)
        return any(error <= rounding + 1e-4 * abs(claimed) for error in errors)
