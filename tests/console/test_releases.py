"""Staging, trials, promotion, the record of decisions and the events."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.console.test_reach import AS_ADMIN, enter_key, press
from tests.support.app import serving
from tests.support.browser import (
    button,
    downloaded,
    drop,
    explore,
    link,
    open_tab,
    rows,
    settled,
    watched_page,
)
from tests.support.http import REGIONS, ok

BAD = "<img src=x>"  # a class that must stay text
NARROW = {"width": 380, "height": 800}


def loans(enough):
    """Incomes from 10 to 89, with a gap around each threshold. Those above `enough` repay."""
    income = np.tile(np.r_[10:35, 45:55, 65:90], 4)
    return pd.DataFrame({"income": income, "label": np.where(income > enough, "good", BAD)})


def fit(service, name, enough, headers=None, **options):
    body = {"samples": loans(enough).to_dict("records"), "method": "logistic", **options}
    service.post(f"/models/{name}/fit", json=body, headers=headers).raise_for_status()


def figure(page, name):
    return page.locator(f".figures > div:visible:has(dt:text-is('{name}')) dd")


def assert_fits(page):
    settled(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


def test_a_limited_key_stages_a_refit_tries_it_and_promotes_it(browser, tmp_path):
    with (
        serving(tmp_path, admin_keys="admin-key") as service,
        watched_page(browser, service.base_url, viewport=NARROW) as page,
    ):
        service.headers.update(AS_ADMIN)
        rights = {"name": "risk", "level": "admin", "models": ["risk.*"]}
        key = ok(service.post("/keys", json=rights), 201)["key"]
        ok(service.put("/models/other", json=REGIONS), 201)
        fit(service, "risk.loans", 40)
        statuses = set()
        page.on("response", lambda response: statuses.add(response.status))

        page.goto("#/fit")
        enter_key(page, key)
        drop(page, "loans.csv", loans(60).to_csv(index=False))
        expect(page.get_by_label("Model name")).to_have_value("risk.loans")
        page.get_by_label("Method", exact=True).select_option("logistic")
        button(page, "Fit").click()
        button(page, "Fit and stage").click()
        expect(
            page.get_by_role("heading", name="Version 2 of risk.loans is staged")
        ).to_be_focused()
        both = rows(page, "Both reports")
        assert ["Accuracy", "100%", "100%"] in both
        assert ["Baseline", "58.3%", "58.3%"] in both
        assert ok(service.get("/models/risk.loans/aliases"))["aliases"] == {"live": 1}
        assert_fits(page)

        link(page, "Compare on a file").click()
        expect(page.get_by_text("This version is not live.")).to_be_visible()
        drop(page, "new.csv", loans(60).to_csv(index=False))
        button(page, "Compare").click()
        assert rows(page, "Both on this file")[0] == ["Accuracy", "83.3%", "100%"]
        assert rows(page, "Rows that differ")[0] == ["26", "good", BAD, BAD]
        assert_fits(page)

        ok(service.put("/models/risk.loans/aliases/next", json={"version": 2}))
        open_tab(page, "Versions")
        newest = rows(page, "Versions")[0]
        assert [cell.strip() for cell in newest[:4]] == ["Version 2", "Promote", "next", "100%"]
        assert "by risk" in newest[4]
        assert "fit from 1" in newest[5]
        assert "weights" in newest[6]
        press(page, button(page, "Start the trial"))
        expect(button(page, "Refresh")).to_be_focused()
        ok(service.post("/models/risk.loans/classify", json={"samples": [[50], [80], [85], [88]]}))
        while not ok(service.get("/models/risk.loans/traffic"))["rows"]:
            page.wait_for_timeout(50)
        page.keyboard.press("Enter")
        expect(figure(page, "Agreement")).to_have_text("75%")
        assert rows(page, "Labels in the trial")[1] == ["good", f"{BAD} differs", "1", "25%"]
        assert_fits(page)
        button(page, "End the trial").click()
        button(page, "End it").click()
        page.get_by_label("Canary share").fill("5")
        button(page, "Start the trial").click()
        button(page, "Send them").click()
        expect(page.get_by_text("Version 2 answers 5% of the requests")).to_be_visible()

        press(page, button(page, "Promote the candidate"))
        assert ["Accuracy", "100%", "100%"] in rows(page, "Both reports")
        press(page, button(page, "Promote"))
        expect(page.locator(".heading .badge.live")).to_have_text("version 2")
        open_tab(page, "Events")
        actions = ["end trial", "promote", "trial", "end trial", "trial", "alias", "fit", "fit"]
        assert [row[0] for row in rows(page, "Events")] == actions
        assert_fits(page)
        assert 403 not in statuses
        expect(page.locator("#sidebar li")).to_have_count(1)


def test_decisions_are_recorded_looked_up_and_joined_to_outcomes(browser, service, name):
    fit(service, name, 40)
    with watched_page(browser, service.base_url, viewport=NARROW) as page:
        page.goto(f"#/models/{name}/monitor")
        expect(page.get_by_text("No decisions were recorded")).to_be_visible()
        page.get_by_label("Id column").fill("case")
        page.keyboard.press("Enter")
        expect(button(page, "Stop recording")).to_be_focused()
        samples = [{"case": f"<b>/{n}?", "income": 8000 if n else 10} for n in range(200)]
        ok(service.post(f"/models/{name}/classify", json={"samples": samples}))

        drop(page, "truth.csv", f"case,outcome\n<b>/0?,{BAD}\n<b>/1?,{BAD}\nnobody,good\n")
        press(page, button(page, "Add the outcomes"))
        expect(page.get_by_text("2 ids matched")).to_be_visible()
        expect(page.get_by_text("No recorded decision has these ids: nobody")).to_be_visible()
        expect(figure(page, "Accuracy")).to_contain_text("50%")
        expect(page.get_by_text("Drifted since the fit: income")).to_be_visible()
        expect(page.get_by_role("img", name="by day")).to_have_count(3)
        expect(page.get_by_role("region", name="Labels")).to_contain_text(BAD)
        assert rows(page, "Drift by feature")[0][2:] == ["0%", "99.5%"]

        page.get_by_label("Decision id").fill("<b>/1?")
        page.keyboard.press("Enter")
        expect(figure(page, "Decision")).to_have_text("good")
        expect(figure(page, "Outcome")).to_have_text(BAD)
        assert rows(page, "Sample") == [["income", "8000"]]
        assert rows(page, "Reasons")[0][:2] == ["income", "8000"]
        assert_fits(page)

        button(page, "Stop recording").click()
        button(page, "Stop").click()
        expect(button(page, "Start recording")).to_be_focused()
        assert not ok(service.get(f"/models/{name}/recording"))["enabled"]
        button(page, "Delete…").click()
        button(page, "Delete").click()
        button(page, "Delete and erase").click()
        expect(page.get_by_text(f"Deleted {name}")).to_be_visible()


def test_a_model_whose_versions_are_all_staged_opens_and_is_promoted(page, service, name):
    ok(service.put(f"/models/{name}?live=false", json=REGIONS), 201)
    page.goto(f"#/models/{name}/document")
    expect(page.get_by_text("requests that name none fail")).to_be_visible()
    expect(page.get_by_label("Model document")).not_to_be_editable()
    button(page, "Promote this version").click()
    button(page, "Promote").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 1")

    # A version that someone stages is no change to the open one, and an edit starts from the live.
    ok(service.patch(f"/models/{name}?live=false", json={"description": "staged"}))
    editor = page.get_by_label("Model document")
    editor.fill(editor.input_value().replace("-5", "-6"))
    button(page, "Save as a new version").click()
    expect(page.locator(".heading .badge.live")).to_have_text("version 3")
    open_tab(page, "Versions")
    expect(page.get_by_text("This rolls back to version 1.")).to_be_visible()
    assert "description" not in ok(service.get(f"/models/{name}"))


def test_an_edited_live_version_is_compared_by_the_fit_that_it_came_from(page, service, name):
    fit(service, name, 40)
    ok(service.patch(f"/models/{name}", json={"description": "edited"}))
    fit(service, name, 60, folds=0, live=False)
    page.goto(f"#/models/{name}/report?version=3")
    assert rows(page, "Both reports")[1][:2] == ["Accuracy", "100%"]
    expect(page.get_by_text("Version 2 is an edit of version 1")).to_be_visible()
    expect(page.get_by_text("Only a version that was cross-validated")).to_be_visible()


def test_only_the_answers_that_are_downloaded_are_recorded(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    ok(service.put(f"/models/{name}/recording", json={}))
    explore(page, name)
    expect(page.locator(".verdict")).to_be_visible()
    open_tab(page, "Classify a file")
    drop(page, "points.csv", "x1,x2\n6,5\n3,4\n")
    expect(page.get_by_text("2 rows classified")).to_be_visible()
    downloaded(page, "Download the answers")
    assert len(ok(service.get(f"/models/{name}/decisions"))["decisions"]) == 2
