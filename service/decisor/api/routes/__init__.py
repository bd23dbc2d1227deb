"""The routes, one module for each subject. Importing a module declares its routes."""

from decisor.api.routes import (
    classify,
    console,
    curves,
    keys,
    learning,
    models,
    plots,
    releases,
    status,
    v2,
)

__all__ = [
    "classify",
    "console",
    "curves",
    "keys",
    "learning",
    "models",
    "plots",
    "releases",
    "status",
    "v2",
]
