"""What every suite shares: a row of the table, fair timing, and the check that labels agree."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".venvs" / "cache"
PUBLIC_DATA = Path(os.environ.get("PUBLIC_DATA", ROOT.parent / "shared" / "data"))
DECISOR = "Decisor"


@dataclass
class Row:
    """One comparison. `figures` holds Decisor's and each peer's, in `unit`."""

    case: str
    unit: str  # more is better if it ends in "/s"; otherwise less is
    figures: dict[str, float]
    target: float | None = None  # the least `ratio` that we aim for
    notes: list[str] = field(default_factory=list)

    @property
    def best_peer(self) -> str:
        pick = max if self.unit.endswith("/s") else min
        return pick(
            (name for name in self.figures if name != DECISOR), key=self.figures.__getitem__
        )

    @property
    def ratio(self) -> float:
        """How many times better Decisor is than the best peer."""
        ours, theirs = self.figures[DECISOR], self.figures[self.best_peer]
        return ours / theirs if self.unit.endswith("/s") else theirs / ours


def race(calls: Mapping[str, Callable[[], object]], seconds: float = 0.3) -> dict[str, float]:
    """Each call's best time in milliseconds. They take turns, so drift affects all alike.

    A call more than three times slower than the best peer is not repeated.
    """
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(3):
        cutoff = 3 * min((ms for name, ms in best.items() if name != DECISOR), default=np.inf)
        for name, call in calls.items():
            if name != DECISOR and best[name] > cutoff:
                continue
            time.sleep(0.1)  # the threads of BLAS, OpenMP and ONNX Runtime spin after a call
            deadline = time.perf_counter() + seconds / 3
            while True:
                start = time.perf_counter()
                call()
                end = time.perf_counter()
                best[name] = min(best[name], (end - start) * 1000)
                if end > deadline:
                    break
    return best


def agree(labels: Mapping[str, ArrayLike], least: float = 0.999) -> list[str]:
    """Stop if a peer's labels are not Decisor's; note the few that float32 or ties change."""
    ours = np.asarray(labels[DECISOR]).astype(str).ravel()
    notes = []
    for name, theirs in labels.items():
        differ = int((np.asarray(theirs).astype(str).ravel() != ours).sum())
        if differ > (1 - least) * len(ours):
            raise AssertionError(f"{name} differs from Decisor on {differ} of {len(ours)} labels")
        if differ:
            notes.append(f"{name} differs on {differ} of {len(ours):,} labels")
    return notes


def blobs(
    rows: int, features: int = 64, classes: int = 10, seed: int = 0
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Overlapping Gaussian classes, to 4 decimals. `seed` changes the rows, not the classes."""
    means = np.random.default_rng(0).normal(scale=2 / features**0.5, size=(classes, features))
    random = np.random.default_rng([seed, rows])
    labels = random.integers(classes, size=rows)
    return (means[labels] + random.normal(size=(rows, features))).round(4), labels
