"""Remake docs/images/console.png: python -m scripts.console_picture (needs chromium)"""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.app import serving
from tests.support.browser import chromium, click_plot, drawn, explore, settled, watched_page

PICTURE = Path(__file__).parents[1] / "docs/images/console.png"
SCREEN = {"viewport": {"width": 1400, "height": 930}, "device_scale_factor": 1.5}

if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        serving(folder, demo=True) as service,
        chromium() as browser,
        watched_page(browser, service.base_url, **SCREEN) as page,
    ):
        explore(page, "iris")
        with drawn(page):
            page.get_by_label("Reject below this probability").fill("0.9")
        click_plot(page, 0.655, 0.595)
        settled(page)
        page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        page.screenshot(path=PICTURE)
