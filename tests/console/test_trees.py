"""Importing trees, and how the console shows them."""

from lightgbm import LGBMClassifier
from playwright.sync_api import expect

from tests.support.browser import button, link
from tests.support.tree_data import numbers


def test_a_lightgbm_file_is_imported_explained_and_drawn(page, name):
    estimator = LGBMClassifier(n_estimators=30, num_leaves=2, verbose=-1, n_jobs=1)
    text = estimator.fit(*numbers(2)).booster_.model_to_string()
    page.goto("")
    link(page, "Import trees").click()
    page.get_by_label("Model name").fill(name)
    file = {"name": "model.txt", "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("Model file").set_input_files(file)
    page.get_by_label("Class names").fill("stay")
    button(page, "Import").click()
    expect(page.get_by_text("The model has 2 classes")).to_be_visible()
    page.get_by_label("Class names").fill("stay, leave")
    button(page, "Import").click()

    expect(page.get_by_text("trees, sum of 30")).to_be_visible()
    expect(page.get_by_text("highest score")).to_be_visible()
    page.get_by_text("Why", exact=True).click()
    expect(page.get_by_role("table", name="Rules").get_by_role("row")).to_have_count(6)
    link(page, "Equations").click()
    expect(page.get_by_alt_text("the score of leave over stay")).to_be_visible()
