import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.font_manager import fontManager

from decisor.classifier import Classifier
from decisor.classify_options import parse_options
from decisor.errors import AbandonedError, LimitError
from decisor.limits import Limits
from decisor.plotting import View
from decisor.plotting.plot import plot
from decisor.plotting.style import tint
from tests.support.http import REGIONS
from tests.support.needs import ROOT
from tests.support.pictures import class_at, patch_at, rgb, texts

NAMES = ["<b>x</b>", "$a_b$", "_hidden", "Класс 1", "猫と犬 한글", "a  & 'b' \\alpha"]
GAUSSIANS = {
    "kind": "bayes",
    "classes": ["a", "b"],
    "likelihood": {"type": "gaussian", "means": [[0, 0], [2, 0]], "covariance": np.eye(2)},
}


def drawn(document, options=None, **view):
    return plot(Classifier(document), View(**view), parse_options(options or {}))


def prototypes(points, labels, **more):
    return {"kind": "distance", "prototypes": points, "labels": labels, **more}


def test_the_regions_of_one_vs_rest_are_those_of_the_signs():
    picture = drawn(REGIONS, format="png", x_range="-2,7", y_range="-1,6")
    at = picture.image, picture.facts
    assert [class_at(*at, *point) for point in [(-1.5, 5), (6.5, 5), (2, -0.8)]] == [0, 1, 2]
    for open_point in [(3, 5), (2.5, 1.5), (-1.5, 0), (6.5, 0)]:
        patch = patch_at(*at, *open_point, reach=14)
        assert patch.max() > 245, "it has no class's tint"
        assert patch.min() < 200, "it is hatched"
    legend = texts(drawn(REGIONS).image)
    assert {"ambiguous: several classes claim it", "unclaimed: no class claims it"} <= set(legend)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.json")), ids=lambda p: p.stem)
def test_each_example_shows_every_class_where_classify_puts_it(path):
    classifier = Classifier(json.loads(path.read_text()))
    picture = plot(classifier, View(format="png", width=400))
    axes = [axis for axis in (picture.facts["x"], picture.facts["y"]) if axis]
    random = np.random.default_rng(1)
    columns = [
        random.uniform(*axis["range"], 40)
        if "range" in axis
        else random.choice(axis["categories"], 40)
        for axis in axes
    ]
    samples = list(zip(*(column.tolist() for column in columns), strict=True))
    answers = classifier.classify(samples).indices.tolist()
    seen = [class_at(picture.image, picture.facts, *(*sample, 0.1)[:2]) for sample in samples]
    pairs = [pair for pair in zip(seen, answers, strict=True) if pair[0] is not None]
    assert all(shown == answer for shown, answer in pairs)
    assert len(pairs) > 0.7 * sum(answer >= 0 for answer in answers)
    assert {answer for answer in answers if answer >= 0} == set(range(len(classifier.classes)))


def test_loss_priors_and_reject_move_the_regions():
    def across(options):
        picture = drawn(GAUSSIANS, options, format="png", x_range="-2,4", y_range="-2,2")
        return [class_at(picture.image, picture.facts, x, -1.9) for x in (-0.2, 0.1, 0.9, 1.1, 2.2)]

    # The log-likelihood ratio of b to a is 2x − 2, so odds of e² move the boundary by 1.
    assert across({}) == [0, 0, 0, 1, 1]
    assert across({"loss": [[0, 1], [np.e**2, 0]]}) == [0, 1, 1, 1, 1]
    assert across({"priors": [0.88, 0.12]}) == [0, 0, 0, 0, 1]
    rejecting = {"reject": {"min_probability": 0.8, "max_distance": 3}}
    legend = texts(drawn(GAUSSIANS, rejecting, x_range="-4,6").image)
    assert {"rejected: low confidence", "rejected: outlier"} <= set(legend)


def test_a_resolved_region_keeps_its_hatching():
    assert "ambiguous: best guess shown" in texts(drawn(REGIONS, {"resolve": True}).image)


def test_axes_are_in_the_users_units():
    features = [{"name": "t", "center": 1.7e9, "scale": 10}, {"name": "g", "scale": 1e-9}]
    document = prototypes([[0, 0], [1, 1]], ["a", "b"], features=features)
    picture = drawn(document, format="png")
    assert class_at(picture.image, picture.facts, 1.7e9 + 4, 0.4e-9) == 0
    assert class_at(picture.image, picture.facts, 1.7e9 + 6, 0.6e-9) == 1
    assert patch_at(picture.image, picture.facts, 1.7e9, 0).tolist() == [[0x00, 0x72, 0xB2]]
    assert {"1700000000", "1700000010", "1e-09"} <= set(texts(drawn(document).image))


def test_other_features_are_held_where_the_plot_says():
    document = {
        "kind": "linear",
        "rule": "two_class",
        "classes": ["a", "b"],
        "features": ["u", "v", {"name": "w", "fill": 2}, {"name": "c", "categories": ["p", "q"]}],
        "weights": [[1, 0, -1, 0, -3, 0]],  # a where u > w, and 3 more for q
    }
    for hold, edge, note in [(None, 2, "w = 2, c = p"), ({"c": "q", "w": 1}, 4, "c = q, w = 1")]:
        view = {"x": "u", "y": "v", "x_range": "0,6", "y_range": "0,1", "hold": hold}
        assert f"Held at {note}." in texts(drawn(document, **view).image)
        picture = drawn(document, format="png", **view)
        sides = [class_at(picture.image, picture.facts, edge + by, 0.1) for by in (-0.05, 0.05)]
        assert sides == [1, 0]


def test_both_axes_may_be_categorical():
    features = [{"name": "a", "categories": [True, False]}, {"name": "b", "categories": [7, 8, 9]}]
    document = {
        "kind": "linear",
        "rule": "two_class",
        "classes": ["yes", "no"],
        "features": features,
        "weights": [[1, 0, 0, 1, 0, -1.5]],
    }
    picture = drawn(document, format="png")
    cells = [(True, 7), (True, 9), (False, 7), (False, 9)]
    assert [class_at(picture.image, picture.facts, *cell) for cell in cells] == [1] * 4
    around_its_name = patch_at(picture.image, picture.facts, True, 8, reach=60)
    assert np.median(around_its_name, axis=0) == pytest.approx(rgb(tint(0)))
    assert {"true", "false", "7", "8", "9"} <= set(texts(drawn(document).image))


def test_names_appear_exactly_as_typed():
    points = [[0, 0], [4, 0], [0, 4], [4, 4], [8, 0], [8, 4]]
    document = prototypes(points, NAMES, features=["$x^2$ <i>", "_温度"])
    assert {*NAMES, "$x^2$ <i>", "_温度"} <= set(texts(drawn(document).image))
    assert drawn(document, format="png").image.startswith(b"\x89PNG")


def test_a_png_has_real_glyphs_for_chinese_japanese_and_korean():
    installed = {"WenQuanYi Micro Hei", "Noto Sans CJK JP"} & set(fontManager.get_font_names())
    if not installed and not os.environ.get("CI"):
        pytest.skip("no CJK font is installed")
    # With no font, every character of a script is drawn as the same box.
    images = {
        drawn(prototypes([[0], [1]], ["a", name]), format="png", width=320).image
        for name in "猫犬あい한글"
    }
    assert len(images) == 6


def test_characters_that_xml_cannot_hold_are_escaped_and_long_names_are_cut():
    shown = texts(drawn(prototypes([[0], [1]], ["a\x01\nb\ufffe", "W" * 900])).image)
    assert "a\\x01\\nb\\ufffe" in shown
    assert any(text.startswith("WWW") and text.endswith("…") for text in shown)


def test_many_classes_give_a_bounded_legend():
    points = np.random.default_rng(0).random((200, 2))
    shown = texts(drawn(prototypes(points, [f"class {i}" for i in range(200)])).image)
    assert "170 more classes are in view, and colours repeat." in shown
    assert len(shown) < 120


def test_a_large_model_is_thinned_but_keeps_its_rare_class():
    samples = np.random.default_rng(0).normal(size=(30_000, 2))
    labels = np.where(samples[:, 0] > 0, "right", "left").tolist()
    samples[17], labels[17] = (0, 0), "rare"
    picture = drawn({"kind": "knn", "k": 5, "samples": samples, "labels": labels})
    assert picture.facts["notes"] == ["Marks are 1,200 of the 30,000 examples."]
    assert "rare" in texts(picture.image)
    assert len(picture.image) < 500_000


def test_threads_get_the_bytes_that_one_would_and_matplotlib_is_left_as_it_was():
    before = dict(mpl.rcParams)
    jobs = [(d, f) for d in (REGIONS, GAUSSIANS) for f in ("svg", "png")]
    alone = [drawn(document, format=format, width=320).image for document, format in jobs]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda job: drawn(job[0], format=job[1], width=320).image, jobs * 2)
    assert list(together) == alone * 2
    assert dict(mpl.rcParams) == before


def test_work_is_limited_and_can_be_abandoned():
    with pytest.raises(LimitError, match="DECISOR_MAX_WORK"):
        plot(Classifier(REGIONS), View(), limits=Limits(work=100))
    stop = threading.Event()
    stop.set()
    with pytest.raises(AbandonedError):
        plot(Classifier(REGIONS), View(), stop=stop)
