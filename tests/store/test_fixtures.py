"""Databases written by released formats must open for ever. Never remake one of these files."""

import json
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from alembic import command
from sqlalchemy import MetaData, func, select, text

from decisor.errors import ConflictError
from decisor.operations import Catalog, WriteOptions
from decisor.store import migrations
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
def open_fixture(request, tmp_path):
    def open_(name):
        copy = shutil.copy(FIXTURES / name, tmp_path)
        url = f"sqlite:///{copy}" if request.param == "sqlite" else on_postgres(copy)
        return stack.enter_context(closing(Catalog(url)))

    with ExitStack() as stack:
        yield open_


@pytest.fixture(params=sorted(file.name for file in FIXTURES.glob("*.sqlite")))
def catalog(request, open_fixture):
    return open_fixture(request.param)


def test_the_newest_version_of_format_0001_becomes_live(open_fixture):
    catalog = open_fixture("format-0001.sqlite")
    newest, oldest = catalog.versions("grid", 9)[0]
    assert (newest["version"], newest["aliases"], newest["author"]) == (3, ["live"], None)
    assert (oldest["aliases"], oldest["rollback_target"]) == ([], True)
    staged = catalog.patch("grid", {"k": 7}, WriteOptions(live=False)).summary
    assert (staged["version"], staged["changed"], catalog.load("grid").version) == (4, ["k"], 3)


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
