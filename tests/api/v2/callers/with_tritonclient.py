"""Run by test_real_clients.py in the clients' environment, with the server's address."""

import sys

import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

client = InferenceServerClient(sys.argv[1].removeprefix("http://"))


def tensor(name, array, binary=True):
    made = InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary_data=binary)


def texts(result, name):
    return [each.decode() if isinstance(each, bytes) else each for each in result.as_numpy(name)]


assert client.is_server_live()
assert client.is_server_ready()
assert client.is_model_ready("regions", "1")
assert not client.is_model_ready("absent")
assert client.get_server_metadata()["name"] == "decisor"
assert client.get_model_metadata("regions")["inputs"][0]["shape"] == [-1, 2]
assert client.get_model_config("walk")["input"][0]["name"] == "temp"
assert [model["name"] for model in client.get_model_repository_index()] == ["regions", "walk"]

rows = np.array([[6, 5], [3, 4]] * 300)
for binary in (True, False):
    for dtype in (np.float64, np.float32, np.int32, np.uint8):
        result = client.infer("regions", [tensor("x", rows.astype(dtype), binary)], request_id="r")
        assert texts(result, "label") == ["W2", ""] * 300
        assert result.as_numpy("scores").tolist() == [[-1, 6, -4], [1, 2, -3]] * 300
        assert result.get_response()["id"] == "r"

    sky = np.array(["sun", "rain", "sun"], dtype=object)
    inputs = [tensor("sky", sky, binary), tensor("temp", np.array([20, 20, np.nan]), binary)]
    asked = [InferRequestedOutput(name, binary) for name in ("label", "reason", "probabilities")]
    result = client.infer("walk", inputs, outputs=asked)
    assert texts(result, "label") == ["go", "stay é", ""]
    assert texts(result, "reason") == ["", "", "missing_value"]
    assert result.as_numpy("probabilities").shape == (3, 2)

    result = client.infer("regions", [tensor("x", np.empty((0, 2)), binary)])
    assert result.as_numpy("scores").shape == (0, 3)

for coding in ("gzip", "deflate"):
    result = client.infer(
        "regions",
        [tensor("x", rows)],
        model_version="1",
        request_compression_algorithm=coding,
        response_compression_algorithm=coding,
    )
    assert texts(result, "label") == ["W2"] * 600

pending = client.async_infer("regions", [tensor("x", rows)], parameters={"resolve": True})
assert texts(pending.get_result(), "label") == ["W2"] * 600

try:
    client.infer("regions", [tensor("x", np.ones((1, 3)))])
except InferenceServerException as error:
    print(error)
client.close()
