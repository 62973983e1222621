"""The syntax tree. The parser makes it, the checker resolves its names, and closures are built from it."""

from typing import Any, Literal

import msgspec

Kind = Literal[
    "literal",  # `value`
    "list",  # args are the items
    "map",  # args are key, value, key, value...
    "select",  # args[0].name; here and in the next two, `value` says whether the name is in backticks
    "optional_select",  # args[0].?name
    "has",  # has(args[0].name)
    "optional_entry",  # ?args[0], as a list's item or a map's key
    "and",
    "or",
    "conditional",
    "prefix",  # the operator `name`, written `value` times
    "call",  # the function or operator `name`; the checker puts the overloads that may apply in `value`
    "method",  # a call whose receiver is args[0]
    "macro",  # args[0].name(`value`, args[1]...), where `value` has a node for each variable
    "bind",  # cel.bind(`value`, args[0], args[1])
    "name",  # the checker turns it into a literal, for a type's name, or into one of the following
    "variable",
    "time",
    "local",  # `value` is the node that declares it: a macro's variable, or a bind
]


class Node(msgspec.Struct, eq=False):
    kind: Kind
    start: int
    end: int
    position: int  # where errors point: the operator, the field or the function's name
    name: str = ""
    value: Any = None
    args: list["Node"] = []
    parentheses: tuple[int, int] | None = None

    @property
    def outer(self) -> tuple[int, int]:
        return self.parentheses or (self.start, self.end)

    def dotted_name(self) -> str | None:
        """`a.b.c`, if this node is nothing more than that."""
        node, fields = self, []
        while node.kind == "select" and not node.value:
            fields.append(node.name)
            node = node.args[0]
        return ".".join([node.name, *reversed(fields)]) if node.kind == "name" else None

    def become(self, kind: Kind, name: str = "", value: Any = None) -> None:
        self.kind, self.name, self.value, self.args = kind, name, value, []
