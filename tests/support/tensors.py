"""Open Inference Protocol messages, made and read with the standard library alone."""

import json
import struct

LENGTH = "Inference-Header-Content-Length"
CODES = {
    "BOOL": "?",
    **{f"INT{8 << n}": code for n, code in enumerate("bhiq")},
    **{f"UINT{8 << n}": code for n, code in enumerate("BHIQ")},
    **{f"FP{16 << n}": code for n, code in enumerate("efd")},
}


def tensor(name, datatype, shape, data):
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def packed(datatype, data):
    if datatype == "BYTES":
        return b"".join(struct.pack("<I", len(raw)) + raw for raw in map(str.encode, data))
    if datatype == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in data)
    return struct.pack(f"<{len(data)}{CODES[datatype]}", *data)


def framed(request, tail=b""):
    """The keywords with which httpx posts JSON followed by bytes."""
    head = json.dumps(request).encode()
    return {"content": head + tail, "headers": {LENGTH: str(len(head))}}


def in_binary(inputs, **more):
    described, tail = [], b""
    for each in map(dict, inputs):
        block = packed(each["datatype"], each.pop("data"))
        described.append({**each, "parameters": {"binary_data_size": len(block)}})
        tail += block
    return framed({"inputs": described, **more}, tail)


def in_json(inputs, **more):
    return {"content": json.dumps({"inputs": inputs, **more})}


def outputs(response):
    """Each output's flat data, by name."""
    assert response.status_code == 200, response.text
    body = response.content
    at = int(response.headers.get(LENGTH, len(body)))
    found = {}
    for output in json.loads(body[:at])["outputs"]:
        data = found[output["name"]] = output.get("data", [])
        end = at + output.get("parameters", {}).get("binary_data_size", 0)
        while at < end:
            if output["datatype"] == "BYTES":
                size = 4 + int.from_bytes(body[at : at + 4], "little")
                data.append(body[at + 4 : at + size].decode())
            else:
                size = 8
                data += struct.unpack_from("<d", body, at)
            at += size
    assert at == len(body)
    return found
