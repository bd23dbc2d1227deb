"""Two small models whose answers are easy to work out, and the check of a known answer."""

import random

REGIONS = {
    "kind": "linear",
    "classes": ["W1", "W2", "W3"],
    "rule": "one_vs_rest",
    "weights": [[-1, 1, 0], [1, 1, -5], [0, -1, 1]],
}

# "go" if temp > 15 in the sun, or temp > 25 in the rain.
WALK = {
    "kind": "linear",
    "classes": ["go", "stay é"],
    "features": ["temp", {"name": "sky", "categories": ["sun", "rain"]}],
    "rule": "two_class",
    "link": "logistic",
    "weights": [[1, 0, -10, -15]],
}


def region_scores(x, y):
    return [y - x, x + y - 5, 1 - y]


def region(x, y):
    """The label under REGIONS, or None."""
    signs = [(score > 0) - (score < 0) for score in region_scores(x, y)]
    return f"W{signs.index(1) + 1}" if sorted(signs) == [-1, -1, 1] else None


def points(count, seed=0):
    """Whole-number points, about a third of them undecided."""
    chance = random.Random(seed)
    return [[chance.randint(-9, 9), chance.randint(-9, 9)] for _ in range(count)]


def check_decisions(labels, undecided, expect):
    """Compare an answer with a case. Only the rows listed in `or_undecided` may abstain instead."""
    excused = {item["row"] for item in undecided} & set(expect.get("or_undecided", ()))
    for row, (label, wanted) in enumerate(zip(labels, expect["labels"], strict=True)):
        assert row in excused or (label, type(label)) == (wanted, type(wanted))
    if "undecided" in expect:
        for item, wanted in zip(undecided, expect["undecided"], strict=True):
            assert item | wanted == item
