"""The cases with known answers, through the library."""

import json

import numpy as np
import pytest

from decisor import Classifier, DecisorError
from tests.support.needs import ROOT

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
        excused = {item["row"] for item in result.undecided if expect.get("or_undecided")}
        for row, (label, wanted) in enumerate(zip(result.labels, expect["labels"], strict=True)):
            assert row in excused or (label, type(label)) == (wanted, type(wanted))
        if "undecided" in expect:
            for item, wanted in zip(result.undecided, expect["undecided"], strict=True):
                assert item | wanted == item
    for name in {"scores", "probabilities"} & set(expect):
        np.testing.assert_allclose(getattr(whole, name), expect[name] * copies, rtol=1e-6)
