"""Finds what a config may have, but `check` refuses: a call that always fails, and a mistake that holds deletions."""

from collections.abc import Iterator, Mapping

import msgspec

from sweeper import cel
from sweeper.cel.diagnosis import certain_error
from sweeper.config.expression import Expression
from sweeper.config.unmatchable import HoldForMistake


def certain_errors(value: object, path: str = "") -> Iterator[str]:
    """A sentence for each, which begins with its place, such as rules[0].when. `value` is a config or a part of one."""
    if isinstance(value, HoldForMistake):
        yield f"{value.name}: {value.message}"
    elif isinstance(value, Expression):
        if value.text and (error := certain_error(value.text, cel.KUBERNETES)):
            yield f"{path.removeprefix('.')}: {error}"
    elif isinstance(value, msgspec.Struct):
        for attribute, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
            yield from certain_errors(getattr(value, attribute), f"{path}.{key}")
    elif isinstance(value, Mapping):
        for key, entry in value.items():
            yield from certain_errors(entry, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for index, entry in enumerate(value):
            yield from certain_errors(entry, f"{path}[{index}]")
