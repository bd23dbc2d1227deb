"""Model files of LightGBM and XGBoost as documents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisor.errors import DecisorError, InvalidError, UnsupportedError, excerpt
from decisor.limits import NO_LIMITS, Limits
from decisor.model_files import IMPORT_DESCRIPTIONS, model_file_type
from decisor.models.trees.importing.assembly import assemble
from decisor.models.trees.importing.lightgbm_text import read_lightgbm
from decisor.models.trees.importing.preprocessing import Column
from decisor.models.trees.importing.xgboost_json import read_xgboost
from decisor.table import Cell

_SAVE = 'Send what save_model writes: LightGBM\'s text, or for XGBoost save_model("model.json").'
_REFUSED = {
    "pickle": "This is a pickle, which is never loaded, because loading one can run any code. "
    f"{_SAVE} Convert other estimators with decisor.from_sklearn.",
    "binary": 'This is XGBoost\'s binary format. Save the model with save_model("model.json").',
    "dump": f"This is the output of dump_model, which is not a whole model. {_SAVE}",
}


@np.errstate(all="ignore")
def convert_file(
    content: bytes,
    classes: Sequence[Cell] | None = None,
    features: Sequence[str] | None = None,
    limits: Limits = NO_LIMITS,
) -> dict[str, Any]:
    """The document, not yet validated. `classes` and `features` replace the file's names."""
    library = model_file_type(content)
    if library is None or library not in IMPORT_DESCRIPTIONS:
        raise UnsupportedError(_REFUSED.get(library or "", f"This is not a model file. {_SAVE}"))
    try:
        text = content.decode("utf-8-sig")
        model = read_lightgbm(text) if library == "LightGBM" else read_xgboost(text, limits)
        limits.check("features", model.width, "features", "Use fewer")
        limits.check("terms", len(model.trees), "trees", "Use fewer")
        _check_count(classes, model.classes, "classes")
        _check_count(features, model.width, "features")
        columns = [Column(at) for at in range(model.width)]
        labels = classes or range(model.classes)
        document = assemble(model, labels, columns, features or model.names, model.width)
    except DecisorError as error:
        code = "invalid_model" if error.code == "unsupported_estimator" else error.code
        raise type(error)(error.detail, code=code) from None
    except _DAMAGE as error:
        why = f"it lacks {excerpt(*error.args)}" if isinstance(error, KeyError) else str(error)
        detail = f"This {library} model file is damaged: {why[:200]}. Save it again."
        raise InvalidError(detail, code="invalid_model") from None
    about = {"kind": "trees", "description": IMPORT_DESCRIPTIONS[library]}
    return about | document | {"resolve": True}  # the library always answers


# The readers trust a file's structure, and fail in these ways where it is wrong.
_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def _check_count(given: Sequence[Any] | None, count: int, what: str) -> None:
    if given is not None and len(given) != count:
        detail = f"The model has {count} {what}, but `{what}` names {len(given)}. Name each one."
        raise InvalidError(detail, code="invalid_option")
