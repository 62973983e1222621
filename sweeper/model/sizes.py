"""Sizes of storage, as Kubernetes writes them."""

import math
import re
from decimal import Decimal

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {unit: Decimal(1000) ** power for power, unit in enumerate(("m", "", *"kMGTPE"), -1)}
_UNITS: dict[str, int | Decimal] = {**_BINARY, **_DECIMAL}
_QUANTITY = re.compile(r"\+?((?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?)([A-Za-z]{0,2})", re.ASCII)
_LARGEST = 2**63 - 1  # Kubernetes caps a quantity there too.


def parse_size(quantity: object) -> int | None:
    """A quantity in whole bytes, or None if it is not a quantity."""
    exact = parse_quantity(quantity)
    return None if exact is None else min(math.ceil(exact), _LARGEST)


def parse_quantity(quantity: object) -> Decimal | None:
    """A quantity's exact value, such as 0.1 for `100m`, or None if it is not a quantity."""
    match = _QUANTITY.fullmatch(str(quantity)) if isinstance(quantity, str | int | float) else None
    if not match or match[2] not in _UNITS:
        return None
    return Decimal(match[1]) * _UNITS[match[2]]


def size_in_words(size: int) -> str:
    """Such as 1Ti or 1.5Gi."""
    for unit, factor in reversed(_BINARY.items()):
        if size >= factor:
            return f"{size / factor:.1f}".removesuffix(".0") + unit
    return f"{size}B"
