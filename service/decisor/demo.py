"""The models that `decisor serve --demo` adds."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from decisor.errors import PreconditionError
from decisor.operations import Catalog, Preconditions

_IF_ABSENT = Preconditions(if_none_match="*")
_FITTED = {
    "iris": "Fisher's irises: three species by the size of their flowers, in cm.",
    "wine": "Three cultivars of Italian wine by their chemistry.",
}


def add_demo_models(catalog: Catalog) -> None:
    """Add those whose names were never used, so deleted ones stay deleted.

    Replicas may do so at the same moment.
    """

    def add(name: str, make: Callable[[], dict[str, Any]]) -> None:
        if not catalog.was_ever_stored(name):
            with suppress(PreconditionError):
                catalog.put(name, make(), _IF_ABSENT)

    # Each write waits for every replica to notice it, so the waits are overlapped.
    with ThreadPoolExecutor(8) as pool:
        writes = [pool.submit(add, *example) for example in _examples()]
        for name in _FITTED:
            add(name, partial(_fitted, name))
    for write in writes:
        write.result()


def _examples() -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
    examples = Path(str(distribution("decisor").locate_file("decisor/examples")))
    for path in sorted(examples.glob("*.json")):
        yield path.stem, partial(json.loads, path.read_bytes())


def _fitted(name: str) -> dict[str, Any]:
    from sklearn import datasets

    from decisor.learning import fit

    data = getattr(datasets, f"load_{name}")()
    features = [feature.removesuffix(" (cm)").replace(" ", "_") for feature in data.feature_names]
    records = [dict(zip(features, row, strict=True)) for row in data.data.tolist()]
    document = fit(records, data.target_names[data.target].tolist(), method="lda")
    return {**document, "description": _FITTED[name]}
