"""Validating a fit's options, which `decisor.fit_options` declares."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, WithJsonSchema, create_model

from decisor.features import TYPE_CHOICES
from decisor.features.document import FeatureList
from decisor.fields import Flag, Number, Schema, fault_list, invalid, native, refuse_option
from decisor.fit_options import Declaration, declarations
from decisor.learning.methods import METHODS, describe_methods
from decisor.models.by_class import Loss, Priors
from decisor.models.document import LOSS, RESOLVE, Reject
from decisor.models.method import Method
from decisor.table import Floats

MethodName: Any = Literal["auto", *METHODS]


def _column(value: object) -> object:
    """A column with no header goes by its number, counted from 1."""
    return str(value) if type(native(value)) is int else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else native(value)


def _split(value: object) -> object:
    """Names may be separated by commas, as in a query, or be a data frame's `columns`."""
    if isinstance(value, str):
        return value.split(",")
    return value.tolist() if hasattr(value, "tolist") else value


Column = Annotated[str, Field(strict=True), BeforeValidator(_column)]
_STRICT_TYPES: dict[Any, Any] = {
    bool: Flag,
    int: Annotated[int, Field(strict=True)],
    float: Number,
    str: Annotated[str, Field(strict=True)],
    Sequence: Annotated[list[Column], BeforeValidator(_listed)],
    Mapping: dict[str, Any],
}


def _field(declared: Declaration) -> tuple[Any, Any]:
    """The pydantic type and field of a declared option."""
    option = declared.option
    about: dict[str, Any] = {"title": option.title, "description": option.text}
    if declared.name == "method":
        return MethodName, Field(
            "auto", json_schema_extra={"x-methods": describe_methods()}, **about
        )
    if declared.name == "features":
        return Annotated[FeatureList | None, BeforeValidator(_split)], Field(None, **about)
    if declared.name == "types":
        choices = {"type": "object", "additionalProperties": {"enum": list(TYPE_CHOICES)}}
        return Annotated[dict[Column, Any], WithJsonSchema(choices)] | None, Field(None, **about)
    constraints: dict[str, Any] = dict(option.constraints)
    default = constraints.pop("default", [] if declared.type is Sequence else None)
    base = Literal[*option.choices] if option.choices else _STRICT_TYPES[declared.type]
    checked: Any = Annotated[base, Field(**constraints), BeforeValidator(native)]
    return checked | None if default is None else checked, Field(default, **about)


class Labelling(Schema):
    """Where the labels are, if they are not sent as `labels`."""

    label: Column | None = Field(
        None,
        description="The label column of a table. By default the one called label, class or "
        "target, or the last one of a file with no header.",
    )


if TYPE_CHECKING:

    class _Declared(Labelling):
        def __getattr__(self, name: str) -> Any: ...

else:
    _Declared = create_model(
        "_Declared", __base__=Labelling, **{each.name: _field(each) for each in declarations()}
    )


class FitOptions(_Declared):
    """A refit inherits the settings and column options that are left out. null clears one."""

    loss: Loss | None = Field(None, description=f"{LOSS} A matrix has the classes in sorted order.")
    priors: Priors | None = Field(
        None, description="Bayes methods, by class name or in sorted order. Default: frequencies."
    )
    reject: Reject | None = Field(
        None, title="Reject", description='When to give no label: {"min_probability": 0.8}.'
    )
    resolve: Flag | None = Field(None, description=RESOLVE)

    @property
    def chosen(self) -> Method | None:
        """The method's record, or None while `auto` has yet to choose."""
        return METHODS.get(self.method)

    @property
    def tunes_on_folds(self) -> bool:
        """Whether rows are held out to make the model itself, and not only its report."""
        chooses_rounds = self.method in _methods_with("rounds") and self.rounds is None
        return self.method == "auto" or self.outliers is not None or chooses_rounds

    @property
    def loss_matrix(self) -> Floats | None:
        """The loss, once `resolve_options` has put it in the order of the classes."""
        assert not isinstance(self.loss, dict)
        return self.loss

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that are set, as a document holds them."""
        return {name: value for name, value in self.plain().items() if name in names}

    def unusable_by(self, method: str) -> dict[str, list[str]]:
        """Each setting that this method's model could not obey, with the methods that can."""
        if method == "auto":
            return {}
        reject = self.reject or Reject()
        # These rules give no probabilities, whichever linear method is used.
        excluded = _methods_with("rule") if self.rule in ("one_vs_rest", "pairwise") else []
        probabilistic = [n for n, m in METHODS.items() if m.has_probabilities and n not in excluded]
        measuring = [name for name, each in METHODS.items() if each.has_distance]
        needs = [
            ("loss", self.loss, probabilistic),
            ("priors", self.priors, _methods_with("priors")),
            ("reject.min_probability", reject.min_probability, probabilistic),
            ("reject.cost", reject.cost, probabilistic),
            ("reject.max_distance", reject.max_distance, measuring),
        ]
        return {
            name: able for name, value, able in needs if value is not None and method not in able
        }


def parse_fit_options(fields: Mapping[str, Any]) -> FitOptions:
    """Refuse whatever can be judged without the data. A null counts as left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        options = FitOptions.model_validate(given)
    except ValidationError as error:
        raise invalid(fault_list(error), "invalid_option") from None
    method = options.method
    for name in given:
        takers = _methods_with(name)
        if takers and method not in takers:
            refuse_option(
                name,
                f"This does not apply to {method}. Remove it, or set method to {one_of(takers)}.",
            )
    for name, able in options.unusable_by(method).items():
        if options.chosen and options.chosen.has_probabilities and name != "reject.max_distance":
            refuse_option(
                "rule", "`loss` and `reject` need probabilities: use two_class or argmax."
            )
        refuse_option(
            name, f"A {method} model cannot use this. Remove it, or set method to {one_of(able)}."
        )
    if options.basis is not None and options.degree is not None:
        refuse_option("degree", "This is short for a polynomial basis: give only one of the two.")
    if options.folds == 1:
        refuse_option("folds", "Use at least 2, or 0 to skip the report.")
    return options


def one_of(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _methods_with(option: str) -> list[str]:
    return [each["name"] for each in describe_methods() if option in each["options"]]
