import io
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from decisor import Client
from decisor.errors import ConflictError, NotFoundError
from tests.support.http import NEAREST


@pytest.fixture
def name(client, request):
    name = f"m{abs(hash(request.node.nodeid))}"
    client.put(name, NEAREST)
    assert client.set_recording(name, id="case", days=7)["enabled"]
    return name


def test_every_method(either, name):
    ids = ["..", "a/b?c", "3"]
    either.classify(name, [{"case": case, "x1": 0, "x2": 0} for case in ids])
    assert [either.decisions(name, case)[0]["id"] for case in ids] == ids
    assert either.add_outcomes(name, np.array([3, 4]), np.array(["b", "a"]))["unknown"] == [4]
    assert either.add_outcomes(name, pd.DataFrame({"case": [".."], "truth": ["a"]}))["matched"] == 1
    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    assert either.monitor(name, since=hour_ago)["performance"]["accuracy"] == 0.5
    assert either.list_decisions(name, until=date(2020, 1, 1)) == []
    assert [each["id"] for each in either.list_decisions(name, limit=2)] == ["3", "a/b?c"]
    file = either.export_decisions(name, format="parquet", outcome=True)
    assert pd.read_parquet(io.BytesIO(file))["label"].tolist() == ["a", "b"]
    either.erase_decisions(name, "..")
    with pytest.raises(NotFoundError):
        either.decisions(name, "..")
    either.stop_recording(name)
    assert either.recording(name)["enabled"] is False


def test_a_split_batch_keeps_its_ids_and_adds_no_decision(url, client, name):
    rows = [{"x1": row, "x2": 0} for row in range(200)]
    rows[0]["unused"] = 1
    with Client(url, batch_bytes=500) as splitting:
        assert splitting.classify(name, rows, ids=np.arange(200)).ids == list(range(200))
        assert splitting.classify(name, np.zeros((99, 2)), ids=range(200, 299)).ids[-1] == 298
        file = io.BytesIO(b"x1,x2\n" + b"0,0\n" * 300)
        assert len(splitting.classify(name, file, ids=range(299, 599)).ids) == 300
    found = client.list_decisions(name)[::-1]
    assert [each["id"] for each in found] == list(map(str, range(599)))
    assert [each["sample"]["x1"] for each in found[:200]] == list(range(200))
    with pytest.raises(ConflictError):
        client.delete(name)
    client.delete(name, purge=True)
