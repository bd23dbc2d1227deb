"""What a refit inherits from the live version, so that fitting again never drops a setting."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisor.errors import ConflictError, Fault, pointer
from decisor.features import TYPE_CHOICES
from decisor.features.dataset import Dataset
from decisor.fit_options import INHERITED
from decisor.learning.columns import Remembered
from decisor.learning.options import FitOptions, one_of
from decisor.models.document import Reject
from decisor.table import Floats
from decisor.table.cells import spelling
from decisor.table.matching import listing


@dataclass(frozen=True)
class Inheritance:
    version: int
    classes: list[Any]
    settings: dict[str, Any]  # as plain JSON, without those that the request replaces or clears
    distance_units: object
    doubtful_rows: int | None  # if the priors may be either a user's or an estimate: the fit's rows
    columns: Remembered

    @classmethod
    def of(
        cls, live: Mapping[str, Any], classes: Sequence[Any], replaced: Collection[str]
    ) -> "Inheritance":
        names = [name for name in INHERITED if name not in replaced]
        settings = {name: live[name] for name in names if live.get(name) not in (None, {}, "")}
        if "outliers" in settings:  # the rule is learned again, for the same share
            settings["outliers"] = settings["outliers"].get("share")
        doubtful_rows = None
        if "priors" in settings:
            estimated = _were_estimated(settings["priors"], _fit_facts(live))
            if estimated:
                del settings["priors"]
            elif estimated is None:
                doubtful_rows = _fit_facts(live)["rows"]
        units, columns = _distance_units(live), _remembered(live)
        return cls(live["version"], list(classes), settings, units, doubtful_rows, columns)

    def apply(self, options: FitOptions, data: Dataset) -> tuple[FitOptions, list[str]]:
        """The options with the inherited settings, and a note that lists those settings."""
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
        names = ", ".join(f"`{name}`" for name in settings)
        note = f"Inherited {names} from version {self.version}. To drop a setting, send it as null."
        return options, [note] if settings else []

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


def _fit_facts(document: Mapping[str, Any]) -> Mapping[str, Any]:
    facts = (document.get("metadata") or {}).get("fit")
    return facts if isinstance(facts, dict) else {}


def _remembered(document: Mapping[str, Any]) -> Remembered:
    types = _fit_facts(document).get("types")
    features = (each for each in document.get("features") or () if not isinstance(each, str))
    spelling = ("order", "decimal", "unit", "thousands")
    return Remembered(
        {n: t for n, t in types.items() if t in TYPE_CHOICES} if isinstance(types, dict) else {},
        {f["name"]: {key: f[key] for key in spelling if key in f} for f in features},
    )


def _were_estimated(priors: list[float], facts: Mapping[str, Any]) -> bool | None:
    """Whether a fit took the priors from the class frequencies. None if that cannot be told."""
    if "estimated_priors" in facts:
        return bool(facts["estimated_priors"] == priors)
    # 0.1.0 recorded only the rows. Frequencies are whole numbers of rows, but 0.5 may be too.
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
    features = [{"name": f} if isinstance(f, str) else f for f in document.get("features") or ()]
    kind = document["kind"]
    scale_matters = kind != "bayes"  # a Mahalanobis distance has no units
    scaled = {f["name"]: scale_matters and f.get("scale") is not None for f in features}
    return kind, document.get("metric") or "euclidean", scaled
