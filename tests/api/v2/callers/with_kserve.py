"""Run by test_real_clients.py in the clients' environment, with the server's address."""

import asyncio
import sys

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

URL = sys.argv[1]


def tensor(name, datatype, array, binary=True):
    made = InferInput(name, list(array.shape), datatype)
    made.set_data_from_numpy(array, binary_data=binary)
    return made


async def main():
    client = InferenceRESTClient(RESTConfig(protocol="v2"))

    async def infer(model, *inputs, **more):
        answer = await client.infer(URL, InferRequest("any", list(inputs), **more), model)
        return {output.name: output.as_numpy().tolist() for output in answer.outputs}

    assert await client.is_server_live(URL)
    assert await client.is_server_ready(URL)
    assert await client.is_model_ready(URL, "regions")
    assert not await client.is_model_ready(URL, "absent")

    for binary in (True, False):
        rows = tensor("x", "FP32", np.array([[6, 5], [3, 4]], np.float32), binary)
        found = await infer("regions", rows)
        assert found["label"] == ["W2", ""]
        assert found["scores"] == [[-1, 6, -4], [1, 2, -3]]
        assert (await infer("regions/versions/1", rows))["label"] == ["W2", "W2"]

        sky = tensor("sky", "BYTES", np.array(["sun", "rain", "sun"], object), binary)
        temp = tensor("temp", "FP64", np.array([20, 20, np.nan]), binary)
        found = await infer("walk", sky, temp, parameters={"binary_data_output": True})
        assert found["label"] == ["go", "stay é", ""]

    try:
        await infer("regions", tensor("x", "FP64", np.ones((1, 3))))
    except httpx.HTTPStatusError as error:
        print(error)
    await client.close()


asyncio.run(main())
