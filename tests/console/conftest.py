from hashlib import sha256

import pytest

from tests.support.app import serving
from tests.support.browser import chromium, watched_page


# Not for the whole session: while Playwright is open, no other test can start an event loop.
@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console")) as client:
        yield client


@pytest.fixture
def page(browser, service):
    with watched_page(browser, service.base_url) as page:
        yield page


@pytest.fixture
def name(request):
    """A model name that no other test uses, and that is the same in every run."""
    return f"m{sha256(request.node.nodeid.encode()).hexdigest()[:16]}"
