from contextlib import ExitStack, closing

import pytest

from decisor.operations import Catalog
from tests.support.postgres import DATABASES, database_url


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    return database_url(request.param, tmp_path)


@pytest.fixture
def open_catalog():
    """Each catalog stands for one worker or replica: they share nothing but the database."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(closing(Catalog(*args, **kwargs)))


@pytest.fixture
def catalog(url, open_catalog):
    return open_catalog(url)
