"""Which functions and names of types each dialect has."""

from collections.abc import Iterable
from dataclasses import replace

from sweeper.cel import conversions, formatting, lists, operators, patterns, strings, times
from sweeper.cel.dialects import Dialect
from sweeper.cel.extensions import addresses, kyverno, optionals, quantities, texts, urls, versions
from sweeper.cel.extensions import lists as more_lists
from sweeper.cel.overloads import Overload


def _by_name(overloads: Iterable[Overload]) -> dict[str, list[Overload]]:
    """A later overload with the same parameters takes the place of an earlier one."""
    functions: dict[str, list[Overload]] = {}
    for overload in {(each.name, each.params): each for each in overloads}.values():
        functions.setdefault(overload.name, []).append(overload)
    return functions


_VTEX = [
    overload
    for module in (operators, conversions, times, strings, patterns, formatting, lists)
    for overload in module.OVERLOADS
]
_ADDED = [
    overload
    for module in (optionals, more_lists, texts, quantities, versions, addresses, urls, kyverno)
    for overload in module.OVERLOADS
]
# Kubernetes lets `1 < 1.5` compile, where VTEX orders numbers of two types only if one is dyn.
_ADDED += [replace(each, declared=True) for each in operators.OVERLOADS if each.name[0] in "<>" and not each.declared]

FUNCTIONS = {Dialect.VTEX: _by_name(_VTEX), Dialect.KUBERNETES: _by_name([*_VTEX, *_ADDED])}

_STANDARD_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_STANDARD_TYPES |= {"google.protobuf.Duration", "google.protobuf.Timestamp"}
TYPE_NAMES = {
    Dialect.VTEX: _STANDARD_TYPES,
    Dialect.KUBERNETES: _STANDARD_TYPES | {"optional_type", "net.IP", "net.CIDR"},
}
