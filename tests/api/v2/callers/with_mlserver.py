"""Run by test_real_clients.py in MLServer's environment, with the server's address."""

import sys

import httpx
import numpy as np
import pandas as pd
from mlserver.codecs import NumpyCodec, NumpyRequestCodec, PandasCodec
from mlserver.types import (
    InferenceResponse,
    MetadataModelResponse,
    MetadataServerResponse,
    RepositoryIndexResponse,
    RequestOutput,
)

http = httpx.Client(base_url=f"{sys.argv[1]}/v2", trust_env=False)


def post(model, request):
    return http.post(f"/models/{model}/infer", content=request.model_dump_json())


assert MetadataServerResponse(**http.get("").json()).name == "decisor"
assert MetadataModelResponse(**http.get("/models/walk").json()).inputs[1].name == "sky"
assert len(RepositoryIndexResponse(http.post("/repository/index", json={}).json())) == 2

request = NumpyRequestCodec.encode_request(np.array([[6, 5], [3, 4]]))
answer = InferenceResponse(**post("regions", request).json())
assert NumpyCodec.decode_output(answer.outputs[-1]).tolist() == [[-1, 6, -4], [1, 2, -3]]

sky = pd.Series(["sun", "rain", "sun"], dtype=object)
request = PandasCodec.encode_request(
    pd.DataFrame({"sky": sky, "temp": [20, 20, np.nan]}), use_bytes=False
)
request.outputs = [RequestOutput(name="label"), RequestOutput(name="reason")]
frame = PandasCodec.decode_response(InferenceResponse(**post("walk", request).json()))
assert frame.to_numpy().tolist() == [["go", ""], ["stay é", ""], ["", "missing_value"]]

print(post("regions", NumpyRequestCodec.encode_request(np.ones((1, 3)))).json()["error"])
