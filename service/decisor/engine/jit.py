"""Compiling loops with numba, for the work that numpy cannot vectorise.

Importing numba takes a third of a second and about 100 MB, so import a module of compiled loops
only inside the function that builds a model's scorer or encoder. Its loops are compiled, or read
from the cache, during that import. The server builds models in a worker thread, so no compiling
happens on the event loop or during a later request. A loop that only makes something quicker is
imported through `lazy_loops` instead.

Import `numba` itself, or this module, before any of numba's submodules. Otherwise two threads that
import it at once can each get a half-made module, and fail.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from numpy.typing import DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])


def array(dtype: DTypeLike, ndim: int = 1, *, output: bool = False, strided: bool = False) -> Any:
    """The type of an array argument: read-only unless `output`, and in C order unless `strided`."""
    element = numba.from_dtype(np.dtype(dtype))
    return numba.types.Array(element, ndim, "A" if strided else "C", readonly=not output)


def compiled(*arguments: Any) -> Callable[[Function], Function]:
    """Compile a function now, for these argument types only. It runs without the GIL.

    An argument type is an `array(...)`, or a numpy scalar type such as `np.intp`. Compiled code
    checks no index, so its caller must.
    """
    types = tuple(numba.from_dtype(np.dtype(a)) if isinstance(a, type) else a for a in arguments)

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
        with suppress(RuntimeError):  # there is nowhere to keep a cache
            dispatcher._cache = _Cache(function)
        dispatcher.compile(types)
        dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return decorate


def unchecked(function: Function) -> Function:
    """A compiled function without the check of its arguments' types, which takes 0.5 µs.

    An argument of another type than the declared one is misread, so the caller must be sure.
    """
    (overload,) = cast(Any, function).overloads.values()
    return cast(Function, overload.entry_point)


def inlined(function: Function) -> Function:
    """Mark a helper of compiled functions. It is in their file, or imported there by name."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def pointer(_: Any, values: Any) -> Any:
    """In compiled code, the address of an array or of bytes, to be indexed like them.

    numba counts a reference each time it passes an array to a helper, but not for a pointer. The
    array must be in use until after the pointer is, unless it is an argument of the loop.
    """

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(values)(context, builder, arguments[0]).data

    return numba.types.CPointer(values.dtype)(values), build


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Finds a cache that was installed with the package. numba's own locators must write."""

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob("*.nbi")):
            raise FileNotFoundError(self.get_cache_path())


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (
        caching.UserProvidedCacheLocator,  # NUMBA_CACHE_DIR
        caching.InTreeCacheLocator,
        _ReadOnlyLocator,
        caching.UserWideCacheLocator,
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, except that it loads sooner, and a full or read-only disk is no error."""

    _impl_class = _CacheFiles

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba notices a change to the function's own file only, and not to those of helpers."""
        names = self._py_func.__globals__.values()
        helpers = (each.py_func for each in names if isinstance(each, Dispatcher))
        files = {helper.__code__.co_filename for helper in helpers}
        files.discard(self._py_func.__code__.co_filename)
        digests = sorted(hashlib.sha256(Path(file).read_bytes()).digest() for file in files)
        return super()._index_key(signature, codegen), *digests

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that compiling needs, SciPy too. Running needs only this."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
