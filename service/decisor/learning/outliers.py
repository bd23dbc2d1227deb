"""Learning a document's `outliers` rule. Its limits are quantiles of held-out rows."""

import math
from functools import cache
from typing import Any

import numpy as np

from decisor.engine.scorer import Block
from decisor.features.dataset import Dataset, unfit
from decisor.features.encoder import Encoder
from decisor.features.statistics import column_statistics
from decisor.learning.folds import Fold
from decisor.learning.model import Model, ModelOf
from decisor.limits import Limits
from decisor.models.outliers import OutlierDistance, OutlierRule
from decisor.table import Floats, Indices

# Later rows always have later dates, and a text is judged by its scores instead.
_NOT_MEASURED = ("date", "text")
_MOST_CELLS = 4_000_000  # the rule is learned from an even sample of this size
_FULL_COLUMNS = 200  # wider tables are whitened column by column
_TRIMMED = 0.002  # of each end of a column, so that a few wild training values do not widen it
_LEAST_SHRINKAGE = 0.1  # of the correlations, towards zero


def with_outlier_rule(
    model: Model, data: Dataset, folds: list[Fold], model_of: ModelOf, share: float, limits: Limits
) -> tuple[Model, ModelOf]:
    """The model and each fold's model, with rules that catch about `share` of held-out rows."""
    if not folds:
        raise unfit("`outliers` needs rows that can be held out. Send more rows, or leave it out.")
    encoder, model_of = model.compile(limits).encoder, cache(model_of)
    types = {feature.type for feature in encoder.features}
    by_distance, by_score = bool(types.difference(_NOT_MEASURED)), "text" in types
    if not by_distance and not by_score:
        raise unfit("`outliers` cannot judge rows by their dates alone. Leave it out.")
    own_share, rule = share / (by_distance + by_score), {"share": share}
    if by_distance:
        distances = [_held_out_distances(data, fold, encoder) for fold in folds]
        rule["max_distance"] = _upper_limit(np.concatenate(distances), own_share)
    if by_score:
        classifiers = (
            (fold, each.compile(limits)) for at, fold in enumerate(folds) if (each := model_of(at))
        )
        scores = [c.best_scores(data.take(fold.held).samples(c.encoder)) for fold, c in classifiers]
        rule["min_score"] = -_upper_limit(-np.concatenate([[], *scores]), own_share)

    def with_rule(model: Model, encoder: Encoder, rows: Indices) -> Model:
        measure = _learn_distance(data, rows, encoder) if by_distance else {}
        return model._replace(document=model.document | {"outliers": rule | measure})

    def fold_model(index: int) -> Model | None:
        found = model_of(index)
        return found and with_rule(found, found.compile(limits).encoder, folds[index].train)

    if (held := sum(len(fold.held) for fold in folds)) * own_share < 1:
        model.notes.append(
            f"{held:,} held-out rows are too few for outliers={share:g}. The limit was set at the "
            f"strangest of them, which about 1 in {held + 1:,} new rows will pass."
        )
    return with_rule(model, encoder, np.arange(data.rows)), fold_model


def _upper_limit(values: Floats, share: float) -> float:
    """The value that about `share` of new values will exceed (a conformal quantile)."""
    values = np.sort(values[~np.isnan(values)].clip(-1e300, 1e300))
    if not len(values):
        raise unfit("`outliers` needs held-out rows that can be scored. Send more rows.")
    return float(values[min(math.ceil((len(values) + 1) * (1 - share)), len(values)) - 1])


def _encoded(data: Dataset, rows: Indices, encoder: Encoder) -> Block:
    step = math.ceil(len(rows) * (len(encoder.numeric_columns) + len(encoder.names)) / _MOST_CELLS)
    return encoder.encode_coded(data.take(rows[::step]).samples(encoder))


@np.errstate(all="ignore")
def _held_out_distances(data: Dataset, fold: Fold, encoder: Encoder) -> Floats:
    rule = OutlierRule.model_construct(**_learn_distance(data, fold.train, encoder))
    return OutlierDistance(rule, encoder).distances(_encoded(data, fold.held, encoder))


@np.errstate(all="ignore")
def _learn_distance(data: Dataset, rows: Indices, encoder: Encoder) -> dict[str, Any]:
    """The squared distance is -2 log density, for Gaussian numbers and independent categories."""
    block, fields = _encoded(data, rows, encoder), dict[str, Any]()
    is_measured = np.array([feature.type not in _NOT_MEASURED for feature in encoder.features])
    if is_measured[encoder.numeric_at].any():
        fields["center"], fields["whitening"] = _whitening(block.x, is_measured[encoder.numeric_at])
    if block.codes is not None:
        tallies = [
            np.bincount(codes[codes >= 0], minlength=count) + 1.0
            for codes, count in zip(block.codes, encoder.category_counts, strict=True)
        ]
        weights = 2.0 * is_measured[encoder.categorical_at]
        fields["rarities"] = [
            w * np.log(t.max() / t) for w, t in zip(weights, tallies, strict=True)
        ]
    return fields


def _whitening(x: Floats, is_measured: Any) -> tuple[Floats, Floats]:
    """The mean and the inverse root of a shrunk covariance. `x` may have NaN for missing values."""
    ordered, known = np.sort(x, axis=0), (~np.isnan(x)).sum(axis=0)
    trimmed = np.where(known < 20, 0, np.ceil(_TRIMMED * known)).astype(np.intp)
    places = np.array([trimmed, known // 2, known - 1 - trimmed])
    low, median, high = np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
    x = np.where(np.isnan(x), median, x)
    x = np.where(low < high, np.clip(x, low, high), x)
    _, _, center, deviation = column_statistics(x)
    # Filling shrinks a deviation by the root of the share that was known.
    factors = is_measured * np.sqrt(known / len(x)) / deviation
    rows, width = x.shape
    if not 1 < width <= _FULL_COLUMNS:
        return center, factors[None]
    standard = (x - center) / deviation * is_measured
    shrinkage = max(_LEAST_SHRINKAGE, width / (width + rows))
    correlations = (1 - shrinkage) * standard.T @ standard / rows
    np.fill_diagonal(correlations, 1)
    return center, factors[:, None] * np.linalg.inv(np.linalg.cholesky(correlations)).T
