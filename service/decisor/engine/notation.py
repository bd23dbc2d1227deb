"""Numbers and sums as people write them."""

from collections.abc import Sequence


def number(value: float) -> str:
    """To the 15 digits that survive arithmetic on decimals."""
    return f"{value + 0.0:.15g}"


def shifted(name: str, origin: float) -> str:
    return f"({name} {'-' if origin > 0 else '+'} {number(abs(origin))})" if origin else name


def equation(weights: Sequence[float], terms: Sequence[str]) -> str:
    """`-2*x1 + x2 + 1 = 0`. The last weight is the free term."""
    parts: list[str] = []
    for weight, term in zip(weights, [*terms, None], strict=True):
        if weight:
            size = number(abs(weight))
            text = size if term is None else term if size == "1" else f"{size}*{term}"
            sign = "-" if weight < 0 else "+"
            parts.append(f"{sign} {text}" if parts else sign.strip("+") + text)
    return f"{' '.join(parts) or 0} = 0"
