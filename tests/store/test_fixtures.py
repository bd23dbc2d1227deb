"""Databases written by released formats must open for ever. Never remake one of these files."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from decisor.errors import ConflictError
from decisor.operations import Catalog
from tests.support.released import PLANE, STORED

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(params=["format-0001.sqlite"])
def catalog(request, tmp_path):
    copy = shutil.copy(FIXTURES / request.param, tmp_path)
    with closing(Catalog(f"sqlite:///{copy}")) as catalog:
        yield catalog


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
