"""What some tests need from the machine. Absent, they skip with a reason; in CI they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def program(name, *folders):
    """The path of a program on PATH or in one of `folders`."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    found = shutil.which(name, path=path)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def public_data(name):
    """A public data file. These are other people's, so they are kept outside the repository."""
    path = Path(os.environ.get("PUBLIC_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"public data file {name} is absent; set PUBLIC_DATA to its folder")
    return path
