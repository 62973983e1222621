"""Find which top-level fields of its variables an expression can read, so that no more has to be fetched."""

from sweeper.cel.tree import Node

Fields = frozenset[str] | None  # None stands for all of them


def fields_read(root: Node) -> dict[str, Fields]:
    """For each variable that the checked tree uses. The checker has told them from a macro's of the same name."""
    uses: dict[str, set[str | None]] = {}
    pending: list[tuple[Node, str | None]] = [(root, None)]
    while pending:
        node, field = pending.pop()
        if node.kind == "variable":
            uses.setdefault(node.name, set()).add(field)
        pending += ((arg, _field_taken(node, arg)) for arg in node.args)
    return {
        name: None if None in fields else frozenset(field for field in fields if field is not None)
        for name, fields in uses.items()
    }


def _field_taken(node: Node, operand: Node) -> str | None:
    """The one field of its operand that the node looks at, if there is just one."""
    if node.kind in ("select", "optional_select", "has"):
        return node.name
    if node.kind == "call" and node.name in ("[]", "[?]", "in"):
        container, key = reversed(node.args) if node.name == "in" else node.args
        if operand is container and key.kind == "literal" and type(key.value) is str:
            return key.value
    return None
