"""The cases with known answers, through the library."""

import json

import numpy as np
import pytest

from decisor import Classifier, DecisorError
from tests.support.needs import ROOT
from tests.support.worked import check_decisions

CASES = [
    case
    for file in sorted((ROOT / "tests" / "cases").glob("*.json"))
    for case in json.loads(file.read_text())
    if "model" in case
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("copies", [1, 300])
def test_case(case, copies):
    expect = case["expect"]
    if "refused" in expect:
        with pytest.raises(DecisorError) as refusal:
            Classifier(case["model"])
        assert (refusal.value.status, refusal.value.code) == (expect["refused"], "invalid_model")
        return

    request = case["request"] | {"samples": case["request"]["samples"] * copies}
    whole = Classifier(case["model"]).classify(**request)
    for result in whole.split([len(expect["labels"])] * copies):
        check_decisions(result.labels, result.undecided, expect)
    for name in {"scores", "probabilities"} & set(expect):
        np.testing.assert_allclose(getattr(whole, name), expect[name] * copies, rtol=1e-6)


@pytest.mark.parametrize("case", [case for case in CASES if "or_undecided" in case["expect"]])
def test_abstaining_on_every_row_fails_a_case(case):
    rows = range(len(case["expect"]["labels"]))
    with pytest.raises(AssertionError):
        check_decisions([None for _ in rows], [{"row": row} for row in rows], case["expect"])
