import pytest

from decisor.models.solvers import thread_pools
from tests.support.app import serving


@pytest.fixture(scope="module")
def http(tmp_path_factory, new_database):
    with serving(tmp_path_factory.mktemp("learning"), database=new_database()) as client:
        yield client


@pytest.fixture
def send(http):
    """POST CSV text or a JSON body to `/models/PATH`, and give the answer's JSON."""

    def post(path, body, status=(200, 201), **query):
        if isinstance(body, dict):
            answer = http.post(f"/models/{path}", json=body, params=query)
        else:
            headers = {"content-type": "text/csv"}
            answer = http.post(f"/models/{path}", content=body, params=query, headers=headers)
        assert answer.status_code in (status if isinstance(status, tuple) else (status,)), (
            answer.text
        )
        return answer.json()

    return post


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """scikit-learn's threads spin on these tiny problems, and starve tests running beside them."""
    with thread_pools().limit(limits=1):
        yield
