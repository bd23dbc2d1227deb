"""Limits on the size of a request. Field `rows` is the setting DECISOR_MAX_ROWS."""

import sys
import threading
from dataclasses import dataclass, fields

from decisor.errors import LimitError

MIB = 2**20


@dataclass(frozen=True, slots=True)
class Limits:
    body_bytes: int = 256 * MIB  # also after decompression, and inside xlsx and Parquet
    rows: int = 10_000_000
    cells: int = 128_000_000  # rows × columns of any one table or matrix held in memory
    features: int = 20_000  # encoded columns
    classes: int = 10_000
    nesting: int = 32
    terms: int = 100_000  # functions in a basis
    expression_length: int = 2_000
    answer_bytes: int = 512 * MIB
    work: int = 4 * 10**12  # multiply-adds in one request, about a minute of one core
    fit_seconds: int = 600
    fit_bytes: int = 4096 * MIB

    def check(self, name: str, amount: float, what: str, hint: str = "Send less") -> None:
        """Refuse `amount` if it is past the limit called `name`. `what` is its unit, in words."""
        limit = getattr(self, name)
        if amount > limit:
            raise LimitError(
                f"{amount:,.0f} {what} is more than the limit of {limit:,}. "
                f"{hint}, or raise DECISOR_MAX_{name.upper()}."
            )


# For the library, and for loading documents that were checked when they were stored.
NO_LIMITS = Limits(**{field.name: sys.maxsize for field in fields(Limits)})


@dataclass(frozen=True, slots=True)
class RequestContext:
    """What applies to one request, whichever model it uses. The defaults are the library's."""

    limits: Limits = NO_LIMITS
    stop: threading.Event | None = None  # set when the caller has left, to end the work early
    sees_training_data: bool = True  # if not, answers hold no values learned from training rows


UNRESTRICTED = RequestContext()
