import json

import pytest

from tests.support.app import serving
from tests.support.tensors import in_json, tensor
from tests.support.worked import REGIONS


def test_the_server(v2):
    assert v2.get("/v2/health/live").json() == {"live": True}
    assert v2.get("/v2/health/ready").json() == {"live": True, "ready": True}
    assert v2.get("/v2").json() == v2.get("/v2/").json()
    assert "binary_tensor_data" in v2.get("/v2").json()["extensions"]
    assert v2.get("/v2/models").json() == {"models": ["regions", "walk"]}


@pytest.mark.parametrize("body", ["", '{"ready": true}'])
def test_the_index(v2, body):
    assert v2.post("/v2/repository/index", content=body).json() == [
        {"name": "regions", "version": "2", "state": "READY", "reason": ""},
        {"name": "walk", "version": "1", "state": "READY", "reason": ""},
    ]


def test_named_features_are_inputs(v2):
    walk = v2.get("/v2/models/walk").json()
    assert [tuple(each.values()) for each in walk["inputs"] + walk["outputs"]] == [
        ("temp", "FP64", [-1]),
        ("sky", "BYTES", [-1]),
        ("label", "BYTES", [-1]),
        ("reason", "BYTES", [-1]),
        ("probabilities", "FP64", [-1, 2]),
        ("scores", "FP64", [-1, 2]),
    ]
    assert json.loads(walk["properties"]["classes"]) == ["go", "stay é"]
    config = v2.get("/v2/models/walk/config").json()
    assert config["input"][1] == {"name": "sky", "data_type": "TYPE_STRING", "dims": [-1]}


def test_unnamed_features_are_one_matrix(v2):
    regions = v2.get("/v2/models/regions/versions/1").json()
    assert regions["inputs"] == [{"name": "samples", "datatype": "FP64", "shape": [-1, 2]}]
    assert regions["versions"] == ["1", "2"]
    assert v2.get("/v2/models/regions/versions/1/ready").json() == {
        "name": "regions",
        "ready": True,
    }


@pytest.mark.parametrize("ending", ["", "/ready", "/config"])
@pytest.mark.parametrize(
    "model", ["absent", *(f"walk/versions/{v}" for v in (0, 2, "x", "9" * 5000))]
)
def test_what_is_not_there(v2, model, ending):
    response = v2.get(f"/v2/models/{model}{ending}")
    assert response.status_code == 404
    assert isinstance(response.json()["error"], str)


def test_only_health_needs_no_key(tmp_path, new_database):
    request = in_json([tensor("x", "FP64", [1, 2], [6, 5])])
    calls = [("POST", "/v2/models/m/infer"), ("POST", "/v2/repository/index")]
    calls += [("GET", "/v2" + end) for end in ("", "/", "/models", "/models/m", "/models/m/ready")]
    with serving(
        tmp_path, database=new_database(), admin_keys="boss", classify_keys="reader"
    ) as http:
        http.put("/models/m", json=REGIONS, headers={"Authorization": "Bearer boss"})
        assert http.get("/v2/health/ready").status_code == 200
        for method, path in calls:
            refused = http.request(method, path, **request)
            assert (refused.status_code, "error" in refused.json()) == (401, True)
            key = {"Authorization": "Bearer reader"}
            assert http.request(method, path, headers=key, **request).status_code == 200
