import pytest

from tests.support.postgres import DATABASES, database_url


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    return database_url(request.param, tmp_path)
