import pytest

from tests.support.app import serving


@pytest.fixture(scope="module")
def http(tmp_path_factory, new_database):
    with serving(tmp_path_factory.mktemp("reasons"), database=new_database()) as client:
        yield client
