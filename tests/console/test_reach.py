"""With keys, by keyboard, on a narrow screen, under a path prefix, and with the server away."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.app import serving
from tests.support.browser import (
    button,
    drop,
    explore,
    link,
    open_tab,
    rows,
    settled,
    watched_page,
)
from tests.support.http import NEAREST, REGIONS, ok
from tests.support.needs import ROOT

AS_ADMIN = {"Authorization": "Bearer admin-key"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    with serving(folder, admin_keys="admin-key", classify_keys="classify-key") as client:
        client.service.catalog.put("regions", REGIONS)
        yield client


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def tab_to(page, locator):
    expect(locator).to_be_attached()
    for _ in range(80):
        if locator.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the Tab key never reaches {locator}")


def press(page, locator, key="Enter"):
    tab_to(page, locator)
    page.keyboard.press(key)


def test_a_key_is_asked_for_kept_for_the_tab_and_forgotten(browser, locked):
    with watched_page(browser, locked.base_url) as page:
        page.goto("#/models/regions")
        enter_key(page, "wrong")
        expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
        enter_key(page, " admin-key ")
        expect(page.locator(".plot img")).to_be_visible()
        page.reload()
        expect(page.locator(".plot img")).to_be_visible()
        button(page, "Forget key").click()
        expect(page.get_by_label("API key")).to_be_focused()


def test_a_classify_key_is_offered_only_what_it_may_do(browser, locked):
    with watched_page(browser, locked.base_url) as page:
        statuses = set()
        page.on("response", lambda response: statuses.add(response.status))
        page.goto("#/fit")
        enter_key(page, "classify-key")
        expect(page.get_by_text("This is a classify key")).to_be_visible()
        link(page, "regions").click()
        page.get_by_label("x1").fill("6")
        page.get_by_label("x2").fill("5")
        page.keyboard.press("Enter")
        expect(page.locator(".verdict strong")).to_have_text("W2")
        link(page, "Evaluate").click()
        drop(page, "a.csv", "x1,x2,truth\n6,5,W2\n0,3,W3\n")
        button(page, "Evaluate").click()
        expect(page.get_by_text("1 of 2")).to_be_visible()
        link(page, "Versions").click()
        assert len(rows(page, "Versions")) == 1
        for_admins = re.compile("Fit from|Delete|Document|Roll back|Monitor|Events|trial")
        expect(page.locator("a, button").filter(has_text=for_admins)).to_have_count(0)
        assert 403 not in statuses


def test_a_model_is_fitted_explored_and_changed_by_keyboard_alone(page, service, tmp_path):
    path = tmp_path / "keys.csv"
    path.write_text(
        "u,v,side\n" + "".join(f"{n % 7},{n % 5},{'ab'[n % 7 > 3]}\n" for n in range(35))
    )
    page.goto("")
    press(page, link(page, "Fit from a file"))
    with page.expect_file_chooser() as chooser:
        press(page, page.locator("input[type=file]"), "Space")
    chooser.value.set_files(path)
    press(page, page.get_by_label("Label column"), "End")
    method = page.get_by_label("Method", exact=True)
    # Typing "lda" would depend on speed, since the browser starts a new word after a pause.
    for _ in range(method.locator("[value=lda]").evaluate("option => option.index")):
        press(page, method, "ArrowDown")
    expect(method).to_have_value("lda")
    press(page, button(page, "Fit"))
    expect(page.get_by_role("heading", name="keys is live")).to_be_focused()
    press(page, link(page, "Explore the model"))
    expect(page.locator(".verdict strong")).to_have_text("a")
    tab_to(page, page.get_by_role("application"))
    for _ in range(12):
        page.keyboard.press("ArrowRight")
    expect(page.locator(".verdict strong")).to_have_text("b")
    press(page, page.get_by_label("Reject below this probability"), "ArrowRight")
    press(page, button(page, "Save as a new version"))
    expect(page.locator(".badge")).to_have_text("version 2")
    assert ok(service.get("/models/keys"))["reject"] == {"min_probability": 0.01}


def test_nothing_spills_off_a_narrow_screen(browser, service):
    name, long = "n" * 100, "a-class-with-a-name-that-goes-on-and-on-" * 3
    document = {**NEAREST, "labels": [long, long, "b", "b"], "features": [long, "v"]}
    ok(service.put(f"/models/{name}", json={**document, "description": long}), 201)
    ok(service.patch(f"/models/{name}", json={"k": 1}))
    with watched_page(browser, service.base_url, viewport={"width": 340, "height": 640}) as page:

        def assert_fits():
            settled(page)
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, page.url

        page.goto("")
        button(page, "Models").click()
        assert_fits()
        page.get_by_role("navigation", name="Models").get_by_role("link", name=name).click()
        expect(page.locator(".verdict")).to_be_visible()
        expect(page.get_by_role("navigation", name="Models")).to_be_hidden()
        assert_fits()
        for tab in ("Equations", "Document", "Versions", "Evaluate"):
            open_tab(page, tab)
            assert_fits()
            if tab == "Versions":
                page.get_by_role("table").evaluate("table => table.scrollIntoView()")
                expect(page.get_by_role("table").get_by_text("live")).to_be_in_viewport(ratio=1)
                expect(button(page, "Roll back to version 1")).to_be_in_viewport(ratio=1)
        drop(page, f"{long}.csv", f"{long},v,label\n0,0,{long}\n6,6,b\n")
        button(page, "Evaluate").click()
        expect(page.get_by_text("2 of 2")).to_be_visible()
        assert_fits()


@pytest.mark.slow
def test_the_console_and_the_docs_work_under_a_path_prefix(browser, service):
    ok(service.put("/models/regions", json=REGIONS), 201)
    root = f"{service.base_url}/team/decisor/"
    with watched_page(browser, root) as page:

        def as_a_proxy_would(route):
            url = route.request.url.replace("/team/decisor/", "/", 1)
            route.fulfill(response=route.fetch(url=url))

        page.route(f"{root}**", as_a_proxy_would)
        explore(page, "regions")
        link(page, "API docs").click()
        operation = page.locator(".opblock", has=page.locator('[data-path="/classify"]'))
        operation.get_by_role("button").first.click()
        button(operation, "Try it out").click()
        button(operation, "Execute").click()
        expect(operation.locator(".live-responses-table")).to_contain_text('"ambiguous"')
        link(page, "← Back to the console").click()
        expect(page.get_by_role("heading", name="Models")).to_be_visible()
        settled(page)


def test_a_server_that_is_away_is_reported_and_can_be_tried_again(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    explore(page, name)
    page.route("**/plot?*", lambda route: route.abort())
    button(page, "Zoom out").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/plot?*")
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.route(
        "**/versions?*", lambda route: route.fulfill(status=502, body="<h1>Bad</h1>"), times=1
    )
    link(page, "Versions").click()
    expect(page.get_by_role("alert")).to_contain_text("The server answered 502.")
    button(page, "Try again").click()
    assert len(rows(page, "Versions")) == 1


def test_a_classify_key_can_fill_in_every_feature(browser, locked):
    features = [*(f"f{n}" for n in range(14)), {"name": "plan", "categories": ["free", "paid"]}]
    document = {"kind": "linear", "rule": "two_class", "classes": ["a", "b"], "features": features}
    locked.service.catalog.put("wide", {**document, "weights": [[0] * 14 + [1, -1, 0]]})
    with watched_page(browser, locked.base_url) as page:
        page.goto("#/models/wide")
        enter_key(page, "classify-key")
        expect(page.get_by_text("Equations and Document need an admin key")).to_be_visible()
        for n in range(13):
            page.get_by_label(f"f{n}", exact=True).fill("1")
        page.get_by_label("plan").fill("paid")
        page.keyboard.press("Enter")
        expect(page.locator(".verdict")).to_contain_text("Empty fields: f13.")
        page.get_by_label("f13").fill("1")
        page.keyboard.press("Enter")
        expect(page.locator(".verdict strong")).to_have_text("b")


@pytest.mark.slow
def test_a_classify_key_gets_an_answer_and_a_reason_from_every_example(browser, locked):
    with watched_page(browser, locked.base_url) as page:
        page.goto("")
        enter_key(page, "classify-key")
        for path in sorted((ROOT / "examples").glob("*.json")):
            name = f"example-{path.stem}"
            locked.service.catalog.put(name, json.loads(path.read_bytes()))
            summary = ok(locked.get(f"/models/{name}/summary", headers=AS_ADMIN))
            page.goto(f"#/models/{name}")
            expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
            for feature in summary["features"]:
                value = summary["categories"].get(feature, [1])[0]
                page.get_by_label(feature, exact=True).fill(json.dumps(value).strip('"'))
            button(page, "Classify").click()
            page.get_by_text("Why", exact=True).click()
            expect(page.locator("details table")).to_be_visible()
            expect(page.get_by_role("alert")).to_have_count(0)
            assert not {"undefined", "NaN", "null"} & set(page.inner_text("main").split())


def test_another_key_brings_its_own_buttons(browser, locked):
    with watched_page(browser, locked.base_url) as page:
        page.goto("#/models/regions/document")
        enter_key(page, "admin-key")
        expect(button(page, "Delete…")).to_be_visible()
        page.route("**/versions?*", lambda route: route.fulfill(status=401), times=1)
        link(page, "Versions").click()
        enter_key(page, "classify-key")
        expect(page.get_by_text("This is a classify key")).to_be_visible()
        expect(button(page, "Delete…")).to_have_count(0)
        expect(link(page, "Fit from a file")).to_have_count(0)
