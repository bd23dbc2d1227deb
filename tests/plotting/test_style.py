from itertools import combinations

import numpy as np
import pytest

from decisor.plotting.style import tint
from tests.support.pictures import rgb

# Machado, Oliveira and Fernandes's model of dichromatic vision, on linear RGB.
VISION = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def lab(colour, vision):
    linear = np.clip(vision @ ((rgb(colour) / 255 + 0.055) / 1.055) ** 2.4, 0, 1)
    x, y, z = np.cbrt(TO_XYZ @ linear / TO_XYZ.sum(1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize(("classes", "least"), [(3, 20), (8, 10)])
def test_tints_differ_plainly_to_every_eye(vision, classes, least):
    seen = [lab(tint(index), np.array(VISION[vision])) for index in range(classes)]
    assert (
        min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > least
    )  # ΔE; 2.3 just shows
