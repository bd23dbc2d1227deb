import numpy as np
import orjson
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_wine

import decisor
from decisor.engine.parallel import set_threads
from decisor.errors import LimitError
from decisor.learning import plain_json
from decisor.learning.fold_columns import read_training_data
from decisor.learning.model import fit_model
from decisor.learning.options import parse_fit_options
from decisor.limits import NO_LIMITS, Limits
from decisor.table import as_table
from tests.support.tree_data import frame

METHODS = ["boosting", "additive"]


def fit(samples, labels, method, **options):
    return decisor.fit(samples, labels, method=method, **options)


def accuracy(model, samples, labels):
    return np.mean(np.array(decisor.Classifier(model).classify(samples).labels) == labels)


def features_in_trees(model):
    return {len(set(tree["feature"])) for tree in model["trees"]}


@pytest.mark.parametrize("method", METHODS)
def test_being_missing_and_categories_are_learned_from(method):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"dose": random.normal(size=600), "ward": random.choice([*"abcdef", None], 600)}
    ).assign(age=random.integers(20, 80, 600))
    table.loc[random.random(600) < 0.2, "dose"] = np.nan
    labels = (table["dose"].isna() | table["ward"].isna() | table["ward"].isin([*"be"])).to_numpy()
    model = fit(table[:400], labels[:400], method)
    assert model["features"] == ["dose", {"name": "ward", "categories": [*"abcdef"]}, "age"]
    assert accuracy(model, table[400:], labels[400:]) == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_feature_that_was_never_missing_is_required(method):
    model = fit([[value] for value in range(40)], ["low"] * 20 + ["high"] * 20, method)
    result = decisor.Classifier(model).classify([[19], [20], [None]])
    assert (result.labels, result.undecided[0]["reason"]) == (
        ["low", "high", None],
        "missing_value",
    )


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_thresholds_lie_half_way_in_any_unit(unit):
    rows = [[value * unit] for value in (0, 0, 0, 10, 10, 10)]
    model = fit(rows, [*"aaabbb"], "boosting", rounds=1)
    assert model["trees"][0]["threshold"] == [pytest.approx(5 * unit, rel=1e-12, abs=0)]


@pytest.mark.parametrize("method", METHODS)
def test_a_small_table_and_a_rare_class(method):
    x, labels = load_wine(return_X_y=True)
    assert accuracy(fit(x[::2], labels[::2], method), x[1::2], labels[1::2]) > 0.94
    x = np.random.default_rng(0).normal(size=(3000, 4))
    rare = x[:, 2] > 2.3
    model = fit(x[:1000], rare[:1000], method)
    peer = LGBMClassifier(verbose=-1, n_jobs=1).fit(x[:1000], rare[:1000])
    assert accuracy(model, x[1000:][rare[1000:]], True) > 0.6  # from 11 rows of 1,000
    assert accuracy(model, x[1000:], rare[1000:]) >= peer.score(x[1000:], rare[1000:]) - 0.001


@pytest.mark.parametrize("method", METHODS)
def test_noise_stops_early_near_the_class_shares(method):
    random = np.random.default_rng(0)
    x, labels = random.normal(size=(1500, 5)), random.random(1500) < 0.25
    model = fit(x[:1000], labels[:1000], method)
    shares = decisor.Classifier(model).classify(x[1000:], include=["probabilities"]).probabilities
    assert len(model["trees"]) <= 60
    assert abs(shares[:, 1] - 0.25).mean() < 0.05


@pytest.mark.parametrize("spread", [0, 1e-3])
def test_noise_stops_early_even_if_each_row_has_copies_or_a_subjects_other_rows(spread):
    random = np.random.default_rng(0)
    subject = random.permutation(1000) % 200
    x = random.normal(size=(200, 5))[subject] + random.normal(0, spread, (1000, 5))
    table = pd.DataFrame(x, columns=[*"abcde"]).assign(who=subject)
    options = {"group": "who"} if spread else {"ignore": "who"}
    model = fit(table, (random.random(200) < 0.4)[subject], "boosting", folds=0, **options)
    assert len(model["trees"]) <= 30


def test_additive_trees_use_a_second_feature_only_if_allowed():
    x = np.random.default_rng(0).uniform(-1, 1, size=(900, 3))
    labels = x[:, 0] * x[:, 1] + x[:, 2] / 4 > 0
    alone = fit(x[:600], labels[:600], "additive", interactions=False)
    paired = fit(x[:600], labels[:600], "additive")
    assert (max(features_in_trees(alone)), max(features_in_trees(paired))) == (1, 2)
    assert accuracy(alone, x[600:], labels[600:]) < 0.8
    assert accuracy(paired, x[600:], labels[600:]) > 0.88


def test_options_set_the_rounds_the_depth_and_the_step():
    table, labels = frame()
    fast, slow = (
        fit(table, labels, "boosting", rounds=3, depth=1, learning_rate=rate) for rate in (0.5, 0.1)
    )
    assert [len(tree["feature"]) for tree in fast["trees"]] == [1, 1, 1]
    steps = [np.ptp(model["trees"][0]["leaves"]) for model in (fast, slow)]
    assert steps[0] == pytest.approx(5 * steps[1])


@pytest.mark.parametrize("method", METHODS)
def test_the_same_rows_give_the_same_model_on_any_number_of_threads(method, monkeypatch, capfd):
    monkeypatch.setattr("decisor.models.trees.growing._THREADED_CELLS", 0)
    monkeypatch.setattr("decisor.models.problem.SMALL_CELLS", 0)
    table, labels = frame()
    try:
        documents = set()
        for count in (1, 2):
            set_threads(count)
            documents.add(orjson.dumps(fit(table, labels, method, learning_rate=0.5)))
    finally:
        set_threads(None)
    assert len(documents) == 1
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("sample", "rate"), [(2560, 0.08), (80, 0.16)])
def test_rounds_that_were_chosen_on_a_small_sample_take_longer_steps(sample, rate):
    x = np.random.default_rng(0).normal(size=(3200, 2))
    options = parse_fit_options({"method": "boosting"})
    data, options = read_training_data(as_table(x), x.sum(axis=1) > 0, options, NO_LIMITS)
    tuned = {}
    fit_model(data.take(np.arange(sample)), options, NO_LIMITS, tuned)
    stated = options.model_copy(update={"learning_rate": rate})
    found, expected = (fit_model(data, each, NO_LIMITS, tuned) for each in (options, stated))
    assert plain_json(found.document["trees"]) == plain_json(expected.document["trees"])


def test_many_classes_get_fewer_rounds_and_a_note(monkeypatch):
    monkeypatch.setattr("decisor.models.trees.fitting._MOST_TREES", 100)
    labels = np.arange(400) % 10
    x = labels[:, None] + np.random.default_rng(0).normal(size=(400, 2)) / 4
    options = parse_fit_options({"method": "boosting"})
    model = fit_model(*read_training_data(as_table(x), labels, options, NO_LIMITS), NO_LIMITS)
    assert len(model.document["trees"]) == 100
    assert any("stopped at 10 rounds" in note for note in model.notes)


@pytest.mark.parametrize("method", METHODS)
def test_a_fit_that_could_not_end_in_time_is_refused_before_it_starts(method, monkeypatch):
    monkeypatch.setattr("decisor.models.trees.fitting.threads", lambda: 2)
    monkeypatch.setattr("decisor.models.trees.growing.Grower", None)
    x, options = np.zeros((100_000, 16)), parse_fit_options({"method": method})
    data, options = read_training_data(as_table(x), np.arange(100_000) % 1000, options, NO_LIMITS)
    with pytest.raises(LimitError, match=r"1,000 trees a round .* DECISOR_MAX_FIT_SECONDS"):
        fit_model(data, options, Limits())
