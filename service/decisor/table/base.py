"""Samples as they arrived. Cells stay as typed until a model or a fit says what they are."""

from collections.abc import Sequence

import numpy as np

from decisor.errors import MAX_FAULTS, Fault, InvalidError, excerpt
from decisor.table.cells import (
    MISSING,
    MISSING_WORDS,
    UNKNOWN,
    Cell,
    Coded,
    Floats,
    Indices,
    Lookup,
    category_key,
    integers_if_plain,
    merge_spellings,
    spelling,
    tidy,
    without_missing_words,
)
from decisor.table.matching import by_name, fold, listing, positions
from decisor.table.source import Source

__all__ = ["Cell", "Coded", "Floats", "Indices", "Table"]

# Columns with these names are never taken for features by their position alone.
_NOT_FEATURES = frozenset({"", "id", "index", "label", "class", "target"})


def _integer_or_text(text: str) -> Cell:
    (whole,) = integers_if_plain([category_key(text)])
    return whole if isinstance(whole, int) else text


class Table(Source):
    """Samples whose columns can be matched to features, and read as categories or labels."""

    def find(self, name: str) -> int:
        """The column of this name. In a file, case and stray spaces do not count."""
        if self.names is None:
            found = positions(["x" + fold(name).removeprefix("x")])
            if found and found[0] < self.width:
                return found[0]
            known = f"With no header, the columns are called x1 to x{self.width}."
        elif (column := by_name(self.names, [name], self.is_file)[0]) is not None:
            return column
        else:
            known = f"The columns are {listing(self.names)}."
        raise InvalidError(
            f"There is no column {excerpt(name)}. {known}{self.hint}", code="invalid_samples"
        )

    def match(
        self, names: Sequence[str], classes: Sequence[Cell] = (), label: int | None = None
    ) -> Sequence[int]:
        """The column of each of a model's features. `label` is a column known not to be one."""
        same = self.width == len(names) if self.names is None else tuple(self.names) == tuple(names)
        if same and label is None:
            return range(self.width)
        if not self.rows and not self.width:
            return range(len(names))
        if self.names is None:
            return self._match_by_position(names, classes, label)
        return self._match_by_name(self.names, names, label)

    def codes(
        self, column: int, categories: Sequence[Cell] | Lookup, checked: bool = True
    ) -> Indices:
        """Each row's index into `categories`: -1 if missing, -2 for anything else."""
        known = categories if isinstance(categories, Lookup) else Lookup(categories)

        def code(cell: Cell) -> int:
            if type(cell) is not bool and cell in known.plain:
                return known.plain[cell]
            index = known.find(cell, self.is_text)
            return MISSING if index == UNKNOWN and self._is_missing(cell) else index

        coded = self.cells(column) if checked else self.raw(column)
        return coded.recode(map(code, coded.levels))

    def code_columns(self, columns: Sequence[int], lookups: Sequence[Lookup]) -> Indices:
        """`codes` for several columns, as (columns × rows)."""
        return np.array(list(map(self.codes, columns, lookups)))

    def categories(self, column: int) -> Coded:
        """A column's sorted categories, all of one type. Missing values are -1."""
        coded = self.cells(column)
        cells = [None if self._is_missing(cell) else self._tidy(cell) for cell in coded.levels]
        kinds = {type(cell) for cell in cells if cell is not None}
        if len(kinds) > 1 or float in kinds:
            cells = [None if cell is None else spelling(cell) for cell in cells]
        return self._settle(column, coded, cells)

    def labels(self, column: int, classes: Sequence[Cell] | None = None) -> Coded:
        """A column as labels, sorted and all of one type. Only an empty cell is -1.

        Given `classes`, the levels are those classes and then any new labels.
        """
        coded = self.cells(column)
        cells = [None if cell == "" else cell for cell in map(self._tidy, coded.levels)]
        cells = without_missing_words(cells, classes or ())
        if not classes:
            self._check_labels(column, coded, cells, None)
            return self._settle(column, coded, cells)
        known = Lookup(classes)
        found = [MISSING if cell is None else known.find(cell, self.is_text) for cell in cells]
        new: Sequence[Cell | None]
        new = [cell if at == UNKNOWN else None for cell, at in zip(cells, found, strict=True)]
        if self.is_text and type(classes[0]) is int:
            new = [None if cell is None else _integer_or_text(str(cell)) for cell in new]
        self._check_labels(column, coded, new, classes[0])
        added, _ = merge_spellings(coded, new, False)
        codes = coded.recode(found)
        unknown = codes == UNKNOWN
        codes[unknown] = len(classes) + added.codes[unknown]
        return Coded([*classes, *added.levels], codes)

    def _match_by_name(
        self, names: Sequence[str], features: Sequence[str], label: int | None
    ) -> list[int]:
        found = by_name(names, features, self.is_file)
        columns = [column for column in found if column is not None]
        if len(columns) == len(features):
            if label in columns:
                raise InvalidError(
                    f"Column {excerpt(self.name(label))} is a feature of the model, so it cannot "
                    "be the label. Name another with label=.",
                    code="invalid_samples",
                )
            return columns
        # If the features have only default names, a header's names are ignored.
        if self.is_file and not columns and positions(features) == list(range(len(features))):
            columns = [c for c in range(self.width) if c != label and c not in self.index_columns]
            if len(columns) == len(features) + 1 and fold(names[columns[-1]]) in _NOT_FEATURES:
                columns.pop()
            if (
                len(columns) == len(features)
                and _NOT_FEATURES.isdisjoint(fold(names[column]) for column in columns)
                and any(map(self.is_numeric, columns))  # else the header may be a row of data
            ):
                return columns
        absent = [name for name, column in zip(features, found, strict=True) if column is None]
        details = (f"The feature {excerpt(name)} is missing." for name in absent[:MAX_FAULTS])
        holder, held = ("column", "The columns") if self.is_file else ("record", "The keys")
        advice = "Add what is missing, or rename to match."
        if self.is_text and not columns and self.width == len(features):
            advice += " If the file has no header, send header=false."
        raise InvalidError(
            f"No {holder} has the feature{'s' * (len(absent) > 1)} {listing(absent)}. "
            f"{held} are {listing(names) or 'none'}. {advice}{self.hint}",
            code="invalid_samples",
            errors=(self.fault(0, None, d) if self.rows else Fault(detail=d) for d in details),
        )

    def _match_by_position(
        self, features: Sequence[str], classes: Sequence[Cell], label: int | None
    ) -> Sequence[int]:
        count, width = len(features), self.width
        if label is not None and width == count + 1:
            return [column for column in range(width) if column != label]
        if not self.rows or (label is None and width < count <= width + self.padding):
            return range(count)

        def is_label(column: int) -> bool:
            if label is not None:
                return column == label
            codes = self.codes(column, classes)
            return bool((codes >= 0).any() and (codes != UNKNOWN).all())

        # Surplus columns are ignored only if one of them holds nothing but the model's classes.
        if self.is_text and width > count:
            fitted = positions(features)  # where x1, x2 and so on were in the fit's file
            if fitted and max(fitted) < width and label not in fitted:
                spare = sorted(set(range(width)) - set(fitted))
                left_out = max(fitted) + 1 - count
                if len(spare) <= left_out + 1 and any(map(is_label, reversed(spare))):
                    return fitted
            if width == count + 1 and is_label(0) != (last := is_label(count)):
                return range(count) if last else range(1, width)
        given, beside = (width, "") if label is None else (width - 1, " beside the label")
        hint = "Add a header that names the columns" if self.is_text else "Send one value for each"
        detail = f"it has {given:,} value{'s' * (given != 1)}{beside}, but the model takes"
        raise self.refuse(0, None, f"{detail} {count:,}: {listing(features)}. {hint}.{self.hint}")

    def _tidy(self, cell: Cell) -> Cell:
        return tidy(cell) if self.is_text and isinstance(cell, str) else cell

    def _is_missing(self, cell: Cell) -> bool:
        return self._tidy(cell) in MISSING_WORDS if self.is_text else cell == ""

    def _settle(self, column: int, coded: Coded, cells: Sequence[Cell | None]) -> Coded:
        """`merge_spellings`, with a note if any were merged."""
        settled, merged = merge_spellings(coded, cells, self.is_text)
        if merged:
            self.note(
                f"In column {excerpt(self.name(column))}, spellings such as {excerpt(merged[1])} "
                f"and {excerpt(merged[0])} were taken as one."
            )
        return settled

    def _check_labels(
        self, column: int, coded: Coded, cells: Sequence[Cell | None], like: Cell | None
    ) -> None:
        for level, cell in enumerate(cells):
            if cell is None:
                continue
            like = cell if like is None else like
            if isinstance(cell, float):
                detail = f"{excerpt(cell)} cannot be a label. Use text, integers or booleans."
            elif type(cell) is not type(like):
                detail = (
                    f"the label {excerpt(cell)} is not of the same type as {excerpt(like)}. "
                    "Use all text, all integers or all booleans."
                )
            else:
                continue
            raise self.refuse(coded.first_row([level]), column, detail)
