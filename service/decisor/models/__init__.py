"""Model documents: one folder for each family, with its documents, scorers and fitting methods."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import TypeAdapter, ValidationError

from decisor.fields import Tagged, fault_list, invalid, tagged_members
from decisor.limits import NO_LIMITS, Limits
from decisor.models.bayes.document import Bayes
from decisor.models.linear.document import Linear
from decisor.models.neighbors.document import Distance, Knn
from decisor.models.trees.document import Trees

__all__ = ["KINDS", "Document", "parse_document"]

Document = Annotated[Linear | Distance | Knn | Bayes | Trees, Tagged("kind")]
KINDS: tuple[str, ...] = tuple(tagged_members(get_args(Document)[0], "kind"))

_ADDED_BY_STORING = ("name", "version", "created_at")


@cache
def _adapter() -> TypeAdapter[Document]:
    return TypeAdapter(Document)


@np.errstate(all="ignore")
def parse_document(data: Mapping[str, Any], limits: Limits = NO_LIMITS) -> Document:
    """A checked document, or an `invalid_model` error that points at each field to change."""
    if isinstance(data, Mapping):
        data = {key: value for key, value in data.items() if key not in _ADDED_BY_STORING}
    try:
        document = _adapter().validate_python(data, context=limits)
    except ValidationError as error:
        raise invalid(fault_list(error)) from None
    return document.checked(limits)
