import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisor.store import Packed, pack, unpack

KEYS = st.sampled_from(["path", "parts", "chunks", "shape", "document", "", "\0"]) | st.text()
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.just("\0é" * 20_000)
)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


def through_bytes(document):
    packed = pack(document)
    return unpack(Packed(packed.manifest, [bytes(chunk) for chunk in packed.chunks]))


def new_bytes(before, after):
    held = set(pack(before).chunk_digests)
    packed = pack(after)
    chunks = dict(zip(packed.chunk_digests, packed.chunks, strict=True))
    return len(packed.manifest) + sum(len(chunks[digest]) for digest in chunks.keys() - held)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(KEYS, JSON))
def test_any_json_comes_back_with_its_types_and_key_order(metadata):
    document = {"kind": "linear", "metadata": metadata}
    assert json.dumps(through_bytes(document)) == json.dumps(document)


def test_metadata_that_looks_like_a_manifest_is_just_data():
    document = {"metadata": json.loads(pack({"samples": np.ones((500, 4))}).manifest)}
    assert through_bytes(document) == document


@pytest.mark.parametrize("shape", [(3, 2), (500,), (40_000, 1), (900, 70), (2, 50_000), (5, 9, 9)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_come_back_bit_for_bit(shape, order):
    array = np.asarray(np.random.default_rng(0).normal(size=shape), order=order)
    array.flat[:4] = [-0.0, 5e-324, 1.7976931348623157e308, 1e9 + 2**-20]
    components = [[{"weight": 1, "mean": array}], [{"note": "x" * 5000, "mean": -array}]]
    back = through_bytes({"likelihood": {"components": components}})["likelihood"]["components"]
    assert np.array(back[0][0]["mean"]).tobytes() == array.tobytes()
    assert np.array(back[1][0]["mean"]).tobytes() == (-array).tobytes()
    assert np.shape(back[0][0]["mean"]) == shape


def test_the_digest_tells_apart_what_differs():
    numbers = np.arange(600.0)
    documents = [
        {"k": 1, "samples": numbers.reshape(200, 3)},
        {"k": 1, "samples": numbers.reshape(300, 2)},
        {"k": 2, "samples": numbers.reshape(300, 2)},
        {"k": 2, "samples": numbers.reshape(300, 2)[::-1]},
        *({"labels": [label] * 600} for label in (1, "1", True)),
    ]
    assert len({pack(document).digest for document in documents}) == len(documents)


@pytest.mark.parametrize("data", ["gaussian", "pixels", "bits"])
@pytest.mark.parametrize("at", [0, 7_777, 20_000])
def test_a_row_added_anywhere_changes_a_small_share(data, at):
    random = np.random.default_rng(1)
    samples = {
        "gaussian": random.normal(size=(20_000, 64)),
        "pixels": random.integers(0, 17, (20_000, 64)).astype(float),
        "bits": random.integers(0, 2, (20_000, 64)).astype(float),
    }[data]
    labels = random.integers(0, 10, 20_000).tolist()
    before = {"samples": samples, "labels": labels}
    after = {"samples": np.insert(samples, at, 0.5, axis=0), "labels": labels.copy()}
    after["labels"].insert(at, 3)
    assert new_bytes(before, after) < 500_000 < samples.nbytes / 20


def test_a_changed_setting_adds_no_chunk():
    document = {"samples": np.eye(300), "labels": ["a"] * 5000, "metadata": {"x": "y" * 50_000}}
    assert new_bytes(document | {"k": 1}, document | {"k": 3}) < 500


@pytest.mark.parametrize("dtype", ["<i4", ">i4", "u1", "<i8"])
@pytest.mark.parametrize("shape", [(300_001,), (100_001, 3)])
def test_an_integer_array_keeps_its_type(dtype, shape):
    array = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape).astype(dtype)
    unpacked = unpack(pack({"trees": [{"left": array}]}))["trees"][0]["left"]
    assert unpacked.dtype == array.dtype.newbyteorder("<")
    np.testing.assert_array_equal(unpacked, array)
