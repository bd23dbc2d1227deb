import pytest

from tests.support.app import serving
from tests.support.records import fit_credit
from tests.support.records import succeeded as ok


@pytest.fixture(scope="module")
def api(tmp_path_factory, new_database):
    """A service on each database, with the model `template`."""
    database = new_database()
    with serving(tmp_path_factory.mktemp("records"), database=database) as client:
        client.database = database
        fit_credit(client, "template")
        yield client


@pytest.fixture
def credit(api, request):
    """The name of a copy of that model, which records with ids from `application`."""
    name = f"m{abs(hash(request.node.nodeid))}"
    ok(api.put(f"/models/{name}", json=ok(api.get("/models/template"))))
    ok(api.put(f"/models/{name}/recording", json={"id": "application", "days": 400}))
    return name
