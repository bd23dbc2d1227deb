"""Making and growing stored models from labelled rows."""

import atexit
import threading
from typing import Any

from decisor.learning.columns import build_dataset
from decisor.learning.examples import Addition, add_examples
from decisor.learning.options import FitOptions
from decisor.learning.process import Workers
from decisor.learning.training import Fitted, resolve_options, train
from decisor.limits import Limits
from decisor.models import Document
from decisor.operations.catalog import Catalog, Written
from decisor.operations.preconditions import Preconditions
from decisor.table import Table

_workers = Workers()
atexit.register(_workers.close)


def fit_apart(
    table: Table, labels: Any, options: FitOptions, limits: Limits, stop: threading.Event
) -> Fitted:
    """Fit in another process. Bad input is refused here, before one is needed."""
    data = build_dataset(table, labels, options, limits)
    options = resolve_options(data, options)
    return _workers.run(train, data, options, limits, limits=limits, stop=stop)


def store_examples(
    catalog: Catalog,
    name: str,
    table: Table,
    labels: Any,
    label: str | None,
    limits: Limits,
    preconditions: Preconditions,
) -> tuple[Written, Addition]:
    """The rows are encoded for whichever version is live when they are written."""
    attempts = []

    def change(live: Document) -> dict[str, Any]:
        attempts.append(add_examples(live, table, labels, label, limits))
        return attempts[-1].document

    return catalog.update(name, change, preconditions), attempts[-1]
