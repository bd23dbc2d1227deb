"""Random `trees` documents, and their scores in exact arithmetic, straight from the manual."""

import math
from fractions import Fraction


def tree(leaves, feature=(), threshold=(), left=(), right=(), **fields):
    splits = {"feature": feature, "threshold": threshold, "left": left, "right": right}
    return {name: list(entries) for name, entries in splits.items()} | {"leaves": leaves, **fields}


def stump(feature, threshold, leaves, **fields):
    return tree(leaves, [feature], [threshold], [-1], [-2], **fields)


def document(*trees, **fields):
    return {"kind": "trees", "classes": ["a", "b"], "trees": list(trees), **fields}


def random_tree(random, splits, category_counts, classes):
    """`category_counts` has 0 for each numeric feature. Thresholds are hundredths."""
    children = [[None, None] for _ in range(splits)]
    free = [(0, 0), (0, 1)] if splits else []
    for split in range(1, splits):
        parent, side = free.pop(random.integers(len(free)))
        children[parent][side] = split
        free += [(split, 0), (split, 1)]
    for leaf, (parent, side) in enumerate(free):
        children[parent][side] = ~leaf
    features = random.integers(len(category_counts), size=splits).tolist()
    counts = [category_counts[feature] for feature in features]
    leaves = random.normal(size=(splits + 1, classes)) * (
        random.random((splits + 1, classes)) < 0.7
    )
    fields = {"leaves": leaves.tolist()}
    if random.random() < 0.6:
        fields = {"leaves": leaves[:, 0].tolist(), "adds_to": int(random.integers(classes))}
    return tree(
        feature=features,
        threshold=(random.integers(-400, 400, size=splits) / 100).tolist(),
        left=[pair[0] for pair in children],
        right=[pair[1] for pair in children],
        missing="".join(random.choice(["L", "R"], splits)),
        categories=[[at for at in range(n) if random.random() < 0.5] for n in counts if n],
        **fields,
    )


def exact_scores(model, row):
    classes = model["classes"]
    scores = list(map(Fraction, model.get("base", [0] * len(classes))))
    for each in model["trees"]:
        leaf = each["leaves"][_leaf(model, each, row)]
        added = (
            {each["adds_to"]: leaf} if "adds_to" in each else dict(zip(classes, leaf, strict=True))
        )
        for label, value in added.items():
            scores[classes.index(label)] += Fraction(value)
    return scores


def _leaf(model, each, row):
    categories = {
        at: feature["categories"]
        for at, feature in enumerate(model["features"])
        if isinstance(feature, dict)
    }
    integers = {entry["feature"] for entry in model.get("integer_codes", ())}
    on_sets = [s for s, at in enumerate(each["feature"]) if at in categories or at in integers]
    branch = 0 if each["feature"] else -1
    while branch >= 0:
        at = each["feature"][branch]
        value = row[at]
        for span in model.get("treat_as_missing", ()):
            if span["feature"] == at and value is not None and span["low"] <= value <= span["high"]:
                value = None
        if value is None:
            goes_left = each["missing"][branch] == "L"
        elif at in integers:
            goes_left = math.trunc(value) in each["categories"][on_sets.index(branch)]
        elif at in categories:
            members = each["categories"][on_sets.index(branch)]
            goes_left = value in [categories[at][member] for member in members]
        else:
            goes_left = value <= each["threshold"][branch]
        branch = each["left" if goes_left else "right"][branch]
    return ~branch
