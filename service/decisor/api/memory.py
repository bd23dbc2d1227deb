"""How large blocks of memory are got, reused between requests, and given back in time."""

import ctypes
import mmap
import sys
import threading
import time

_REUSED_BYTES = 16 * 2**20
_TRIM_SECONDS = 5
_M_ARENA_MAX = -8
_HUGE_PAGE = 2 * 2**20
_MADV_DONTNEED, _MADV_HUGEPAGE = 4, 14
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None
_new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def unfilled_bytes(size: int) -> bytes:
    """Bytes that must all be written before any is read.

    Unlike `bytes(size)`, this never touches them, so they take memory only as they are written.
    """
    made: bytes = _new_bytes(None, size)
    if _libc is not None and size > _REUSED_BYTES:
        # Fresh memory fills ten times as fast in huge pages. They start a little way in, so that
        # the first few bytes of a stalled upload do not take a whole one.
        start = (id(made) // _HUGE_PAGE + 2) * _HUGE_PAGE
        length = id(made) + size - start
        _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), _MADV_HUGEPAGE)
    return made


def discard(block: memoryview) -> None:
    """Give a block's pages back to the kernel now, which erases them.

    A freed block stays resident until the next trim, so many refused uploads would add up.
    """
    if _libc is not None and len(block) > 2 * mmap.PAGESIZE:
        address = ctypes.addressof(ctypes.c_char.from_buffer(block))
        skipped = -address % mmap.PAGESIZE
        length = (len(block) - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
        _libc.madvise(ctypes.c_void_p(address + skipped), ctypes.c_size_t(length), _MADV_DONTNEED)


def manage_heap() -> None:
    """Only glibc needs this, and only it has `malloc_trim`."""
    libc = _libc
    if libc is None or not hasattr(libc, "malloc_trim"):
        return
    # With a heap for each thread, every thread would keep the memory of its largest batch.
    libc.mallopt(_M_ARENA_MAX, 1)
    # Once glibc has seen a block this large freed, it reuses smaller ones. Until then it hands
    # them back to the kernel, and each batch spends a third of its time faulting pages in again.
    bytes(_REUSED_BYTES)

    def keep_trimming() -> None:
        """Replaced models leave holes in the heap, which would stay resident and add up."""
        while True:
            time.sleep(_TRIM_SECONDS)
            libc.malloc_trim(ctypes.c_size_t(0))

    threading.Thread(target=keep_trimming, name="decisor-trim", daemon=True).start()
