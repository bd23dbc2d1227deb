"""Recognising text, and each method on it, against scikit-learn on the same encoded columns."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import decisor
from decisor import Classifier
from decisor.engine.sparse import SparseRows
from decisor.errors import InvalidError
from decisor.features.text.vocabulary import TextColumns
from decisor.learning.examples import add_examples
from decisor.learning.methods import METHODS, SPARSE_FITS
from decisor.limits import NO_LIMITS
from decisor.models.neighbors.inverted_index import InvertedIndex
from decisor.table import as_table
from tests.support.needs import public_data
from tests.support.texts import LABELS, QUESTIONS, TEXTS, TICKETS

RANDOM = np.random.default_rng(0)
MIXED = pd.DataFrame(
    {"amount": RANDOM.normal(500, 100, 64), "text": TEXTS, "plan": RANDOM.choice(["a", "b"], 64)}
)


def fitted(samples, labels=None, **options):
    return Classifier(json.loads(json.dumps(decisor.fit(samples, labels, **options))))


def encoded(classifier, samples):
    return classifier.encoder.encode(classifier.encoder.read(as_table(samples), ()))[0]


@pytest.mark.parametrize(
    ("cells", "beside_others", "alone"),
    [
        (TEXTS, True, True),
        ([text.upper() for text in TEXTS], True, True),
        ([None] * 2000 + TEXTS, True, True),
        ([f"我的{a}{b}还没有收到怎么办" for a in "新旧大小红" for b in "卡书包信货"], True, True),
        *(
            ([gap.join(words) for words in permutations(script, 4)], True, True)
            for gap, script in [
                ("་", ["ཐུམ", "སྒྲིལ", "དངུལ", "འབྱོར"]),  # Tibetan
                ("፡", ["እቃው", "ገና", "አልደረሰም", "ገንዘቤን"]),  # Amharic
                ("", ["ꆈꌠ", "ꉙꁱ", "ꂷꀕ", "ꐥꇐ"]),  # Yi
                ("", ["ꦲꦤ", "ꦕꦫ", "ꦏꦢ", "ꦠꦱ"]),  # Javanese
                ("", ["ﾆﾓﾂ", "ﾏﾀ", "ｺﾅｲ", "ﾍﾝｷﾝ"]),  # half-width kana
            ]
        ),
        ([f"{a} {b}" for a in ("buy", "sell", "cancel") for b in TEXTS[0].split()], False, True),
        (
            [f"Smith{'abcdefgh'[n % 8]}, Mr. John {'ABCDEFGH'[n // 8]}ack" for n in range(64)],
            False,
            True,
        ),
        ([f"{n} High Street, Old Town" for n in range(64)], False, True),
        ([f"A-{n:04d}" for n in range(64)], False, False),
        (["did not agree at all", "agreed with most of it"] * 32, False, False),
    ],
)
def test_which_columns_are_text(cells, beside_others, alone):
    frame = pd.DataFrame({"cells": cells, "label": 0})
    assert TextColumns.recognises(as_table(frame), 0) == alone
    assert TextColumns.recognises(as_table(frame.assign(other=1.5)), 0) == beside_others
    for name in ("Description", "product_title"):
        named = frame.assign(other=1.5).rename(columns={"cells": name})
        assert TextColumns.recognises(as_table(named), 0) == alone


def test_a_korean_stem_is_known_with_another_ending():
    texts = ["택배가 안 왔어요", "택배 언제 오나요", "환불해 주세요 제발", "환불 언제 되나요"]
    model = fitted(texts, ["post", "post", "money", "money"], method="svm")
    assert model.classify(["택배는", "환불은요", "환경"]).labels == ["post", "money", None]


def test_a_bare_text_is_refused_with_the_way_to_send_it():
    with pytest.raises(InvalidError, match="Put even one text in a list"):
        fitted(TICKETS, method="svm").classify("Where is my parcel?")


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_learns_text_or_refuses_by_name(method):
    if method not in ("auto", *SPARSE_FITS):
        with pytest.raises(InvalidError, match=f"{method} cannot learn from text"):
            decisor.fit(TICKETS, method=method)
        assert fitted(MIXED, LABELS, method=method).features == ["amount", "plan"]
        return
    classifier = fitted(TICKETS, method=method)
    assert classifier.classify(list(QUESTIONS)).labels == list(QUESTIONS.values())
    assert classifier.classify([""]).labels == [None]
    include = ["scores", "explanation"]
    mixed = fitted(MIXED, LABELS, method=method)
    together = mixed.classify(MIXED, include=include).scores
    assert (mixed.classify(MIXED[5:6], include=include).scores == together[5]).all()


@pytest.mark.parametrize("rows", [32, 64])
@pytest.mark.parametrize(
    ("method", "peer"),
    [
        ("svm", LinearSVC(fit_intercept=False, tol=1e-8)),
        ("least_squares", RidgeClassifier(fit_intercept=False)),
        ("logistic", LogisticRegression(fit_intercept=False, tol=1e-8)),
    ],
)
def test_linear_methods_reach_the_optimum(method, peer, rows):
    classifier = fitted(TEXTS[:rows], LABELS[:rows], method=method, penalty=1)
    x = np.column_stack([encoded(classifier, TEXTS), np.ones(64)])
    expected = peer.fit(x[:rows], LABELS[:rows]).decision_function(x)
    scores = classifier.classify(TEXTS, include="scores").scores
    np.testing.assert_allclose(scores[:, 1] if rows == 32 else scores, expected, atol=0.01)


def test_a_linear_explanation_has_one_term_for_a_text():
    classifier = fitted(MIXED, LABELS, method="svm")
    result = classifier.classify(MIXED[:1], include=["scores", "explanation"])
    assert result.explanation[0]["terms"] == ["amount", "text", "plan", "1"]
    np.testing.assert_allclose(np.sum(result.explanation[0]["contributions"], 1), result.scores[0])
    weights = classifier.document.weights
    expected = encoded(classifier, MIXED[:1]) @ weights[:, :-1].T + weights[:, -1]
    np.testing.assert_allclose(result.scores, expected)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_neighbours_and_centroids_are_those_of_the_dense_columns(metric):
    labels, train, queries = np.array(LABELS[::2]), MIXED[::2], MIXED[1::2]
    knn = fitted(train, labels, method="knn", k=3, weighting="distance", metric=metric)
    x, z = encoded(knn, train), encoded(knn, queries)
    peer = KNeighborsClassifier(3, weights="distance", metric=metric).fit(x, labels)
    found = knn.classify(queries, include="probabilities").probabilities
    np.testing.assert_allclose(found, peer.predict_proba(z), atol=1e-9)
    assert knn.classify(train).labels == labels.tolist()

    centroid = fitted(train, labels, method="centroid", metric=metric)
    x = x / np.linalg.norm(x, axis=1, keepdims=True) if metric == "cosine" else x
    means = [x[labels == label].mean(axis=0) for label in centroid.classes]
    found = centroid.classify(queries, include="scores").scores
    np.testing.assert_allclose(found, pairwise_distances(z, means, metric=metric), atol=1e-9)


@pytest.mark.parametrize(("count", "density"), [(1, 1.0), (700, 0.01), (700, 1.0), (512, 0.5)])
def test_the_inverted_index_gives_every_product_whatever_the_batch(count, density):
    random = np.random.default_rng(count)
    shape = count + 9, 41
    matrix = random.normal(size=shape) * (random.random(shape) < density * random.random(41))
    index = InvertedIndex(SparseRows.from_dense(matrix[9:]))
    queries = SparseRows.from_dense(matrix[:9])
    products = index.products(queries)
    np.testing.assert_allclose(products, matrix[:9] @ matrix[9:].T, atol=1e-12)
    for row in range(9):
        assert (index.products(queries[np.array([row])]) == products[row]).all()


def test_a_text_beside_other_features_may_be_empty_only_if_it_was_in_training():
    row = [[500, "", "a"]]
    assert fitted(MIXED, LABELS, method="svm").classify(row).undecided[0]["feature"] == "text"
    gaps = MIXED.assign(text=["", *TEXTS[1:]])
    result = fitted(gaps, LABELS, method="svm").classify(row)
    assert result.labels != [None]
    assert result.filled == [{"row": 0, "feature": "text", "value": ""}]
    two = fitted(gaps[["text"]].assign(body=["", *TEXTS[:0:-1]]), LABELS, method="svm")
    labels = two.classify([["", "my parcel"], ["", ""], ["zzqx", ""]]).labels
    assert [label is None for label in labels] == [False, True, True]


def grown(classifier, samples, labels):
    added = add_examples(classifier.document, as_table(samples), labels, None, NO_LIMITS)
    return Classifier(added.document)


@pytest.mark.parametrize("method", ["centroid", "prototypes", "knn"])
def test_a_new_intent_from_five_examples_with_new_words(method):
    before = fitted(TICKETS, method=method)
    examples = [f"{word} vacancy" for word in ("job", "warehouse", "summer", "open", "driver")]
    after = grown(before, examples, ["jobs"] * 5)
    assert before.classify(["job"]).labels == [None]
    assert after.classify(["job vacancy", *QUESTIONS]).labels == ["jobs", *QUESTIONS.values()]
    assert len(after.document.labels) - len(before.document.labels) == (
        1 if method == "centroid" else 5
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_examples_move_a_centroid_to_the_mean_of_all_its_rows(metric):
    x, labels = RANDOM.normal(size=(30, 3)), [*"ab" * 10, *"abccc" * 2]
    options = {"method": "centroid", "metric": metric, "scale": False}
    model = fitted(x[:20], labels[:20], **options)
    model = grown(grown(model, x[20:25], labels[20:25]), x[25:], labels[25:])
    assert model.document.labels == ["a", "b", "c"]
    np.testing.assert_allclose(
        model.document.prototypes, fitted(x, labels, **options).document.prototypes
    )


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (lambda m: m["columns"].__setitem__(0, 10**6), "columns/0"),
        (lambda m: m["columns"].__setitem__(1, m["columns"][0]), "columns/1"),
        (lambda m: m["starts"].__setitem__(1, 10**6), "starts"),
        (lambda m: m["starts"].clear(), "starts"),
        (lambda m: m["values"].pop(), "values"),
    ],
)
def test_sparse_rows_are_checked(change, place):
    document = decisor.fit(TICKETS, method="centroid")
    change(document["prototypes"])
    with pytest.raises(InvalidError) as refusal:
        Classifier(document)
    assert refusal.value.errors[0]["pointer"] == f"/prototypes/{place}"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("banking77", 0.905), ("sms", 0.985)])
def test_the_default_fit_on_public_data(name, least):
    train, test = (pd.read_csv(public_data(f"text/{name}_{p}.csv.gz")) for p in ("train", "test"))
    result = Classifier(decisor.fit(train)).classify(test, include="probabilities")
    right = np.mean(test.label == result.labels)
    assert right >= least
    assert abs(np.nanmean(result.probabilities.max(axis=1)) - right) < 0.025


def test_evaluation_counts_the_rows_that_belong_to_no_class():
    model = fitted(TICKETS, method="svm")
    texts = [*QUESTIONS, "", "zzqx", "my parcel", "no label"]
    labels = [*QUESTIONS.values(), "billing", "other", "other", None]
    figures = decisor.evaluate(model, texts, labels, out_of_scope="other")
    assert figures["out_of_scope"] == {"label": "other", "rows": 2, "caught": 1, "share": 0.5}
    assert (figures["rows"], figures["correct"], figures["undecided"]) == (5, 4, 1)
    for label, words in ((None, "name it as `out_of_scope`"), ("billing", "one of the model's")):
        with pytest.raises(InvalidError, match=words):
            decisor.evaluate(model, texts, labels, out_of_scope=label)
    with pytest.raises(InvalidError, match="Every row"):
        decisor.evaluate(model, ["zzqx"], ["other"], out_of_scope="other")


@pytest.mark.parametrize(
    "change", [{"sizes": [3, 1]}, {"idf": [1]}, {"terms": ["a"], "idf": [1, 1]}]
)
def test_a_faulty_set_of_ngrams_is_refused_before_the_fit(change):
    feature = {
        "name": "text",
        "type": "text",
        "ngrams": [{"unit": "word", "sizes": [1, 2]} | change],
    }
    with pytest.raises(InvalidError, match="/features/0/ngrams/0/"):
        decisor.fit(TICKETS, features=[feature])


def test_a_centroid_of_few_texts_gets_a_gain_and_the_others_keep_theirs():
    before = fitted(TEXTS[:48], LABELS[:48], method="centroid")
    after = grown(before, TEXTS[48:51], LABELS[48:51])
    *old, gain = after.document.gains
    assert (old, gain > 1) == ([1, 1, 1], True)
    centroids = after.document.sparse_rows(after.encoder).toarray()
    cosines = 1 - pairwise_distances(encoded(after, TEXTS[51:]), centroids, metric="cosine")
    scores = after.classify(TEXTS[51:], include="scores").scores
    np.testing.assert_allclose(scores, 1 - cosines * after.document.gains)
