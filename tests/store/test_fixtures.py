"""Databases written by released formats must open for ever. Never remake one of these files."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic import command
from sqlalchemy import MetaData, func, select, text

from decisor import Client
from decisor.errors import ConflictError
from decisor.operations import Catalog, WriteOptions
from decisor.store import migrations
from tests.support.app import serving
from tests.support.databases import engine
from tests.support.postgres import DATABASES, shared_postgres
from tests.support.released import PLANE, STORED

FIXTURES = Path(__file__).with_name("fixtures")


def on_postgres(file):
    """A PostgreSQL database in the file's format, with the file's rows."""
    url, source = shared_postgres().new_database(), engine(f"sqlite:///{file}")
    with source.connect() as old, engine(url).begin() as new:
        config = migrations.configuration()
        config.attributes["connection"] = new
        command.upgrade(config, old.exec_driver_sql("SELECT * FROM alembic_version").scalar())
        new.exec_driver_sql("DELETE FROM clock")
        tables = MetaData()
        tables.reflect(old)
        for table in tables.sorted_tables:
            rows = old.execute(table.select()).mappings().all()
            if rows and table.name != "alembic_version":
                new.execute(table.insert(), rows)
                if "id" in table.c:
                    sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                    new.execute(select(func.setval(text(sequence), func.max(table.c.id))))
    return url


@pytest.fixture(params=DATABASES)
def copy_of(request, tmp_path):
    """Gives the URL of a fixture's copy, on each kind of database."""

    def copied(name):
        copy = shutil.copy(FIXTURES / name, tmp_path)
        return f"sqlite:///{copy}" if request.param == "sqlite" else on_postgres(copy)

    return copied


@pytest.fixture(params=sorted(file.name for file in FIXTURES.glob("*.sqlite")))
def catalog(request, copy_of):
    with closing(Catalog(copy_of(request.param))) as catalog:
        yield catalog


@pytest.mark.parametrize("catalog", ["format-0001.sqlite"], indirect=True)
def test_the_newest_version_of_format_0001_becomes_live(catalog):
    newest, oldest = catalog.versions("grid", 9)[0]
    assert (newest["version"], newest["aliases"], newest["author"]) == (3, ["live"], None)
    assert (oldest["aliases"], oldest["rollback_target"]) == ([], True)
    staged = catalog.patch("grid", {"k": 7}, WriteOptions(live=False)).summary
    assert (staged["version"], staged["changed"], catalog.load("grid").version) == (4, ["k"], 3)


def test_a_version_from_format_0001_is_recorded_monitored_and_exported(copy_of, tmp_path):
    with (
        serving(tmp_path, database=copy_of("format-0001.sqlite")) as http,
        Client(str(http.base_url)) as client,
    ):
        client.set_recording("centres")
        client.classify("centres", [[1, "red"], [7, "blue"]], ids=["a", "b"])
        client.add_outcomes("centres", ["a", "b"], [1, 1])
        assert client.decisions("centres", "b")[0]["sample"] == {"size": 7, "colour": "blue"}
        assert client.monitor("centres")["performance"]["accuracy"] == 0.5
        lines = client.export_decisions("centres", outcome=True).splitlines()
        assert lines[1:] == [b'"a",1,"red",1', b'"b",7,"blue",1']


def test_format_0002_keeps_its_keys_trial_events_and_decisions(copy_of, tmp_path):
    key = "decisor_XdD_yDyv8WJKqMrW6F11y7BfsV_PAOdfyUblZ95ueCc"  # made for this fixture
    with (
        serving(tmp_path, database=copy_of("format-0002.sqlite")) as http,
        Client(str(http.base_url), key) as client,
    ):
        assert [each["name"] for each in client.models()] == ["fraud", "plane"]
        assert client.aliases("fraud") == {"live": 1, "next": 2}
        assert client.traffic("fraud")["agreement"] == 152 / 153
        actions = [event["action"] for event in client.events("fraud")]
        assert actions[-4:] == ["recording", "trial", "alias", "patch"]
        assert client.summary("plane", version=2)["author"] == "risk"
        assert client.delete_example("plane", "p3", version=2)["rows"] == 1
        for case, label, outcome in (("one-1", "fraud", "fraud"), ("many-8", "ok", None)):
            (decision,) = client.decisions("fraud", case)
            assert (decision["label"], decision["outcome"]) == (label, outcome)
        monitor = client.monitor("fraud")
        assert (monitor["rows"], monitor["performance"]["correct"]) == (153, 2)


@pytest.mark.parametrize(("name", "version", "given", "samples", "labels"), STORED)
def test_each_version_is_read_and_served(catalog, name, version, given, samples, labels):
    document = json.loads(json.dumps(catalog.document(name, version)[0], default=np.ndarray.tolist))
    assert document.items() >= given.items()
    assert catalog.load(name, version).classifier.classify(samples).labels == labels
    # Only if today's packing gives the stored digest can an old export be imported again.
    assert not catalog.restore(name, version, document).created


def test_used_numbers_stay_used(catalog):
    names = [summary["name"] for summary in catalog.models(9)[0]]
    assert names == ["centres", "fraud", "grid", "plane"]
    assert catalog.put("deleted", PLANE).summary["version"] == 2
    with pytest.raises(ConflictError):
        catalog.restore("grid", 2, PLANE)
