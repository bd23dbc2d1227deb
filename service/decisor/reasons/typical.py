"""Each feature's typical value, which reasons are measured against and plots hold it at."""

from typing import Any

import numpy as np

from decisor.engine.scorer import Block, Landmarks
from decisor.features.encoder import Encoder
from decisor.models.document import ModelDocument
from decisor.models.trees.document import Trees
from decisor.table import Floats, as_table

# The natural range of the inputs of these likelihoods: low, high and typical.
DOMAINS = {"given": (0, 1, 0.5), "multinomial": (0, 20, 0)}


def fitted_statistics(document: ModelDocument, name: str) -> dict[str, Any]:
    """What a fit stored about a feature. Users write the metadata, so it may hold anything."""
    found: Any = document.metadata
    for key in ("fit", "features", name):
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


@np.errstate(all="ignore")
def typical_values(document: ModelDocument, encoder: Encoder, marks: Landmarks | None) -> list[Any]:
    """A cell for each feature. `marks` are in the user's units.

    The first source that knows a value gives it: the fit, the trees' thresholds, the likelihood's
    domain, the examples or class means, the `fill`, and last the value that is encoded as zero.
    """
    features = encoder.features
    fitted = [fitted_statistics(document, feature.name).get("typical") for feature in features]
    sources: list[Any] = [[f.to_axis(cell) for f, cell in zip(features, fitted, strict=True)]]
    if isinstance(document, Trees):
        sources.append(document.split_ranges(encoder)[2])
    if domain := DOMAINS.get(document.settings().get("likelihood", "")):
        sources.append(domain[2] if encoder.all_numbers else np.nan)
    if marks and np.isnan(sources[0]).any():
        sources.append(_middle(marks.points, encoder))
    sources.append([feature.to_axis(feature.fill) for feature in features])
    sources.append(encoder.decode(np.zeros((1, encoder.width)))[0])
    positions = np.full(len(features), np.nan)
    for source in sources:
        positions = np.where(np.isfinite(positions), positions, source)
    return [
        feature.from_axis(position) if feature.has_axis else feature.stand_in(cell)
        for feature, position, cell in zip(features, positions.tolist(), fitted, strict=True)
    ]


def _middle(points: Floats, encoder: Encoder) -> Floats:
    """The median of each number, and the commonest of each feature's categories."""
    middle: Floats = np.median(points, axis=0)
    for column, name in enumerate(encoder.names):
        if name in encoder.categories:
            middle[column] = np.bincount(points[:, column].astype(np.intp)).argmax()
    return middle


def encode_row(cells: list[Any], encoder: Encoder) -> Block:
    table = as_table([dict(zip(encoder.names, cells, strict=True))])
    return encoder.encode_coded(encoder.read(table, (), keep_invalid=True))
