"""Learns how each feature is encoded: its type does the work, in the way that the method needs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisor.errors import Fault, InvalidError, pointer
from decisor.features.dataset import Dataset, Preprocessing, unfit
from decisor.features.document import build_encoder, feature_class
from decisor.features.encoder import Encoder
from decisor.fields import FieldError, invalid
from decisor.learning.methods import SPARSE_FITS
from decisor.learning.options import FitOptions
from decisor.table.matching import listing


class LearnedFeatures(NamedTuple):
    features: list[dict[str, Any]]
    encoder: Encoder
    statistics: dict[str, dict[str, Any]]  # by name, for `metadata`, where plots find their axes
    notes: list[str]
    data: Dataset  # as the method is to see it


def learn_features(data: Dataset, options: FitOptions) -> LearnedFeatures:
    notes: list[str] = []
    if "text" in data.groups and options.method not in SPARSE_FITS and not options.encoder:
        data = _without_text(data, options.method, notes)
    wanted, found, groups = _preprocessing(data, options, notes), {}, dict(data.groups)
    for type_name, group in data.groups.items():
        results = group.learn(wanted, notes)
        for candidate, learned in zip(group.candidates, results, strict=True):
            name = {"name": candidate.given["name"]}
            found[candidate.order] = name | learned.fields | candidate.given, learned.statistics
        if own := [each.training for each in results if each.training is not None]:
            values = np.hstack([group.values[:, : len(results)], *own])
            groups[type_name] = replace(group, values=values)
    ordered = [found[order] for order in sorted(found)]
    features = [fields for fields, _ in ordered]
    statistics = {fields["name"]: figures for fields, figures in ordered}
    return LearnedFeatures(
        features, _encoder(features), statistics, notes, replace(data, groups=groups)
    )


def _without_text(data: Dataset, method: str, notes: list[str]) -> Dataset:
    """Recognised text is left out. Text that was asked for, or that is alone, is refused."""
    groups = dict(data.groups)
    candidates = groups.pop("text").candidates
    names = listing([each.given["name"] for each in candidates])
    why = f"{method} cannot learn from text. These methods can: {', '.join(SPARSE_FITS)}."
    why += " With `encoder`, every method can."
    if not groups or any(each.is_typed or each.is_listed for each in candidates):
        raise unfit(f"The text in {names} cannot be used: {why}")
    notes.append(f"Left out the text in {names}: {why}")
    return replace(data, groups=groups)


def _encoder(features: list[dict[str, Any]]) -> Encoder:
    """What was learned is valid, so a fault here lies in the fields that the user gave."""
    entries = []
    try:
        for fields in features:
            entries.append(feature_class(fields).model_construct(**fields))
        return build_encoder(entries)
    except FieldError as error:
        faults = [
            Fault(detail=f"{error}.", pointer=pointer("features", len(entries)) + error.below)
        ]
    except InvalidError as error:
        faults = error.errors
    raise invalid(faults, "invalid_option")


def _preprocessing(data: Dataset, options: FitOptions, notes: list[str]) -> Preprocessing:
    method, basis = options.chosen, options.basis or {}
    assert method is not None  # `auto` has chosen by now
    standardise = method.scales and options.scale is not False
    if options.scale and not method.scales:
        notes.append(f"{method.name} takes the values as they are, so nothing was scaled.")
    has_units = "terms" in basis or not isinstance(basis.get("centers"), int | None)
    if standardise and options.scale is None and has_units:
        notes.append("The basis was read in your own units. With scale=true it would not be.")
        standardise = False
    return Preprocessing(
        standardise,
        center_distant=(options.degree or 1) > 1 or basis.get("type") == "polynomial",
        squares_values=not (standardise or method.takes_missing or method.name == "knn"),
        fill_incomplete=not method.takes_missing,
        fill_complete=options.missing is not None,
        mark_missing=options.missing == "learn",
        find_sentinels=method.scales,
        keep_sentinels=options.scale is False,
        labels=data.labels,
        clusters=data.clusters,
        is_linear="rule" in method.options,
        has_other_types=len(data.groups) > 1,
        encoder=options.encoder,
        ngrams=options.ngrams is not False and method.name in SPARSE_FITS,
    )
