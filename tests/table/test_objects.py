from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits
from decisor.table import Lookup, as_labels, as_matrix, as_table
from tests.support.tables import contents, spelled_out


def numbers(samples):
    table = as_table(samples)
    return table.numbers(range(table.width))


@pytest.mark.parametrize(
    "samples",
    [
        [[1, 2.5], [None, 4]],
        ((1, 2.5), (float("nan"), 4)),
        [np.array([1, 2.5]), np.array([np.nan, 4])],
        [[np.int8(1), Decimal("2.5")], [None, np.float16(4)]],
        [{"a": 1, "b": 2.5}, {"b": 4}],
        [defaultdict(int, a=1, b=2.5), defaultdict(int, b=4)],
        np.array([[1, 2.5], [np.nan, 4]], dtype=">f4"),
        np.array([[1, 2.5], [None, 4]], dtype=object),
        np.ma.masked_equal([[1, 2.5], [9, 4]], 9),
        np.array([(1, 2.5), (np.nan, 4)], dtype=[("a", "f8"), ("b", "f4")]),
        scipy.sparse.csr_array([[1, 2.5], [np.nan, 4]]),
        pd.DataFrame({"a": [1, np.nan], "b": [2.5, 4]}),
        pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": [2.5, 4]}),
    ],
)
def test_every_container_gives_the_same_numbers(samples):
    np.testing.assert_array_equal(numbers(samples), [[1, 2.5], [np.nan, 4]])


def test_a_float_array_is_not_copied():
    array = np.ones((3, 2))
    assert numbers(array) is array


@pytest.mark.parametrize(
    ("samples", "pointer", "words"),
    [
        ([1, 2], "/samples", "[[5.1, 3.5]]"),
        (np.ones(2), "/samples", "reshape"),
        (np.ones((2, 2, 2)), "/samples", "Flatten"),
        ("12", "/samples", "not a list"),
        ({"a": [1]}, "/samples", "not a list"),
        ([[1, 2, 3], [4]], "/samples/1", "1 value, but row 0 has 3"),
        ([[1], {"a": 1}], "/samples/1", "same shape"),
        ([[1], None], "/samples/1", "same shape"),
        ([[[1], [2]]], "/samples/0/0", "nested"),
        ([[1, 2], [3, True]], "/samples/1/1", "boolean"),
        ([[1, "2"]], "/samples/0/1", "without quotes"),
        ([{"a/b": "2", "c": 1}], "/samples/0/a~1b", "without quotes"),
        ([[1, 10**400]], "/samples/0/1", "too large"),
        ([[1], [float("inf")]], "/samples/1/0", "infinite"),
        (np.array([[1, 2], [-np.inf, 1]]), "/samples/1/0", "infinite"),
        (np.array([[1j]]), "/samples/0/0", "not a number"),
        (np.array([["1x"]]), "/samples/0/0", "not a plain number"),
    ],
)
def test_bad_samples_are_refused_at_their_place(samples, pointer, words):
    with pytest.raises(InvalidError) as refusal:
        numbers(samples)
    assert refusal.value.errors[0]["pointer"] == pointer
    assert words in refusal.value.detail


def test_keys_that_are_not_asked_for_may_hold_anything():
    table = as_table([{"a": 1, "extra": {"deep": [1]}}, {"a": 2, "other": object()}])
    assert table.numbers(table.match(["a"])).tolist() == [[1], [2]]


def test_a_data_frame_keeps_its_types():
    frame = pd.DataFrame(
        {"n": [1, 2], "t": ["a", None], "c": pd.Categorical(["x", "y"]), "b": [True, False]}
    )
    expected = {"n": [1, 2], "t": ["a", None], "c": ["x", "y"], "b": [True, False]}
    assert contents(as_table(frame)) == expected


@pytest.mark.parametrize(
    ("cells", "numeric"),
    [([1, "x"], True), (["1.5", "2"], True), (["01", "02"], False), ([True, None], False)],
)
def test_what_a_column_is_meant_to_be(cells, numeric):
    assert as_table([[cell] for cell in cells]).is_numeric(0) is numeric


def test_categories_match_by_value_and_then_by_spelling():
    table = as_table([[1], [1.0], [True], ["1"], ["01"], [None], ["NA"], [2**53 + 1], [2**53]])
    assert table.codes(0, [1, 2**53 + 1]).tolist() == [0, 0, -2, 0, -2, -1, -2, 1, -2]


@pytest.mark.parametrize("odd", ["a", "z", "", None, True])
def test_several_columns_are_coded_as_each_is(odd):
    lookups = [Lookup([2, 1]), Lookup(["b", "a"])]
    for samples in ([[1, "a"], [2, odd]], [{"n": 1, "t": odd}, {"n": odd}]):
        table = as_table(samples)
        expected = [table.codes(0, [2, 1]).tolist(), table.codes(1, ["b", "a"]).tolist()]
        assert table.code_columns([0, 1], lookups).tolist() == expected


@pytest.mark.parametrize(("value", "code"), [(2, 0), (3, -2), (1.5, -2), (np.nan, -1)])
def test_columns_of_an_array_as_categories(value, code):
    table = as_table(np.array([[1, 7], [value, 8]]))
    codes = table.code_columns([1, 0], [Lookup([7, 8]), Lookup([2, 1])])
    assert codes.tolist() == [[0, 1], [1, code]]


def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(InvalidError, match="surrogate"):
        as_table([["\ud800"]]).categories(0)


def test_labels_are_sorted_and_keep_their_type():
    assert as_labels([10, 9.0, None]).levels == [9, 10]
    assert as_labels(np.array([True, False])).levels == [False, True]
    assert as_labels(pd.Series(["1", "01"])).levels == ["01", "1"]
    added = as_labels(["z", "b", "a", "c"], ["c", "b"])
    assert (added.levels, spelled_out(added)) == (["c", "b", "a", "z"], ["z", "b", "a", "c"])


@pytest.mark.parametrize("labels", [[1, "a"], [1, True], [1, 1.5], ["a", ["b"]]])
def test_labels_of_two_types_are_refused(labels):
    with pytest.raises(InvalidError) as refusal:
        as_labels(labels)
    assert refusal.value.errors[0]["pointer"] == "/labels/1"


@pytest.mark.parametrize("limits", [Limits(rows=2), Limits(cells=500), Limits(features=50)])
def test_limits(limits):
    with pytest.raises(LimitError):
        as_table(np.ones((3, 200)), limits)


def test_a_matrix_of_any_depth():
    cube = np.arange(24.0).reshape(2, 3, 4)
    for given in (cube, cube.tolist(), list(cube), cube.astype(int)):
        np.testing.assert_array_equal(as_matrix(given), cube, strict=True)


@pytest.mark.parametrize(
    ("value", "pointer"),
    [
        (5, "/w"),
        ([[1, 2], [3]], "/w/1"),
        ([[1, 2], 3], "/w/1"),
        ([[1, 2], [3, [4]]], "/w/1/1"),
        ([[1, True]], "/w/0/1"),
        ([[1, "2"]], "/w/0/1"),
        ([[1, None]], "/w/0/1"),
        ([[1, float("nan")]], "/w/0/1"),
        ([[10**400]], "/w/0/0"),
        (np.array([[True]]), "/w/0/0"),
    ],
)
def test_a_matrix_holds_only_finite_numbers(value, pointer):
    with pytest.raises(InvalidError) as refusal:
        as_matrix(value, "/w")
    assert refusal.value.errors[0]["pointer"] == pointer
