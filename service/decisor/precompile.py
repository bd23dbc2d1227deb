"""`python -m decisor.precompile` fills numba's cache, so that no request waits for the compiler."""

from importlib import import_module
from pathlib import Path

_PACKAGE = Path(__file__).parent


def compiled_modules() -> list[str]:
    """The modules that use `engine/jit.py`. Importing one compiles its loops."""
    return sorted(
        ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
        for path in _PACKAGE.rglob("*.py")
        if b"\nfrom decisor.engine.jit import " in path.read_bytes()
    )


if __name__ == "__main__":
    for name in compiled_modules():
        import_module(name)
