"""The console's box for a text."""

from playwright.sync_api import expect

import decisor
from tests.support.browser import button, link
from tests.support.texts import TICKETS


def test_a_text_is_classified_as_it_is_typed(page, service, name):
    service.put(f"/models/{name}", json=decisor.fit(TICKETS, method="logistic")).raise_for_status()
    page.goto(f"#/models/{name}")
    box = page.get_by_role("textbox", name="text", exact=True)
    box.fill("where is my <b>parcel</b>?")
    expect(page.locator(".verdict strong")).to_have_text("delivery")
    expect(page.get_by_role("table", name="Scores").get_by_role("row")).to_have_count(5)
    box.fill("أين الطرد؟")
    expect(box).to_have_css("direction", "rtl")
    box.fill("zzqx")
    expect(page.locator(".verdict")).to_contain_text("knows no word")
    link(page, "Equations").click()
    expect(page.get_by_text("highest", exact=False).last).to_be_visible()


def test_evaluation_counts_out_of_scope_rows(page, service, name):
    service.put(f"/models/{name}", json=decisor.fit(TICKETS, method="svm")).raise_for_status()
    page.goto(f"#/models/{name}/evaluate")
    rows = b"text,label\nWhere is my parcel?,delivery\nzzqx,none\nmy parcel,none\n"
    file = {"name": "test.csv", "mimeType": "text/csv", "buffer": rows}
    page.locator("input[type=file]").set_input_files(file)
    button(page, "Evaluate").click()
    button(page.get_by_role("alert"), "Out of scope").click()
    page.keyboard.type("none")
    button(page, "Evaluate").click()
    expect(page.get_by_text("Out of scope: 1 of 2 were caught.")).to_be_visible()
