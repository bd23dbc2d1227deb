"""Converted text pipelines give scikit-learn's numbers and labels, or are refused by name."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import SVC, LinearSVC

import decisor
from decisor.errors import InvalidError
from tests.support.texts import LABELS, QUESTIONS, TEXTS, awkward_texts

TRAINING = [text + " " + extra for text, extra in zip(TEXTS, awkward_texts(64, 2), strict=True)]
QUERIES = [*QUESTIONS, *TEXTS, *awkward_texts(200, 3)]


def converted(pipeline):
    return decisor.Classifier(json.loads(json.dumps(decisor.from_sklearn(pipeline))))


@pytest.mark.parametrize("seed", range(40))
def test_any_settings_of_a_vectoriser(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    analyzer = pick("word", "word", "char", "char_wb")
    settings = {
        "analyzer": analyzer,
        "ngram_range": pick((1, 1), (1, 3), (2, 2), (4, 5) if analyzer != "word" else (1, 2)),
        "lowercase": pick(True, False),
        "strip_accents": pick(None, "unicode"),
        "binary": pick(False, False, True),
        "min_df": pick(1, 2),
    }
    if analyzer == "word":
        settings["stop_words"] = pick(None, "english")
        settings["token_pattern"] = pick(r"(?u)\b\w\w+\b", r"\w+")
    weighting = {"norm": pick("l1", "l2", None), "use_idf": pick(True, False)}
    weighting["sublinear_tf"] = pick(True, False)
    steps = pick(
        [CountVectorizer(**settings)],
        [TfidfVectorizer(**settings, **weighting)],
        [CountVectorizer(**settings), TfidfTransformer(**weighting)],
    )
    pipeline = make_pipeline(*steps, RidgeClassifier()).fit(TRAINING, LABELS)
    scores = converted(pipeline).classify(QUERIES, include="scores").scores
    np.testing.assert_allclose(scores, pipeline.decision_function(QUERIES), atol=1e-10)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearSVC(),
        SGDClassifier(random_state=0),
        SVC(kernel="linear"),
        MultinomialNB(),
        ComplementNB(),
        BernoulliNB(),
        NearestCentroid(),
        KNeighborsClassifier(3, weights="distance", metric="cosine"),
        KNeighborsClassifier(1),
    ],
    ids=str,
)
def test_each_classifier_after_a_union(model, classes):
    parts = [
        ("w", TfidfVectorizer()),
        ("c", TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4))),
    ]
    is_distance = isinstance(model, NearestCentroid | KNeighborsClassifier)
    union = FeatureUnion(parts, transformer_weights=None if is_distance else {"c": 0.5})
    pipeline = make_pipeline(union, model).fit(TRAINING[: 16 * classes], LABELS[: 16 * classes])
    queries = [*QUESTIONS, *TEXTS]
    classifier = converted(pipeline)
    assert classifier.classify(queries).labels == pipeline.predict(queries).tolist()
    if classifier.has_probabilities:
        found = classifier.classify(queries, include="probabilities").probabilities
        np.testing.assert_allclose(found, pipeline.predict_proba(queries), atol=1e-6)


def test_columns_of_a_data_frame():
    frame = pd.DataFrame({"subject": TEXTS[::-1], "body": TRAINING, "unused": 1})
    columns = make_column_transformer(
        (TfidfVectorizer(), "body"),
        (CountVectorizer(), "subject"),
        (TfidfVectorizer(analyzer="char"), "body"),
    )
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, LABELS)
    found = converted(pipeline).classify(frame, include="probabilities").probabilities
    np.testing.assert_allclose(found, pipeline.predict_proba(frame), atol=1e-10)


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([TfidfVectorizer(tokenizer=str.split, token_pattern=None)], "tokenizer"),
        ([CountVectorizer(token_pattern=r"\S+")], "token_pattern"),
        ([CountVectorizer(analyzer=str.split)], "analyzer"),
        ([CountVectorizer(preprocessor=str.upper)], "preprocessor"),
        ([CountVectorizer(strip_accents="ascii")], "strip_accents"),
        ([HashingVectorizer(n_features=64)], "HashingVectorizer"),
        ([TfidfVectorizer(), TruncatedSVD(3)], "TruncatedSVD"),
        ([TfidfVectorizer(), SVC()], "SVC"),
        ([TfidfVectorizer(), RandomForestClassifier(2)], "RandomForestClassifier"),
    ],
)
def test_the_rest_is_refused_by_name(steps, named):
    last = [] if hasattr(steps[-1], "predict") else [RidgeClassifier()]
    with pytest.raises(InvalidError, match=named):
        decisor.from_sklearn(make_pipeline(*steps, *last).fit(TEXTS, LABELS))
