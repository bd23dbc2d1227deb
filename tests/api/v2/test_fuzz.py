"""Whatever arrives, the tensor parser gives the right values or a DecisorError below 500."""

import copy
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisor import Classifier, DecisorError
from decisor.api.v2 import json_part
from decisor.api.v2.inputs import to_table
from decisor.api.v2.request import is_raw_numbers, read_request
from decisor.formats import json_numbers
from decisor.limits import Limits
from tests.support.memory import traced
from tests.support.tensors import CODES, LENGTH, framed, in_binary, tensor
from tests.support.worked import REGIONS, WALK

ELEMENTS = {
    "BOOL": st.booleans(),
    "BYTES": st.text(max_size=5),
    **{f"FP{bits}": st.floats(width=bits, allow_nan=False) for bits in (16, 32, 64)},
    **{f"UINT{bits}": st.integers(0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **{
        f"INT{bits}": st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        for bits in (8, 16, 32, 64)
    },
}
COLUMNS = st.sampled_from(list(ELEMENTS)).flatmap(
    lambda datatype: st.tuples(st.just(datatype), st.lists(ELEMENTS[datatype], max_size=6))
)
SEEDS = [
    (REGIONS, [tensor("x", "FP32", [2, 2], [6, 5, 3, 4])]),
    (REGIONS, [tensor("x1", "BF16", [2], [6, 3]), tensor("x2", "BOOL", [2, 1], [True, False])]),
    (WALK, [tensor("sky", "BYTES", [2], ["sun", "é"]), tensor("temp", "FP16", [2], [20, 9])]),
    (WALK, [tensor("x", "BYTES", [2, 2], ["20", "sun", "", "rain"])]),
]
ODD = [None, True, -1, 0, 1, 2, 4, 8, 1.5, 2**31, 10**30, "", "x1", "BYTES", *CODES]
ODD += [
    [],
    [0],
    [4],
    [2, 2],
    [1, 2],
    [0, 2],
    [[1, 2], [3, 4]],
    [None, "a"],
    {},
    [{}],
    {"name": "x"},
]


def parse(request):
    return read_request(request["content"], request["headers"].get(LENGTH), Limits())


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(COLUMNS, min_size=1, max_size=4))
def test_any_tensors_are_read_back(columns):
    inputs = [tensor(f"c{n}", kind, [len(data)], data) for n, (kind, data) in enumerate(columns)]
    read = [each.values for each in parse(in_binary(inputs)).inputs]
    assert [v if isinstance(v, list) else v.tolist() for v in read] == [data for _, data in columns]


def damaged_bytes(request, chance):
    body, length = bytearray(request["content"]), int(request["headers"][LENGTH])
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(chance.choice([0, min(length, len(body) - 1)]), len(body))
        removed = chance.choice([0, 1, 1, 1, 4])
        body[at : at + removed] = chance.choice(
            [chance.randbytes(removed or 1), b"\xff" * removed, b""]
        )
    header = chance.choice(
        [length] * 12 + [length - 1, length + 1, len(body), -1, "", "²", "9" * 5000]
    )
    return {"content": bytes(body), "headers": {LENGTH: str(header)}}


def damaged_json(request, chance):
    length = int(request["headers"][LENGTH])
    message = json.loads(request["content"][:length])
    for _ in range(chance.randint(1, 2)):
        holder, key = message, chance.choice(list(message))
        while holder[key] and isinstance(holder[key], list | dict) and chance.random() < 0.85:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = copy.deepcopy(chance.choice(ODD))
    return framed(message, request["content"][length:])


@pytest.mark.parametrize("damage", [damaged_bytes, damaged_json])
@pytest.mark.parametrize(("document", "inputs"), SEEDS)
def test_damage_is_refused_or_answered(document, inputs, damage):
    model, chance = Classifier(document), random.Random(0)
    extras = {"id": "a", "outputs": [{"name": "label", "parameters": {"binary_data": True}}]}
    seeds = [in_binary(inputs), in_binary(inputs, **extras), framed({"inputs": inputs})]
    statuses = set()
    for _ in range(2500):
        try:
            read = parse(damage(chance.choice(seeds), chance)).inputs
            result = model.run(to_table(read, model.features, model.categories, Limits()))
        except DecisorError as error:
            statuses.add(error.status if len(error.detail) < 500 else "too long")
        else:
            statuses.add(200 if len(result.labels) == read[0].shape[0] else "rows lost")
    assert {200, 400} <= statuses <= {200, 400, 413, 422}


@pytest.mark.parametrize("datatype", ["FP64", "BYTES"])
def test_a_huge_shape_alone_takes_no_memory(datatype):
    claimed = {"name": "x", "datatype": datatype, "shape": [9_000_000, 2]}
    request = framed({"inputs": [{**claimed, "parameters": {"binary_data_size": 8}}]}, bytes(8))
    with traced() as memory, pytest.raises(DecisorError, match="binary_data_size"):
        parse(request)
    assert memory.peak < 100_000


@pytest.mark.parametrize("last", [0.5, None, float("nan")])
def test_long_json_data_makes_no_object_per_number(last):
    json_numbers.loops.load()
    request = framed({"inputs": [tensor("x", "FP64", [5000, 2], [0.5] * 9_999 + [last])]})
    assert parse(request).inputs[0].values.dtype == "float64"


@pytest.mark.parametrize("piece", [4, json_numbers.PIECE])
def test_the_shortcut_for_a_lone_tensor_agrees_with_a_plain_parser(monkeypatch, piece):
    json_numbers.loops.load()
    monkeypatch.setattr(json_numbers, "PIECE", piece)
    lone = tensor("x", "FP64", [3, 2], [6, -0.5, 3e30, 4, 1, 2])
    decoy = {"data": [9] * 6}
    seeds = [{"inputs": [lone]}, {"parameters": decoy, "inputs": [lone]}]
    seeds.append({"parameters": decoy, "inputs": [{k: v for k, v in lone.items() if k != "data"}]})
    chance, taken = random.Random(0), 0
    for _ in range(10_000):
        text = bytearray(json.dumps(chance.choice(seeds)).encode())
        at = chance.randrange(len(text))
        text[at : at + chance.randint(0, 3)] = chance.choices(
            b'[]{},"\\:1e- ', k=chance.randint(0, 2)
        )
        if request := json_part._lone_tensor(bytes(text), Limits()):
            request["inputs"][0]["data"] = request["inputs"][0]["data"].tolist()
            assert request == json.loads(text)
            taken += 1
    assert taken > 100


@pytest.mark.parametrize(
    ("datatype", "encoding", "expected"),
    [
        ("FP64", "utf-8", True),
        ("INT8", "utf-8", True),
        *((name, "utf-8", False) for name in ("BYTES", "BOOL", "BF16", "\\u0042YTES")),
        ("BYTES", "utf-16", False),
    ],
)
def test_only_tensors_that_need_no_conversion_count_as_raw(datatype, encoding, expected):
    head = f'{{"inputs": [{{"name": "x", "datatype": "{datatype}"}}]}}'.encode(encoding)
    body = head + bytes(10_000)
    assert is_raw_numbers(body, str(len(head))) is expected
    assert not is_raw_numbers(body, None)
