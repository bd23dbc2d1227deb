"""The backup and restore commands of docs/storage.md, run as written."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from decisor.operations import Catalog
from tests.support.needs import ROOT
from tests.support.postgres import postgres_program
from tests.support.stored import PROBES, labels_of, marked


def documented_commands(url):
    lines = (ROOT / "docs" / "storage.md").read_text().splitlines()
    wanted = "backup.db" if url.startswith("sqlite") else "backup.dump"
    return [line.removeprefix("$ ") for line in lines if line.startswith("$ ") and wanted in line]


def test_a_backup_taken_while_serving_restores_every_version(url, tmp_path):
    program = sys.executable if url.startswith("sqlite") else postgres_program("pg_dump")
    path = os.pathsep.join([str(Path(program).parent), os.environ["PATH"]])
    shell = {"shell": True, "cwd": tmp_path, "env": {"PATH": path, "DECISOR_DATABASE": url}}
    back_up, restore = documented_commands(url)

    with closing(Catalog(url)) as catalog:
        for mark in "ab":
            catalog.put("m", marked(mark, rows=5000))
        history = catalog.versions("m", 9)
        subprocess.check_call(back_up, **shell)
        later = catalog.put("m", marked("later"))
        catalog.prune("m", 1)
    subprocess.check_call(restore, **shell)

    with closing(Catalog(url)) as catalog:
        assert catalog.versions("m", 9) == history
        for version, mark in enumerate("ab", 1):
            assert catalog.load("m", version).classifier.classify(PROBES).labels == labels_of(mark)
        written = catalog.put("m", marked("c", rows=5000))
        assert written.summary["version"] == later.summary["version"]
        assert written.etag != later.etag
