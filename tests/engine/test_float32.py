"""Large float32 batches, against integer arithmetic and against the same rows in float64."""

import numpy as np
import pytest

from decisor.classifier import Classifier
from decisor.errors import InvalidError

CLASSES = [2, 0, 3, 1]


def model(kind, points):
    if kind == "distance":
        return Classifier({"kind": kind, "prototypes": points, "labels": CLASSES})
    weights = np.column_stack([points, (points * points).sum(axis=1) / -2])
    return Classifier({"kind": kind, "rule": "argmax", "classes": CLASSES, "weights": weights})


@pytest.mark.parametrize("kind", ["linear", "distance"])
def test_margins_too_fine_for_float32_are_decided_exactly(kind):
    random = np.random.default_rng(0)
    points = random.integers(-1000, 1000, (4, 24)) * 64
    points[1] = points[0]
    points[1, :2] += [2, -2]  # so that rows between the two differ in the last digits only
    rows = points[random.integers(4, size=3000)] + random.integers(-2, 3, (3000, 24))
    squares = ((rows[:, None] - points) ** 2).sum(axis=2)
    nearest = squares == squares.min(axis=1, keepdims=True)
    expected = [CLASSES[row.argmax()] if row.sum() == 1 else None for row in nearest]

    assert model(kind, points).classify(np.float32(rows)).labels == expected
    assert set(expected) == {*CLASSES, None}


@pytest.mark.parametrize("kind", ["linear", "distance"])
@pytest.mark.parametrize("model_scale", [1e-44, 1e-11, 1, 1e10, 1e40])
@pytest.mark.parametrize("row_scale", [1e-42, 1e-22, 1e-11, 1, 1e8, 1e30])
def test_the_answer_is_that_for_float64_at_any_magnitude(kind, model_scale, row_scale):
    random = np.random.default_rng(1)
    points = random.normal(size=(4, 24))
    classifier = model(kind, points / np.linalg.norm(points, axis=1)[:, None] * model_scale)
    rows = np.float32(random.normal(size=(1100, 24)) * row_scale)
    single, double = classifier.classify(rows), classifier.classify(np.float64(rows))
    assert (single.labels, single.undecided) == (double.labels, double.undecided)


def test_missing_values_and_infinities_keep_their_places():
    classifier, rows = model("linear", np.eye(4)), np.float32(np.eye(4)).repeat(500, axis=0)
    rows[1500, 0] = np.nan
    assert classifier.classify(rows).labels[1499:1502] == [3, None, 1]
    rows[1700, 2] = np.inf
    with pytest.raises(InvalidError) as refusal:
        classifier.classify(rows)
    assert [fault["pointer"] for fault in refusal.value.errors] == ["/samples/1700/2"]
