"""Listing, writing, editing, rolling back and deleting."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.app import serving
from tests.support.browser import button, downloaded, explore, link, rows, watched_page
from tests.support.http import NEAREST, REGIONS, ok


def edit(page, old, new):
    editor = page.get_by_label("Model document")
    assert old in editor.input_value()
    editor.fill(editor.input_value().replace(old, new))
    button(page, "Save as a new version").click()


def text_at_caret(page):
    script = "editor => editor.value.slice(editor.selectionStart)"
    expect(page.get_by_label("Model document")).to_be_focused()
    return page.get_by_label("Model document").evaluate(script)


@pytest.mark.slow
def test_every_starter_becomes_a_model_and_no_name_is_taken_twice(browser, tmp_path):
    with serving(tmp_path) as service, watched_page(browser, service.base_url) as page:
        page.goto("")
        expect(page.get_by_role("heading", name="No models yet")).to_be_visible()
        for index, name in enumerate(["m0", "m1", "m2", "m3", "m4", "m0"]):
            link(page, "Write a model").click()
            page.get_by_label("Model name").fill(name)
            page.get_by_label("Start from").select_option(index=min(index, 4))
            if index < 2:
                expect(page.get_by_text("a weight for each feature")).to_be_visible()
            button(page, "Create").click()
            expect(page.locator(".verdict" if index < 5 else ".problem")).to_be_visible()
        expect(page.get_by_role("alert")).to_contain_text("already a model called m0")
        kinds = [model["kind"] for model in ok(service.get("/models"))["models"]]
        assert kinds == ["linear", "linear", "distance", "knn", "bayes"]


def test_equations_are_shown_or_their_absence_explained(page, service, name):
    weights = [[-1, 1 / 3, 0], *REGIONS["weights"][1:]]
    ok(service.put(f"/models/{name}", json={**REGIONS, "weights": weights}), 201)
    ok(service.put(f"/models/{name}", json=NEAREST))
    page.goto(f"#/models/{name}/equations?version=1")
    assert rows(page, "Boundaries")[1] == ["W2", "the rest", "x1 + x2 - 5 = 0"]
    assert rows(page, "Decision functions") == [
        ["W1", "d(x) = -x1 + 0.33333*x2"],
        ["W2", "d(x) = x1 + x2 - 5"],
        ["W3", "d(x) = -x2 + 1"],
    ]
    page.get_by_role("region", name="Boundaries").get_by_label("Show every digit").check()
    assert rows(page, "Boundaries")[0][2] == "-x1 + 0.333333333333333*x2 = 0"
    link(page, "Version 2 is live.").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 2")
    link(page, "Equations").click()
    expect(page.get_by_role("region", name="Boundaries")).to_contain_text("not planes")


@pytest.mark.parametrize(
    ("old", "new", "said", "caret"),
    [
        ("[1, 1, -5]", '[1, "one", -5]', "/weights/1/1", '"one"'),
        ("[-1, 1, 0]", "[-1, 1]", "/weights/0", "[-1, 1]"),
        ('"rule"', '"name": "other", "rule"', "does not name or rename", '"other"'),
        ('"W3"', '"W1"', "/classes/2", '"W1"]'),
        ('"rule"', '"rules"', "/rules", '"one_vs_rest"'),
        ("[1, 1, -5],", "[1, 1, -5]", "expected a comma or ]", "[0, -1, 1]"),
    ],
)
def test_an_error_is_shown_at_its_field(page, service, name, old, new, said, caret):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/document")
    edit(page, old, new)
    expect(page.get_by_role("alert")).to_contain_text(said)
    assert text_at_caret(page).startswith(caret)
    assert ok(service.get(f"/models/{name}"))["version"] == 1


def test_an_edit_is_saved_and_rolled_back(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/document")
    edit(page, "-5", "-6")
    expect(page.locator(".badge:visible")).to_have_text("version 2")
    assert json.loads(downloaded(page, "Download"))["weights"][1] == [1, 1, -6]
    link(page, "Versions").click()
    button(page, "Roll back to version 1").click()
    button(page.get_by_role("dialog"), "Roll back").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 1")
    listed = [row[:2] for row in rows(page, "Versions")]
    assert listed == [["Version 2", "Promote"], ["Version 1", "live"]]
    assert ok(service.get(f"/models/{name}"))["weights"] == REGIONS["weights"]


def test_undoing_twice_goes_further_back(page, service, name):
    ok(service.put(f"/models/{name}", json={**REGIONS, "description": "first"}), 201)
    for description in ("second", "third"):
        ok(service.patch(f"/models/{name}", json={"description": description}))
    page.goto(f"#/models/{name}/versions")
    for description in ("second", "first"):
        button(page, "Undo the last change").click()
        button(page.get_by_role("dialog"), "Roll back").click()
        expect(page.locator(".heading > p")).to_have_text(description)


def test_a_save_never_overwrites_someone_elses(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/document")
    expect(page.get_by_label("Model document")).to_be_visible()
    ok(service.patch(f"/models/{name}", json={"description": "theirs"}))
    edit(page, "-5", "-6")
    expect(page.get_by_role("alert")).to_contain_text("no longer at version 1")
    assert "-6" in page.get_by_label("Model document").input_value()
    assert ok(service.get(f"/models/{name}"))["description"] == "theirs"


def test_delete_asks_first(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/versions")
    button(page, "Delete…").click()
    page.keyboard.press("Enter")  # Cancel has the focus
    expect(page.get_by_role("dialog")).to_have_count(0)
    ok(service.get(f"/models/{name}"))
    button(page, "Delete…").click()
    button(page, "Delete").click()
    expect(page.get_by_role("status").filter(has_text=f"Deleted {name}")).to_be_visible()
    expect(page.get_by_role("link", name=name)).to_have_count(0)
    page.goto(f"#/models/{name}")
    expect(page.get_by_role("alert")).to_contain_text("There is no model")


@pytest.mark.slow
def test_a_model_of_100_000_rows_is_edited_without_being_downloaded(page, service, name):
    samples = np.random.default_rng(0).normal(size=(100_000, 4))
    labels = (samples[:, 0] > 0).tolist()
    service.service.catalog.put(name, {"kind": "knn", "k": 3, "samples": samples, "labels": labels})
    responses = []
    page.on("response", lambda response: responses.append(response))
    explore(page, name)
    link(page, "Document").click()
    expect(page.get_by_text("samples (400,000 values)")).to_be_visible()
    edit(page, '"k": 3', '"k": 7')
    expect(page.locator(".badge:visible")).to_have_text("version 2")
    assert sum(int(each.headers.get("content-length", 0)) for each in responses) < 1_000_000
    stored, _ = service.service.catalog.document(name)
    assert stored["k"] == 7
    assert np.array_equal(stored["samples"], samples)


@pytest.mark.slow
def test_hundreds_of_models_are_paged_and_filtered(browser, tmp_path):
    with serving(tmp_path) as service, watched_page(browser, service.base_url) as page:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: service.service.catalog.put(f"m{n:03}", REGIONS), range(520)))
        page.goto("")
        listed = page.get_by_role("navigation", name="Models").get_by_role("listitem")
        expect(listed).to_have_count(100)
        button(page, "Show more (420 left)").click()
        expect(listed).to_have_count(200)
        page.get_by_label("Filter the models").fill("M519")
        listed.get_by_role("link").click()
        expect(page.get_by_role("heading", name="m519")).to_be_visible()
