"""Feature types. Each implements `protocol` to classify, and `dataset.TrainingColumns` to fit."""

from collections.abc import Mapping
from typing import Any

from decisor.features.category import CategoryColumns
from decisor.features.dataset import TrainingColumns
from decisor.features.date_fitting import DateColumns
from decisor.features.number_fitting import NumberColumns
from decisor.features.text.vocabulary import TextColumns
from decisor.features.vector import VectorColumns

# A fit gives a column the first type that recognises it. Category takes whatever is left.
_TYPES = (VectorColumns, DateColumns, NumberColumns, TextColumns, CategoryColumns)
FEATURE_TYPES: dict[str, type[TrainingColumns]] = {each.type_name(): each for each in _TYPES}
# The values of the option `types`, besides the feature types: those that set a field too, and
# those that leave a column out.
TYPE_VARIANTS = {
    "date_day_first": {"type": "date", "order": "day_first"},
    "date_month_first": {"type": "date", "order": "month_first"},
    "number_decimal_point": {"type": "number", "decimal": "point"},
    "number_decimal_comma": {"type": "number", "decimal": "comma"},
}
TYPE_CHOICES = (*sorted([*FEATURE_TYPES, *TYPE_VARIANTS]), "id", "ignore")


def types_of(summary: Mapping[str, Any]) -> dict[str, str]:
    """Each feature's type, by name. Summaries stored by 0.1.0 have only `categories`."""
    categories = summary.get("categories", {})
    return summary.get("types") or {
        name: "category" if name in categories else "number" for name in summary["features"]
    }


def input_types(summary: Mapping[str, Any]) -> list[tuple[type, tuple[int, ...]]]:
    """The Python type and the shape of each feature's value, from a model's whole summary."""
    types = types_of(summary)
    return [
        FEATURE_TYPES[types[name]].feature.input_type(name, summary) for name in summary["features"]
    ]
