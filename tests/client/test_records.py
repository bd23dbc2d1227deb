import io
import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from decisor import Client
from decisor.errors import ConflictError, InvalidError, NotFoundError
from tests.support.app import serving
from tests.support.http import NEAREST
from tests.support.stored import eventually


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


SPARSE = [{"x1": 0, "x2": 0, "note": "a"}, *[{"x1": 1}] * 40, *[{}] * 90, *[{"x2": "0"}] * 40]


@pytest.mark.parametrize("as_lines", [False, True])
def test_pieces_that_lack_a_key_are_answered_and_recorded_as_the_whole_is(
    url, client, name, as_lines
):
    def samples():
        lines = "".join(json.dumps(record) + "\n" for record in SPARSE * 2)
        return io.BytesIO(lines.encode()) if as_lines else SPARSE[::-1] + SPARSE

    options = {"keep": ["note"], "on_error": "undecided"}
    whole = client.classify(name, samples(), record=False, **options)
    with Client(url, batch_bytes=100) as splitting:
        split = splitting.classify(name, samples(), **options)
    assert (split.labels, split.undecided) == (whole.labels, whole.undecided)
    assert split.kept == whole.kept
    found = client.list_decisions(name)[::-1]
    assert [(each["id"], each["label"]) for each in found] == list(
        zip(split.ids, whole.labels, strict=True)
    )


def test_a_split_batch_that_is_wrong_as_a_whole_records_nothing(url, client, name):
    with Client(url, batch_bytes=100) as splitting:
        with pytest.raises(InvalidError, match="99 ids for 100 samples"):
            splitting.classify(name, np.zeros((100, 2)), ids=range(99))
        with pytest.raises(InvalidError, match="No record has the feature 'x2'"):
            splitting.classify(name, [{"x1": 0}] * 99 + [{"x1": 0, "X_2": 0}])
    assert client.list_decisions(name) == []


def test_a_request_whose_answer_is_refused_records_nothing(tmp_path):
    with serving(tmp_path, max_answer_bytes=20_000) as http, Client(str(http.base_url)) as client:
        client.put("m", NEAREST)
        client.set_recording("m")
        rows = [{"x1": 0, "x2": 0, "note": "long" * 250}] * 64
        with pytest.raises(InvalidError, match="no column 'notes'"):
            client.classify("m", rows, keep=["notes"])
        assert client.list_decisions("m") == []
        answer = client.classify("m", rows, keep=["note"])  # too large, so it is split
        assert [each["id"] for each in client.list_decisions("m")[::-1]] == answer.ids


@pytest.mark.parametrize(("traffic", "version"), [({"shadow": True}, 1), ({"share": 1}, 2)])
def test_every_piece_of_a_batch_counts_in_a_trial(url, client, name, traffic, version):
    client.patch(name, {"description": "The candidate"}, live=False)
    client.set_traffic(name, 2, **traffic)
    with Client(url, batch_bytes=500) as splitting:
        assert splitting.classify(name, np.zeros((200, 2))).version == version
        splitting.classify(name, io.BytesIO(b"x1,x2\n" + b"0,0\n" * 300))
        splitting.classify(name, np.zeros((99, 2)), version=version)  # outside the trial
    eventually(lambda: client.traffic(name)["rows"] >= 500)
    assert client.traffic(name)["rows"] == 500


def test_a_time_that_cannot_be_read_gets_an_example(client, name):
    with pytest.raises(InvalidError, match="since: Give a date or a time, such as 2027-01-31"):
        client.monitor(name, since="yesterday")
