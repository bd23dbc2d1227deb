"""Decisor: classifiers stored as JSON, with exact labels or an honest "undecided"."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from decisor.classifier import Classifier
    from decisor.client import AsyncClient, Client
    from decisor.errors import DecisorError
    from decisor.learning import evaluate, fit, from_model_file, from_sklearn

__version__ = "0.2.0"
__all__ = [
    "AsyncClient",
    "Classifier",
    "Client",
    "DecisorError",
    "evaluate",
    "fit",
    "from_model_file",
    "from_sklearn",
]

# Exports load on first use, so that the command line and the client start without numpy.
_HOMES = {
    "AsyncClient": "client",
    "Classifier": "classifier",
    "Client": "client",
    "DecisorError": "errors",
    "evaluate": "learning",
    "fit": "learning",
    "from_model_file": "learning",
    "from_sklearn": "learning",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'decisor' has no attribute {name!r}")
    export = globals()[name] = getattr(import_module(f"decisor.{_HOMES[name]}"), name)
    return export
