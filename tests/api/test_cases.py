"""Every case with a known answer, stored and classified over HTTP."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.http import ok, problem
from tests.support.worked import check_decisions

FILES = sorted((Path(__file__).parents[1] / "cases").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_bytes()) if "model" in case]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(api, name, case):
    expect = case["expect"]
    stored = api.put(f"/models/{name}", json=case["model"])
    if "refused" in expect:
        problem(stored, expect["refused"])
        problem(api.get(f"/models/{name}"), 404)
        return
    ok(stored, 201)
    answer = ok(api.post("/classify", json={"model": name, **case["request"]}))

    check_decisions(answer["labels"], answer["undecided"], expect)
    for key in {"scores", "probabilities"} & expect.keys():
        got, right = (np.array(each[key], dtype=float) for each in (answer, expect))
        np.testing.assert_allclose(got, right, rtol=1e-6, atol=1e-12)
