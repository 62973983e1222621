"""Label selectors, and the rules for label keys and values."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sweeper.model.text import quoted

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(f"({_NAME})?")
_TERM = re.compile(
    r"!\s*(?P<absent>\S+)|(?P<key>[^\s=!]+)(\s*(?P<sign>==?|!=)\s*(?P<value>\S*)|\s+(?P<set>in|notin)\s*\((?P<values>.*)\))?"
)
_SET_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


def is_label_key(text: str) -> bool:
    return bool(_KEY.fullmatch(text))


def is_label_value(text: str) -> bool:
    return bool(_VALUE.fullmatch(text))


def is_namespace_name(text: str) -> bool:
    return bool(re.fullmatch(_DNS_LABEL, text))


class Requirement(NamedTuple):
    key: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()

    def check(self) -> None:
        if self.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise ValueError(f"the operator {quoted(self.operator)} is not In, NotIn, Exists or DoesNotExist")
        if self.operator.endswith("In") != bool(self.values):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        if not is_label_key(self.key):
            raise ValueError(f"{quoted(self.key)} is not a label key")
        for value in self.values:
            if not is_label_value(value):
                raise ValueError(f"{quoted(value)} is not a label value")

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        wanted = self.operator in ("In", "Exists")
        if not self.values:
            return self.key if wanted else f"!{self.key}"
        if len(self.values) == 1:
            return f"{self.key}{'=' if wanted else '!='}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector:
    """Requirements that must all hold. With none it selects everything."""

    def __init__(self, requirements: Iterable[Requirement] = ()) -> None:
        self.requirements = tuple(sorted(set(requirements)))
        for requirement in self.requirements:
            requirement.check()
        self.text = ",".join(map(str, self.requirements))

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """The syntax of `kubectl -l`."""
        return cls(_requirement(term.strip()) for term in re.split(r",(?![^(]*\))", text))

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 (`all` takes twice as long, on every listed object)
            if not requirement.matches(labels):
                return False
        return True

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(self.requirements + other.requirements) if other.text else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selector) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)


EVERYTHING = Selector()


def _requirement(term: str) -> Requirement:
    match = _TERM.fullmatch(term)
    if not match:
        raise ValueError(f"{quoted(term)} is not a selector such as env=preview, env!=prod, env in (a,b) or !env")
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    if match["sign"]:
        return Requirement(match["key"], _SET_OPERATORS[match["sign"]], (match["value"],))
    if match["set"]:
        values = tuple(value.strip() for value in match["values"].split(","))
        return Requirement(match["key"], _SET_OPERATORS[match["set"]], values)
    return Requirement(match["key"])
