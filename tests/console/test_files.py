"""From a file to a fitted, plotted, evaluated and used model, in the browser alone."""

import csv
import io
import os

import pytest
from playwright.sync_api import expect
from sklearn.datasets import load_iris

from tests.support.browser import button, downloaded, drawn, drop, link, open_tab, rows, settled
from tests.support.http import FRAUD, REGIONS, ok
from tests.support.needs import public_data
from tests.support.pictures import texts

NAMES = ["<b>x</b>", "$a_b$", "_hidden", "Класс 1", "猫と犬", "two  spaces"]


def as_csv(table):
    text = io.StringIO()
    csv.writer(text).writerows(table)
    return text.getvalue()


def iris_csv():
    iris = load_iris()
    body = [
        [*x, iris.target_names[y]] for x, y in zip(iris.data.tolist(), iris.target, strict=True)
    ]
    return as_csv([[*iris.feature_names, "species"], *body])


def fit(page, label, method):
    page.get_by_label("Label column").select_option(label=label)
    page.get_by_label("Method", exact=True).select_option(method)
    button(page, "Fit").click()


def set_type(page, column, kind):
    page.get_by_label(f"Type of {column}").select_option(kind)


def answers(page):
    return list(
        csv.DictReader(io.StringIO(downloaded(page, "Download the answers").decode("utf-8-sig")))
    )


def test_iris_is_fitted_evaluated_and_classified(page):
    page.goto("#/fit")
    drop(page, "My irises.csv", iris_csv())
    fit(page, "species", "lda")
    expect(page.get_by_role("heading", name="My-irises is live")).to_be_focused()
    link(page, "Explore the model").click()
    open_tab(page, "Evaluate")
    drop(page, "iris.csv", iris_csv())
    button(page, "Evaluate").click()
    assert rows(page, "Confusion matrix") == [  # Fisher's discriminant misses three
        ["setosa", "50", "0", "0"],
        ["versicolor", "0", "48", "2"],
        ["virginica", "0", "1", "49"],
    ]
    open_tab(page, "Classify a file")
    drop(page, "iris.csv", iris_csv())
    assert rows(page, "Answers by class")[0] == ["virginica", "51", "34%"]
    classified = answers(page)
    assert sum(row["label"] == row["species"] for row in classified) == 147
    assert float(classified[0]["probability_setosa"]) > 0.99


def test_penguins_go_from_file_to_answers(page, service):
    path = public_data("as-saved/penguins.csv")
    page.goto("")
    link(page, "Fit from a file").click()
    page.locator("input[type=file]").set_input_files(path)
    fit(page, "species", "auto")
    assert "chosen" in rows(page, "Leaderboard")[0][0]
    expect(page.get_by_role("region", name="Notes")).to_contain_text(
        "11 missing values in column 'sex'"
    )
    assert sum(int(cell) for row in rows(page, "Confusion matrix") for cell in row[1:]) == 344
    with drawn(page) as plot:
        link(page, "Explore the model").click()
    assert {"Adelie", "Chinstrap", "Gentoo"} <= set(texts(plot.value.json()["svg"]))
    expect(page.locator(".verdict")).to_be_visible()
    open_tab(page, "Evaluate")
    page.locator("input[type=file]:visible").set_input_files(path)
    button(page, "Evaluate").click()
    assert [row[1] for row in rows(page, "Figures by class")] == ["152", "68", "124"]
    open_tab(page, "Classify a file")
    page.locator("input[type=file]:visible").set_input_files(path)
    classified = answers(page)
    direct = service.post("/models/penguins/classify", files={"file": path.read_bytes()})
    assert [row["label"] for row in classified] == ok(direct)["labels"]
    assert sum(row["label"] == row["species"] for row in classified) >= 338


def test_names_appear_exactly_as_typed_on_every_page(page):
    header = ["<img src=x>", "__proto__", "温度, °C", "<i>y</i>"]
    body = [
        [i + n / 10, n % 3, NAMES[n % 2], name] for i, name in enumerate(NAMES) for n in range(6)
    ]
    table = as_csv([header, *body])
    page.goto("#/fit")
    drop(page, "names.csv", table)
    fit(page, "<i>y</i>", "logistic")
    assert [row[0] for row in rows(page, "Confusion matrix")] == sorted(NAMES)
    with drawn(page) as plot:
        link(page, "Explore the model").click()
    assert {*NAMES, *header[:2]} <= set(texts(plot.value.json()["svg"]))
    for shown in ("Scores", "Loss matrix"):
        assert [row[0] for row in rows(page, shown)] == sorted(NAMES)
    with drawn(page) as plot:
        page.get_by_label("温度, °C", exact=True).select_option(label="<b>x</b>")
    assert "Held at 温度, °C = <b>x</b>." in plot.value.json()["notes"]
    open_tab(page, "Equations")
    assert "<img src=x>" in rows(page, "Boundaries")[0][2]
    open_tab(page, "Classify a file")
    drop(page, "<b>.csv", table)
    assert {row[0] for row in rows(page, "Answers by class")} == set(NAMES)
    assert [row["<i>y</i>"] for row in answers(page)[::6]] == NAMES
    expect(page.locator("main b, main i, main img[src=x]")).to_have_count(0)


def test_a_bad_file_is_refused_by_line_and_can_be_replaced(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/classify")
    drop(page, "a.csv", "x1,x2\n6,5\n3,four\n1,2\n2,0\n")
    expect(page.get_by_role("alert")).to_contain_text("Line 3, column 'x2'")
    drop(page, "a.csv", "6,5\n3,4\n")
    assert rows(page, "Answers by class") == [
        ["undecided: ambiguous", "1", "50%"],
        ["W2", "1", "50%"],
    ]
    assert answers(page)[1] == {"x1": "3", "x2": "4", "label": "", "reason": "ambiguous"}


def test_a_file_that_leaves_a_doubt_is_read_as_the_user_says(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/classify")
    drop(page, "a.csv", 'x1,x2,note,note\n"6,000",5,a,b\n')
    expect(page.get_by_role("alert")).to_contain_text("Decimal mark set to point or comma")
    page.get_by_text("Reading options").click()
    page.get_by_label("Decimal mark").select_option("comma")
    assert answers(page) == [{"x1": "6,000", "x2": "5", "label": "W2", "reason": ""}]


@pytest.mark.slow
def test_a_fit_asks_before_it_refits_a_model_and_takes_its_options(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto("#/fit")
    drop(page, f"{name}.csv", iris_csv())
    fit(page, "species", "knn")
    button(page.get_by_role("dialog"), "Cancel").click()
    settled(page)
    assert ok(service.get(f"/models/{name}/summary"))["version"] == 1
    page.get_by_text("More options").click()
    page.locator("[name=k]").fill("7")
    page.locator("[name=folds]").fill("0")
    set_type(page, "sepal width (cm)", "ignore")
    button(page, "Fit").click()
    button(page, "Fit and stage").click()
    expect(button(page, "Promote version 2")).to_be_visible()
    summary = ok(service.get(f"/models/{name}/summary?version=2"))
    assert (summary["version"], summary["k"], len(summary["features"])) == (2, 7, 3)


def test_a_fit_shows_that_it_is_running_and_can_be_cancelled(page, name):
    held = []
    page.route("**/fit", lambda route: held.append(route))
    page.goto("#/fit")
    drop(page, f"{name}.csv", iris_csv())
    with page.expect_request("**/fit"):
        fit(page, "species", "auto")
    expect(page.get_by_role("progressbar", name="Fitting…")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/fit")):
        button(page, "Cancel").click()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    held[0].abort()


def test_the_fit_form_outlasts_a_mended_file_and_another_method(page, service, tmp_path):
    path = tmp_path / "Ирисы Фишера.csv"
    path.write_text(iris_csv())
    os.utime(path, (1e9, 1e9))  # so that the change below does not fall in the same second
    page.goto("#/fit")
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_label("Model name")).to_have_value("Irisy-Fishera")
    page.get_by_label("Model name").fill("mended")
    page.get_by_label("Method", exact=True).select_option("knn")
    page.get_by_text("More options").click()
    page.locator("[name=k]").fill("7")
    page.locator("[name=folds]").fill("0")
    set_type(page, "sepal width (cm)", "ignore")
    page.get_by_label("Method", exact=True).select_option("lda")
    expect(page.locator("[name=k]")).to_be_hidden()
    settled(page)  # the file is not being sent while it changes

    path.write_text(iris_csv() + "5,3,1,0.2,setosa\n")
    set_type(page, "petal width (cm)", "category")
    in_columns = page.get_by_role("region", name="Columns").get_by_role("alert")
    expect(in_columns).to_contain_text("has been changed, moved or deleted")
    fit(page, "species", "knn")
    expect(in_columns).to_have_count(0)
    expect(page.get_by_role("alert")).to_contain_text("has been changed, moved or deleted")
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("151 rows")).to_be_visible()
    button(page, "Fit").click()
    expect(page.get_by_text("fitted by knn to 151 rows")).to_be_visible()
    expect(page.get_by_text("Cross-validated")).to_have_count(0)
    summary = ok(service.get("/models/mended/summary"))
    assert (summary["k"], len(summary["features"])) == (7, 3)
    assert list(summary["categories"]) == ["petal width (cm)"]


def test_a_refit_that_cannot_keep_the_loss_offers_to_drop_it(page, service, name):
    ok(service.put(f"/models/{name}", json={**FRAUD, "loss": [[0, 1], [5, 0]]}), 201)
    page.goto("#/fit")
    drop(page, f"{name}.csv", iris_csv())
    fit(page, "species", "lda")
    button(page, "Fit and stage").click()
    expect(page.get_by_role("alert")).to_contain_text("loss")
    assert ok(service.get(f"/models/{name}"))["version"] == 1
    button(page, "Fit without the live version's loss").click()
    expect(button(page, "Promote version 2")).to_be_visible()
    assert "loss" not in ok(service.get(f"/models/{name}?version=2"))


def test_filled_values_and_skipped_lines_are_shown(page, service, name):
    features = ["x1", {"name": "x2", "fill": 5}]
    ok(service.put(f"/models/{name}", json={**REGIONS, "features": features}), 201)
    page.goto(f"#/models/{name}/classify")
    drop(page, "a.csv", "x1,x2\n6,\n\n7,\n3,4\n")
    assert rows(page, "Filled values") == [["x2", "5", "2"]]
    expect(page.get_by_text("1 line of the file got no answer: line 3 (blank).")).to_be_visible()


def test_a_bad_row_can_be_left_undecided(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}")
    open_tab(page, "Classify a file")
    drop(page, "points.csv", "x1,x2\n6,5\n6,5\n6,five\n6\n")
    expect(page.get_by_role("alert")).to_contain_text("Line 5")
    page.get_by_text("Reading options").click()
    page.get_by_label("A bad row").select_option("undecided")
    assert [row["reason"] for row in answers(page)] == ["", "", "invalid_value", "invalid_value"]
