"""From a table to a dataset: which columns are features, and of which type."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from decisor.encoder_sources import encoder_sources
from decisor.errors import InvalidError, LimitError, counted, excerpt
from decisor.features import FEATURE_TYPES, TYPE_CHOICES, TYPE_VARIANTS
from decisor.features.dataset import FEW, Candidate, Dataset, TrainingColumns, unfit
from decisor.features.ids import Identifier
from decisor.features.protocol import Feature, each_column
from decisor.fields import refuse_option
from decisor.learning.labels import Labelled, find_labels
from decisor.learning.options import FitOptions
from decisor.learning.row_ids import id_column, read_ids
from decisor.limits import Limits
from decisor.table import Cell, Indices, Table
from decisor.table.cells import brief, plain

_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_UNUSED = {"id": Identifier("it was named as an id"), "ignore": "it was named to be ignored"}


# For a refit: by feature, the fields that say how the live version's dates or amounts are written.
Remembered: TypeAlias = Mapping[str, Mapping[str, Any]]


class _Plan(NamedTuple):
    """What becomes of each column, before its cells are read in full."""

    features: dict[int, dict[str, Any]]  # by column: the name, and the fields that the user set
    by_type: dict[str, list[Candidate]]
    left_out: dict[int, str]  # the columns that the fit left out, with the reason
    unwanted: dict[int, str]  # the columns that the user left out, with the reason


def build_dataset(
    table: Table, labels: Any, options: FitOptions, limits: Limits, live: Remembered | None = None
) -> Dataset:
    found = find_labels(table, labels, options.label)
    _check_classes(found, options, limits)
    labelled = np.flatnonzero(found.codes >= 0)
    rows = labelled if len(labelled) < table.rows else None
    plan = _plan(table, found.column, options, live or {})
    _check_vectors(table, plan, limits)
    read = each_column(lambda name: _read(table, plan, name, rows), plan.by_type)
    groups = {group.type_name(): group for group in read if group.candidates}
    columns, notes = _listed(table, found.column, plan), []
    for column, reason in sorted(plan.left_out.items()):
        name = plan.features.pop(column)["name"]
        notes.append(f"Left out column {excerpt(name) if name else column + 1}: {reason}.")
    _check_names(table, plan.features, notes)
    _check_encoder(options, "text" in groups)
    label_name = None if found.column is None else table.name(found.column)
    notes = found.notes() + notes
    ids = None if options.id is None else read_ids(found, options.id)
    return Dataset(groups, found.codes[labelled], found.levels, label_name, notes, columns, ids=ids)


def _check_encoder(options: FitOptions, has_text: bool) -> None:
    if options.encoder is None:
        if options.ngrams is False:
            refuse_option("ngrams", "Without n-grams, a text needs an `encoder`. Name one.")
    elif options.encoder not in (names := encoder_sources()):
        refuse_option("encoder", f"Use one of {', '.join(names)}, or add it to DECISOR_ENCODERS.")
    elif not has_text:
        detail = "No column was taken for text. Name one in `types`, or send encoder=null."
        refuse_option("encoder", detail)


def describe_columns(
    table: Table, labels: Any, options: FitOptions, limits: Limits, live: Remembered | None = None
) -> dict[str, Any]:
    """The columns as a fit would take them. What would stop the fit is a column's `problem`."""
    label, classes, notes, problems = None, None, [], {}
    try:
        found = find_labels(table, labels, options.label)
        label = found.column
        _check_classes(found, options, limits)
        classes = found.levels
    except (InvalidError, LimitError) as error:
        if not table.rows:
            raise
        notes.append(error.detail)
    plan = _plan(table, label, options, live or {})
    _check_vectors(table, plan, limits)
    for name, candidates in plan.by_type.items():
        try:
            _read(table, plan, name, None)
        except InvalidError:
            for candidate in candidates:
                try:
                    plan.left_out.update(FEATURE_TYPES[name].read(table, [candidate], None)[1])
                except InvalidError as error:
                    problems[candidate.column] = error.detail
    columns = _listed(table, label, plan)
    return {
        "rows": table.rows,
        "label": None if label is None else table.name(label),
        "classes": classes,
        "columns": [entry | {"problem": problems.get(at)} for at, entry in enumerate(columns)],
        "notes": [*table.notes, *notes],
    }


def _plan(table: Table, label: int | None, options: FitOptions, live: Remembered) -> _Plan:
    features = _candidates(table, label, options)
    ignored = _find(table, features, options.ignore, "ignore")
    chosen = dict.fromkeys(_find(table, features, options.categorical, "categorical"), "category")
    for name, value in (options.types or {}).items():
        if value not in TYPE_CHOICES:
            known = ", ".join(TYPE_CHOICES)
            refuse_option("types", f"Set {excerpt(name)} to one of {known}, not {excerpt(value)}.")
        chosen |= dict.fromkeys(_find(table, features, [name], "types") & features.keys(), value)
    chosen |= dict.fromkeys(ignored, "ignore")
    if options.id is not None:
        chosen[id_column(table, options.id, label)] = "id"
    unwanted = {c: _UNUSED[value] for c, value in chosen.items() if value in _UNUSED}
    features = {column: given for column, given in features.items() if column not in unwanted}

    by_type: dict[str, list[Candidate]] = {name: [] for name in FEATURE_TYPES}
    left_out: dict[int, str] = {}
    for order, (column, given) in enumerate(features.items()):
        given |= TYPE_VARIANTS.get(chosen.get(column, ""), {})
        name = given.get("type") or ("category" if "categories" in given else chosen.get(column))
        is_typed, is_listed = bool(name), bool(options.features)
        remembered = live.get(given["name"], {})
        candidate = Candidate(
            order, column, given, is_typed, is_listed, len(features) == 1, remembered
        )
        if column in table.index_columns and not (is_typed or is_listed):
            left_out[column] = Identifier(
                "it is a data frame's index. To use it, give it a type in `types`"
            )
        elif (name := name or _recognised(table, column)) or is_listed:
            # A listed column of no type is read as a category, which gives the error for it.
            by_type[name or "category"].append(candidate)
        else:
            left_out[column] = (
                "it holds lists or objects that are not vectors of one length. "
                "Give each value a column of its own"
            )
    by_type = {name: candidates for name, candidates in by_type.items() if candidates}
    return _Plan(features, by_type, left_out, unwanted)


def _check_vectors(table: Table, plan: _Plan, limits: Limits) -> None:
    """A missing vector takes no room in a request, but its whole length in the matrix."""
    vectors = plan.by_type.get("vector", ())
    width = sum(c.given.get("length") or table.vector_length(c.column) or 0 for c in vectors)
    limits.check("features", width, "numbers in the vectors of a row", "Use shorter vectors")
    limits.check("cells", width * table.rows, "numbers in vectors", "Send fewer rows")


def _read(table: Table, plan: _Plan, type_name: str, rows: Indices | None) -> TrainingColumns:
    group, reasons = FEATURE_TYPES[type_name].read(table, plan.by_type[type_name], rows)
    plan.left_out.update(reasons)
    return group


def _listed(table: Table, label: int | None, plan: _Plan) -> list[dict[str, Any]]:
    """An entry of `Dataset.columns` for each column of the table."""
    types = {each.column: name for name, candidates in plan.by_type.items() for each in candidates}
    reasons, entries = plan.left_out | plan.unwanted, []
    for column in range(table.width):
        reason = reasons.get(column, None if column in types else "it is not in `features`")
        kind = ("id" if isinstance(reason, Identifier) else "ignore") if reason else types[column]
        entries.append(
            {
                "name": plan.features.get(column, {}).get("name", table.name(column)),
                "type": "label" if column == label else kind,
                "examples": _examples(table, column),
                "left_out": f"{reason[0].upper()}{reason[1:]}."
                if reason and column != label
                else None,
            }
        )
    return entries


def _examples(table: Table, column: int) -> list[Cell]:
    """The first few different cells."""
    cells: list[Cell] = []
    for cell in table.head(column, FEW):
        if cell is not None and cell != "" and cell not in cells:
            cells.append(cell)
            if len(cells) == 3:
                break
    return [brief(plain(cell)) for cell in cells]


def _recognised(table: Table, column: int) -> str | None:
    names = (name for name, each in FEATURE_TYPES.items() if each.recognises(table, column))
    return next(names, None)


def _check_classes(labels: Labelled, options: FitOptions, limits: Limits) -> None:
    count, rows = len(labels.levels), int((labels.codes >= 0).sum())
    where = "`labels`"
    if labels.column is not None:
        where = f"The label column {excerpt(labels.table.name(labels.column))}"
    if count < 2:
        raise unfit(
            f"{where} holds only {excerpt(labels.levels[0])}. A model needs at least two classes."
        )
    fractions = sum(bool(_FRACTION.fullmatch(str(level))) for level in labels.levels)
    measured = fractions > count / 3 and (count > 2 * FEW or (count > 5 and count > rows / 2))
    may_be_unique = options.chosen is not None and options.chosen.one_row_per_class
    unique = count > max(FEW, rows / 2) and not may_be_unique
    if measured or unique:
        raise unfit(
            f"{where} has {count:,} different values in {rows:,} rows, so it looks like a "
            "measurement or an id, not classes. Choose another column, or group the values first."
        )
    limits.check("classes", count, "classes", "Choose another label column")


def _candidates(table: Table, label: int | None, options: FitOptions) -> dict[int, dict[str, Any]]:
    """The feature that each column would be, before looking at its cells."""
    columns = [column for column in range(table.width) if column != label]
    named = [f.plain() if isinstance(f, Feature) else {"name": f} for f in options.features or ()]
    if not named:
        named = [{"name": table.name(column)} for column in columns]
    elif len({feature["name"] for feature in named}) < len(named):
        refuse_option("features", "A name is repeated: give each once.")
    elif table.names is not None:
        columns = list(table.match([feature["name"] for feature in named], label=label))
    elif len(named) != len(columns):
        refuse_option(
            "features",
            f"There are {counted(len(named), 'name')} for {counted(len(columns), 'column')}. "
            "Give one for each column but the label.",
        )
    return dict(zip(columns, named, strict=True))


def _find(
    table: Table, features: dict[int, dict[str, Any]], names: list[str], option: str
) -> set[int]:
    """The columns with these names. A name is looked up in `features` first, then in the table."""
    wanted = set(names)
    found = {column for column, feature in features.items() if feature["name"] in wanted}
    try:
        return found.union(map(table.find, sorted(wanted - {features[c]["name"] for c in found})))
    except InvalidError as error:
        refuse_option(option, error.detail)


def _check_names(table: Table, features: dict[int, dict[str, Any]], notes: list[str]) -> None:
    if not features:
        why = " ".join(notes[-3:]) or "Send at least one column beside the label."
        raise unfit(f"No column is left to learn from. {why}")
    name, count = Counter(feature["name"] for feature in features.values()).most_common(1)[0]
    if count > 1:
        table.find(name)  # raises the error for a repeated name
    if nameless := [column + 1 for column, f in features.items() if not f["name"].strip()]:
        raise unfit(f"Column {nameless[0]} has no name. Name it in the header, or remove it.")
