"""Whitening matrices W, for which W Σ Wᵀ = I, with a bound on how nearly that holds.

The bound comes from a residual that is computed without cancellation. Errors then grow with the
square root of a covariance's condition number, so nearly collinear features can still be decided.
"""

from typing import NamedTuple

import numpy as np

from decisor.engine.rounding import UNIT, gamma
from decisor.table import Floats


class Whitening(NamedTuple):
    """For K Gaussians in n dimensions."""

    matrices: Floats  # (K × n × n) lower triangular; (K × n) for independent features
    defect: Floats  # (K,) ‖W d‖² is within this fraction of d Σ⁻¹ d
    amplification: Floats  # (K,) ‖ |W| |d| ‖ is at most this many times ‖W d‖


def spectral_bound(matrices: Floats) -> Floats:
    """A cheap upper bound on the 2-norm of the magnitudes of each matrix."""
    sizes = abs(matrices)
    by_sums = np.sqrt(sizes.sum(axis=-1).max(axis=-1)) * np.sqrt(sizes.sum(axis=-2).max(axis=-1))
    bound: Floats = 1.001 * np.minimum(by_sums, np.sqrt((sizes**2).sum(axis=(-2, -1))) + 1e-150)
    return bound


def is_positive_definite(covariance: Floats) -> bool:
    """Whether it is so by more than rounding could explain, whatever the features' units."""
    balanced, _ = _balanced(covariance)
    margin = 16 * UNIT * len(covariance) * np.diag(balanced.diagonal())
    try:
        return bool(np.isfinite(np.linalg.cholesky(balanced - margin)).all())
    except np.linalg.LinAlgError:
        return False


def whiten_variances(variances: Floats) -> Whitening:
    count = len(variances)
    return Whitening(1 / np.sqrt(variances), np.full(count, gamma(5)), np.ones(count))


def whiten(covariances: Floats) -> Whitening:
    """Whiten a few matrices at a time, because each needs many working copies."""
    step = max(1, 2**16 // covariances[0].size)
    parts = [_whiten(covariances[at : at + step]) for at in range(0, len(covariances), step)]
    return Whitening(*map(np.concatenate, zip(*parts, strict=True)))


def _whiten(covariances: Floats) -> Whitening:
    balanced, scales = _balanced(covariances)
    size = balanced.shape[-1]
    matrices = _inverse_factor(balanced)
    product, error = _whitened(matrices, balanced)
    for _ in range(2):
        if (spectral_bound(product - np.eye(size)) <= 4 * error).all():
            break
        matrices = np.tril(_inverse_factor(product) @ matrices)
        product, error = _whitened(matrices, balanced)
    residual = spectral_bound(product - np.eye(size)) + error
    defect = residual / np.maximum(1 - residual, 0) + 2 * UNIT
    amplification = spectral_bound(matrices) * np.sqrt(spectral_bound(balanced) * (1 + defect))
    return Whitening(matrices / scales[:, None, :], defect, amplification)


def _balanced(covariances: Floats) -> tuple[Floats, Floats]:
    """Mirror the lower triangle and scale its diagonal to near 1, exactly, by powers of two."""
    _, exponents = np.frexp(np.diagonal(covariances, axis1=-2, axis2=-1))
    scales = np.ldexp(1.0, exponents // 2)
    lower = np.tril(covariances) / scales[..., None, :] / scales[..., :, None]
    return lower + np.tril(lower, -1).mT, scales


def _inverse_factor(matrices: Floats) -> Floats:
    inverse: Floats = np.tril(np.linalg.inv(np.linalg.cholesky(matrices)))
    return inverse


def _whitened(w: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """W Σ Wᵀ, and the norm of its error. W Σ cancels badly, so its leading bits are made exact."""
    size = w.shape[-1]
    bits = (52 - size.bit_length()) // 2
    w_high, high = _leading(w, bits, axis=-1), _leading(covariances, bits, axis=-2)
    w_low, low = w - w_high, covariances - high
    half = w_high @ high + (w_high @ low + w_low @ covariances)
    tails = spectral_bound(w_high) * spectral_bound(low)
    tails += spectral_bound(w_low) * spectral_bound(covariances)
    return half @ w.mT, gamma(size + 2) * (tails + spectral_bound(half)) * spectral_bound(w)


def _leading(matrices: Floats, bits: int, axis: int) -> Floats:
    """Rounded to `bits` bits of the largest along `axis`, so that sums of products are exact."""
    _, exponents = np.frexp(abs(matrices).max(axis=axis, keepdims=True))
    steps = np.ldexp(1.0, exponents - bits)
    leading: Floats = np.rint(matrices / steps) * steps
    return leading
