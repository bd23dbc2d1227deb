"""From a table to a dataset: which columns are features, and of which type."""

import re
from collections import Counter
from typing import Any

import numpy as np

from decisor.errors import InvalidError, counted, excerpt
from decisor.features.dataset import Dataset, take_rows, unfit
from decisor.features.document import Feature
from decisor.fields import refuse_option
from decisor.learning.labels import Labelled, find_labels
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.table import Coded, Floats, Table
from decisor.table.array import select
from decisor.table.cells import UNKNOWN
from decisor.table.matching import fold

MAX_CATEGORIES = 256
_MANY = 20  # fewer rows or values than this may look like anything by chance
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)"  # Id, user_id, id number, PassengerId
)
_ROW_NUMBER = re.compile(
    r"|#|№|no\.?|nr\.?|s\.? ?no\.?|idx|index|obs|row[\W_]?(|names?|no|num|number|id)"
    r"|unnamed: \d+|__index_level_\d+__"
)
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")


def build_dataset(table: Table, labels: Any, options: FitOptions, limits: Limits) -> Dataset:
    found = find_labels(table, labels, options.label)
    _check_classes(found, options, limits)
    notes = []

    features = _candidates(table, found.column, options)
    forced = _find(table, features, options.categorical, "categorical")
    texts = {
        column: _categories(table, column, feature)
        for column, feature in features.items()
        if column in forced or "categories" in feature or not table.is_numeric(column)
    }
    numeric = [column for column in features if column not in texts]
    numbers = table.numbers(numeric) if numeric else np.empty((table.rows, 0))
    views = dict(zip(numeric, numbers.T, strict=True))

    for column in [] if options.features else list(features):
        if column in texts:
            reason = _useless_text(texts[column], column in forced, len(features) == 1)
        else:
            reason = _useless_numbers(table, column, views[column], len(features) == 1)
        if reason:
            name = features.pop(column)["name"]
            notes.append(f"Left out column {excerpt(name) if name else column + 1}: {reason}.")
    _check_names(table, features, notes)

    values = select(numbers, [place for place, column in enumerate(numeric) if column in features])
    levels = {place: texts[c].levels for place, c in enumerate(features) if c in texts}
    if levels:
        codes = np.column_stack([texts[column].codes for column in features if column in texts])
        before = [place - count for count, place in enumerate(levels)]
        values = np.insert(values, before, np.where(codes < 0, np.nan, codes), axis=1)
    labelled = np.flatnonzero(found.codes >= 0)
    if len(labelled) < table.rows:
        values = take_rows(values, labelled)
    gaps = np.flatnonzero(np.isnan(values.min(axis=0))).tolist() if np.isnan(values.min()) else []
    return Dataset(
        values if values.flags.forc else values.copy("K"),
        list(features.values()),
        levels,
        frozenset(gaps),
        found.codes[labelled],
        found.levels,
        None if found.column is None else table.name(found.column),
        [*found.notes(), *notes],
    )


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
    measured = fractions > count / 3 and (count > 2 * _MANY or (count > 5 and count > rows / 2))
    # One example for each class is a fair use of the distance rules.
    unique = count > max(_MANY, rows / 2) and options.method not in ("centroid", "knn")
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
    features = dict(zip(columns, named, strict=True))
    ignored = _find(table, features, options.ignore, "ignore")
    return {column: feature for column, feature in features.items() if column not in ignored}


def _find(
    table: Table, features: dict[int, dict[str, Any]], names: list[str], option: str
) -> set[int]:
    """The columns of these names, as `features` or else the table has them."""
    wanted = set(names)
    found = {column for column, feature in features.items() if feature["name"] in wanted}
    try:
        return found.union(map(table.find, sorted(wanted - {features[c]["name"] for c in found})))
    except InvalidError as error:
        refuse_option(option, error.detail)


def _categories(table: Table, column: int, feature: dict[str, Any]) -> Coded:
    if "categories" not in feature:
        return table.categories(column)
    codes = table.codes(column, feature["categories"])
    if (codes == UNKNOWN).any():
        detail = "this is not among the `categories` in `features`. Add it, or correct the cell."
        raise table.refuse(int((codes == UNKNOWN).argmax()), column, detail)
    return Coded(feature["categories"], codes)


def _useless_text(cells: Coded, forced: bool, alone: bool) -> str | None:
    count, filled = len(cells.levels), int((cells.codes >= 0).sum())
    if not filled:
        return "it is empty"
    if forced:
        return None
    if count > max(_MANY, filled / 2) or (count > max(3, 0.9 * filled) and not alone):
        return (
            f"with {count:,} different texts in {filled:,} cells, it is an id or free text. "
            "List it in `categorical` to use it"
        )
    if count > MAX_CATEGORIES:
        return (
            f"it has {count:,} categories, which is more than {MAX_CATEGORIES}. "
            "List it in `categorical` to use it"
        )
    return None


def _useless_numbers(table: Table, column: int, values: Floats, alone: bool) -> str | None:
    """Being sorted or distinct is not enough: it takes an id's name, or counting the rows."""
    if table.names is None and not table.is_text:
        return None  # the columns of an array are what its sender will send again
    if np.isnan(values[0]) and np.isnan(values).all():
        return "it is empty"
    name, keep = table.name(column).strip(), "List the columns in `features` to use it"
    numbering, naming = _ROW_NUMBER.fullmatch(fold(name)), _ID.fullmatch(name)
    if not name:
        return "it has no name, like the row numbers that data frames write"
    if (numbering or naming) and np.array_equal(values, np.round(values), equal_nan=True):
        distinct = len(np.unique(values))
        if distinct == len(values) or (naming and distinct > max(_MANY, len(values) / 2)):
            return f"it is {'an id' if naming else 'a row number'}. {keep}"
    first = values[0]
    if alone or len(values) < _MANY or first not in (0, 1) or values[-1] != first + len(values) - 1:
        return None
    return f"it counts the rows. {keep}" if (np.diff(values) == 1).all() else None


def _check_names(table: Table, features: dict[int, dict[str, Any]], notes: list[str]) -> None:
    if not features:
        why = " ".join(notes[-3:]) or "Send at least one column beside the label."
        raise unfit(f"No column is left to learn from. {why}")
    name, count = Counter(feature["name"] for feature in features.values()).most_common(1)[0]
    if count > 1:
        table.find(name)  # which refuses a name that is repeated
    if nameless := [column + 1 for column, f in features.items() if not f["name"].strip()]:
        raise unfit(f"Column {nameless[0]} has no name. Name it in the header, or remove it.")
