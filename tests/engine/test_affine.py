import numpy as np
import pytest

from decisor.engine import affine


@pytest.mark.parametrize("unpacked", [0, 10**6])
@pytest.mark.parametrize("rows", [1, 512, 777])
@pytest.mark.parametrize("order", ["C", "F"])
def test_sums_are_those_of_integer_arithmetic(unpacked, rows, order, monkeypatch):
    monkeypatch.setattr(affine, "unpacked_work", lambda: unpacked)
    random = np.random.default_rng(0)
    weights, x, bias = (random.integers(-99, 99, shape) for shape in [(3, 20), (rows, 20), (3, 1)])
    values = affine.sums(weights.astype(float), x.astype(float, order), bias.astype(float))
    assert values.tolist() == (weights @ x.T + bias).tolist()
