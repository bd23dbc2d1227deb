"""Documents whose answers show which one gave them."""

import time

import numpy as np


def marked(mark, rows=2):
    """A kNN model that labels the sample [0] `near-MARK` and [1e6] `far-MARK`.

    With many rows its matrix is stored in chunks, which no other mark shares.
    """
    samples = np.random.default_rng(list(str(mark).encode())).uniform(10, 20, (rows, 1))
    samples[[0, -1]] = [[0], [1e6]]
    labels = [f"near-{mark}"] * (rows - 1) + [f"far-{mark}"]
    return {"kind": "knn", "samples": samples.tolist(), "labels": labels, "description": str(mark)}


PROBES = [[0], [1e6]]


def labels_of(mark):
    return [f"near-{mark}", f"far-{mark}"]


def eventually(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result
