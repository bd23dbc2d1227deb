"""Missing values: which are filled, which leave a row undecided, and how fills are listed."""

import numpy as np
import orjson
import pandas as pd
import pytest

from decisor.classifier import Classifier
from decisor.errors import InvalidError
from decisor.features.samples import Samples
from decisor.limits import RequestContext
from decisor.table import as_table

# "approve" if balance + 3·[plan=paid] + age > 0.
MODEL = Classifier(
    {
        "kind": "linear",
        "rule": "two_class",
        "classes": ["approve", "refuse"],
        "features": [
            {"name": "balance", "fill": 10},
            {"name": "plan", "categories": ["free", "paid"], "fill": "paid"},
            "age",
        ],
        "weights": [[1, 0, 3, 1, 0]],
    }
)
GOOD = {"balance": -5, "plan": "free", "age": 0}


def random_records(count, seed):
    """Records, and the reason and the fills that each must get."""
    random, records, reasons, filled = np.random.default_rng(seed), [dict(GOOD)], {}, []
    for row in range(1, count):
        fates = dict(zip(GOOD, random.choice(3, 3, p=[0.7, 0.2, 0.1]), strict=True))
        record = {key: None if fate else GOOD[key] for key, fate in fates.items() if fate < 2}
        records.append(record)
        if len(record) < 3 or record["age"] is None:
            reasons[row] = "missing_value"
            continue
        fills = {"balance": 10, "plan": "paid"}
        filled += [{"row": row, "feature": k, "value": v} for k, v in fills.items() if fates[k]]
    return records, reasons, filled


@pytest.mark.parametrize("key", ["balance", "plan"])
def test_a_misspelt_key_is_never_filled(key):
    misspelt = {name + "e" * (name == key): value for name, value in GOOD.items()}
    result = MODEL.classify([GOOD, misspelt])
    assert result.labels == ["refuse", None]
    assert result.undecided == [
        {"row": 1, "reason": "missing_value", "candidates": [], "feature": key, "value": None}
    ]
    assert result.filled == []
    with pytest.raises(InvalidError, match=key):
        MODEL.classify([misspelt])


@pytest.mark.parametrize("count", [5, 300, 70_000])
def test_nulls_are_filled_and_listed_in_batches_of_any_size(count):
    records, reasons, filled = random_records(count, count)
    result = MODEL.classify(records)
    assert {each["row"]: each["reason"] for each in result.undecided} == reasons
    assert result.filled == filled
    size = len(orjson.dumps(filled))
    assert 0.9 * size - 2 <= result.filled_bytes <= 1.2 * size


def test_joined_batches_answer_as_each_would_alone():
    batches = [random_records(size, size)[0] for size in (7, 1, 12, 9)]
    batches.insert(1, [[None, "free", 1], [2, None, 1]])
    parts = [MODEL.encoder.read(as_table(batch), MODEL.classes) for batch in batches]
    results = MODEL.run_samples(Samples.join(parts)).split(map(len, batches))
    for batch, shared in zip(batches, results, strict=True):
        alone = MODEL.classify(batch)
        assert (shared.labels, shared.undecided) == (alone.labels, alone.undecided)
        assert shared.filled == alone.filled


def test_a_slice_of_samples_keeps_its_absent_keys():
    samples = MODEL.encoder.read(as_table([GOOD, GOOD, {"plan": "free", "age": 0}, GOOD]), ())
    assert MODEL.run_samples(samples.take(slice(1, 3))).labels == ["refuse", None]


def test_a_data_frame_has_no_absent_keys():
    result = MODEL.classify(pd.DataFrame([GOOD, {"plan": "free", "age": 0}]))
    assert result.labels == ["refuse", "approve"]
    assert result.filled == [{"row": 1, "feature": "balance", "value": 10}]


def test_the_fill_is_hidden_from_a_caller_who_may_not_see_training_data():
    table = as_table([GOOD | {"plan": None}])
    result = MODEL.run(table, context=RequestContext(sees_training_data=False))
    assert result.filled == [{"row": 0, "feature": "plan"}]
