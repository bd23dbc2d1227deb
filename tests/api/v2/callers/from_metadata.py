"""Prints tritonclient's label for each row of a CSV file, knowing only the model's metadata."""

import sys

import pandas as pd
from tritonclient.http import InferenceServerClient, InferInput
from tritonclient.utils import triton_to_np_dtype

address, model, file = sys.argv[1:]
client = InferenceServerClient(address.removeprefix("http://"))
frame, inputs = pd.read_csv(file), []
for each in client.get_model_metadata(model)["inputs"]:
    column = frame[each["name"]].fillna("") if each["datatype"] == "BYTES" else frame[each["name"]]
    tensor = InferInput(each["name"], [len(frame)], each["datatype"])
    inputs.append(tensor.set_data_from_numpy(column.to_numpy(triton_to_np_dtype(each["datatype"]))))
print(*map(bytes.decode, client.infer(model, inputs).as_numpy("label")), sep="\n")
client.close()
