import numpy as np
import pytest

from decisor.engine import affine


@pytest.mark.parametrize("unpacked", [0, 10**6])
@pytest.mark.parametrize("rows", [1, 512, 777])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_are_those_of_integer_arithmetic(unpacked, rows, order, dtype, monkeypatch):
    monkeypatch.setattr(affine, "unpacked_work", lambda: unpacked)
    random = np.random.default_rng(0)
    weights, x, bias = (random.integers(-99, 99, shape) for shape in [(3, 20), (rows, 20), (3, 1)])
    values = affine.sums(weights.astype(dtype), x.astype(dtype, order), bias.astype(dtype))
    assert values.tolist() == (weights @ x.T + bias).tolist()
