"""A request's limits hold however its model came to be in memory."""

import pytest

from tests.support.app import serving
from tests.support.stored import marked


@pytest.mark.parametrize("limit", [{"max_work": 2_000_000}, {"max_answer_bytes": 5000}])
def test_limits_hold_after_a_restart_a_rollback_and_for_an_old_version(limit, tmp_path):
    def statuses(**options):
        requests = ({"samples": [[0]] * rows, **options} for rows in (1, 20_000))
        return [http.post("/models/m/classify", json=each).status_code for each in requests]

    with serving(tmp_path, **limit) as http:
        for mark in "ab":
            http.put("/models/m", json=marked(mark, rows=100)).raise_for_status()
        assert statuses() == [200, 413]
    with serving(tmp_path, **limit) as http:
        assert statuses() == [200, 413]
        assert statuses(version=1) == [200, 413]
        http.post("/models/m/rollback", json={"version": 1}).raise_for_status()
        assert statuses() == [200, 413]
