"""Options that arrive as text, in the query or a form, decoded as their schemas say."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from decisor.errors import DecisorError, Fault, InvalidError, excerpt, pointer
from decisor.fields import fault_list
from decisor.formats import read_json
from decisor.limits import Limits

Model = TypeVar("Model", bound=BaseModel)
Schema = Mapping[str, Any]
_LIMITS = Limits()  # no valid option is nested deeper than these allow


class ReaderOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    header: bool | None = Field(None, description="Whether a file's first row names its columns.")
    delimiter: str | None = Field(None, description="What separates the cells of a text file.")
    decimal: str | None = Field(None, description="The decimal mark of a text file: `.` or `,`.")
    encoding: str | None = Field(None, description="A text file's encoding, such as `cp1251`.")
    sheet: str | None = Field(None, description="The worksheet of an xlsx file.")
    footer: bool | None = Field(
        None, description="Whether lines like totals or footnotes at a file's end are passed over."
    )
    first_line: int | None = Field(
        None, ge=1, le=2**53, description="For part of a file: the line number it starts at."
    )


@cache
def option_forms(models: tuple[type[BaseModel], ...]) -> dict[str, str]:
    """How each field is written as text: `text`, `names` (a list of texts) or `json`."""
    forms = {}
    for model in models:
        schema = model.model_json_schema()
        for name, field in schema["properties"].items():
            forms[name] = _form(field, schema.get("$defs", {}))
    return forms


def _form(schema: Schema, definitions: Schema) -> str:
    if "$ref" in schema:
        return _form(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        forms = {_form(each, definitions) for each in schema["anyOf"] if each != {"type": "null"}}
        return forms.pop() if len(forms) == 1 else "json"
    if schema.get("type") == "array" and _form(schema.get("items", {}), definitions) == "text":
        return "names"
    return "text" if schema.get("type") == "string" else "json"


def decode_options(pairs: Iterable[tuple[str, str]], forms: Mapping[str, str]) -> dict[str, Any]:
    """Lists are repeated, comma-separated or JSON. Text that is not JSON is left to validation."""
    options: dict[str, Any] = {}
    for name, text in pairs:
        if name not in forms:
            raise unknown_option(name, forms)
        value: Any = text
        if forms[name] == "json" or (forms[name] == "names" and text.startswith("[")):
            with suppress(DecisorError):
                spelled = text.lower() if text in ("True", "False") else text
                value = read_json(spelled.encode(errors="replace"), _LIMITS)
        if forms[name] == "names":
            names = value if isinstance(value, list) else filter(None, text.split(","))
            options.setdefault(name, []).extend(names)
        else:
            merge_options(options, {name: value})
    return options


def merge_options(options: dict[str, Any], more: Mapping[str, Any]) -> None:
    for name, value in more.items():
        first = options.setdefault(name, value)
        if first is not value and not _are_equal(first, value):
            raise invalid_option(name, f"{excerpt(name)} is given twice, differently. Keep one.")


def _are_equal(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:  # a large matrix is an array, which has no plain equality
        return False


def take_fields(model: type[BaseModel], options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that are fields of `model`, and give them."""
    return {name: options.pop(name) for name in model.model_fields if name in options}


def refuse_unknown(model: type[BaseModel], names: Iterable[str]) -> None:
    """Stops at the first unknown name, where pydantic would list them all."""
    known = model.model_fields
    for name in names:
        if name not in known:
            raise unknown_option(name, known)


def unknown_option(name: str, known: Collection[str]) -> InvalidError:
    meant = difflib.get_close_matches(name[:60], known, n=1)
    hint = f"Did you mean {meant[0]!r}?" if meant else f"It takes: {', '.join(known) or 'none'}."
    return invalid_option(name, f"This route has no option {excerpt(name)}. {hint}")


def invalid_option(name: str, detail: str) -> InvalidError:
    fault = Fault(pointer=pointer(name), detail=detail)
    return InvalidError(detail, code="invalid_option", errors=[fault])


def validate(model: type[Model], fields: Mapping[str, Any]) -> Model:
    """`model.model_validate`, failing with a 422 that points at each fault."""
    refuse_unknown(model, fields)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        faults = fault_list(error)
        place = faults[0].get("pointer", "").lstrip("/")
        detail = f"{place}: {faults[0]['detail']}" if place else faults[0]["detail"]
        raise InvalidError(detail, code="invalid_option", errors=faults) from None
