import json

import numpy as np
import pytest

from decisor.errors import MalformedError
from decisor.formats import binary_document, write_json
from decisor.limits import NO_LIMITS
from decisor.models import parse_document
from tests.support.released import STORED

RANDOM = np.random.default_rng(0)
GAUSSIANS = {
    "kind": "bayes",
    "classes": ["a\nb", "c"],
    "likelihood": {
        "type": "gaussian",
        "means": RANDOM.normal(size=(2, 40)).tolist(),
        "covariances": [np.diag(RANDOM.uniform(1, 2, 40)).tolist()] * 2,
    },
    "metadata": {"table": [[1, 2.0] * 50] * 50, "floats": [[0.5] * 50] * 50},
}


def encoded(document):
    return b"".join(binary_document.encode(json.dumps(document, indent=1).encode()))


@pytest.mark.parametrize("document", [GAUSSIANS, *(stored[2] for stored in STORED)])
def test_a_document_is_the_same_as_from_json(document):
    decoded = binary_document.decode(encoded(document), NO_LIMITS)
    assert write_json(parse_document(decoded).plain()) == write_json(
        parse_document(document).plain()
    )


def test_matrices_at_any_depth_take_eight_bytes_a_number():
    numbers = encoded(GAUSSIANS).split(b"\n", 2)[2]
    assert len(numbers) == 8 * (2 * 40 + 2 * 40 * 40)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]\n[]\n",
        b"[]\n{}\nmore",
        b"5\n{}\n",
        b'[{"path": ["a"], "shape": [1, 2]}]\n{}\n' + bytes(8),
        b'[{"path": ["a", 3], "shape": [1, 1]}]\n{}\n' + bytes(8),
        b'[{"path": [], "shape": [1, 1]}]\n{}\n' + bytes(8),
        b'[{"path": ["a"], "shape": [-1, -1]}]\n{}\n' + bytes(8),
        b'[{"path": ["a"], "shape": [-1, 1]}]\n{}\n' + bytes(8),
        b'[{"path": ["a"], "shape": ["x", 99999999999]}]\n{}\n',
        b'[{"path": ["a"], "shape": [99999999999, 99999999999]}]\n{}\n',
    ],
)
def test_a_damaged_body_is_refused(body):
    with pytest.raises(MalformedError):
        binary_document.decode(body, NO_LIMITS)
