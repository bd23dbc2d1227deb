"""How a text becomes columns."""

import math
import unicodedata

import numpy as np
import pytest

from decisor import Classifier
from decisor.errors import InvalidError
from decisor.features.text import characters, ngrams
from decisor.features.text.ngrams import Ngrams, Vectoriser
from decisor.table import as_table
from tests.support.texts import awkward_texts


def terms_of(text, unit="word", sizes=(1, 1)):
    return Vectoriser(Ngrams(unit=unit, sizes=list(sizes))).frequencies([text], 1, 1000).terms


def model(*sets, **fields):
    feature = {"name": "t", "type": "text", "ngrams": list(sets), **fields}
    weights = [[1] * sum(len(each["terms"]) for each in sets) + [-0.1]]
    document = {"kind": "linear", "rule": "two_class", "classes": ["y", "n"], "weights": weights}
    return Classifier(document | {"features": [feature]})


def encoded(classifier, texts):
    return classifier.encoder.encode(classifier.encoder.read(as_table(texts), ()))[0]


WORDS = {"unit": "word", "sizes": [1, 2], "terms": ["card", "my card", "lost"]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Lost my CARD!! (again)", "again card lost my"),
        ("\uff23\uff21RD Straße ﬁne cafe\u0301 pass\u00adword", "café card fine password strasse"),
        ("£5 😀😀", "5 £ 😀"),
        ("हिन्दी भाषा", "भाषा हिन्दी"),
        ("卡丢了ok", "ok 丢 了 卡"),
        ("ที่นี่", "ที่ นี่"),
    ],
)
def test_words_in_any_script(text, words):
    assert terms_of(text) == words.split()


def test_character_ngrams_stay_inside_a_word_and_its_spaces():
    assert terms_of("Ab\tc", "character", (3, 4)) == [" ab", " ab ", " c ", "ab "]


def test_values_follow_the_formula():
    sets = WORDS | {"idf": [2, 3, 5], "unknown_idf": 0.5}
    # "my", "card my" and the second "my" are unknown.
    card, pair = 2 * (1 + math.log(2)), 3 * (1 + math.log(2))
    norm = math.sqrt(card**2 + pair**2 + 3 * 0.5**2)
    np.testing.assert_allclose(
        encoded(model(sets), ["My card, my card"]), [[card / norm, pair / norm, 0]]
    )


def test_a_text_is_encoded_alike_in_any_batch(monkeypatch):
    texts = awkward_texts(300, 0)
    sets = [{"unit": unit, "sizes": [1, 3]} for unit in ("word", "character")]
    for each in sets:
        each["terms"] = Vectoriser(Ngrams(**each)).frequencies(texts, 2, 500).terms
    classifier = model(*sets, fill="")
    alone = np.vstack([encoded(classifier, [text]) for text in texts])
    monkeypatch.setattr(characters, "_BATCH", 200)
    assert (encoded(classifier, texts) == alone).all()


@pytest.mark.parametrize("unit", ["word", "character", "character_across"])
def test_learned_terms_are_found_in_as_many_texts_as_were_counted(unit, monkeypatch):
    monkeypatch.setattr(ngrams, "_SMALL_TABLE", 64)
    texts, wanted = awkward_texts(200, 1), {"unit": unit, "sizes": [1, 3]}
    terms, counts = Vectoriser(Ngrams(**wanted)).frequencies(texts, 2, 10_000)
    found = encoded(model(wanted | {"terms": terms}, fill=""), texts)
    assert np.count_nonzero(found, axis=0).tolist() == counts.tolist()


def test_an_empty_or_unrecognised_text_is_undecided():
    parts = {"unit": "character", "sizes": [1, 4], "terms": ["c", "ar", "card"]}
    result = model(WORDS, parts).classify(["my card", "", None, " \n", "arc", "cardboard", 5])
    assert result.labels == ["y", None, None, None, None, "y", None]
    assert [(each["reason"], each["value"]) for each in result.undecided] == [
        *[("missing_value", None)] * 3,
        ("outlier", "arc"),
        ("outlier", 5),
    ]
    assert model(WORDS, fill="").classify(["", "arc"]).labels == ["n", "n"]


def test_a_text_past_the_limit_is_refused_or_undecided():
    classifier, texts = model(WORDS, max_length=10), ["card", "card " * 3]
    with pytest.raises(InvalidError, match="15 characters, and the limit is 10") as refusal:
        classifier.classify(texts)
    assert refusal.value.errors[0]["pointer"] == "/samples/1"
    result = classifier.classify([*texts, ["card"], "\ud800"], on_error="undecided")
    assert [each["reason"] for each in result.undecided] == ["invalid_value"] * 3
    assert result.labels[0] == "y"


def test_the_table_folds_as_unicode_does_whatever_stands_beside_a_character():
    table, fold = characters.simple_folds(), characters.folder("unicode", False)
    simple = np.flatnonzero(table)
    assert set("Az £É\u2019Яλ\xa0€") <= set(map(chr, simple))
    decompositions = (unicodedata.normalize("NFD", chr(point)) for point in range(0x10000))
    assert {second for each in decompositions for second in each[1:]}.isdisjoint(map(chr, simple))
    points = np.random.default_rng(0).choice(simple, 50_000)
    assert fold("".join(map(chr, points))) == "".join(map(chr, table[points]))


def test_a_count_too_large_for_the_table_of_logarithms():
    classifier = model(WORDS | {"norm": "none"})
    for count in 255, 256, 3000:
        assert encoded(classifier, ["lost " * count])[0, 2] == pytest.approx(1 + math.log(count))


def test_folding_is_bounded_and_does_not_depend_on_the_place():
    fold = characters.folder("unicode", False)
    assert len(fold("\ufdfa" * 1000)) <= 3100
    assert fold("cafe\u0301 " * 1000) == "café " * 1000


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"terms": ["a", "a"]}, "terms/1"),
        ({"terms": ["a", 1]}, "terms"),
        ({"idf": [1, 2]}, "idf"),
        ({"idf": [1, 0, 1]}, "idf/1"),
        ({"sizes": [2, 1]}, "sizes"),
        ({"sizes": [1, 11]}, "sizes/1"),
    ],
)
def test_faults_in_a_document_are_named(change, place):
    with pytest.raises(InvalidError) as refusal:
        model(WORDS | change)
    assert refusal.value.errors[0]["pointer"] == f"/features/0/ngrams/0/{place}"
