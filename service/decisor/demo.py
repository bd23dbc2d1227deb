"""The models that `decisor serve --demo` adds."""

import csv
import json
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from decisor.errors import PreconditionError
from decisor.operations import Catalog, WriteOptions

_FITTED = {
    "iris": "Fisher's irises: three species by the size of their flowers, in cm.",
    "wine": "Three cultivars of Italian wine by their chemistry.",
    "tickets": "A shop's support tickets in four classes. A language model wrote and labelled "
    "the 64 texts, so they are model-labelled and no customer's.",
}


def add_demo_models(catalog: Catalog) -> None:
    """Add those whose names were never used, so deleted ones stay deleted.

    Replicas may do so at the same moment.
    """
    examples = Path(str(distribution("decisor").locate_file("decisor/examples")))
    files = {file.stem: file for file in sorted(examples.glob("*.json"))}
    for name in [*files, *_FITTED]:
        if not catalog.was_ever_stored(name):
            document = (
                json.loads(files[name].read_bytes()) if name in files else _fitted(name, examples)
            )
            with suppress(PreconditionError):
                catalog.put(name, document, WriteOptions(if_none_match="*"))


def _fitted(name: str, examples: Path) -> dict[str, Any]:
    from sklearn import datasets

    from decisor.learning import fit

    if name == "tickets":
        rows = csv.DictReader((examples / "tickets.csv").read_text("utf-8").splitlines())
        return fit(list(rows), method="logistic", description=_FITTED[name])
    data = getattr(datasets, f"load_{name}")()
    features = [feature.removesuffix(" (cm)").replace(" ", "_") for feature in data.feature_names]
    records = [dict(zip(features, row, strict=True)) for row in data.data.tolist()]
    document = fit(records, data.target_names[data.target].tolist(), method="lda")
    return {**document, "description": _FITTED[name]}
