"""Parse tokens into a tree, with cel-python's grammar. All dialects parse alike; the checker tells them apart."""

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import lark
import lark.lexer

from sweeper.cel.errors import Fault
from sweeper.cel.limits import MAX_DEPTH, nested_too_deeply
from sweeper.cel.tokens import Token, tokenize
from sweeper.cel.tree import Kind, Node

# For each macro and number of arguments, how many of those are its variables.
VTEX_MACROS = {(name, 2): 1 for name in ("all", "exists", "exists_one", "filter", "map", "sort_by")} | {("map", 3): 1}
MACROS = {
    **VTEX_MACROS,
    **{(name, 2): 1 for name in ("existsOne", "sortBy", "optMap", "optFlatMap")},
    **{(name, 3): 2 for name in ("all", "exists", "exists_one", "existsOne")},
    **{(name, count): 2 for name in ("transformList", "transformMap", "transformMapEntry") for count in (3, 4)},
}

_RESERVED = {"as", "break", "const", "continue", "else", "for", "function", "if", "import", "let", "loop"}
_RESERVED |= {"package", "namespace", "return", "var", "void", "while"}
_MEANT = {"and": "&&", "or": "||"}

# Alternatives that parse alike are merged, and their tokens passed off as one: lark then builds its tables
# in a third of the time, which is most of what the first expression costs.
_MERGED_RULES = """
%override literal: INT_LIT
%override relation: [relation_lt] addition
%override multiplication: [multiplication_mul] unary
"""
# What is newer than that grammar: optional syntax, and a field's name in backticks.
_ADDED_RULES = """
%declare FIELD
%override member_dot: member "." ["?"] (IDENT | FIELD)
%override member_index: member "[" ["?"] expr "]"
%override list_lit: "[" [entry ("," entry)*] "]"
%override mapinits: entry ":" expr ("," entry ":" expr)*
entry: ["?"] expr
"""
_PARSED_AS = dict.fromkeys(("<=", ">", ">=", "==", "!=", "in"), "<") | dict.fromkeys(("/", "%"), "*")


def parse(text: str) -> Node:
    tokens = tokenize(text)
    if not tokens:
        raise Fault("the expression is empty")
    try:
        root: Any = _parser().parse(tokens)  # handed to _Lexer as they are
    except lark.UnexpectedToken as error:
        for first, second in pairwise(tokens):
            if (first.kind, second.kind) == ("?", ".") and first.end == second.start:
                raise Fault("syntax error: unexpected '?.'; did you mean '.?'?").at(first.start) from None
        if error.token.type == "$END":
            raise Fault("syntax error: the expression ends too soon").at(tokens[-1].end) from None
        token = error.token.value
        word = text[token.start : token.end]
        hint = f"; did you mean '{_MEANT[word]}'?" if word in _MEANT else ""
        raise Fault("syntax error: unexpected '{}'" + hint, word).at(token.start) from None
    assert isinstance(root, Node)
    _check_depth(root)
    return root


@cache
def _parser() -> lark.Lark:
    # Only the grammar file is read: importing celpy would load its whole evaluator, and its dependencies.
    spec = find_spec("celpy")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("cel-python is not installed", name="celpy")
    grammar = Path(spec.origin).with_name("cel.lark").read_text(encoding="utf-8")
    return lark.Lark(
        grammar + _MERGED_RULES + _ADDED_RULES,
        start="expr",
        parser="lalr",
        lexer=_Lexer,
        transformer=_Builder(),
        keep_all_tokens=True,
        maybe_placeholders=False,
    )


def _check_depth(root: Node) -> None:
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [arg for node in level for arg in node.args]
        if not level:
            return
    raise nested_too_deeply().at(level[0].position)


class _Lexer(lark.lexer.Lexer):
    """Gives our tokens the names that they have in the grammar."""

    def __init__(self, configuration: Any) -> None:
        self._names = {terminal.pattern.value: terminal.name for terminal in configuration.terminals}
        self._names |= {"literal": "INT_LIT", "name": "IDENT", "field": "FIELD"}
        self._names |= {kind: self._names[other] for kind, other in _PARSED_AS.items()}

    def lex(self, tokens: Any) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(self._names[token.kind], token) for token in tokens)


class _Builder:
    """One method for each rule of the grammar. lark calls them as it parses, so nothing recurses."""

    def __default__(self, rule: str, children: list[Any], meta: object) -> Any:
        """A rule with no method passes on its only child, or else all of them in one flat list."""
        if rule.startswith("_"):  # lark's own rule for a repetition, which it splices into the parent
            return lark.Tree(rule, children)
        if len(children) == 1 and type(children[0]) is Node:
            return children[0]
        return _flat(children)

    def expr(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _only(parts) or _node("conditional", parts, parts[1])

    def conditionalor(self, children: list[Any]) -> Node:
        return _chain("or", _flat(children))

    def conditionaland(self, children: list[Any]) -> Node:
        return _chain("and", _flat(children))

    def relation(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _only(parts) or _node("call", parts, parts[1], parts[1].value)

    addition = multiplication = relation

    def unary(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _only(parts) or _prefix(*parts)

    def member_dot(self, children: list[Any]) -> Node:
        parts = _flat(children)
        field = parts[-1]
        node = _node("optional_select" if parts[2].kind == "?" else "select", parts, field, field.value)
        node.value = field.kind == "field"
        return node

    def member_dot_arg(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _expand_macro(_node("method", parts, parts[2], parts[2].value))

    def member_index(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _node("call", parts, parts[1], "[?]" if parts[2].kind == "?" else "[]")

    def entry(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _only(parts) or _node("optional_entry", parts, parts[0])

    def member_object(self, children: list[Any]) -> Node:
        raise Fault("syntax error: unexpected '{'; messages cannot be built").at(children[1].value.start)

    def ident(self, children: list[Any]) -> Node:
        return _identifier("name", _flat(children))

    def dot_ident_arg(self, children: list[Any]) -> Node:
        return _identifier("call", _flat(children))

    dot_ident = ident

    def ident_arg(self, children: list[Any]) -> Node:
        return _expand_macro(self.dot_ident_arg(children))

    def paren_expr(self, children: list[Any]) -> Node:
        inner: Node = children[1]
        inner.parentheses = (children[0].value.start, children[2].value.end)
        return inner

    def list_lit(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _node("list", parts, parts[0])

    def map_lit(self, children: list[Any]) -> Node:
        parts = _flat(children)
        return _node("map", parts, parts[0])

    def literal(self, children: list[Any]) -> Node:
        token = children[0].value
        return Node("literal", token.start, token.end, token.start, value=token.value)


def _flat(children: list[Any]) -> list[Any]:
    """Nodes and our own tokens, in the order of the text."""
    parts = []
    for child in children:
        if type(child) is list:
            parts += child
        else:
            parts.append(child.value if type(child) is lark.Token else child)
    return parts


def _only(parts: list[Any]) -> Node | None:
    return parts[0] if len(parts) == 1 else None


def _node(kind: Kind, parts: list[Any], anchor: Token, name: str = "") -> Node:
    first, last = parts[0], parts[-1]
    start = first.outer[0] if type(first) is Node else first.start
    end = last.outer[1] if type(last) is Node else last.end
    return Node(kind, start, end, anchor.start, name, args=[part for part in parts if type(part) is Node])


def _chain(kind: Kind, parts: list[Any]) -> Node:
    """One node for `a && b && c`, so that a long chain is not a deep one."""
    if only := _only(parts):
        return only
    left, operator, right = parts
    node = _node(kind, parts, operator, operator.value)
    node.args = left.args if left.kind == kind else [left]
    node.args += right.args if right.kind == kind else [right]
    return node


def _prefix(operator: Token, operand: Node) -> Node:
    node = _node("prefix", [operator, operand], operator, operator.value)
    node.value = 1
    if operand.parentheses:
        return node
    if operator.value == "-" and operand.kind == "literal" and type(operand.value) in (int, float):
        node.become("literal", value=-operand.value)
    elif operand.kind == "prefix":
        if operand.name != node.name:
            raise Fault(f"syntax error: unexpected '{operand.name}'").at(operand.start)
        node.value, node.args = operand.value + 1, operand.args
    return node


def _identifier(kind: Kind, parts: list[Any]) -> Node:
    name = parts[1] if parts[0].kind == "." else parts[0]
    if name.value in _RESERVED:
        raise Fault(f"'{name.value}' is a reserved word, and cannot be a name").at(name.start)
    return _node(kind, parts, name, name.value)


def _expand_macro(node: Node) -> Node:
    if node.kind == "call":
        if node.name == "has" and len(node.args) == 1:
            field = node.args[0]
            if field.kind not in ("select", "has"):
                raise Fault('has() takes a field, as in has(a.b); for a key, write "key" in a').at(field.start)
            node.kind, node.name, node.position, node.args = "has", field.name, field.position, field.args
            node.value = field.value
    elif node.name == "bind" and len(node.args) == 4 and node.args[0].dotted_name() == "cel":
        node.kind, node.value, node.args = "bind", _variables(node, 1)[0].name, node.args[2:]
    elif count := MACROS.get((node.name, len(node.args) - 1)):
        node.kind, node.value, node.args = "macro", _variables(node, count), [node.args[0], *node.args[1 + count :]]
    return node


def _variables(macro: Node, count: int) -> list[Node]:
    variables = macro.args[1 : 1 + count]
    for place, variable in zip(("first", "second"), variables, strict=False):
        if variable.kind != "name":
            raise Fault(f"the {place} argument of {macro.name}() must be a name for its variable").at(variable.start)
    if len({variable.name for variable in variables}) < count:
        raise Fault(f"the variables of {macro.name}() need different names").at(variables[1].start)
    return variables
