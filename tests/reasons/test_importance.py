"""Importance in a fit's report."""

import numpy as np
import pytest

from tests.support.records import succeeded


def table(rows=300):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    labels = np.where(2 * x[:, 1] + x[:, 2] + random.normal(0, 0.3, rows) > 0, "yes", "no")
    records = [dict(zip(("noise", "strong", "weak"), row, strict=True)) for row in x.tolist()]
    return records, labels.tolist()


@pytest.mark.parametrize("method", ["lda", "knn", "boosting", "centroid"])
def test_features_rank_as_the_data_was_made(method, http):
    records, labels = table()
    body = {"samples": records, "labels": labels, "method": method, "folds": 3}
    ranked = succeeded(http.post(f"/models/rank-{method}/fit", json=body))["report"]["importance"]
    assert [each["feature"] for each in ranked] == ["strong", "weak", "noise"]
    assert sum(each["importance"] for each in ranked) == pytest.approx(1, abs=1e-5)
    assert ranked[2]["importance"] < 0.05
    assert http.get(f"/models/rank-{method}/report").json()["report"]["importance"] == ranked


def test_a_text_is_one_feature(http):
    records, labels = table(120)
    for at, (record, label) in enumerate(zip(records, labels, strict=True)):
        record |= {"strong": 0.0, "note": f"we would say {label} to offer {at}"}
    body = {"samples": records, "labels": labels, "method": "logistic", "types": {"note": "text"}}
    ranked = succeeded(http.post("/models/rank-text/fit", json=body))["report"]["importance"]
    assert ranked[0]["feature"] == "note"
