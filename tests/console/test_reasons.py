"""Reasons in the console."""

from playwright.sync_api import expect

from tests.reasons.test_importance import table
from tests.reasons.test_words import SPAM


def test_the_words_that_counted_are_marked_and_stay_text(page, service, name):
    model = SPAM | {"features": SPAM["features"][:1], "weights": [[2, -1, 3, 0]]}
    service.put(f"/models/{name}", json=model).raise_for_status()
    page.goto(f"#/models/{name}")
    page.get_by_role("textbox", name="body", exact=True).fill("😀 <b>Free</b> lunch, win")
    expect(page.locator(".marked mark")).to_have_text(["Free", "win"])
    expect(page.locator(".marked")).to_have_text("😀 <b>Free</b> lunch, win")
    expect(page.get_by_role("table", name="Reasons").get_by_role("row")).to_have_count(3)


def test_a_report_ranks_the_features(page, service, name):
    records, labels = table()
    body = {"samples": records, "labels": labels, "method": "lda"}
    service.post(f"/models/{name}/fit", json=body).raise_for_status()
    page.goto(f"#/models/{name}/report")
    names = page.get_by_role("table", name="Importance").locator("bdi")
    expect(names).to_have_text(["strong", "weak", "noise"])
