import numpy as np
import pytest
from matplotlib.path import Path

from decisor.plotting.tracing import trace


def signed_area(region):
    x, y = np.clip(region.vertices, 0, 1).T
    joined = region.steps[1:] != Path.MOVETO
    return abs(((x[:-1] * y[1:] - x[1:] * y[:-1]) * joined).sum() / 2)


def in_view(vertices):
    return vertices[((vertices > 0) & (vertices < 1)).all(axis=1)]


def test_a_circle_is_traced_to_a_fraction_of_a_pixel_and_leaves_a_hole():
    tracing = trace(lambda x, y: (np.hypot(x - 0.5, y - 0.4) < 0.3).astype(int), 150_000)
    outside, inside = tracing.regions
    for region in tracing.regions:
        radii = np.hypot(*(in_view(region.vertices) - [0.5, 0.4]).T)
        assert radii == pytest.approx(0.3, abs=1.03 / 300 / 32)  # a cell, halved five times
    assert signed_area(inside) == pytest.approx(np.pi * 0.09, rel=1e-3)
    assert signed_area(outside) == pytest.approx(1 - np.pi * 0.09, rel=1e-3)


def test_a_band_thinner_than_the_first_grid_is_found():
    tracing = trace(lambda x, y: np.digitize(x + 0.3 * y, [0.6, 0.606]), 150_000)
    assert signed_area(tracing.regions[1]) == pytest.approx(0.006, rel=0.05)


@pytest.mark.parametrize("line", [lambda x, y: x - y, lambda x, y: x + y - 1, lambda x, y: x - 0.5])
def test_no_point_falls_on_a_boundary_through_round_numbers(line):
    tracing = trace(lambda x, y: np.sign(line(x, y).round(12)).astype(int) + 1, 150_000)
    assert [region.answer for region in tracing.regions] == [0, 2]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("budget", [1_500, 20_000, 150_000])
def test_noise_stays_within_the_budget_and_the_square(budget, flat):
    random, asked = np.random.default_rng(0), []

    def noise(x, y):
        asked.append(np.column_stack([x, y]))
        return random.integers(0, 9, len(x))

    assert len(trace(noise, budget, flat=flat).regions) == 9
    points = np.vstack(asked)
    assert len(points) <= budget
    assert len(in_view(points)) == len(points)
