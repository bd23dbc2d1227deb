"""The routes, one module for each subject. Importing a module declares its routes."""

from decisor.api.routes import (
    classify,
    columns,
    comparison,
    console,
    curves,
    decisions,
    erasure,
    keys,
    learning,
    models,
    plots,
    releases,
    reports,
    status,
    v2,
)

__all__ = [
    "classify",
    "columns",
    "comparison",
    "console",
    "curves",
    "decisions",
    "erasure",
    "keys",
    "learning",
    "models",
    "plots",
    "releases",
    "reports",
    "status",
    "v2",
]
