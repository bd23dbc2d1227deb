import pytest

from tests.support.worked import REGIONS, WALK


@pytest.fixture(scope="module")
def v2(shared_service):
    shared_service.put("/models/regions", json={**REGIONS, "rule": "argmax"}).raise_for_status()
    shared_service.put("/models/regions", json=REGIONS).raise_for_status()
    shared_service.put("/models/walk", json=WALK).raise_for_status()
    return shared_service
