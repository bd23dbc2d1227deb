"""The options of classify, and of the other requests that decide rows."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from decisor.errors import MAX_FAULTS
from decisor.fields import Flag, Schema, fault_list, invalid, native
from decisor.models.by_class import Loss, Priors
from decisor.models.document import LOSS, RESOLVE, Reject

Include = Literal["scores", "probabilities", "explanation", "reasons"]


def _listed(value: object) -> object:
    if isinstance(value, list) and len(value) > MAX_FAULTS:
        raise ValueError("List each of scores, probabilities, explanation and reasons at most once")
    return () if value is None else [value] if isinstance(value, str) else value


class Overrides(Schema):
    """How one request decides. Each setting replaces the model's own."""

    loss: Loss | None = Field(None, description=LOSS)
    priors: Priors | None = Field(
        None, description="In class order or by class name. Bayes models only."
    )
    reject: Reject | None = Field(
        None,
        description="Replaces the model's whole `reject`. `{}` turns that off, and `outliers` too.",
    )
    resolve: Flag | None = Field(None, description=RESOLVE)


class RowOptions(Overrides):
    """The options of any request that sends rows to be decided."""

    on_error: Literal["refuse", "undecided"] | None = Field(
        None,
        description="What a bad cell or row does: `refuse` (the default) the whole request, or "
        "leave its row `undecided`, with the reason `invalid_value`.",
    )


class Options(RowOptions):
    """The options of classify."""

    include: Annotated[tuple[Include, ...], BeforeValidator(_listed)] = Field(
        (), description="What to answer besides the labels.", examples=[["scores"]]
    )
    max_reasons: Annotated[int, Field(strict=True, ge=1, le=1000), BeforeValidator(native)] = Field(
        4, description="With `include=reasons`, the most reasons to give for each row."
    )

    @property
    def key(self) -> Hashable | None:
        """Equal for requests that may share a batch. None if an option holds an array or a dict."""
        if self is NO_OPTIONS:
            return ()
        key = tuple(vars(self).values())
        try:
            hash(key)
        except TypeError:
            return None
        return key


NO_OPTIONS = Options()


def parse_options(data: Mapping[str, Any]) -> Options:
    if not data:
        return NO_OPTIONS
    try:
        return Options.model_validate(data)
    except ValidationError as error:
        raise invalid(fault_list(error), "invalid_option") from None
