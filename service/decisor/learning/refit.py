"""What a refit inherits from the live version, so that fitting again never drops a setting."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from decisor.errors import ConflictError, Fault, InvalidError, excerpt, pointer
from decisor.features import TYPE_CHOICES
from decisor.features.dataset import Dataset
from decisor.fit_options import INHERITED, INHERITED_COLUMNS, INHERITED_SETTINGS
from decisor.learning.options import FitOptions, one_of
from decisor.model_files import IMPORT_DESCRIPTIONS
from decisor.models.document import Reject, fit_facts
from decisor.table import Floats, Table
from decisor.table.cells import spelling
from decisor.table.matching import fold, listing

_SPELLING_FIELDS = ("order", "decimal", "unit", "thousands")


def replaced_by(fields: Mapping[str, Any]) -> frozenset[str]:
    """The options that a request gives or clears. Its `types` only add to the inherited ones."""
    return frozenset(fields.keys() & INHERITED) - ({"types"} if fields.get("types") else set())


@dataclass(frozen=True)
class Inheritance:
    """What a version passes on, without the options that the request replaces or clears."""

    version: int
    classes: list[Any]
    settings: dict[str, Any]  # as plain JSON
    column_options: dict[str, Any]  # `label`, `types` and the other options for the columns
    spellings: dict[str, dict[str, Any]]  # by feature, how its dates or amounts are written
    distance_units: object  # see `_distance_units`
    # The number of rows in the fit, if it is unknown whether the priors were estimated or given.
    doubtful_rows: int | None

    @classmethod
    def of(
        cls, live: Mapping[str, Any], classes: Sequence[Any], replaced: Collection[str]
    ) -> "Inheritance":
        names = [name for name in INHERITED_SETTINGS if name not in replaced]
        settings = {name: live[name] for name in names if live.get(name) not in (None, {}, "")}
        if settings.get("description") in IMPORT_DESCRIPTIONS.values():  # untrue of a fitted model
            del settings["description"]
        if "outliers" in settings:  # the rule is learned again, for the same share
            settings["outliers"] = settings["outliers"].get("share")
        facts, doubtful_rows = fit_facts(live.get("metadata")), None
        if "priors" in settings:
            estimated = _were_estimated(settings["priors"], facts)
            if estimated:
                del settings["priors"]
            elif estimated is None:
                doubtful_rows = facts["rows"]
        column_options: dict[str, Any] = {}
        for name in ("label", *INHERITED_COLUMNS):
            if name not in replaced:
                with suppress(ValidationError):
                    column_options |= FitOptions.model_validate({name: facts.get(name)}).plain()
        spellings = {
            feature["name"]: {key: feature[key] for key in _SPELLING_FIELDS if key in feature}
            for feature in _features(live)
        }
        units = _distance_units(live)
        return cls(
            live["version"], [*classes], settings, column_options, spellings, units, doubtful_rows
        )

    def apply_to_columns(
        self, options: FitOptions, table: Table, labels: Any
    ) -> tuple[FitOptions, list[str]]:
        """The options with the inherited ones that concern this table's columns, and notes."""
        old, new, notes = self.column_options, dict[str, Any](), []
        lacks_label = labels is None and options.label is None and table.names is not None
        if lacks_label and _find(table, old.get("label")) is not None:
            new["label"] = old["label"]
        label_column = _find(table, new.get("label", options.label))
        for name in ("id", "group", "time"):
            if not old.get(name):
                continue
            if _find(table, old[name]) not in (None, label_column):
                new[name] = old[name]
            else:
                notes.append(
                    f"Version {self.version} had {excerpt(old[name])} as its `{name}`, but that "
                    "column is absent or is the label, so it was not inherited."
                )
        new |= _column_types(old, options, table)
        if "encoder" in old:
            new["encoder"] = old["encoder"]
        if "ngrams" in old and (options.encoder or "encoder" in old):
            new["ngrams"] = old["ngrams"]
        return options.model_copy(update=new), self._note(new) + notes

    def apply(self, options: FitOptions, data: Dataset) -> tuple[FitOptions, list[str]]:
        """The options with the inherited settings, in the new classes' order, and a note."""
        settings, faults = dict(self.settings), {}
        places = {spelling(label): place for place, label in enumerate(self.classes)}
        order = [places.get(spelling(label), -1) for label in data.classes]
        if sorted(order) != list(range(len(self.classes))):
            reason = f"it is for the classes {listing(self.classes)}, not {listing(data.classes)}"
            faults = {name: reason for name in ("loss", "priors") if settings.pop(name, None)}
        if settings.get("outliers", 0) is None:
            faults["outliers"] = "its rule has no `share` to learn a new one for"
        if "loss" in settings:
            settings["loss"] = np.array(settings["loss"], float)[np.ix_(order, order)]
        if "priors" in settings:
            settings["priors"] = np.array(settings["priors"], float)[order]
            if self.doubtful_rows and _resemble(settings["priors"], self.doubtful_rows, data):
                del settings["priors"]
        if "reject" in settings:
            settings["reject"] = Reject.model_validate(settings["reject"])
        options = options.model_copy(update=settings)
        for name, able in options.unusable_by(options.method).items():
            faults[name] = f"this {options.method} model cannot use it, though {one_of(able)} can"
        if faults:
            raise self.conflict(faults)
        return options, self._note(settings)

    def _note(self, inherited: Collection[str]) -> list[str]:
        names = ", ".join(f"`{name}`" for name in inherited)
        note = f"Inherited {names} from version {self.version}. To drop a setting, send it as null."
        return [note] if inherited else []

    def check_distance(self, document: Mapping[str, Any] | None) -> None:
        """Refuse a new document, or the lack of one, in which `max_distance` loses its meaning."""
        inherited = self.settings.get("reject", {}).get("max_distance") is not None
        if inherited and (document is None or _distance_units(document) != self.distance_units):
            reason = "the new model measures distance by another method, features, scale or metric"
            raise self.conflict({"reject.max_distance": reason})

    def conflict(self, reasons: Mapping[str, str]) -> ConflictError:
        faults = [
            Fault(
                pointer=pointer(*name.split(".")),
                detail=f"`{name}` cannot be inherited from version {self.version}: {reason}.",
            )
            for name, reason in reasons.items()
        ]
        nulls = " and ".join(dict.fromkeys(f"{name.split('.')[0]}=null" for name in reasons))
        return ConflictError(
            f"{' '.join(fault['detail'] for fault in faults)} Nothing was stored. Send a new "
            f"value, or drop the setting with {nulls}, or fit under another name.",
            code="cannot_inherit",
            errors=faults,
        )


def _features(document: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [{"name": f} if isinstance(f, str) else f for f in document.get("features") or ()]


def _find(table: Table, name: str | None) -> int | None:
    with suppress(InvalidError):
        return None if name is None else table.find(name)
    return None


def _column_types(old: Mapping[str, Any], options: FitOptions, table: Table) -> dict[str, Any]:
    """`types`, `ignore` and `categorical`, for the columns of which the request says nothing."""
    listed = {fold(each) for each in options.features or () if isinstance(each, str)}
    stated = [*(options.types or ()), *options.ignore, *options.categorical]
    stated += [each.name for each in options.features or () if not isinstance(each, str)]
    stated_columns = {None, *(_find(table, name) for name in stated)}

    def applies(name: str, type_name: object) -> bool:
        if type_name not in TYPE_CHOICES or name in stated:
            return False
        if options.features:  # a column that `features` lists is wanted
            return fold(name) in listed and type_name not in ("id", "ignore")
        return _find(table, name) not in stated_columns

    types = {name: each for name, each in old.get("types", {}).items() if applies(name, each)}
    found = {
        "types": types and types | (options.types or {}),
        "ignore": [name for name in old.get("ignore", ()) if applies(name, "ignore")],
        "categorical": [name for name in old.get("categorical", ()) if applies(name, "category")],
    }
    return {option: value for option, value in found.items() if value}


def _were_estimated(priors: list[float], facts: Mapping[str, Any]) -> bool | None:
    """Whether a fit took the priors from the class frequencies. None if that cannot be told."""
    if "estimated_priors" in facts:
        return bool(facts["estimated_priors"] == priors)
    # 0.1.0 recorded only the number of rows. An estimated prior times that is a whole number, but
    # the same may hold for a prior that someone typed, such as 0.5.
    rows, shares = facts.get("rows"), np.array(priors)
    if type(rows) is not int or rows < 1 or (np.round(shares * rows) / rows != shares).any():
        return False
    could_be_typed = (shares.round(3) == shares).all() or np.ptp(shares) == 0
    return None if could_be_typed else True


def _resemble(priors: Floats, rows: int, data: Dataset) -> bool:
    """Whether priors from `rows` rows are within two standard errors of the new frequencies."""
    frequencies = np.bincount(data.labels) / data.rows
    error = np.sqrt(priors * (1 - priors) * (1 / rows + 1 / data.rows))
    return bool((abs(frequencies - priors) <= np.minimum(2 * error, 0.05)).all())


def _distance_units(document: Mapping[str, Any]) -> object:
    """Equal for two documents in which the same distance means about the same."""
    features, kind = _features(document), document["kind"]
    scale_matters = kind != "bayes"  # a Mahalanobis distance has no units
    scaled = {f["name"]: scale_matters and f.get("scale") is not None for f in features}
    embeddings = {f["name"]: f.get("embedding") is not None for f in features}
    return kind, document.get("metric") or "euclidean", scaled, embeddings
