import pytest

from tests.support.app import serving
from tests.support.postgres import DATABASES, database_url


@pytest.fixture(scope="module", params=DATABASES)
def shared_service(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with serving(folder, database=database_url(request.param, folder)) as client:
        yield client


@pytest.fixture
def api(shared_service):
    """A keyless service on each database. Version numbers are never reused, so use `name`."""
    return shared_service


@pytest.fixture
def name(request):
    """A model name that no other test of the module uses."""
    return f"m{abs(hash(request.node.nodeid))}"
