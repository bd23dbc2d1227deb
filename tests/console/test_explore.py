"""Clicking the plot, filling in the form, and trying out losses and thresholds."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, click_plot, downloaded, drawn, explore, rows, settled
from tests.support.http import FRAUD, REGIONS, ok
from tests.support.needs import ROOT
from tests.support.pictures import texts


def verdict(page):
    return page.locator(".verdict")


def classify(page, **values):
    for feature, value in values.items():
        page.get_by_label(feature, exact=True).fill(str(value))
    button(page, "Classify").click()
    settled(page)


def test_a_click_classifies_the_point_under_it(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    explore(page, name)
    plot = ok(service.get(f"/models/{name}/plot?format=json"))
    (left, right), (bottom, top) = plot["x"]["range"], plot["y"]["range"]
    for x1, x2, answer in [
        (6, 3, "W2"),
        (3, 4, "Several classes claim it: W1, W2"),
        (2.5, 1.5, "unclaimed"),
    ]:
        click_plot(page, (x1 - left) / (right - left), (x2 - bottom) / (top - bottom))
        expect(verdict(page)).to_contain_text(answer)
        typed = [float(page.get_by_label(f, exact=True).input_value()) for f in ("x1", "x2")]
        assert typed == pytest.approx([x1, x2], abs=0.03)


def test_the_form_gives_the_label_the_scores_and_why(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    explore(page, name)
    classify(page, x1=6, x2=5)
    expect(verdict(page).locator("strong")).to_have_text("W2")
    assert rows(page, "Scores") == [["W1", "-1"], ["W2", "6"], ["W3", "-4"]]
    page.get_by_text("Why", exact=True).click()
    assert rows(page, "Contributions") == [
        ["Sum", "6", "-1", "-4"],
        ["x1", "6", "-6", "0"],
        ["x2", "5", "5", "-5"],
        ["free term", "-5", "0", "1"],
    ]
    classify(page, x1="")
    expect(verdict(page)).to_contain_text("Undecided: missing value")


@pytest.mark.slow
def test_every_example_can_be_explored_and_explained(page, service):
    for path in sorted((ROOT / "examples").glob("*.json")):
        ok(service.put(f"/models/{path.stem}", content=path.read_bytes()), 201)
        explore(page, path.stem)
        page.get_by_text("Why", exact=True).click()
        expect(page.locator("details table")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
        assert not {"undefined", "NaN", "null", "[object"} & set(page.inner_text("main").split())


def test_a_loss_moves_the_regions_and_is_stored_only_when_saved(page, service, name):
    ok(service.put(f"/models/{name}", json=FRAUD), 201)
    explore(page, name)
    classify(page, amount=0.5, speed=0.5)  # the likelihood ratio is e
    expect(verdict(page).locator("strong")).to_have_text("ok")
    before = page.locator(".plot img").screenshot()
    with drawn(page):
        page.get_by_label("Loss when fraud is decided as ok").fill("3")
    expect(verdict(page).locator("strong")).to_have_text("fraud")
    settled(page)
    assert page.locator(".plot img").screenshot() != before
    assert "loss" not in ok(service.get(f"/models/{name}"))

    button(page, "Discard").click()
    expect(verdict(page).locator("strong")).to_have_text("ok")
    page.get_by_label("Loss when fraud is decided as ok").fill("4")
    button(page, "Save as a new version").click()
    expect(page.locator(".badge")).to_have_text("version 2")
    stored = ok(service.get(f"/models/{name}"))
    assert stored["loss"] == [[0, 1], [4, 0]]
    assert not {"reject", "resolve"} & stored.keys()


def test_a_threshold_is_tried_then_saved_in_place_of_another(page, service, name):
    ok(service.put(f"/models/{name}", json={**FRAUD, "reject": {"max_distance": 2}}), 201)
    explore(page, name)
    with drawn(page) as plot:
        page.get_by_label("Reject below this probability").fill("0.9")
    legend = set(texts(plot.value.json()["svg"]))
    assert {"rejected: low confidence", "rejected: outlier"} <= legend
    expect(verdict(page)).to_contain_text("Undecided: low confidence")
    page.get_by_label("Reject past this distance").fill("")
    button(page, "Save as a new version").click()
    expect(page.locator(".badge")).to_have_text("version 2")
    assert ok(service.get(f"/models/{name}"))["reject"] == {"min_probability": 0.9}


def test_the_plot_follows_the_chosen_axes_the_sample_and_the_zoom(page, service, name):
    ok(service.put(f"/models/{name}", json=FRAUD), 201)
    explore(page, name)
    with drawn(page) as plot:
        classify(page, hour=7)
    assert plot.value.json()["notes"][0] == "Held at hour = 7."
    with drawn(page) as plot:
        page.get_by_label("Up", exact=True).select_option(label="amount")
    assert [plot.value.json()[side]["name"] for side in "xy"] == ["speed", "amount"]
    low, high = plot.value.json()["x"]["range"]
    settled(page)
    with drawn(page) as plot:
        button(page, "Zoom in").click()
    assert plot.value.json()["x"]["range"] == pytest.approx(
        [0.5 - (high - low) / 4, 0.5 + (high - low) / 4]
    )
    assert "Held at hour = 7." in texts(downloaded(page, "SVG"))


def test_a_wide_model_shows_the_plotted_features_and_the_rest_on_request(page, service, name):
    weights = [0] * 98 + [1, 1, 0]
    document = {"kind": "linear", "rule": "two_class", "classes": ["a", "b"], "weights": [weights]}
    ok(service.put(f"/models/{name}", json=document), 201)
    explore(page, name)
    classify(page, x99=1, x100=-3)
    expect(verdict(page).locator("strong")).to_have_text("b")
    button(page, "More features (86)").click()
    expect(page.get_by_role("region", name="Sample").get_by_role("spinbutton")).to_have_count(100)


def test_integer_classes_keep_every_digit(page, service, name):
    big = 2**53 + 1
    document = {"kind": "distance", "prototypes": [[0], [4]], "labels": [big, 1]}
    ok(service.put(f"/models/{name}", json=document), 201)
    explore(page, name)
    classify(page, x1=0)
    expect(verdict(page).locator("strong")).to_have_text(str(big))
    page.goto(f"#/models/{name}/document")
    assert json.loads(page.get_by_label("Model document").input_value())["labels"] == [big, 1]


def test_the_plot_and_its_marker_agree_with_the_answer(page, service, name):
    features = ["u", "v", {"name": "w", "fill": 40}]
    document = {"kind": "linear", "rule": "two_class", "classes": ["a", "b"], "features": features}
    ranges = {"fit": {"features": {"w": {"min": -1, "max": 1, "typical": 0}}}}
    document |= {"weights": [[9, 9, 0.1, -1]], "metadata": ranges}
    ok(service.put(f"/models/{name}", json=document), 201)
    explore(page, name)
    page.get_by_label("Across", exact=True).select_option(label="u")
    settled(page)
    page.get_by_label("Up", exact=True).select_option(label="v")
    classify(page, u=0, v=0, w=0)
    expect(verdict(page).locator("strong")).to_have_text("b")
    classify(page, w="")
    expect(verdict(page).locator("strong")).to_have_text("a")
    expect(page.get_by_text("filled in: w with 40.")).to_be_visible()
    assert "Held at w = 40." in page.locator(".plot img").get_attribute("alt")

    classify(page, u=-1e6)
    expect(page.locator(".cursor.outside")).to_be_visible()
    expect(page.locator(".tag")).to_have_text("b (off the plot)", use_inner_text=True)
    page.route("**/classify", lambda route: route.abort())
    click_plot(page, 0.9, 0.9)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator(".tag")).to_be_hidden()


def test_a_rejection_names_its_limit_and_an_invalid_field_says_why(page, service, name):
    document = {**FRAUD, "loss": [[0, 1], [20, 0]], "reject": {"cost": 0.2}}
    ok(service.put(f"/models/{name}", json=document), 201)
    explore(page, name)
    classify(page, amount=-0.75, speed=0.5)  # p(fraud) = 1 / (1 + e^3.5) = 0.029312
    expect(verdict(page)).to_contain_text("risk (expected loss) is 0.5862, above the limit of 0.2")

    page.get_by_label("Reject above this risk").fill("-1")
    expect(page.get_by_role("alert")).to_contain_text("enter a number of at least 0")
    expect(button(page, "Save as a new version")).to_be_disabled()
    page.get_by_label("Loss when fraud is decided as ok").fill("1")
    expect(verdict(page).locator("strong")).to_have_text("ok")
    page.get_by_label("Least probability").fill("0.99")
    expect(verdict(page)).to_contain_text("probability is 97.1%, below the limit of 99%")
    button(page, "Discard").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("Reject below this probability")).to_be_focused()
