"""Seeded comparisons with exact arithmetic, on data made to be close to call."""

import zlib
from itertools import product

import numpy as np
import pytest

from decisor.classifier import Classifier
from tests.support.exact_neighbors import Reference, as_decimal, as_double

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine"]
SAMPLES = 24

# (examples, features), chosen so that each takes another way through the search.
SIZES = {
    "tiny": (12, 2),
    "few": (30, 40),
    "tree": (1100, 3),
    "table": (700, 9),
    "tiles": (700, 9),
    "scan": (700, 7),
    "8 bits": (700, 8),
}
# What only large models reach is brought within the means of exact arithmetic.
COMPILED = {"search._MIN_COMPILED": 0}
SCANNED = COMPILED | {"quantized_scan.QuantizedScan.is_selective": True}
SHRUNK = {
    "tree": COMPILED | {"compiled_search.suits_tree": lambda *_: True},
    "scan": SCANNED,
    "8 bits": SCANNED
    | {
        "quantized_scan._MIN_COARSE": 0,
        "quantized_scan._FEW_QUERIES": SAMPLES,
        "quantized_scan._MEASURING": 0,
    },
    "tiles": {
        "distance_table.CHUNK": 5000,
        "class_distances._TILE": 500,
        "class_distances._TILE_POINTS": 100,
    },
}


def integers(random, shape):
    return random.integers(-3, 4, shape).astype(float)


def gaussian(random, shape):
    return random.normal(size=shape)


def duplicates(random, shape):
    return gaussian(random, (7, shape[1]))[random.integers(7, size=shape[0])]


def last_bits(random, shape):
    return (integers(random, shape) + 4) * (1 + random.integers(-2, 3, shape) * 2.0**-52)


def single_precision_ties(random, shape):
    return integers(random, shape) + gaussian(random, shape) * 1e-8


def far_clusters(random, shape):
    return gaussian(random, shape) + random.integers(2, size=(shape[0], 1)) * 1e9


def tight_core(random, shape):
    core = random.random((shape[0], 1)) < 0.1
    return gaussian(random, shape) * np.where(core, 10.0 ** -random.integers(10, 25), 1)


def wild(random, shape):
    values = gaussian(random, shape)
    values[[0, 5, -1, -2, -3], 0] = 1e30, -1e200, 1e30, 1e12, -1e300
    return values


# On a grid every tie is a true one, so the answer must be the exact one, with no way out.
GRIDS = {
    "integers": integers,
    "binary": lambda random, shape: random.integers(1, 3, shape).astype(float),
    "halves at 1e9": lambda random, shape: integers(random, shape) / 2 + 1e9,
    "huge": lambda random, shape: integers(random, shape) * 2.0**700,
    "minute": lambda random, shape: integers(random, shape) * 2.0**-700,
}
CLEAR = {"gaussian": gaussian, "duplicates": duplicates}
CLOSE = {
    "decimals": lambda random, shape: (integers(random, shape) + 52) / 10,
    "decimals at 1e9": lambda random, shape: (integers(random, shape) + 1e10) / 10,
    "last bits": last_bits,
    "single precision ties": single_precision_ties,
    "far clusters": far_clusters,
    "tight core": tight_core,
    "wild": wild,
    "any magnitude": lambda r, shape: gaussian(r, shape) * 10.0 ** r.integers(-200, 200, shape),
    "subnormal": lambda random, shape: integers(random, shape) * 5e-324,
    "scaled": integers,
}
DATA = GRIDS | CLEAR | CLOSE


class Problem:
    def __init__(self, data, size, metric, classes):
        random = np.random.default_rng(zlib.crc32(f"{data}{size}{metric}".encode()))
        count, width = SIZES[size]
        rows = DATA[data](random, (count + SAMPLES, width))
        points, self.samples = rows[:count], rows[count:]
        self.samples[:3] = points[1:4]
        self.model = {"metric": metric}
        if data == "scaled":
            center, scale = 1e9 + random.normal(size=width), random.choice([0.7, 3], width)
            points, self.samples = (points + 1e9 - center) / scale, self.samples + 1e9
            self.model["features"] = [
                {"name": f"f{i}", "center": center[i], "scale": scale[i]} for i in range(width)
            ]
        self.points = points[points.any(axis=1)]
        self.labels = random.permutation(np.arange(len(self.points)) % classes).tolist()
        self.model["labels"] = self.labels
        # Far from the origin, angles differ by less than float64 can tell.
        self.strict = data not in CLOSE and (data, metric) != ("halves at 1e9", "cosine")
        self.references = [
            Reference(self.points, self.samples, metric, self.model.get("features"), read)
            for read in ([as_double, as_decimal] if "decimals" in data else [as_double])
        ]

    def check(self, model, exact, strict):
        classifier = Classifier({**self.model, **model, "resolve": True})
        plain = classifier.classify(self.samples)
        full = classifier.classify(self.samples, include=["scores", "explanation"])
        assert (full.labels, full.undecided) == (plain.labels, plain.undecided)
        undecided = {entry["row"]: entry for entry in plain.undecided}
        for row in range(0, SAMPLES, 5):
            alone = classifier.classify(self.samples[row : row + 1])
            assert (alone.labels[0], alone.reason_codes[0]) == (
                plain.labels[row],
                plain.reason_codes[row],
            )

        for reference, row in product(self.references, range(SAMPLES)):
            if reference.keys[row] is None:
                assert undecided[row]["reason"] == "out_of_range"
                continue
            answer = exact(reference, row)
            claimed = undecided[row]["candidates"] if row in undecided else [plain.labels[row]]
            assert set(answer.winners) <= set(claimed), row
            if not self.strict:
                continue
            if strict:
                assert (claimed, plain.labels[row]) == (answer.winners, answer.winners[0]), row
            assert full.scores[row] == pytest.approx(answer.scores, rel=1e-9, abs=self.zero), row
            explanation = full.explanation[row]
            named = explanation.get("neighbors") or [explanation["prototype"]]
            assert sorted(neighbor["index"] for neighbor in named) == sorted(answer.nearest), row
        return plain

    @property
    def zero(self):
        return 1e-28 if self.model["metric"] == "cosine" else 0


def compare(data, size, metric, classes=3):
    problem = Problem(data, size, metric, classes)
    labels = problem.labels
    model = {"kind": "distance", "prototypes": problem.points}
    problem.check(model, lambda reference, row: reference.prototypes(row, labels), strict=True)
    for rule in product(
        [1, 4, min(40, len(labels))], ["uniform", "distance"], ["nearest", "first"]
    ):
        k, weighting, ties = rule
        model = {"kind": "knn", "samples": problem.points, "k": k}
        problem.check(
            {**model, "weighting": weighting, "ties": ties},
            lambda reference, row, rule=rule: reference.knn(row, labels, *rule),
            # Whether sums of 1/(1 − cos) are equal is left open, and listed as a tie.
            strict=(metric, weighting, ties) != ("cosine", "distance", "nearest") or k == 1,
        )


CASES = list(product(DATA, SIZES, METRICS))


@pytest.mark.parametrize(
    ("data", "size", "metric"),
    [
        case if i % 13 == 0 else pytest.param(*case, marks=pytest.mark.slow)
        for i, case in enumerate(CASES)
    ],
)
def test_a_label_is_exact_or_listed_as_a_tie(data, size, metric, monkeypatch):
    if size in SHRUNK:
        monkeypatch.setattr("decisor.models.neighbors.search._DIRECT", 0)
    for name, value in SHRUNK.get(size, {}).items():
        monkeypatch.setattr(f"decisor.models.neighbors.{name}", value)
    compare(data, size, metric)


@pytest.mark.parametrize(
    ("data", "metric"),
    [("integers", "manhattan"), ("decimals", "euclidean"), ("gaussian", "cosine")],
)
def test_so_it_is_among_hundreds_of_classes(data, metric):
    compare(data, "table", metric, classes=300)
