"""The `likelihood` of a Bayes document."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from decisor.errors import excerpt
from decisor.features.encoder import Encoder
from decisor.fields import (
    Matrices,
    Matrix,
    Number,
    Path,
    Schema,
    Tagged,
    Vector,
    bounded_list,
    check_distribution,
    check_each,
    check_shape,
    check_sum,
    refuse,
)
from decisor.limits import Limits
from decisor.models.bayes.discrete import Counts, Given, Naive
from decisor.models.bayes.gaussian import Components, Gaussians
from decisor.models.bayes.low_rank import MOST_CORE_ERROR, LowRankGaussians, core_errors
from decisor.models.bayes.scorer import Likelihood
from decisor.models.bayes.shared_covariance import SharedGaussians
from decisor.models.bayes.whitening import is_positive_definite, whiten, whiten_variances
from decisor.table import Floats

AT = "likelihood"
_BY_COLUMN = "classes × encoded columns"
_ASYMMETRY = 1e-9  # allowed in a correlation: more than rounding, less than any typing error
_FACTORING = 60  # time to check and whiten an n × n covariance, in n³ multiply-adds


def _check_covariance(matrix: Floats, width: int, *path: Path) -> None:
    check_shape(matrix, (width, width), "encoded columns × encoded columns", *path)
    off_diagonal = ~np.eye(width, dtype=bool)
    check_each(off_diagonal | (matrix > 0), "A variance must be above 0.", *path)
    deviations = np.sqrt(matrix.diagonal())
    symmetric = abs(matrix - matrix.T) <= _ASYMMETRY * deviations * deviations[:, None]
    check_each(symmetric, "A covariance must be symmetric: this differs from its mirror.", *path)
    if not is_positive_definite(matrix):
        refuse(
            "A covariance must be positive definite, and this one is not, or is singular to within "
            "rounding. Drop a redundant feature, or add a little to the diagonal.",
            *path,
        )


def check_factoring(
    count: int, width: int, limits: Limits, hint: str = "Use fewer features"
) -> None:
    work = _FACTORING * count * width**3
    limits.check("work", work, "multiply-adds to factor the covariances", hint)


def check_low_rank_size(count: int, rank: int, limits: Limits) -> None:
    """Each of the `count` covariances is held as a matrix of factors × factors."""
    hint = "Use one covariance for all classes (lda), or naive_bayes"
    hint = hint if count > 1 else "Use naive_bayes or a linear method"
    limits.check("cells", count * rank**2, "products of factors", hint)
    check_factoring(count, rank, limits, hint)


def _components(encoder: Encoder, means: Floats, covariances: Floats) -> Components:
    return Components(means, whiten(covariances), encoder.relative, encoder.drift)


class GaussianLikelihood(Schema):
    """One Gaussian for each class. Give one of `covariance`, `covariances` and `variances`."""

    type: Literal["gaussian"]
    means: Matrix = Field(description="One row for each class.", examples=[[[0, 0], [2, 2]]])
    covariance: Matrix | None = Field(None, description="One matrix that all classes share.")
    covariances: Matrices | None = Field(None, description="One matrix for each class.")
    variances: Matrix | None = Field(
        None, description="One row for each class, for uncorrelated columns."
    )

    def columns(self, classes: int) -> int:
        return int(self.means.shape[1])

    def check(self, encoder: Encoder, classes: int, limits: Limits) -> None:
        width = encoder.width
        check_shape(self.means, (classes, width), _BY_COLUMN, AT, "means")
        if sum(m is not None for m in (self.covariance, self.covariances, self.variances)) != 1:
            refuse("Give exactly one of `covariance`, `covariances` and `variances`.", AT)
        if self.variances is not None:
            check_shape(self.variances, (classes, width), _BY_COLUMN, AT, "variances")
            check_each(self.variances > 0, "A variance must be above 0.", AT, "variances")
        if self.covariance is not None:
            check_factoring(1, len(self.covariance), limits)
            _check_covariance(self.covariance, width, AT, "covariance")
        if self.covariances is not None:
            shape = classes, width, width
            check_shape(self.covariances, shape, "a matrix for each class", AT, "covariances")
            check_factoring(classes, width, limits)
            for index, matrix in enumerate(self.covariances):
                _check_covariance(matrix, width, AT, "covariances", index)

    def compile(self, encoder: Encoder) -> Likelihood:
        if self.variances is not None:
            whitening = whiten_variances(self.variances)
            return Gaussians(Components(self.means, whitening, encoder.relative, encoder.drift))
        matrices = self.covariances if self.covariance is None else self.covariance[None]
        assert matrices is not None
        if (matrices == matrices[0]).all():
            return SharedGaussians(_components(encoder, self.means, matrices[:1]))
        return Gaussians(_components(encoder, self.means, matrices))


class LowRankLikelihood(Schema):
    """Gaussians for many columns, with the covariance diag(`variances`) + Σ scale · f fᵀ."""

    type: Literal["low_rank"]
    means: Matrix = Field(description="One row for each class.")
    variances: Vector = Field(description="One for each column. All classes share them.")
    factors: Matrix = Field(description="One row f for each direction of further variance.")
    scales: Matrix | None = Field(
        None, description="Classes × factors. By default all are 1, so the covariance is shared."
    )

    def columns(self, classes: int) -> int:
        return int(self.means.shape[1])

    def _distinct_scales(self) -> Floats:
        scales = np.ones((1, len(self.factors))) if self.scales is None else self.scales
        return scales[:1] if (scales == scales[0]).all() else scales

    def check(self, encoder: Encoder, classes: int, limits: Limits) -> None:
        width, rank = encoder.width, len(self.factors)
        check_shape(self.means, (classes, width), _BY_COLUMN, AT, "means")
        check_shape(self.variances, (width,), "one for each column", AT, "variances")
        check_each(self.variances > 0, "A variance must be above 0.", AT, "variances")
        check_shape(self.factors, (rank, width), "factors × encoded columns", AT, "factors")
        if self.scales is not None:
            check_shape(self.scales, (classes, rank), "classes × factors", AT, "scales")
            check_each(self.scales >= 0, "A scale must not be negative.", AT, "scales")
        scales = self._distinct_scales()
        check_low_rank_size(len(scales), rank, limits)
        with np.errstate(all="ignore"):
            errors = core_errors(self.variances, self.factors, scales)
        if not (errors < MOST_CORE_ERROR).all():
            detail = "These are lost in rounding beside the factors. Make the smallest ones larger."
            refuse(detail, AT, "variances")

    def compile(self, encoder: Encoder) -> Likelihood:
        scales = self._distinct_scales()
        return LowRankGaussians(encoder, self.means, self.variances, self.factors, scales)


class Component(Schema):
    """One Gaussian of a mixture."""

    weight: Annotated[Number, Field(ge=0)] = Field(description="A class's weights sum to 1.")
    mean: Vector
    covariance: Matrix


class MixtureLikelihood(Schema):
    """A weighted sum of Gaussians for each class."""

    type: Literal["mixture"]
    components: Annotated[
        list[Annotated[list[Component], Field(min_length=1)]],
        Field(min_length=1),
        bounded_list("terms", "components", nested=True),
    ] = Field(description="One list for each class.")

    def columns(self, classes: int) -> int:
        return len(self.components[0][0].mean)

    def check(self, encoder: Encoder, classes: int, limits: Limits) -> None:
        if len(self.components) != classes:
            detail = f"Expected a list for each of {classes} classes, not {len(self.components)}."
            refuse(detail, AT, "components")
        check_factoring(sum(map(len, self.components)), encoder.width, limits)
        for owner, mixture in enumerate(self.components):
            for index, part in enumerate(mixture):
                path = AT, "components", owner, index
                check_shape(part.mean, (encoder.width,), "one for each column", *path, "mean")
                _check_covariance(part.covariance, encoder.width, *path, "covariance")
            check_sum(np.array([part.weight for part in mixture]), AT, "components", owner)

    def compile(self, encoder: Encoder) -> Likelihood:
        used = [
            (owner, part.weight, part.mean, part.covariance)
            for owner, mixture in enumerate(self.components)
            for part in mixture
            if part.weight
        ]
        owners, weights, means, covariances = map(np.array, zip(*used, strict=True))
        return Gaussians(_components(encoder, means, covariances), owners, weights)


class GaussianFeature(Schema):
    """A numeric feature's mean and variance in each class."""

    type: Literal["gaussian"]
    means: Vector
    variances: Vector


class CategoricalFeature(Schema):
    """A categorical feature's distribution in each class."""

    type: Literal["categorical"]
    probabilities: Matrix = Field(description="Classes × categories. Each row sums to 1.")


NaiveFeature = Annotated[GaussianFeature | CategoricalFeature, Tagged("type")]


class NaiveLikelihood(Schema):
    """Features that are independent within each class."""

    type: Literal["naive"]
    features: Annotated[list[NaiveFeature], Field(min_length=1), bounded_list("features")] = Field(
        description="One for each feature, or for each number and each part of a feature that has "
        "several. A categorical feature stays one feature."
    )

    def columns(self, classes: int) -> int:
        return len(self.features)

    def check(self, encoder: Encoder, classes: int, limits: Limits) -> None:
        if len(self.features) != len(encoder.variables):
            detail = f"Expected one for each of {len(encoder.variables)} features"
            refuse(f"{detail}, not {len(self.features)}.", AT, "features")
        pairs = zip(self.features, encoder.variables, strict=True)
        for index, (part, (span, is_coded)) in enumerate(pairs):
            path = AT, "features", index
            if isinstance(part, GaussianFeature) and not is_coded:
                check_shape(part.means, (classes,), "one for each class", *path, "means")
                check_shape(part.variances, (classes,), "one for each class", *path, "variances")
                check_each(part.variances > 0, "A variance must be above 0.", *path, "variances")
            elif isinstance(part, CategoricalFeature) and is_coded:
                shape, place = (classes, span.stop - span.start), (*path, "probabilities")
                check_shape(part.probabilities, shape, "classes × categories", *place)
                check_distribution(part.probabilities, *place)
            else:
                name = encoder.names[encoder.feature_of_column[span.start]]
                refuse(
                    f"Use `categorical` if, and only if, the feature {excerpt(name)} lists "
                    "`categories` in the model's `features`.",
                    *path,
                    "type",
                )

    def compile(self, encoder: Encoder) -> Likelihood:
        numeric = [part for part in self.features if isinstance(part, GaussianFeature)]
        tables = [p.probabilities.T for p in self.features if isinstance(p, CategoricalFeature)]
        if numeric:
            means = np.column_stack([part.means for part in numeric])
            whitening = whiten_variances(np.column_stack([part.variances for part in numeric]))
            parts = Components(means, whitening, encoder.relative, encoder.numeric_drift)
            gaussians = Gaussians(parts)
            if not tables:
                return gaussians
        table = np.concatenate(tables)
        counts = Counts(encoder, np.empty((table.shape[1], 0)), table, list(map(len, tables)))
        return Naive(encoder, gaussians, counts) if numeric else counts


class MultinomialLikelihood(Schema):
    """The columns are counts, such as of words."""

    type: Literal["multinomial"]
    probabilities: Matrix = Field(description="Classes × encoded columns. Each row sums to 1.")

    def columns(self, classes: int) -> int:
        return int(self.probabilities.shape[1])

    def check(self, encoder: Encoder, classes: int, limits: Limits) -> None:
        check_shape(self.probabilities, (classes, encoder.width), _BY_COLUMN, AT, "probabilities")
        check_distribution(self.probabilities, AT, "probabilities")
        if encoder.is_sparse:
            detail = "With the n-grams of text, every probability must be above 0."
            check_each(self.probabilities > 0, detail, AT, "probabilities")

    def compile(self, encoder: Encoder) -> Likelihood:
        sparse = self.probabilities[:, encoder.sparse_columns]
        return Counts(encoder, *encoder.split(self.probabilities), sparse)


class GivenLikelihood(Schema):
    """Each sample is its likelihoods p(x | class), one for each class, from any outside model."""

    type: Literal["given"]

    def columns(self, classes: int) -> int:
        return classes

    def check(self, encoder: Encoder, classes: int, limits: Limits) -> None:
        if encoder.categorical or encoder.standardises or encoder.width != classes:
            refuse(
                f"A `given` likelihood takes {classes} plain numbers, one for each class: "
                "no `categories`, `center` or `scale`.",
                "features",
            )

    def compile(self, encoder: Encoder) -> Likelihood:
        return Given(encoder.width)


AnyLikelihood = Annotated[
    GaussianLikelihood
    | LowRankLikelihood
    | MixtureLikelihood
    | NaiveLikelihood
    | MultinomialLikelihood
    | GivenLikelihood,
    Tagged("type"),
]
