import gzip
import json
import math
import zlib

import pytest

from tests.support.tensors import CODES, LENGTH, framed, in_binary, in_json, outputs, tensor
from tests.support.worked import REGIONS, points, region, region_scores

INFER, WALK = "/v2/models/regions/infer", "/v2/models/walk/infer"
X = tensor("x", "FP64", [2, 2], [6, 5, 3, 4])
TEMP = tensor("temp", "FP64", [2], [20, 20])
SKY = tensor("sky", "BYTES", [2], ["sun", "rain"])
either = pytest.mark.parametrize("wire", [in_json, in_binary])


def test_the_whole_answer(v2):
    response = v2.post(INFER, **in_json([X], id="r7", model_name="other"))
    assert response.headers["content-type"] == "application/json"
    assert response.json() == {
        "id": "r7",
        "model_name": "regions",
        "model_version": "2",
        "outputs": [
            tensor("label", "BYTES", [2], ["W2", ""]),
            tensor("reason", "BYTES", [2], ["", "ambiguous"]),
            tensor("scores", "FP64", [2, 3], [-1, 6, -4, 1, 2, -3]),
        ],
    }


def test_an_earlier_version(v2):
    response = v2.post("/v2/models/regions/versions/1/infer", **in_json([X]))
    assert (response.json()["model_version"], outputs(response)["label"]) == ("1", ["W2", "W2"])


@either
@pytest.mark.parametrize("binary_output", [False, True])
@pytest.mark.parametrize("count", [0, 1, 700, 50_000])
def test_batches_as_a_matrix_and_by_feature(v2, wire, binary_output, count):
    rows = points(count)
    matrix = [tensor("any", "FP64", [count, 2], [cell for row in rows for cell in row])]
    by_feature = [
        tensor("x2", "INT64", [count], [y for _, y in rows]),
        tensor("x1", "FP32", [count, 1], [x for x, _ in rows]),
    ]
    for inputs in (matrix, by_feature):
        request = wire(inputs, parameters={"binary_data_output": binary_output})
        response = v2.post(INFER, **request)
        assert (LENGTH in response.headers) == binary_output
        found = outputs(response)
        assert found["label"] == [region(*row) or "" for row in rows]
        assert found["scores"] == [score for row in rows for score in region_scores(*row)]


@pytest.mark.parametrize("count", [2, 700])
def test_nested_data(v2, count):
    rows = points(count)
    found = outputs(v2.post(INFER, **in_json([tensor("x", "FP64", [count, 2], rows)])))
    assert found["label"] == [region(*row) or "" for row in rows]


@pytest.mark.parametrize("datatype", [*list(CODES)[1:], "BF16"])
def test_every_numeric_datatype(v2, datatype):
    x = 120 if datatype.startswith("U") else -120
    found = outputs(v2.post(INFER, **in_binary([tensor("x", datatype, [1, 2], [x, 3])])))
    assert found["scores"] == region_scores(x, 3)


@either
def test_booleans_count_as_0_and_1(v2, wire):
    found = outputs(v2.post(INFER, **wire([tensor("x", "BOOL", [1, 2], [True, False])])))
    assert found["scores"] == region_scores(1, 0)


@either
def test_text_gaps_and_probabilities(v2, wire):
    sky = tensor("sky", "BYTES", [5, 1], ["sun", "rain", "", "NaN", "sun"])
    temp = tensor("temp", "FP64", [5, 1], [20, 20, 20, 20, math.nan])  # a bare NaN in JSON
    found = outputs(v2.post(WALK, **wire([sky, temp], parameters={"binary_data_output": True})))
    assert found["label"] == ["go", "stay é", "", "", ""]
    assert found["reason"] == ["", "", "missing_value", "unknown_category", "missing_value"]
    assert found["probabilities"][0] == pytest.approx(1 / (1 + math.exp(-5)))


@either
def test_one_text_matrix_holds_numbers_and_categories(v2, wire):
    mixed = tensor("x", "BYTES", [3, 2], ["20.5", "sun", "20.5", "rain", "nan", "sun"])
    assert outputs(v2.post(WALK, **wire([mixed])))["label"] == ["go", "stay é", ""]


@either
@pytest.mark.parametrize(
    ("classes", "texts"), [([7, 8], ["7", "8"]), ([True, False], ["true", "false"])]
)
def test_large_integer_categories_and_labels_that_are_not_text(v2, name, wire, classes, texts):
    codes = [2**60, 2**60 + 1]
    model = {"kind": "linear", "classes": classes, "weights": [[1, 0, 0], [0, 1, 0]]}
    features = [{"name": "code", "categories": codes}]
    v2.put(f"/models/{name}", json={**model, "features": features}).raise_for_status()
    request = wire([tensor("code", "INT64", [400], codes * 200)])
    assert outputs(v2.post(f"/v2/models/{name}/infer", **request))["label"] == texts * 200


def test_outputs_come_as_asked(v2):
    asked = [{"name": "scores", "parameters": {"binary_data": False}}, {"name": "label"}]
    response = v2.post(
        INFER, **in_json([X], outputs=asked, parameters={"binary_data_output": True})
    )
    assert list(outputs(response)) == ["scores", "label"]
    assert response.content[int(response.headers[LENGTH]) :] == b"\2\0\0\0W2\0\0\0\0"


def test_options_as_parameters(v2):
    parameters = {"loss": "[[0, 1000], [1, 0]]", "priority": 3}
    response = v2.post(WALK, **in_json([TEMP, SKY], parameters=parameters))
    assert outputs(response)["label"] == ["go", "go"]
    response = v2.post(INFER, **in_json([X], parameters={"resolve": True}))
    assert outputs(response)["label"] == ["W2", "W2"]


@pytest.mark.parametrize(
    ("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_compression_both_ways(v2, coding, compress):
    request = in_binary([tensor("x", "FP64", [500, 2], [6, 5] * 500)])
    headers = request["headers"] | {"Content-Encoding": coding, "Accept-Encoding": coding}
    response = v2.post(INFER, content=compress(request["content"]), headers=headers)
    assert response.headers["content-encoding"] == coding
    assert outputs(response)["label"] == ["W2"] * 500


def sized(size, datatype="FP64"):
    described = {"name": "x", "datatype": datatype, "shape": [1, 2]}
    return {"inputs": [{**described, "parameters": {"binary_data_size": size}}]}


@pytest.mark.parametrize(
    ("path", "request_", "message"),
    [
        (INFER, {"content": "[1]"}, "JSON object"),
        (INFER, {"content": "{"}, "not valid"),
        (INFER, in_json([]), "must list a tensor"),
        (INFER, in_json([X], id=7), "`id` must be a string"),
        (INFER, in_json([X, X]), "'x' twice"),
        (INFER, in_json([{**X, "datatype": "FLOAT"}]), "Use one of BOOL"),
        (INFER, in_json([{**X, "shape": [-1, 2]}]), "`shape`"),
        (INFER, in_json([{**X, "shape": [3, 2]}]), "must be 6 elements"),
        (INFER, in_json([{**X, "shape": [4]}]), "[rows, 2]"),
        (INFER, in_json([{**X, "shape": [1, 4]}]), "[rows, 2]"),
        (INFER, in_json([{**X, "shape": [10**9, 0], "data": []}]), "rows"),
        (INFER, in_json([{**X, "data": [[6, 5, 3], [4]]}]), "nested like the shape"),
        (INFER, in_json([{**X, "data": [6, 5, [3], 4]}]), "Row 1"),
        (INFER, in_json([{**X, "data": [6, 5, 3, "4"]}]), "'4' is text"),
        (INFER, in_json([{**X, "data": [6, 5, 3, math.inf]}]), "Infinity"),
        (INFER, in_binary([{**X, "data": [6, 5, 3, math.inf]}]), "Row 1"),
        (INFER, in_json([X], outputs=[{"name": "probabilities"}]), "are label, reason, scores"),
        (
            INFER,
            in_json([X], outputs=[{"name": "scores", "parameters": {"classification": 2}}]),
            "`classification` is not supported",
        ),
        (INFER, in_json([X], parameters={"loss": "["}), "loss"),
        (INFER, {**in_binary([X]), "headers": {LENGTH: "9999"}}, LENGTH),
        (INFER, {**in_binary([X]), "headers": {LENGTH: "0"}}, LENGTH),
        (INFER, framed(sized(16), bytes(15)), "15 bytes are left"),
        (INFER, framed(sized(16), bytes(17)), "1 bytes follow"),
        (INFER, framed(sized(8), bytes(8)), "need 16 bytes"),
        (INFER, framed(sized(2, "BOOL"), b"\1\2"), "0 or 1"),
        (INFER, framed(sized(8, "BYTES"), b"\xff" * 8), "UTF-8"),
        (INFER, framed(sized(8, "BYTES"), b"\x7f" * 8), "2 BYTES elements"),
        (WALK, in_json([TEMP]), "No input is named 'sky'"),
        (WALK, in_json([TEMP, tensor("sky", "BYTES", [1], ["sun"])]), "[2] or [2, 1]"),
    ],
)
def test_bad_requests_say_what_to_change(v2, path, request_, message):
    response = v2.post(path, **request_)
    assert response.status_code in (400, 413)
    assert response.headers["content-type"] == "application/json"
    assert message in response.json()["error"]


def test_an_input_that_is_no_feature_is_ignored(v2):
    wind = tensor("wind", "FP64", [3, 2], [0] * 6)
    answer = v2.post(WALK, **in_json([wind, SKY, TEMP]))
    assert answer.status_code == 200
    assert answer.json() == v2.post(WALK, **in_json([TEMP, SKY])).json()


def test_a_write_is_served_at_once(v2, name):
    for version in ("1", "2"):
        v2.put(f"/models/{name}", json=REGIONS)
        assert (
            v2.post(f"/v2/models/{name}/infer", **in_json([X])).json()["model_version"] == version
        )


def test_base64_content_is_decoded(v2):
    colour = {"name": "colour", "categories": ["red", "blue"]}
    model = {"kind": "linear", "classes": ["a", "b"], "rule": "two_class", "features": [colour]}
    v2.put("/models/colours", json={**model, "weights": [[1, -1, 0]]}).raise_for_status()

    def infer(*data):
        tensor = {"name": "colour", "shape": [len(data)], "datatype": "BYTES", "data": data}
        tensor["parameters"] = {"content_type": "base64"}
        return v2.post("/v2/models/colours/infer", json={"inputs": [tensor]})

    assert infer("cmVk", "Ymx1ZQ==", None).json()["outputs"][0]["data"] == ["a", "b", ""]
    for bad in "red", "/w==", 7:
        refused = infer(bad)
        assert (refused.status_code, refused.json()["code"]) == (400, "malformed_body")

    for data, own in ("Ymx1ZQ==", {}), ("blue", {"content_type": "str"}):
        tensor = {"name": "colour", "shape": [1], "datatype": "BYTES", "data": [data]}
        request = {"inputs": [tensor | {"parameters": own}]}
        request["parameters"] = {"content_type": "base64"}
        answer = v2.post("/v2/models/colours/infer", json=request)
        assert answer.json()["outputs"][0]["data"] == ["b"]


@either
def test_top_lists_the_most_probable_classes_as_rest_does(v2, wire):
    rest = v2.post("/models/walk/classify", json={"samples": [[20, "sun"], [20, "rain"]], "top": 1})
    request = wire([TEMP, SKY], outputs=[{"name": "label"}], parameters={"top": 1})
    answer = outputs(v2.post(WALK, **request))
    assert list(answer) == ["label", "top"]
    assert list(map(json.loads, answer["top"])) == rest.json()["top"]


@pytest.mark.parametrize("top", [0, "2", True, None])
def test_a_bad_top_is_refused(v2, top):
    request = in_json([TEMP, SKY], outputs=[{"name": "top"}], parameters={"top": top})
    assert "top must be a whole number" in v2.post(WALK, **request).json()["error"]
