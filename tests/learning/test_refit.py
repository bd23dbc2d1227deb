"""A refit inherits the live version's settings, or refuses. It never drops one silently."""

import gzip
import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier

from decisor import Client, cli, from_model_file
from decisor.operations import fitting
from tests.support.needs import public_data
from tests.support.server import Server

RANDOM = np.random.default_rng(0)
LABELS = ["bad"] * 37 + ["good"] * 84
SAMPLES = (RANDOM.normal(size=(121, 2)) + np.equal(LABELS, "bad")[:, None]).round(3).tolist()
ROWS = {"samples": SAMPLES, "labels": LABELS, "method": "lda"}
BALANCED = ROWS | {"samples": SAMPLES[:74], "labels": LABELS[:74]}
CSV = "x1,x2,label\n" + "".join(
    f"{x},{y},{label}\n" for (x, y), label in zip(SAMPLES, LABELS, strict=True)
)
SETTINGS = {
    "loss": [[0, 5], [1, 0]],
    "reject": {"cost": 0.7},
    "priors": [0.125, 0.875],
    "resolve": False,
    "description": "Loans",
}
NAMES = iter(range(10**6))


@pytest.fixture
def name():
    return f"refit{next(NAMES)}"


@pytest.fixture
def live(http, name):
    """The live version's inheritable settings."""

    def read():
        document = http.get(f"/models/{name}").json()
        return {key: document[key] for key in SETTINGS if key in document}

    return read


def test_a_refit_keeps_every_setting_and_reports_under_them(send, name, live):
    by_name = {"loss": {"bad": {"good": 5}}, "priors": {"good": 0.875, "bad": 0.125}}
    first = send(f"{name}/fit", ROWS | SETTINGS | by_name)
    second = send(f"{name}/fit", ROWS)
    assert live() == SETTINGS
    assert second["report"] == first["report"]
    assert all(f"`{key}`" in second["notes"][len(second["warnings"])] for key in SETTINGS)
    assert "version 1" in second["notes"][len(second["warnings"])]


def test_auto_chooses_under_the_inherited_loss(send, name):
    auto = ROWS | {"method": "auto"}
    asked = send(f"{name}/fit", auto | {"loss": SETTINGS["loss"]})
    assert send(f"{name}/fit", auto)["leaderboard"] == asked["leaderboard"]
    assert send(f"{name}/fit", auto | {"loss": None})["leaderboard"] != asked["leaderboard"]


def test_auto_keeps_priors_by_comparing_the_bayes_methods(send, name, live):
    send(f"{name}/fit", ROWS | {"priors": [0.5, 0.5]})
    assert send(f"{name}/fit", ROWS | {"method": "auto"})["kind"] == "bayes"
    assert live() == {"priors": [0.5, 0.5]}


def test_settings_follow_their_classes_into_another_order(send, http, name, live):
    likelihood = {"type": "gaussian", "means": [[0, 0], [1, 1]], "variances": [[1, 1], [1, 1]]}
    written = {"kind": "bayes", "classes": ["good", "bad"], "likelihood": likelihood}
    http.put(f"/models/{name}", json=written | {"loss": [[0, 1], [5, 0]], "priors": [0.9, 0.1]})
    send(f"{name}/fit", ROWS)
    assert live() == {"loss": [[0, 5], [1, 0]], "priors": [0.1, 0.9]}


@pytest.mark.parametrize("key", SETTINGS)
@pytest.mark.parametrize("way", ["json", "query", "form", "client", "client array", "flag"])
def test_null_clears_one_setting(way, key, send, http, name, live, tmp_path, monkeypatch):
    send(f"{name}/fit", ROWS | SETTINGS | {"folds": 0})
    url = str(http.base_url)
    if way == "json":
        send(f"{name}/fit", ROWS | {key: None})
    elif way == "query":
        send(f"{name}/fit", CSV, method="lda", **{key: "null"})
    elif way == "form":
        form = {"method": "lda", key: "null"}
        http.post(f"/models/{name}/fit", data=form, files={"file": ("rows.csv", CSV)})
    elif way == "flag":
        (tmp_path / "rows.csv").write_text(CSV)
        flag = [f"--{key}", "null"] if key != "resolve" else ["--clear", key]
        command = ["fit", name, str(tmp_path / "rows.csv"), "--method", "lda", "--url", url]
        monkeypatch.setattr(sys, "argv", ["decisor", *command, *flag])
        with pytest.raises(SystemExit, match="0"):
            cli.main()
    else:
        with Client(url) as client:
            samples = SAMPLES if way == "client" else np.array(SAMPLES)
            client.fit(name, samples, LABELS, method="lda", **{key: None})
    kept = {other: value for other, value in SETTINGS.items() if other != key}
    assert live() == {"priors": [37 / 121, 84 / 121]} | kept


def test_estimated_priors_are_estimated_again_but_patched_ones_stay(send, http, name, live):
    send(f"{name}/fit", ROWS)
    assert send(f"{name}/fit", BALANCED)["notes"] == []
    assert live() == {"priors": [0.5, 0.5]}
    http.patch(f"/models/{name}", json={"priors": [0.25, 0.75]})
    for _ in range(2):
        send(f"{name}/fit", ROWS)
        assert live() == {"priors": [0.25, 0.75]}


@pytest.mark.parametrize(
    ("rows", "priors", "kept"),
    [
        (121, [84 / 121, 37 / 121], False),  # nobody types these
        (121, [0.3, 0.7], True),  # not a whole number of rows
        (100, [0.5, 0.5], True),  # either, and unlike the new frequencies
        (100, [0.3, 0.7], False),  # either, and like them
    ],
)
def test_the_priors_of_a_model_fitted_by_0_1_0(rows, priors, kept, send, http, name, live):
    send(f"{name}/fit", ROWS)
    old = {"priors": priors, "metadata": {"fit": {"estimated_priors": None, "rows": rows}}}
    http.patch(f"/models/{name}", json=old).raise_for_status()
    send(f"{name}/fit", ROWS)
    assert live()["priors"] == (priors if kept else [37 / 121, 84 / 121])


VISITS = "day,zone,ward,who,x,class,sick\n" + "".join(
    f"{at * 7 % 50},{at % 3},{at % 4},p{at % 11},{x},{'ab'[at % 2]},{label}\n"
    for at, ((x, _), label) in enumerate(zip(SAMPLES, LABELS, strict=True))
)
COLUMNS = {"label": "sick", "ignore": "class", "categorical": "ward", "group": "who", "time": "day"}
TYPES = {"day": "number", "zone": "category", "ward": "category", "x": "number"}


@pytest.fixture
def refit(send, name):
    """Fit with every column option, and give a function that fits again."""
    send(f"{name}/fit", VISITS, method="lda", types='{"Zone": "category"}', **COLUMNS)
    return lambda table=VISITS, **options: send(f"{name}/fit", table, method="lda", **options)


def test_a_refit_uses_the_columns_as_the_live_version_does(refit, send, name):
    for fitted in refit(), refit():
        assert (fitted["types"], fitted["classes"]) == (TYPES, ["bad", "good"])
        assert (fitted["report"]["group"], fitted["report"]["time"]) == ("who", "day")
        assert all(f"`{key}`" in " ".join(fitted["notes"]) for key in COLUMNS)
    listed = [column["type"] for column in send(f"{name}/columns", VISITS)["columns"]]
    assert listed == ["number", "category", "category", "ignore", "number", "ignore", "label"]


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({"types": '{"x": "ignore"}'}, {"x": None}),
        ({"types": '{"CLASS": "category"}'}, {"class": "category"}),
        ({"types": '{"who": "category", "ward": "number"}'}, {"who": "category", "ward": "number"}),
        ({"types": "null"}, {"zone": "number"}),
        ({"ignore": "zone"}, {"zone": None, "class": "category"}),
        ({"ignore": "null", "categorical": ""}, {"class": "category", "ward": "number"}),
        ({"group": "null"}, {"who": "category"}),
        ({"features": "zone,class"}, {"day": None, "ward": None, "x": None, "class": "category"}),
    ],
)
def test_the_request_replaces_only_the_column_options_that_it_names(refit, options, changes):
    expected = {column: kind for column, kind in (TYPES | changes).items() if kind}
    assert refit(**options)["types"] == expected
    assert "features" in options or refit()["types"] == expected


def test_a_refit_says_when_it_lacks_the_time_column(refit):
    fitted = refit("\n".join(line.split(",", 2)[2] for line in VISITS.splitlines()))
    assert fitted["report"]["time"] is None
    assert "'day' as its `time`" in " ".join(fitted["notes"])


FAR = {"reject": {"max_distance": 2}}
WIDER = [[*row, at % 7] for at, row in enumerate(SAMPLES)]


@pytest.mark.parametrize(
    ("before", "change", "place"),
    [
        ({"loss": SETTINGS["loss"]}, {"labels": ["ugly"] * 9 + LABELS[9:]}, "/loss"),
        ({"priors": [0.5, 0.5]}, {"labels": [x.title() + "!" for x in LABELS]}, "/priors"),
        ({"loss": SETTINGS["loss"]}, {"method": "svm"}, "/loss"),
        ({"loss": SETTINGS["loss"]}, {"method": "logistic", "rule": "pairwise"}, "/loss"),
        ({"priors": [0.5, 0.5]}, {"method": "logistic"}, "/priors"),
        ({"reject": {"cost": 0.2}}, {"method": "centroid"}, "/reject/cost"),
        (FAR, {"method": "logistic"}, "/reject/max_distance"),
        (FAR, {"method": "knn"}, "/reject/max_distance"),
        (FAR, {"samples": WIDER}, "/reject/max_distance"),
        (FAR, {"method": "naive_bayes", "categorical": ["x1", "x2"]}, "/reject/max_distance"),
        (FAR | {"method": "knn"}, {"method": "knn", "scale": False}, "/reject/max_distance"),
        (FAR | {"method": "knn"}, {"method": "knn", "metric": "cosine"}, "/reject/max_distance"),
    ],
)
def test_what_cannot_be_inherited_is_a_conflict(before, change, place, send, name):
    send(f"{name}/fit", ROWS | before)
    refusal, key = send(f"{name}/fit", ROWS | change, 409), place.split("/")[1]
    assert refusal["code"] == "cannot_inherit"
    assert [fault["pointer"] for fault in refusal["errors"]] == [place]
    assert f"{key}=null" in refusal["detail"]
    assert send(f"{name}/fit", ROWS | change | {key: None})["version"] == 2


def test_a_distance_limit_survives_a_refit_that_measures_alike(send, name, live):
    send(f"{name}/fit", ROWS | FAR | {"method": "knn"})
    send(f"{name}/fit", BALANCED | {"method": "knn", "k": 3})
    assert live() == FAR


@pytest.fixture
def meanwhile(monkeypatch):
    """Have `change` happen while the next fit runs."""

    def arrange(change):
        def run(*args, **keywords):
            monkeypatch.undo()
            change().raise_for_status()
            return fitting._workers.run(*args, **keywords)

        monkeypatch.setattr(fitting._workers, "run", run)

    return arrange


def test_a_setting_changed_during_a_fit_is_not_overwritten(send, http, name, live, meanwhile):
    send(f"{name}/fit", ROWS)
    meanwhile(lambda: http.patch(f"/models/{name}", json={"loss": SETTINGS["loss"]}))
    assert send(f"{name}/fit", ROWS, 409)["code"] == "model_changed"
    assert send(f"{name}/fit", ROWS)["version"] == 3
    assert live()["loss"] == SETTINGS["loss"]


def test_another_change_during_a_fit_is_named_in_the_notes(send, http, name, meanwhile):
    send(f"{name}/fit", ROWS | {"method": "knn"})
    example = {"samples": [[0, 0]], "labels": ["good"]}
    meanwhile(lambda: http.post(f"/models/{name}/examples", json=example))
    assert "replaces version 2" in send(f"{name}/fit", ROWS)["notes"][0]


def test_german_credit_is_fitted_served_and_explained_under_a_loss_that_survives(tmp_path):
    path = public_data("accuracy/credit_train.csv.gz")
    with Server(tmp_path) as server, Client(server.url) as client:

        def refusals():
            answer = server.http.post(
                "/models/credit/classify?include=explanation,probabilities",
                content=gzip.decompress(path.read_bytes()),
                headers={"content-type": "text/csv"},
            ).json()
            assert all(answer["explanation"])
            return np.equal(answer["labels"], 2), np.array(answer["probabilities"])[:, 1]

        first = client.fit("credit", path, method="logistic", loss={2: {1: 5}})  # 2 is a bad risk
        refused, risk = refusals()
        assert np.array_equal(refused, risk > 1 / 6)
        assert client.fit("credit", path, method="logistic")["report"] == first["report"]
        assert np.array_equal(refusals()[0], refused)
        client.fit("credit", path, method="logistic", loss=None)
        assert np.array_equal(refusals()[0], risk > 1 / 2)


@pytest.mark.parametrize("goes_live", [False, True])
def test_a_model_that_has_only_staged_versions_passes_on_the_newest(http, name, goes_live):
    path = f"/models/{name}"
    for cost in (3, 5):
        body = ROWS | {"loss": {"bad": {"good": cost}}}
        http.post(f"{path}/fit?live=false", json=body).raise_for_status()
    notes = http.post(f"{path}/fit", json=ROWS, params={"live": goes_live}).json()["notes"]
    assert "Inherited `loss` from version 2" in " ".join(notes)
    assert http.get(f"{path}?version=3").json()["loss"] == [[0, 5], [1, 0]]


def test_a_fitted_model_is_not_described_as_imported(http, send, name, live):
    trained = LGBMClassifier(n_estimators=2, n_jobs=1, verbosity=-1).fit(SAMPLES, LABELS)
    document = from_model_file(trained.booster_.model_to_string().encode(), ["bad", "good"])
    http.put(f"/models/{name}", json=document)
    assert live()["description"] == "Imported from LightGBM"
    send(f"{name}/fit", ROWS)
    assert "description" not in live()
