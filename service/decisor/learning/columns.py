"""From a table to a dataset: which columns are features, and of which type."""

import re
from collections import Counter
from typing import Any

import numpy as np

from decisor.errors import InvalidError, counted, excerpt
from decisor.features import FEATURE_TYPES
from decisor.features.dataset import FEW, Candidate, Dataset, unfit
from decisor.features.protocol import Feature
from decisor.fields import refuse_option
from decisor.learning.labels import Labelled, find_labels
from decisor.learning.options import FitOptions
from decisor.limits import Limits
from decisor.table import Table

_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")


def build_dataset(table: Table, labels: Any, options: FitOptions, limits: Limits) -> Dataset:
    found = find_labels(table, labels, options.label)
    _check_classes(found, options, limits)
    labelled = np.flatnonzero(found.codes >= 0)
    rows = labelled if len(labelled) < table.rows else None

    features = _candidates(table, found.column, options)
    categorical = _find(table, features, options.categorical, "categorical")
    by_type: dict[str, list[Candidate]] = {name: [] for name in FEATURE_TYPES}
    left_out: dict[int, str] = {}
    for order, (column, given) in enumerate(features.items()):
        is_category = column in categorical or "categories" in given
        chosen = given.get("type", "category" if is_category else None)
        candidate = Candidate(
            order, column, given, bool(chosen), bool(options.features), len(features) == 1
        )
        name = chosen or _recognised(table, column)
        if column in table.index_columns and not (chosen or options.features):
            left_out[column] = (
                "it is a data frame's index. List the columns in `features` to use it"
            )
        elif name or options.features:  # reading refuses a listed column that fits no type
            by_type[name or "category"].append(candidate)
        else:
            left_out[column] = "it holds lists or objects. Give each value a column of its own"

    groups = {}
    for name, candidates in by_type.items():
        if candidates:
            group, reasons = FEATURE_TYPES[name].read(table, candidates, rows)
            left_out |= reasons
            if group.candidates:
                groups[name] = group
    notes = []
    for column, reason in sorted(left_out.items()):
        name = features.pop(column)["name"]
        notes.append(f"Left out column {excerpt(name) if name else column + 1}: {reason}.")
    _check_names(table, features, notes)
    label_name = None if found.column is None else table.name(found.column)
    return Dataset(groups, found.codes[labelled], found.levels, label_name, found.notes() + notes)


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


def _check_names(table: Table, features: dict[int, dict[str, Any]], notes: list[str]) -> None:
    if not features:
        why = " ".join(notes[-3:]) or "Send at least one column beside the label."
        raise unfit(f"No column is left to learn from. {why}")
    name, count = Counter(feature["name"] for feature in features.values()).most_common(1)[0]
    if count > 1:
        table.find(name)  # raises the error for a repeated name
    if nameless := [column + 1 for column, f in features.items() if not f["name"].strip()]:
        raise unfit(f"Column {nameless[0]} has no name. Name it in the header, or remove it.")
