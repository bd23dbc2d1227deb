"""GET /models/{name}/report."""

import pytest

from decisor.api.report_schemas import StoredReport
from decisor.api.routes.learning import Fitted
from tests.support.app import serving

ADMIN, CLASSIFY = "a" * 32, "c" * 32
ROWS = [
    {"pay": None if n == 3 else 71234.5 + n % 7 + 50 * (n % 2), "town": "Secretville", "y": n % 2}
    for n in range(12)
]
FIT = {"samples": ROWS, "label": "y", "method": "centroid"}


@pytest.fixture(scope="module")
def http(tmp_path_factory, new_database):
    keys = {"admin_keys": [ADMIN], "classify_keys": [CLASSIFY]}
    with serving(tmp_path_factory.mktemp("reports"), database=new_database(), **keys) as client:
        client.headers["authorization"] = f"Bearer {ADMIN}"
        yield client


def fit(http, name, **changes):
    return http.post(f"/models/{name}/fit", json=FIT | changes).raise_for_status().json()


def test_each_version_keeps_what_its_fit_answered(http):
    first = fit(http, "kept", method="lda", loss={"1": {"0": 3}})
    second = fit(http, "kept", method="qda", folds=0)
    for fitted, query in ((first, {"version": 1}), (second, {})):
        Fitted.model_validate(fitted)
        stored = http.get("/models/kept/report", params=query).json()
        StoredReport.model_validate(stored)
        assert stored.pop("model") == "kept"
        assert stored == {key: fitted[key] for key in stored}
    assert second["report"] is None
    loss = [[0, 1], [3, 0]]
    assert second["options"] == {"label": "y", "method": "qda", "folds": 0, "loss": loss}


def test_the_digest_follows_the_data_and_not_its_format(http):
    digest = fit(http, "digest")["data_digest"]
    lines = "".join(f"{row['pay'] or ''},{row['town']},{row['y']}\n" for row in ROWS)
    answer = http.post(
        "/models/digest/fit?label=y&method=lda",
        content="pay,town,y\n" + lines,
        headers={"content-type": "text/csv"},
    )
    assert answer.json()["data_digest"] == digest
    for change in ({"pay": 1}, {"town": "Other"}, {"y": 1}):
        assert fit(http, "digest", samples=[ROWS[0] | change, *ROWS[1:]])["data_digest"] != digest
    renamed = [row | {"town": "Other"} for row in ROWS]
    assert fit(http, "digest", samples=renamed)["data_digest"] != digest


def test_only_a_fitted_model_has_a_report(http):
    fitted = fit(http, "changed")
    fit(http, "changed", live=False)  # none of the others comes from it
    http.patch("/models/changed", json={"metric": "manhattan"}).raise_for_status()
    http.post("/models/changed/examples", json={"samples": ROWS, "label": "y"}).raise_for_status()
    http.put(
        "/models/changed", json=http.get("/models/changed?version=1").json()
    ).raise_for_status()
    for version in (3, 4, 5):
        answer = http.get("/models/changed/report", params={"version": version})
        assert (answer.status_code, answer.json()["code"]) == (404, "no_report")
        assert "made version 1." in answer.json()["detail"]
    http.post("/models/changed/rollback", json={"version": 1}).raise_for_status()
    assert http.get("/models/changed/report").json()["report"] == fitted["report"]


def test_a_classify_key_reads_the_figures_and_no_training_value(http):
    fitted = fit(http, "private", features=["pay", {"name": "town", "fill": "Secretville"}])
    assert "712" in str(fitted["notes"])
    assert fitted["report"]["coverage"]
    answer = http.get("/models/private/report", headers={"authorization": f"Bearer {CLASSIFY}"})
    stored = StoredReport.model_validate(answer.json())
    assert stored.report.accuracy == fitted["report"]["accuracy"]
    assert (stored.report.coverage, stored.options, stored.data_digest) == ([], None, None)
    assert stored.notes == fitted["warnings"]
    assert "Secretville" not in answer.text
