"""Converts pipelines that start with scikit-learn's CountVectorizer or TfidfVectorizer."""

from typing import Any, NamedTuple

import numpy as np

from decisor.engine.sparse import SparseRows
from decisor.models.bayes.from_sklearn import count_weights
from decisor.models.conversion.expansion import LOGISTIC
from decisor.models.conversion.steps import class_name, flatten, json_cell
from decisor.models.conversion.symbolic import Fields, dense, refusal
from decisor.models.linear.from_sklearn import CONVERTERS, linear_parts
from decisor.models.neighbors.from_sklearn import knn_fields
from decisor.models.neighbors.sparse_document import sparse_fields
from decisor.table import Floats

_VECTORISERS = ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
_UNITS = {"word": "word", "char_wb": "character", "char": "character_across"}
_SHORTEST_WORDS = {
    prefix + pattern: shortest
    for prefix in ("(?u)", "")
    for pattern, shortest in (
        (r"\b\w\w+\b", 2),
        (r"\w\w+", 2),
        (r"\b\w+\b", 1),
        (r"\w+", 1),
        (r"\w{1,}", 1),
    )
}
_FIXED = {"input": "content", "preprocessor": None, "tokenizer": None}


class _Branch(NamedTuple):
    """The columns of one vectoriser."""

    name: str  # of the feature
    ngrams: Fields
    weight: float


def has_vectoriser(step: Any) -> bool:
    parts = [part for _, part, *_ in getattr(step, "transformers_", ())]
    parts += [part for _, part in getattr(step, "transformer_list", ())]
    inner = (each for part in parts for each in flatten(part))
    return class_name(step) in _VECTORISERS or any(map(has_vectoriser, inner))


def convert_text(steps: list[Any], model: Any) -> Fields:
    branches = _branches(steps, "text", 1.0)
    names = list(dict.fromkeys(branch.name for branch in branches))
    ends = np.cumsum([len(branch.ngrams["terms"]) for branch in branches])
    spans = np.split(np.arange(ends[-1]), ends[:-1])
    # A document keeps the columns of one feature together.
    order = sorted(range(len(branches)), key=lambda at: names.index(branches[at].name))
    columns = np.concatenate([spans[at] for at in order])
    weights = np.repeat([branch.weight for branch in branches], list(map(len, spans)))
    features = [
        # With this fill, a text that has nothing known in it gets the label that predict() gives.
        {"name": name, "type": "text", "fill": ""}
        | {"ngrams": [branch.ngrams for branch in branches if branch.name == name]}
        for name in names
    ]
    if class_name(model) in ("KNeighborsClassifier", "NearestCentroid"):
        if (weights != 1).any():
            raise refusal(f"{class_name(model)} after transformer_weights")
        return {"features": features} | _neighbors(model, columns.argsort())
    slopes, offsets, settings = _linear(model, [branch.ngrams for branch in branches], weights)
    functions = np.column_stack(
        [(slopes * weights)[:, columns], np.broadcast_to(offsets, len(slopes))]
    )
    return {"kind": "linear", "features": features, "weights": functions} | settings


def _branches(steps: list[Any], name: str, weight: float) -> list[_Branch]:
    first, *rest = steps or ["passthrough"]
    kind = class_name(first)
    if kind in _VECTORISERS:
        has_tfidf = kind == "CountVectorizer" and rest and class_name(rest[0]) == "TfidfTransformer"
        ngrams = _ngrams(first, rest.pop(0) if has_tfidf else first)
        found = [_Branch(name, ngrams, weight)]
    elif kind in ("FeatureUnion", "ColumnTransformer") and has_vectoriser(first):
        found = []
        for key, part, *columns in getattr(first, "transformers_", None) or first.transformer_list:
            if part != "drop" and not (columns and np.size(columns[0]) == 0):
                share = weight * (first.transformer_weights or {}).get(key, 1.0)
                found += _branches(flatten(part), _column_name(first, *columns) or name, share)
    else:
        what = "A column that is passed through" if kind == "builtins.str" else f"The step {kind}"
        raise refusal(f"{what} beside or before a text vectoriser", "Fit it with Decisor instead.")
    if rest:
        raise refusal(f"The step {class_name(rest[0])} after a text vectoriser")
    return found


def _column_name(step: Any, column: Any = None) -> str | None:
    if isinstance(column, int):
        if not hasattr(step, "feature_names_in_"):
            raise refusal("ColumnTransformer of text columns with no names", "Use a data frame.")
        return str(step.feature_names_in_[column])
    return column if isinstance(column, str) else None


def _ngrams(counter: Any, weighting: Any) -> Fields:
    kind, is_words = class_name(counter), counter.analyzer == "word"
    if kind == "HashingVectorizer":
        raise refusal(kind, "CountVectorizer and TfidfVectorizer can.")
    unsupported = {name: getattr(counter, name) != value for name, value in _FIXED.items()} | {
        "analyzer": callable(counter.analyzer),
        "strip_accents": counter.strip_accents not in (None, "unicode"),
        "token_pattern": is_words and counter.token_pattern not in _SHORTEST_WORDS,
        "ngram_range": not 1 <= counter.ngram_range[0] <= counter.ngram_range[1] <= 10,
    }
    if option := next((name for name, is_bad in unsupported.items() if is_bad), None):
        raise refusal(f"{kind} with this {option}")
    counting = "log" if getattr(weighting, "sublinear_tf", False) else "raw"
    fields = {
        "unit": _UNITS[counter.analyzer],
        "sizes": list(counter.ngram_range),
        "terms": counter.get_feature_names_out().tolist(),
        "count": "binary" if counter.binary else counting,
        "norm": getattr(weighting, "norm", None) or "none",
        "fold": "lower" if counter.lowercase else "none",
        "strip_accents": counter.strip_accents is not None,
    }
    if getattr(weighting, "use_idf", False):
        fields["idf"] = dense(weighting.idf_)
    if is_words:
        fields |= {
            "words": "alphanumeric",
            "min_word_length": _SHORTEST_WORDS[counter.token_pattern],
        }
        fields["stop_words"] = sorted(counter.get_stop_words() or ()) or None
    return fields


def _linear(model: Any, ngrams: list[Fields], weights: Floats) -> tuple[Floats, Any, Fields]:
    """The slopes, the offsets and the document's settings. It may change `ngrams` and `weights`."""
    kind = class_name(model)
    if kind in CONVERTERS and not hasattr(model, "kernel"):
        return linear_parts(model)
    if kind in ("SVC", "NuSVC") and model.kernel == "linear" and not model.break_ties:
        slopes, offsets, settings = linear_parts(model)
        return slopes, offsets, {"rule": "pairwise"} | settings
    if kind not in ("MultinomialNB", "ComplementNB", "BernoulliNB"):
        raise refusal(
            f"This {kind} after a text vectoriser",
            "Linear, nearest-neighbour and naive Bayes classifiers for counts can.",
        )
    if kind == "BernoulliNB":
        if model.binarize != 0 or (weights <= 0).any():
            raise refusal(f"{kind} after a text vectoriser, with binarize other than 0,")
        for each in ngrams:
            each.update(count="binary", norm="none", idf=None)
        weights[:] = 1
    return *count_weights(model), LOGISTIC


def _neighbors(model: Any, places: Any) -> Fields:
    kind, is_knn = class_name(model), hasattr(model, "n_neighbors")
    metric = model.effective_metric_ if is_knn else model.metric
    if metric not in ("euclidean", "cosine") or callable(getattr(model, "weights", None)):
        raise refusal(f"{kind} on text with this metric or weights", "Use euclidean or cosine.")
    if not is_knn:
        if np.ptp(model.class_prior_) > 1e-12:
            raise refusal(f"{kind} on text with priors")
        centroids = SparseRows.from_dense(dense(model.centroids_)).moved(places, len(places))
        labels = list(map(json_cell, model.classes_))
        return {"kind": "distance", "prototypes": sparse_fields(centroids), "labels": labels}
    found = model._fit_X.tocoo()
    rows = SparseRows.from_entries(found.row, places[found.col], dense(found.data), found.shape)
    if metric == "cosine" and not rows.squares().all():
        raise refusal(f"A cosine {kind} with training texts that have no known term")
    return knn_fields(model, metric, sparse_fields(rows))
