import pytest

from tests.support.app import serving


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory, new_database):
    with serving(tmp_path_factory.mktemp("service"), database=new_database()) as client:
        yield client


@pytest.fixture
def api(shared_service):
    """A keyless service on each database. Version numbers are never reused, so use `name`."""
    return shared_service


@pytest.fixture
def name(request):
    """A model name that no other test of the module uses."""
    return f"m{abs(hash(request.node.nodeid))}"
