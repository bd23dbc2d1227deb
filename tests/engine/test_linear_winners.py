"""The compiled pass over large batches, against integer arithmetic and against the usual path."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import decisor
from decisor.classifier import Classifier
from decisor.engine import linear_winners
from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits, RequestContext
from decisor.table import as_table

CLASSES = [2, 0, 3, 1]


@pytest.fixture(autouse=True)
def loaded():
    linear_winners.loader.load()


def assert_as_usual(classifier, rows):
    """Returns the share of the rows that the compiled pass decided."""
    quick, usual = classifier.classify(rows), classifier.classify(rows.astype(np.longdouble))
    assert (quick.labels, quick.undecided) == (usual.labels, usual.undecided)
    assert quick.filled == usual.filled
    winners = classifier._pipeline.winners.find(rows, 0, None)
    if winners is None:
        return 0
    assert ((winners == usual.indices) | (winners == -1)).all()
    return (winners >= 0).mean()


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
def test_the_answer_is_the_usual_one_at_any_magnitude(kind, model_scale, row_scale):
    random = np.random.default_rng(1)
    points = random.normal(size=(4, 24))
    classifier = model(kind, points / np.linalg.norm(points, axis=1)[:, None] * model_scale)
    rows = random.normal(size=(300, 24)) * row_scale
    assert_as_usual(classifier, rows)
    assert_as_usual(classifier, np.float32(rows))


def unaligned(rows):
    return np.frombuffer(b"x" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "unaligned": unaligned,
    "backwards": lambda rows: rows[::-1].copy()[::-1],
    "some columns": lambda rows: np.hstack([rows, rows])[:, : rows.shape[1]],
    "every other column": lambda rows: rows.repeat(2, axis=1)[:, ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_shape_and_layout_gives_the_winners_of_integer_arithmetic(layout, dtype):
    random = np.random.default_rng(2)
    for count, width, classes in (128, 1, 2), (131, 7, 5), (200, 16, 6), (9001, 37, 101):
        weights, rows = (
            random.integers(-30, 30, s) for s in [(classes, width + 1), (count, width)]
        )
        classifier = Classifier(
            {"kind": "linear", "classes": [*range(classes)], "weights": weights}
        )
        values = rows @ weights[:, :-1].T + weights[:, -1]
        is_alone = (values == values.max(axis=1, keepdims=True)).sum(axis=1) == 1
        expected = np.where(is_alone, values.argmax(axis=1), -1).tolist()
        rows = LAYOUTS[layout](rows.astype(dtype))
        assert classifier._pipeline.winners.find(rows, 0, None).tolist() == expected
        assert classifier.classify(rows).indices.tolist() == expected


@pytest.mark.parametrize("method", ["logistic", "lda", "centroid", "prototypes"])
@pytest.mark.parametrize(("offset", "scale"), [(0, False), (0, True), (1e6, True)])
def test_rows_that_close_in_on_a_boundary_get_the_usual_answer(method, offset, scale):
    random = np.random.default_rng(3)
    labels, units = np.arange(400) % 4, np.geomspace(0.1, 10, 17)
    rows = (random.normal(size=(400, 17)) + 3 * np.eye(17)[labels]) * units + offset
    classifier = Classifier(decisor.fit(rows, labels, method, scale=scale))
    assert assert_as_usual(classifier, rows) > 0.95
    low, high = rows[:-1], rows[1:]
    own = classifier.classify(low).indices
    for _ in range(56):
        middle = (low + high) / 2
        assert_as_usual(classifier, np.vstack([middle[:130], rows]))
        is_own = (classifier.classify(middle).indices == own)[:, None]
        low, high = np.where(is_own, middle, low), np.where(is_own, high, middle)


def test_a_row_too_far_to_tell_the_distances_apart_is_a_tie():
    classifier = model("distance", np.eye(4, 5))
    rows = np.eye(4, 5).repeat(50, axis=0)
    rows[:20, 4] = 10.0 ** np.arange(20)
    assert assert_as_usual(classifier, rows) > 0.9
    assert classifier.classify(rows).labels[19] is None


def test_the_priors_of_a_request_count():
    rows = np.random.default_rng(4).normal(size=(200, 2))
    classifier = Classifier(decisor.fit(rows, np.arange(200) % 2, "lda"))
    assert set(classifier.classify(rows, priors=[0.01, 0.99]).labels) == {1}


@pytest.mark.parametrize(
    ("fitted", "stored", "options"),
    [
        ({}, {}, {}),
        ({"outliers": 0.1}, {}, {}),
        ({}, {"reject": {"min_probability": 0.9}}, {}),
        ({}, {"loss": [[0, 1], [9, 0]]}, {}),
        ({}, {}, {"reject": {"cost": 0.1}}),
        ({}, {}, {"loss": [[0, 9], [1, 0]]}),
    ],
)
def test_threads_that_share_a_model_get_the_usual_answer_under_any_policy(fitted, stored, options):
    labels = np.arange(200) % 2
    rows = np.random.default_rng(5).normal(size=(200, 3)) + labels[:, None]
    document = Classifier(decisor.fit(rows, labels, "lda", **fitted)).document.plain()
    original = Classifier(document | stored)
    usual = original.classify(rows.astype(np.longdouble), **options).labels
    shared = pickle.loads(pickle.dumps(original))
    batches = [rows, rows.astype(">f8"), *rows[:, None], np.broadcast_to(rows[0], rows.shape)]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda batch: shared.classify(batch, **options).labels, batches)
    assert [label for each in answers for label in each] == usual * 3 + usual[:1] * 200


def test_numba_is_imported_only_after_many_batches():
    script = """
import sys, numpy, decisor
model = decisor.Classifier({"kind": "linear", "classes": [0, 1], "weights": numpy.eye(2, 65)})
for batches in 5, 200:
    for _ in range(batches):
        model.classify(numpy.eye(1, 64).repeat(10_000, axis=0))
    print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]


def test_missing_values_and_infinities_keep_their_places():
    classifier, rows = model("linear", np.eye(4)), np.float32(np.eye(4)).repeat(500, axis=0)
    rows[1500, 0] = np.nan
    assert classifier.classify(rows).labels[1499:1502] == [3, None, 1]
    rows[1700, 2] = np.inf
    with pytest.raises(InvalidError) as refusal:
        classifier.classify(rows)
    assert [fault["pointer"] for fault in refusal.value.errors] == ["/samples/1700/2"]


@pytest.mark.parametrize("rows", [100, 1000, 200_000])  # one block, or the compiled pass
@pytest.mark.parametrize("dtype", [np.float64, np.longdouble])  # the pass takes no long doubles
def test_undecided_rows_count_towards_the_answer_limit_on_every_path(rows, dtype):
    classifier = model("linear", np.eye(4))
    clear = np.tile(np.array([1, 0, 0, 0], dtype), (rows, 1))
    tied = clear.copy()
    tied[::10, 1] = 1
    context = RequestContext(Limits(answer_bytes=10 * rows))

    assert classifier.run(as_table(clear), context=context).labels == [2] * rows
    assert len(classifier.classify(tied).undecided) == rows // 10
    with pytest.raises(LimitError, match="DECISOR_MAX_ANSWER_BYTES"):
        classifier.run(as_table(tied), context=context)
