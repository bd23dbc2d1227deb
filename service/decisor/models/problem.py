"""What a method is given: encoded rows, their classes and the options."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from decisor.engine.parallel import run_blocks, threads
from decisor.engine.result import Reason
from decisor.features.dataset import Dataset, unfit
from decisor.features.encoder import Encoder
from decisor.limits import Limits
from decisor.table import Cell, Floats, Indices
from decisor.table.matching import listing

Item = TypeVar("Item")
Answer = TypeVar("Answer")

SMALL_CELLS = 50_000  # below this, threads cost more than they save
_LEAST_OF_A_CLASS = 20
_job = threading.local()  # `threads` is the share of the item of `parallel_map` that runs here


def own_threads() -> int:
    """How many threads a library may start here, without taking them from work that runs beside."""
    return getattr(_job, "threads", 0) or threads()


def parallel_map(
    work: Callable[[Item], Answer], items: Sequence[Item], cells: int, at_once: int | None = None
) -> list[Answer]:
    """`work` on every item, in threads if there are many cells to get through."""
    size = len(items) if cells < SMALL_CELLS else math.ceil(len(items) / (at_once or len(items)))
    share = max(1, own_threads() // math.ceil(len(items) / size))

    def run(part: slice) -> list[Answer]:
        before, _job.threads = getattr(_job, "threads", 0), share
        try:
            return list(map(work, items[part]))
        finally:
            _job.threads = before

    return [answer for answers in run_blocks(run, len(items), size) for answer in answers]


def stratified_sample(labels: Indices, rows: int, seed: int) -> Indices:
    """About `rows` rows with the classes in proportion, but a rare class is not thinned out."""
    if len(labels) <= rows:
        return np.arange(len(labels))
    counts = np.bincount(labels)
    least = np.clip(rows // len(counts), 1, _LEAST_OF_A_CLASS)
    quotas = np.maximum(np.ceil(counts * rows / len(labels)), least)
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    grouped = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ranks = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(grouped[ranks < np.repeat(quotas, counts)])


class Options(Protocol):
    """The validated options of `decisor.fit_options` as attributes, which are None if not set."""

    def __getattr__(self, name: str) -> Any: ...

    def given(self, *names: str) -> dict[str, Any]: ...


@dataclass
class Problem:
    data: Dataset  # every class has at least one row
    encoder: Encoder
    options: Options
    limits: Limits
    notes: list[str] = field(default_factory=list)
    # What the method chose by a search. `auto` fills it from an earlier fold, to search only once.
    tuned: dict[str, Any] = field(default_factory=dict)
    deadline: float = math.inf  # by `time.monotonic`; after it, `auto` will not use the result
    seconds: float = math.inf  # for `auto`'s last fit, which sizes its work by it, with no clock

    @property
    def labels(self) -> Indices:
        return self.data.labels

    @property
    def classes(self) -> list[Cell]:
        return self.data.classes

    def matrix(self) -> Floats:
        """Rows × encoded columns. A method that goes class by class never needs it whole."""
        return self._encoded(self.data)

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.labels)

    @cached_property
    def spans(self) -> list[slice]:
        """Each feature's encoded columns."""
        return [slice(*ends) for ends in pairwise([*self.encoder.starts, self.encoder.width])]

    @cached_property
    def indicators(self) -> NDArray[np.bool_]:
        """Which encoded columns are one-hot indicators of a category."""
        return np.isin(np.arange(self.encoder.width), self.encoder.numeric_columns, invert=True)

    @cached_property
    def members(self) -> list[Indices]:
        """Each class's rows."""
        narrow = self.labels.astype(np.min_scalar_type(len(self.classes)))  # these sort by radix
        return np.split(np.argsort(narrow, kind="stable"), np.cumsum(self.counts)[:-1])

    @property
    def class_cells(self) -> int:
        """The encoded cells of an average class."""
        return self.data.rows * self.encoder.width // len(self.classes)

    def rows_of(self, index: int) -> Floats:
        """A copy of one class's rows."""
        return self._encoded(self.data.take(self.members[index]))

    def per_class(self, work: Callable[[Floats], Answer]) -> list[Answer]:
        """`work` on each class's rows, which it may change."""
        classes = range(len(self.classes))
        return parallel_map(lambda index: work(self.rows_of(index)), classes, self.data.cells)

    def named(self, indices: Iterable[Any]) -> str:
        names: list[Any] = [self.classes[index] for index in indices]
        return f"class{'es' * (len(names) > 1)} {listing(names)}"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _encoded(self, data: Dataset) -> Floats:
        encoder, samples = self.encoder, data.samples(self.encoder)
        matrix, reasons = encoder.encode(samples)
        if not reasons.any():
            return matrix
        if Reason.OUT_OF_RANGE in reasons:
            raise unfit("A `center` or `scale` in `features` makes numbers overflow. Remove it.")
        # Some texts have nothing known in them. They are kept, and their columns are zeros.
        return encoder.in_form(encoder.encode_coded(samples), "dense").x
