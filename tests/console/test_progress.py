"""The console shows each step of a fit."""

from playwright.sync_api import expect

from tests.console.test_files import fit, iris_csv
from tests.support.browser import drop, rows

WATCH = """() => {
  window.steps = [];
  const note = (changes) =>
    changes
      .filter(({ target }) => target.matches(".working [role=status]"))
      .forEach(({ addedNodes }) => window.steps.push(addedNodes[0].data));
  new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
}"""


def test_the_steps_of_the_race_are_shown_before_its_leaderboard(page, name):
    page.goto("#/fit")
    drop(page, f"{name}.csv", iris_csv())
    page.evaluate(WATCH)
    fit(page, "species", "auto")
    expect(page.get_by_role("heading", name="is live")).to_be_visible(timeout=60_000)
    assert "chosen" in rows(page, "Leaderboard")[0][0]
    steps = page.evaluate("window.steps")
    assert steps[0].startswith("Fold 1 of 5")
    assert steps[-1] == "Writing the report"
