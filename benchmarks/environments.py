"""The peers' pins clash with each other's, so each gets an environment under .venvs/."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import ROOT

PEERS = ROOT / "benchmarks" / "peers"


def environment(name: str) -> Path:
    """The bin folder of the environment for peers/<name>.txt, made on first use."""
    folder = ROOT / ".venvs" / name
    done = folder / ".installed"
    # The peers unpickle a model made here, so they need the same scikit-learn.
    sklearn = f"scikit-learn=={version('scikit-learn')}"
    if not done.exists() or done.read_text() != sklearn:
        print(f"Installing {name}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        # pip cannot resolve MLServer's requirements.
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", folder]
        subprocess.run([*install, sklearn, "-r", PEERS / f"{name}.txt"], check=True)
        done.write_text(sklearn)
    return folder / "bin"
