"""The sample form and the plot of a model that has a date and a vector."""

from playwright.sync_api import expect

from tests.support.browser import button, explore

MODEL = {
    "kind": "linear",
    "rule": "two_class",
    "classes": ["weekend", "workday"],
    "features": [
        {"name": "when", "type": "date", "parts": ["weekday"]},
        {"name": "shift", "type": "vector", "length": 2},
        "size",
    ],
    "weights": [[-9, -9, -9, -9, -9, 9, 9, 1, 1, 1, 0]],
}


def test_dates_and_vectors_are_typed_and_held_in_the_plot(page, service, name):
    service.put(f"/models/{name}", json=MODEL).raise_for_status()
    explore(page, name)
    expect(page.get_by_alt_text("Decision regions over size")).to_be_visible()
    page.get_by_label("size", exact=True).fill("0")
    page.get_by_label("when", exact=True).fill("8 March 2025")
    button(page, "Classify").click()
    expect(page.locator(".tag")).to_contain_text("weekend")
    expect(page.get_by_alt_text("when = 8 March 2025")).to_be_visible()
    page.get_by_label("shift", exact=True).fill("[-5, -7]")
    button(page, "Classify").click()
    expect(page.locator(".tag")).to_contain_text("workday")


def test_a_percentage_says_how_it_is_entered(page, service, name):
    model = MODEL | {"features": [{"name": "discount", "unit": "%"}], "weights": [[1, -0.1]]}
    service.put(f"/models/{name}", json=model).raise_for_status()
    explore(page, name)
    field = page.get_by_label("discount", exact=True)
    expect(field).to_have_accessible_description("Enter 5% as 0.05.")
