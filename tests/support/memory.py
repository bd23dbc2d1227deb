"""Measures the memory that some code allocates, whatever ran before it."""

import tracemalloc
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

LAZY_LOOPS = [
    "engine.linear_loops",
    "features.drift_loop",
    "formats.json_loops",
    "formats.delimited.compiled",
    "models.neighbors.compiled_search",
]


@contextmanager
def traced():
    """Gives an object that afterwards has the `peak` bytes, and those still `held`.

    Earlier tests decide when compiled loops are imported, perhaps by another thread, so they are
    all imported first.
    """
    for name in LAZY_LOOPS:
        import_module(f"decisor.{name}")
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        memory.held, memory.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
