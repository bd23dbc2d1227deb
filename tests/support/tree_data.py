"""Tables to train other libraries' trees on, and rows that find a converter's mistakes."""

import numpy as np
import pandas as pd

from decisor import Classifier

NUMBERS, TEXTS = ["size", "count", "price"], ["town", "plan"]


def numbers(classes, rows=400):
    """Fractions, integers with many zeros, large numbers, and codes. The first two have NaN."""
    random = np.random.default_rng(classes)
    x = np.column_stack(
        [
            random.normal(size=rows),
            random.integers(-2, 4, rows),
            (1e6 + 1e3 * random.normal(size=rows)).round(2),
            random.integers(12, size=rows),
        ]
    )
    score = x[:, 0] + (x[:, 1] == 0) + x[:, 2] / 2e3 + x[:, 3] % 3 + random.normal(size=rows) / 2
    for column, shift in ((0, 1.5), (1, -1.5), (3, 1)):
        absent = random.random(rows) < 0.1
        x[absent, column] = np.nan
        score += shift * absent
    return x, np.searchsorted(np.quantile(score, np.arange(1, classes) / (classes + 0.5)), score)


def frame():
    x, labels = numbers(2)
    table = pd.DataFrame(x[:, :3], columns=NUMBERS)
    table["town"] = [None if np.isnan(code) else f"town {code:.0f}" for code in x[:, 3]]
    table["plan"] = np.where(labels + np.arange(len(x)) % 3 > 1, "paid", "free")
    return table, labels


def at_thresholds(model, table):
    """The table, then rows with a value at each threshold, and at the floats on either side."""
    random, rows = np.random.default_rng(0), pd.DataFrame(table)
    coded = {each["feature"] for each in model.get("integer_codes", ())}
    edges = {
        (at, threshold)
        for tree in model["trees"]
        for at, threshold in zip(tree["feature"], tree["threshold"], strict=True)
    }
    edges |= {
        (span["feature"], span[end])
        for span in model.get("treat_as_missing", ())
        for end in ("low", "high")
    }
    parts = [rows]
    for at, feature in enumerate(model["features"]):
        if at in coded or (isinstance(feature, dict) and "categories" in feature):
            continue
        values = np.array([0, 1e-36, *(edge for f, edge in edges if f == at and abs(edge) < 1e30)])
        near = [np.nextafter(values, end) for end in (-np.inf, np.inf)]
        values = np.tile(np.concatenate([values, *near, values.astype("f4"), [np.nan]]), 8)
        part = rows.iloc[random.integers(len(rows), size=len(values))].copy()
        name = feature["name"] if isinstance(feature, dict) else feature
        part[name if name in part else at] = values
        parts.append(part)
    joined = pd.concat(parts, ignore_index=True)
    return joined if isinstance(table, pd.DataFrame) else joined.to_numpy(copy=True)


def assert_same(model, estimator, rows):
    result = Classifier(model).classify(rows, include=["probabilities"])
    tolerance = 2e-6 if "XGB" in repr(estimator) else 1e-12  # XGBoost adds in float32
    np.testing.assert_allclose(
        result.probabilities, estimator.predict_proba(rows), atol=tolerance, rtol=0
    )
    assert result.labels == estimator.predict(rows).tolist()
