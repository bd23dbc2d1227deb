import pytest

from tests.support.postgres import DATABASES, database_url


@pytest.fixture(scope="module", params=DATABASES)
def new_database(request, tmp_path_factory):
    """Makes an empty database and gives its URL. A test that uses this runs on each kind."""
    return lambda: database_url(request.param, tmp_path_factory.mktemp("database"))
