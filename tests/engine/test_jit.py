import os
import subprocess
import sys

import pytest

LOOPS = """
import numpy as np
from decisor.engine.jit import array, compiled

@compiled(array(np.float64), np.intp)
def total(values, count):
    return values[:count].sum()
"""
# Tests may run as root, whom permissions do not stop, so writing is made to fail as it would.
READ_ONLY = """
import builtins, errno, tempfile
def refuse(*_, **__):
    raise OSError(errno.EROFS, "Read-only file system")
plain_open = builtins.open
def read_only_open(path, mode="r", *more, **named):
    return (refuse if "w" in mode else plain_open)(path, mode, *more, **named)
builtins.open = read_only_open
tempfile.TemporaryFile = refuse
"""
USE = "import loops, numpy; print(loops.total(numpy.ones(3), 2), len(loops.total.stats.cache_hits))"


def run(script, folder):
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env["XDG_CACHE_HOME"] = str(folder / "cache")
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).split()


@pytest.mark.slow
def test_loops_run_on_a_read_only_disk_and_use_an_installed_cache(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    assert run(READ_ONLY + USE, tmp_path) == ["2.0", "0"]
    assert not list(tmp_path.rglob("*.nb?"))
    assert run(USE, tmp_path) == ["2.0", "0"]
    assert run(READ_ONLY + USE, tmp_path) == ["2.0", "1"]
    (tmp_path / "loops.py").write_text(LOOPS.replace("sum()", "sum() + 1"))
    assert run(READ_ONLY + USE, tmp_path) == ["3.0", "0"]


@pytest.mark.slow
def test_a_change_to_a_helper_in_another_file_is_compiled(tmp_path):
    helper = "from decisor.engine.jit import inlined\n@inlined\ndef extra():\n    return {}\n"
    loops = "from helpers import extra" + LOOPS.replace("sum()", "sum() + extra()")
    (tmp_path / "loops.py").write_text(loops)
    for extra, expected in (1, ["3.0", "0"]), (1, ["3.0", "1"]), (10, ["12.0", "0"]):
        (tmp_path / "helpers.py").write_text(helper.format(extra))
        assert run(USE, tmp_path) == expected


@pytest.mark.slow
def test_precompiling_imports_every_module_that_has_compiled_loops(tmp_path):
    script = """
import importlib, pkgutil, runpy, decisor, decisor.engine.jit as jit
runpy.run_module("decisor.precompile", run_name="__main__")
late = []
jit.compiled = lambda *types: late.append
for module in pkgutil.walk_packages(decisor.__path__, "decisor."):
    if ".migrations." not in module.name:
        importlib.import_module(module.name)
print(len(late))
"""
    assert run(script, tmp_path) == ["0"]
