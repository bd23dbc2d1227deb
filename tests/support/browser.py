"""Headless Chromium, and pages that fail a test on a script error or an outside request."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.needs import program

_TIMEOUT = 60_000  # milliseconds
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# An answer that arrives between press and release can move a button from under the pointer. The
# click then still goes to the element that was pressed.
_HOLD_CLICKS = """addEventListener(
    "pointerdown", (event) => event.target.setPointerCapture(event.pointerId), true
)"""


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=_TIMEOUT)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, root, **options):
    """A page that fails on a script error, a policy violation, or a request outside `root`."""
    root, wrongs = f"{root}".rstrip("/") + "/", []

    def on_request(request):
        if not request.url.startswith((root, "blob:", "data:")):
            wrongs.append(f"request to {request.url}")

    def on_message(message):
        # The browser logs every refusal by the API too, and those are shown to the user.
        is_refusal = message.text.startswith("Failed to load resource")
        if message.type == "error" and not (
            is_refusal and "/static/" not in message.location["url"]
        ):
            wrongs.append(message.text)

    with browser.new_context(base_url=root, locale="en-GB", **options) as context:
        context.add_init_script(_HOLD_CLICKS)
        page = context.new_page()
        page.set_default_timeout(_TIMEOUT)
        page.on("request", on_request)
        page.on("console", on_message)
        page.on("pageerror", lambda error: wrongs.append(error.stack))
        yield page
        # A route's handler that is still running would otherwise raise its error in the next test.
        page.unroute_all(behavior="ignoreErrors")
    assert not wrongs, wrongs


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_tab(page, name):
    link(page, name).click()
    expect(link(page, name)).to_have_attribute("aria-current", "page")


def rows(page, table):
    """The text of each cell in the body of a named table, once it shows."""
    body = page.get_by_role("table", name=table, exact=True).locator("tbody")
    return body.evaluate("body => [...body.rows].map(r => [...r.cells].map(c => c.innerText))")


def settled(page):
    """Wait until nothing is loading, not even a part of the page that is still empty."""
    expect(page.locator("[aria-busy=true], .loading:visible")).to_have_count(0)


def explore(page, name):
    page.goto(f"#/models/{name}")
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    expect(page.locator(".verdict")).to_be_visible()
    settled(page)


def click_plot(page, across, up):
    """Click at fractions of the plot's frame."""
    frame = page.get_by_role("application")
    box = frame.bounding_box()
    frame.click(position={"x": across * box["width"], "y": (1 - up) * box["height"]})


def drawn(page):
    """Wait, in a `with` block, for the plot that an action brings."""
    return page.expect_response(lambda response: "/plot?" in response.url)


def drop(page, name, content):
    """Drag a file of text onto the page's drop zone."""
    transfer = page.evaluate_handle(
        """([name, content]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([content], name));
            return transfer;
        }""",
        [name, content],
    )
    page.locator(".dropzone:visible").dispatch_event("drop", {"dataTransfer": transfer})


def downloaded(page, name):
    """The bytes that a button downloads."""
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path().read_bytes()
