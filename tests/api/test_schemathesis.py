"""Generated requests, valid and not, for every operation in the OpenAPI file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import Server

# Whether a well-shaped document is usable depends on its numbers, which no schema can say, so
# `positive_data_acceptance` is not among these.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "use_after_free",
]
# Random names would only ever meet 404.
CONFIG = """
[dictionaries.models]
values = ["regions", "iris", "neighbors", "weather", "fraud", "mixture", "prototypes", "wave"]

[parameters]
"path.name" = { dictionary = "models", probability = 0.8 }
"query.model" = { dictionary = "models", probability = 0.8 }
"""
WRITES = "^(PUT|PATCH|DELETE) |^POST /models$|/(fit|examples|rollback)$"


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("choice", ["exclude", "include"], ids=["reads", "writes"])
def test_no_request_breaks_the_server(tmp_path, new_database, choice):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Server(
        tmp_path, "--demo", database=new_database(), admin_keys="key", log_level="warning"
    ) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--header=Authorization: Bearer key",
            f"--{choice}-name-regex={WRITES}",
            f"--checks={','.join(CHECKS)}",
            f"--max-examples={os.environ.get('FUZZ_EXAMPLES', '20')}",
            "--phases=examples,coverage,fuzzing",
            "--seed=1",
            "--request-timeout=60",
            "--suppress-health-check=all",
            "--no-color",
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout[-20_000:], done.stderr)
    assert done.returncode == 0
    assert server.log.read_text() == ""
