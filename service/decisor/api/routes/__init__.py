"""The routes, one module for each subject. Importing a module declares its routes."""

from decisor.api.routes import (
    classify,
    comparison,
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
    "comparison",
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
