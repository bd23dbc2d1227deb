"""The Fit page's columns and controls, and reports both new and stored."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.support.browser import button, drop, link, open_tab, rows, settled
from tests.support.http import REGIONS, ok


def claims(**more):
    random = np.random.default_rng(0)
    is_fraud = random.random(300) < 0.2
    columns = {
        "customer_id": [f"C{row // 3}" for row in range(300)],
        "amount": random.normal(100 + 30 * is_fraud, 20).round(2),
        "zone": random.integers(1, 4, 300),
        "refund": is_fraud * 9.5,
        "label": np.where(is_fraud, "fraud", "ok"),
    }
    return pd.DataFrame(columns).assign(**more)


def start(page, name, frame):
    page.goto("#/fit")
    drop(page, f"{name}.csv", frame.to_csv(index=False))
    page.get_by_label("Method", exact=True).select_option("logistic")
    settled(page)


def test_a_warning_leads_to_the_column_and_the_report_is_kept(page, service, name):
    start(page, name, claims())
    listed = {row[0]: row for row in rows(page, "Columns")}
    assert listed["customer_id"][3].startswith("Left out")
    assert listed["customer_id"][2].startswith("C0")
    assert listed["amount"][3] == "Used"
    button(page, "Fit").click()
    warning = page.locator(".caution")
    expect(warning).to_contain_text("'refund' gives the label away")
    button(warning, "Columns").click()
    expect(page.locator(".column-types")).to_be_focused()

    page.get_by_label("Type of refund").select_option("ignore")
    page.get_by_label("Type of zone").select_option("category")
    page.get_by_text("More options").click()
    page.get_by_label("Loss when fraud is decided as ok").fill("3")
    page.get_by_label("Reject below this probability").fill("0.55")
    button(page, "Fit").click()
    changes = [["Label column", "The same"], ["Classes", "The same"], ["Features", "Gone: refund"]]
    assert rows(page, "What will change") == changes
    button(page, "Fit and stage").click()
    button(page, "Promote version 2").click()
    button(page, "Promote").click()
    link(page, "Explore the model").click()
    model = ok(service.get(f"/models/{name}"))
    assert (model["loss"], model["reject"]) == ([[0, 3], [1, 0]], {"min_probability": 0.55})
    assert [(f["name"], "categories" in f) for f in model["features"]] == [
        ("amount", False),
        ("zone", True),
    ]

    open_tab(page, "Report")
    stored = ok(service.get(f"/models/{name}/report"))
    expect(page.get_by_text(stored["data_digest"])).to_be_visible()
    expect(page.get_by_role("region", name="Notes")).to_contain_text(
        "Set Group column on the Fit page to change this."
    )
    dots = page.get_by_role("img", name="Calibration").locator("circle")
    expect(dots).to_have_count(len(stored["report"]["calibration"]["bins"]))
    expect(page.get_by_role("img", name="Recall, precision")).to_be_visible()
    page.get_by_text("Each threshold, with the loss").click()
    assert ["0.2", '{"fraud":{"ok":4},"ok":{"fraud":1}}'] in [
        r[::5] for r in rows(page, "Thresholds")
    ]


def test_a_refit_shows_another_label_and_its_classes(page, service, name):
    body = {"samples": claims().to_dict("records"), "method": "lda"}
    ok(service.post(f"/models/{name}/fit", json=body), 201)
    start(page, name, claims(age=np.arange(300) % 50))
    page.get_by_label("Label column").select_option("zone")
    page.get_by_label("Group column").select_option(label="none")
    button(page, "Fit").click()
    shown = [" ".join(row[1].split()) for row in rows(page, "What will change")]
    assert shown == [
        "zone, was label",
        "New: 1, 2, 3 Gone: fraud, ok",
        "New: label, age Gone: zone",
    ]
    expect(button(page.get_by_role("dialog"), "Cancel")).to_be_focused()
    button(page, "Fit and stage").click()
    expect(page.locator(".caution")).to_contain_text("does not beat the baseline")
    assert ok(service.get(f"/models/{name}/report?version=2"))["report"]["group"] is None


def test_messages_name_the_pages_controls(page):
    page.goto("#/fit")
    drop(page, "marks.tsv", "weight\tlabel\n1,300\ta\n2,400\tb\n")
    button(page, "Fit").click()
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("Decimal mark")
    expect(alert).not_to_contain_text("decimal=")
    button(alert, "Decimal mark").first.click()
    expect(page.get_by_label("Decimal mark")).to_be_focused()


def test_a_stored_report_names_controls_that_the_fit_page_has(page, service, name):
    body = {"samples": claims().to_dict("records"), "method": "lda"}
    ok(service.post(f"/models/{name}/fit", json=body), 201)
    page.goto(f"#/models/{name}/report")
    warning = page.locator(".caution")
    expect(warning).to_contain_text("set it to ignore in Columns on the Fit page")
    link(warning, "Fit page").click()
    drop(page, "claims.csv", claims().to_csv(index=False))
    expect(button(page, "Fit")).to_be_visible()
    labels = page.evaluate(
        "import('./console/static/js/parts/wording.js').then((module) => [...module.FIT_LABELS])"
    )
    assert labels
    for option, label in labels:
        control = page.locator(f"main :is([name={option}], [data-options~={option}])")
        assert control.evaluate("each => each.labels?.[0].textContent ?? each.ariaLabel") == label


def test_a_column_that_cannot_be_read_is_seen_and_settled_on_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    days = [f"{1 + row % 12:02}/{1 + row % 11:02}/2024" for row in range(300)]
    start(page, "days", claims(day=days))
    advice = page.get_by_text("set the column to date_day_first")
    advice.evaluate("advice => scrollBy(0, advice.getBoundingClientRect().top - 300)")
    expect(advice).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Type of day").select_option(label="date_day_first")
    expect(advice).to_have_count(0)


def test_150_classes_show_the_most_confused_pairs(page, service, name):
    labels = np.arange(1500) % 150
    values = np.where(labels == 77, 12, labels) + np.random.default_rng(0).normal(0, 0.05, 1500)
    body = {"samples": values[:, None].tolist(), "labels": labels.tolist(), "method": "centroid"}
    ok(service.post(f"/models/{name}/fit", json=body), 201)
    page.goto(f"#/models/{name}/report")
    assert sorted(row[:2] for row in rows(page, "Mistakes")) == [["12", "77"], ["77", "12"]]
    classes = rows(page, "Figures by class")
    assert (len(classes), {row[0] for row in classes[:2]}) == (10, {"12", "77"})


def test_a_written_model_has_no_report(page, service, name):
    ok(service.put(f"/models/{name}", json=REGIONS), 201)
    page.goto(f"#/models/{name}/report")
    expect(page.get_by_text("it was not made by a fit")).to_be_visible()
