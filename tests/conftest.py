import math

import pytest

from decisor.learning import auto, process
from tests.support.postgres import DATABASES, database_url


@pytest.fixture(scope="session", autouse=True)
def _races_have_no_deadline():
    """So that `auto` chooses the same model on a slow machine, here and in fit processes.

    `seconds` still sets every size that follows from it.
    """
    endless = "from decisor.learning import auto; auto._RACING_SHARE = float('inf'); from {}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(auto, "_RACING_SHARE", math.inf)
        patch.setattr(process, "_MAIN", process._MAIN.replace("from {}", endless))
        yield


@pytest.fixture(scope="module", params=DATABASES)
def new_database(request, tmp_path_factory):
    """Makes an empty database and gives its URL. A test that uses this runs on each kind."""
    return lambda: database_url(request.param, tmp_path_factory.mktemp("database"))
