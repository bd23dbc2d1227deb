import subprocess
import sys

from tests.support.needs import ROOT, program, public_data


def test_the_documented_command_reproduces_every_published_figure():
    program("taskset")
    command = [sys.executable, "-m", "benchmarks.published", public_data("tables").parent]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count(" same\n") == 20
