"""Nothing that was typed is lost or stored unasked, and the page tells the truth about writes."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, drop, explore, link, open_tab, rows, settled
from tests.support.http import FRAUD, REGIONS, ok

LOSS = "Loss when fraud is decided as ok"
TABLE = "u,label\n" + "".join(f"{n},{'ab'[n > 9]}\n" for n in range(20))


def editor(page):
    return page.get_by_label("Model document")


def edit(page, old, new):
    assert old in editor(page).input_value()
    editor(page).fill(editor(page).input_value().replace(old, new))


def lose_answer(page, method):
    """Let the next request with this method reach the server, and drop its answer."""

    def handle(route):
        if route.request.method != method or lost:
            return route.fallback()
        lost.append(route.fetch())
        return route.abort()

    lost = []
    page.route("**/models/**", handle)


def test_enter_in_a_decision_field_previews_and_saves_nothing(page, service, name):
    ok(service.put(f"/models/{name}", json=FRAUD), 201)
    explore(page, name)
    writes = []
    page.on("request", lambda request: request.method == "PATCH" and writes.append(request))
    for label, value in [(LOSS, "3"), ("Least probability", "0.99")]:
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("low confidence")
    settled(page)
    assert not writes
    assert ok(service.get(f"/models/{name}"))["version"] == 1


def test_saving_one_tab_keeps_the_edits_and_the_sample_of_the_others(page, service, name):
    ok(service.put(f"/models/{name}", json=FRAUD), 201)
    explore(page, name)
    page.get_by_label("amount", exact=True).fill("1.25")
    page.get_by_label(LOSS).fill("3")
    open_tab(page, "Document")
    edit(page, '"hour"', '"time"')
    open_tab(page, "Explore")
    button(page, "Save as a new version").click()
    expect(page.locator(".badge")).to_have_text("version 2")
    expect(page.get_by_label("amount", exact=True)).to_have_value("1.25")

    page.get_by_label(LOSS).fill("7")
    open_tab(page, "Document")
    assert '"time"' in editor(page).input_value()
    expect(page.get_by_text("started from version 1")).to_contain_text("differs in loss")
    expect(button(page, "Save as a new version")).to_be_disabled()
    button(page, "Apply my edit to version 2").click()
    button(page, "Save as a new version").click()
    expect(page.locator(".badge")).to_have_text("version 3")
    stored = ok(service.get(f"/models/{name}"))
    assert (stored["features"][2], stored["loss"]) == ("time", [[0, 1], [3, 0]])
    open_tab(page, "Explore")
    expect(page.get_by_label(LOSS)).to_have_value("7")
    expect(page.get_by_text("You tried these changes on version 2")).to_be_visible()


def test_typed_documents_survive_other_pages_until_they_are_discarded(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto("#/new")
    page.get_by_label("Model name").fill("mine")
    page.get_by_label("Start from").select_option(label="Minimum distance")
    editor(page).fill("{half typed")
    page.goto(f"#/models/{name}/document")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    edit(page, "-5", "-6")
    link(page, "API docs").click()
    expect(page).to_have_title("Decisor API")
    page.goto("")
    link(page, "Write a model").click()
    expect(editor(page)).to_have_value("{half typed")
    expect(page.get_by_label("Model name")).to_have_value("mine")
    page.goto(f"#/models/{name}/document")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    assert "-6" in editor(page).input_value()
    button(page, "Discard").click()
    button(page, "Discard the edit").click()
    expect(editor(page)).to_be_focused()
    assert "-5" in editor(page).input_value()


def test_an_open_page_notices_that_the_model_changed_or_went(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/document")
    edit(page, "-5", "-6")
    open_tab(page, "Versions")
    assert "live" in rows(page, "Versions")[0]
    ok(service.patch(f"/models/{name}", json={"description": "theirs"}))
    expect(page.get_by_text("version 2 is live, and this page shows version 1")).to_be_visible()
    expect(page.locator(".heading .badge.live")).to_have_count(0)
    assert [row[1] for row in rows(page, "Versions")] == ["live", "Roll back"]
    button(page, "Show version 2").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 2")
    open_tab(page, "Document")
    assert "-6" in editor(page).input_value()

    assert service.delete(f"/models/{name}").status_code == 204
    open_tab(page, "Versions")
    expect(page.get_by_text("This model has been deleted")).to_be_visible()
    page.reload()
    expect(page.get_by_text("You had an unsaved edit")).to_be_visible()
    assert "-6" in editor(page).input_value()


def test_the_first_plot_leaves_a_field_that_is_being_typed(page, service, name):
    ok(service.put(f"/models/{name}", json=FRAUD), 201)
    held = []
    page.route("**/plot?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/plot?*"):
        page.goto(f"#/models/{name}")
    page.get_by_label("amount", exact=True).press_sequentially("12.")
    held[0].continue_()
    expect(page.get_by_label("speed", exact=True)).to_have_value("0.5")
    page.keyboard.type("5")
    expect(page.get_by_label("amount", exact=True)).to_have_value("12.5")


def test_a_write_whose_answer_is_lost_is_reported_as_it_ended(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/document")
    edit(page, "-5", "-6")
    page.route("**/models/**", lambda route: route.abort())
    button(page, "Save as a new version").click()
    expect(page.get_by_role("alert")).to_contain_text("may or may not have been made")
    page.unroute("**/models/**")

    lose_answer(page, "PUT")
    button(page, "Save as a new version").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 2")
    expect(button(page, "Discard")).to_be_disabled()

    def send_twice(route):  # as a browser does when a connection that it reused is closed
        route.fetch()
        route.continue_()

    edit(page, "-6", "-7")
    page.route(f"**/models/{name}", send_twice, times=1)
    button(page, "Save as a new version").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 3")

    open_tab(page, "Versions")
    lose_answer(page, "PUT")
    button(page, "Roll back to version 1").click()
    button(page.get_by_role("dialog"), "Roll back").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 1")


@pytest.mark.parametrize("change", ["file", "reading option"])
def test_changing_the_file_stops_its_fit(page, name, change):
    held = []
    page.route("**/fit", lambda route: held.append(route))
    page.goto("#/fit")
    drop(page, f"{name}.csv", TABLE)
    with page.expect_request("**/fit"):
        button(page, "Fit").click()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/fit")):
        if change == "file":
            drop(page, f"{name}.csv", TABLE + "20,b\n")
        else:
            page.get_by_text("Reading options").click()
            page.get_by_label("Delimiter").select_option(",")
    expect(button(page, "Fit")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    held[0].abort()
