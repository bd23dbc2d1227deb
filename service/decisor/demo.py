"""The models that `decisor serve --demo` adds."""

import csv
import json
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from decisor.errors import PreconditionError
from decisor.limits import NO_LIMITS
from decisor.operations import Catalog, WriteOptions
from decisor.table import as_table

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
    files = {
        file.stem: file for file in sorted([*examples.glob("*.json"), *examples.glob("*.csv")])
    }
    for name in [*files, "iris", "wine"]:
        if not catalog.was_ever_stored(name):
            file = files.get(name)
            is_document = file is not None and file.suffix == ".json"
            document = json.loads(files[name].read_bytes()) if is_document else _fitted(name, file)
            with suppress(PreconditionError):
                catalog.put(name, document, WriteOptions(if_none_match="*"))


def _fitted(name: str, table: Path | None) -> dict[str, Any]:
    from sklearn import datasets

    from decisor.learning.fold_columns import read_training_data
    from decisor.learning.options import parse_fit_options
    from decisor.learning.training import train

    records: list[dict[str, Any]]
    if table:
        method = "logistic"
        records = list(csv.DictReader(table.read_text("utf-8").splitlines()))
    else:
        method, data = "lda", getattr(datasets, f"load_{name}")()
        names = [feature.removesuffix(" (cm)").replace(" ", "_") for feature in data.feature_names]
        rows = zip(data.data.tolist(), data.target_names[data.target].tolist(), strict=True)
        records = [dict(zip(names, row, strict=True), label=label) for row, label in rows]
    options = parse_fit_options({"method": method, "description": _FITTED[name]})
    dataset, options = read_training_data(as_table(records), None, options, NO_LIMITS)
    return train(dataset, options, NO_LIMITS, reporting=False).document
