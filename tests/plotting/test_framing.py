import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisor.classifier import Classifier
from decisor.plotting import View
from decisor.plotting.plot import plot
from tests.support.http import REGIONS
from tests.support.pictures import texts


def facts(document, **view):
    return plot(Classifier(document), View(width=320, **view)).facts


def two_class(weights, **more):
    return {
        "kind": "linear",
        "rule": "two_class",
        "classes": ["a", "b"],
        "weights": [weights],
        **more,
    }


def assert_frames(axis, low, high, slack=6):
    """The axis holds low..high, and is not so wide that they are lost in it."""
    start, end = axis["range"]
    assert start < low < high < end
    assert end - start < slack * (high - low)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_lines_are_framed_around_their_crossings(offset):
    weights = [[a, b, c - (a + b) * offset] for a, b, c in REGIONS["weights"]]
    found = facts({**REGIONS, "weights": weights})
    assert_frames(found["x"], offset + 1, offset + 4)
    assert_frames(found["y"], offset + 1, offset + 2.5)


def test_one_line_is_framed_by_each_features_own_scale():
    found = facts(two_class([0.001, 0.5, -60]))
    assert_frames(found["x"], 0, 60_000)
    assert_frames(found["y"], 0, 120)


@pytest.mark.parametrize("radius", [1e-4, 2, 3e6])
def test_a_curve_is_found_at_any_scale(radius):
    circle = two_class([0, 0, -1, 0, -1, radius**2], basis={"type": "polynomial", "degree": 2})
    assert_frames(facts(circle)["y"], -radius, radius)


def test_a_wild_outlier_does_not_squash_the_rest():
    samples = np.random.default_rng(0).random((200, 2))
    samples[0] = 1e12
    fit = {"features": {"x1": {"min": 0, "max": 1e12, "typical": 0.5}}}
    document = {"kind": "knn", "samples": samples, "labels": [0, 1] * 100, "metadata": {"fit": fit}}
    found = facts(document)
    assert_frames(found["x"], 0.05, 0.95)
    assert found["notes"] == ["Marks are 199 of the 200 examples."]


def test_the_default_axes_part_all_the_classes():
    # x2 and x3 both single out a, and only x4 tells b from c.
    points = [[0, 9, 9, 0.5], [0, 0, 0, 0], [0, 0, 0, 1]]
    document = {"kind": "distance", "prototypes": points, "labels": list("abc")}
    assert [facts(document)[side]["name"] for side in "xy"] == ["x2", "x4"]
    assert facts(document, y="x4")["x"]["name"] == "x2"
    assert facts(document, hold={"x2": 1})["x"]["name"] == "x3"
    assert [facts(two_class([0, 5, 0.1, -7, 1]))[side]["name"] for side in "xy"] == ["x2", "x4"]


@pytest.mark.parametrize(
    "likelihood",
    [{"type": "given"}, {"type": "multinomial", "probabilities": [[0.3, 0.7], [0.6, 0.4]]}],
)
def test_likelihoods_and_counts_start_at_zero(likelihood):
    found = facts({"kind": "bayes", "classes": ["a", "b"], "likelihood": likelihood})
    assert found["x"]["range"][0] == found["y"]["range"][0] == 0


@pytest.mark.parametrize(
    "fit",
    [
        "text",
        {"features": [1]},
        {"features": {"x1": None, "x2": {"min": "a", "max": [], "typical": True}}},
        {"features": {"x1": {"min": 5, "max": 5}, "x2": {"min": 9, "max": 1}}},
    ],
)
def test_metadata_of_any_shape_is_harmless(fit):
    assert facts({**REGIONS, "metadata": {"fit": fit}}) == facts(REGIONS)


def test_a_long_list_of_categories_is_cut_and_says_so():
    features = [{"name": "town", "categories": [f"town {i}" for i in range(80)]}]
    found = facts(two_class([1, -1] * 40 + [0], features=features))
    assert len(found["x"]["categories"]) == 30
    assert found["notes"] == ["town has 80 categories, of which these are the first 30."]


extreme = st.sampled_from([0, 1, -3, 1e9, 1e9 + 1e-6, 5e-324, 1e-300, 1e154, -1e300, 1.7e308])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["linear", "distance", "knn"]), st.integers(1, 3), st.data())
def test_extreme_numbers_still_give_a_plot(kind, width, data):
    rows = [[data.draw(extreme) for _ in range(width + (kind == "linear"))] for _ in range(3)]
    scale = data.draw(st.sampled_from([1, 1, 1e-200, 1e200]))
    document = {
        "linear": {"weights": rows, "classes": list("abc")},
        "distance": {"prototypes": rows, "labels": list("abc")},
        "knn": {"samples": rows, "labels": list("abc")},
    }[kind] | {"kind": kind, "features": [{"name": f"f{i}", "scale": scale} for i in range(width)]}
    picture = plot(Classifier(document), View(width=320))
    assert picture.facts["x"]["name"] in texts(picture.image)
    assert np.isfinite([*picture.facts["x"]["range"], *picture.facts["typical"]]).all()
    assert b"nan" not in picture.image.replace(b"dominant", b"")
