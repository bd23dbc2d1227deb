"""Drift against the textbook formula, and its false and missed alarms on made-up populations."""

import math

import numpy as np
import pytest
from scipy import stats

from decisor.classifier import Classifier
from decisor.features import drift, drift_loop
from decisor.features.drift import Profile, learn_profile
from decisor.table import as_table


def encoder_of(*features):
    document = {"kind": "linear", "classes": ["a", "b"], "rule": "two_class"}
    width = sum(len(f["categories"]) if isinstance(f, dict) else 1 for f in features)
    return Classifier(document | {"features": features, "weights": [[1] * (width + 1)]}).encoder


def compared(encoder, fitted, fresh):
    first, second = (encoder.read(as_table(rows), []) for rows in (fitted, fresh))
    profile = Profile(encoder, {"fit": {"profile": learn_profile(encoder, first)}})
    return profile.compare(profile.count(second))


def test_psi_and_shares_by_hand():
    encoder = encoder_of({"name": "plan", "categories": ["a", "b"]})
    fitted = [["a"]] * 80 + [["b"]] * 10 + [[None]] * 10
    (found,) = compared(encoder, fitted, [["a"]] * 50 + [["b"]] * 25 + [[None]] * 20 + [["c"]] * 5)
    pairs = [(0.8, 0.5), (0.1, 0.25), (0.1, 0.2), (0.005, 0.05)]  # half a row stands for none
    psi = sum((new - old) * math.log(new / old) for old, new in pairs)
    expected = {"feature": "plan", "missing": 0.2, "outside": 0.05, "drifted": True}
    assert found == expected | {"psi": pytest.approx(psi)}


def test_the_test_is_the_g_test():
    fitted, fresh = np.random.default_rng(0).integers(5, 30, (2, 1, drift.BINS))
    p = stats.chi2_contingency([fitted[0], fresh[0]], lambda_="log-likelihood").pvalue
    assert drift._surprise(fitted, fresh)[0] == pytest.approx(stats.norm.isf(p), rel=0.03)


def population(random, rows):
    draws = random.normal(size=rows), random.lognormal(0, 2, rows), random.poisson(0.3, rows)
    rare = random.random(rows) < 0.02
    gappy = np.where(random.random(rows) < 0.2, np.nan, random.random(rows))
    return np.column_stack([*draws, rare, gappy, np.ones(rows)])


@pytest.mark.parametrize("fitted", [40, 300, 8000])
def test_fresh_rows_of_the_same_population_raise_no_alarm(fitted):
    encoder, random = encoder_of(*"abcdef"), np.random.default_rng(fitted)
    alarms = sum(
        each["drifted"]
        for fresh in [1, 5, 30, 300, 3000] * 20
        for each in compared(encoder, population(random, fitted), population(random, fresh))
    )
    assert alarms <= 1


@pytest.mark.parametrize(
    ("column", "change", "rows"),
    [
        (0, lambda x: x * 100, 10),
        (0, lambda x: x + 0.7, 300),
        (1, lambda x: x / 100, 20),
        (3, lambda x: 1 - x, 10),
        (4, lambda x: x * np.nan, 20),
        (5, lambda x: x * 2, 10),
    ],
)
def test_a_changed_feature_is_named_and_no_other(column, change, rows):
    random = np.random.default_rng(0)
    fitted, fresh = population(random, 2000), population(random, rows)
    fresh[:, column] = change(fresh[:, column])
    found = compared(encoder_of(*"abcdef"), fitted, fresh)
    assert [each["drifted"] for each in found] == [at == column for at in range(6)]


def test_a_trivial_shift_is_no_drift_however_many_rows_show_it():
    random = np.random.default_rng(0)
    fitted, fresh = random.normal(size=(20_000, 1)), random.normal(0.1, size=(200_000, 1))
    assert compared(encoder_of("x"), fitted, fresh)[0]["drifted"] is False


def test_the_range_is_that_of_all_the_fitted_rows():
    rows = np.random.default_rng(0).normal(size=(20_000, 1))
    assert compared(encoder_of("x"), rows, rows)[0]["outside"] == 0


@pytest.mark.parametrize(
    "metadata", [None, {"fit": 1}, {"fit": {"profile": []}}, {"fit": {"profile": {"x": {"a": 1}}}}]
)
def test_metadata_without_a_usable_profile(metadata):
    encoder = encoder_of("x")
    profile = Profile(encoder, metadata)
    (found,) = profile.compare(profile.count(encoder.read(as_table([[1], [None]]), [])))
    assert found == {"feature": "x", "psi": None, "missing": 0.5, "outside": None, "drifted": None}


@pytest.mark.parametrize("loop", [None, drift_loop])
def test_values_on_and_beside_the_edges_are_counted_in_their_bins(loop):
    ranges = np.array([[0.0, -3.0], [9.0, -3.0]])
    edges = np.full((9, 2), math.inf)
    edges[:2, 0] = 2, 5
    first = [-5e-324, 0, 2, 2.1, 5, 9, 9.1, math.inf, -math.inf, math.nan]
    counts = drift._count(np.array([first, [-3] * 9 + [4]]).T, ranges, edges, loop)
    assert counts.tolist() == [[2, 2, 1, *[0] * 7, 4, 1], [9, *[0] * 9, 1, 0]]
