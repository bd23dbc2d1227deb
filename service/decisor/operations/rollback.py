"""Which version a rollback restores when the caller names none."""


def rollback_target(history: list[tuple[int, bytes, bool]]) -> int | None:
    """The version that undoes the last change. `history` is as `Reader.digests` gives it.

    The history is replayed on an undo stack of contents. Returning to content that is on the stack
    undoes everything above it, so a version that was rolled back is never the target.
    """
    stack: dict[bytes, None] = {}  # a dict keeps its order, and finds a digest quickly
    for _, digest, _ in history:
        while digest in stack:
            stack.popitem()
        stack[digest] = None
    stored = {digest: version for version, digest, is_stored in history if is_stored}
    return next((stored[digest] for digest in list(stack)[-2::-1] if digest in stored), None)
