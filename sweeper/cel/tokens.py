"""Split text into tokens, and read literals.

cel-python's own lexer takes exponential time on an unclosed string, and differs from cel-go on escapes, signs,
`1.` and trailing commas. So its grammar gets its tokens from here. Every pattern below runs in linear time.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sweeper.cel.errors import Fault, LimitExceeded
from sweeper.cel.limits import MAX_DEPTH, MAX_LENGTH, MAX_TOKENS, nested_too_deeply
from sweeper.cel.values import MAX_UINT, Uint

_TOKEN = re.compile(
    r"""
      (?P<skip>   [\t\n\f\r ]+ | //[^\n]* )
    | (?P<quote>  [bB]?[rR]? (?: "{3} | '{3} | " | ' ) )
    | (?P<double> [0-9]*+ \. [0-9]+ (?:[eE][+-]?[0-9]+)? | [0-9]++ [eE][+-]?[0-9]+ )
    | (?P<int>    (?: 0x[0-9a-fA-F]+ | [0-9]+ ) [uU]? )
    | (?P<name>   [_a-zA-Z][_a-zA-Z0-9]* )
    | (?P<field>  ` [-_./ a-zA-Z0-9]+ ` )
    | (?P<symbol> [<>=!]= | && | \|\| | [-+*/%!<>?:.,()\[\]{}] )
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
_MEANT = {"=": "==", "&": "&&", "|": "||"}


class Token(NamedTuple):
    kind: str  # "literal", "name", "field" for a name in backticks, or the symbol itself
    value: Any
    start: int
    end: int


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise LimitExceeded(f"the expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    if surrogate := re.search("[\ud800-\udfff]", text):
        raise Fault("syntax error: the text is not valid Unicode").at(surrogate.start())
    tokens: list[Token] = []
    # For each open bracket: whether it began a list or a map, which may end in a comma as `a[0]` and `f(0)` may not.
    brackets: list[bool] = []
    for token in _scan(text):
        if len(tokens) == MAX_TOKENS:
            raise LimitExceeded(f"the expression has more than the limit of {MAX_TOKENS:,} tokens").at(token.start)
        previous = tokens[-1].kind if tokens else ""
        if token.kind in ("(", "[", "{"):
            brackets.append(token.kind != "(" and previous not in ("literal", "name", "field", ")", "]", "}"))
            if len(brackets) > MAX_DEPTH:
                raise nested_too_deeply().at(token.start)
        elif token.kind in (")", "]", "}") and brackets:
            is_literal = brackets.pop()
            if is_literal and previous == ",":
                tokens.pop()
        tokens.append(token)
    return tokens


def _scan(text: str) -> Iterator[Token]:
    start = 0
    while start < len(text):
        match = _TOKEN.match(text, start)
        try:
            if match is None:
                hint = f"; did you mean '{_MEANT[text[start]]}'?" if text[start] in _MEANT else ""
                raise Fault(f"syntax error: unexpected character '{text[start]}'{hint}")
            word, end = match.group(), match.end()
            if match.lastgroup == "quote":
                value, end = _quoted(text, word, end)
                yield Token("literal", value, start, end)
            elif match.lastgroup == "double":
                yield Token("literal", _double(word), start, end)
            elif match.lastgroup == "int":
                yield Token("literal", _integer(word), start, end)
            elif word in _CONSTANTS:
                yield Token("literal", _CONSTANTS[word], start, end)
            elif match.lastgroup == "symbol" or word == "in":
                yield Token(word, word, start, end)
            elif match.lastgroup == "name":
                yield Token("name", word, start, end)
            elif match.lastgroup == "field":
                yield Token("field", word[1:-1], start, end)
        except Fault as fault:
            raise fault.at(start) from None
        start = end


def _double(word: str) -> float:
    if (value := float(word)) == float("inf"):
        raise Fault("the number {} is too large for a double", word)
    return value


def _integer(word: str) -> int:
    """The checker tests an int's range, because the sign is a token of its own."""
    digits = word.rstrip("uU").removeprefix("0x").lstrip("0") or "0"
    if len(digits) > 20 or (value := int(digits, 16 if word.startswith("0x") else 10)) > MAX_UINT:
        raise Fault("the number {} does not fit in 64 bits", word)
    return Uint(value) if word[-1] in "uU" else value


def _quoted(text: str, opening: str, start: int) -> tuple[str | bytes, int]:
    """The value and the end of the string or bytes whose contents begin at `start`."""
    quote = opening.lstrip("bBrR")
    raw, is_bytes = "r" in opening.lower(), "b" in opening.lower()
    end = start
    while not text.startswith(quote, end):
        if end >= len(text) or (len(quote) == 1 and text[end] in "\r\n"):
            raise Fault(f"syntax error: this string has no closing {quote}")
        end += 2 if text[end] == "\\" and not raw else 1
    body = text[start:end].replace("\r\n", "\n").replace("\r", "\n")
    if is_bytes:
        body = body.encode().decode("latin-1")  # one character for each byte, so that escapes can be bytes too
    if not raw:
        body = _ESCAPE.sub(lambda escape: _unescape(escape.group()[1:], is_bytes), body)
    return body.encode("latin-1") if is_bytes else body, end + len(quote)


def _unescape(code: str, is_bytes: bool) -> str:
    if code in _SIMPLE_ESCAPES:
        return _SIMPLE_ESCAPES[code]
    if len(code) > 1 and not (is_bytes and code[0] in "uU"):
        point = int(code, 8) if code[0].isdigit() else int(code[1:], 16)
        if 0xD800 <= point <= 0xDFFF:
            return "\ufffd"  # what Go makes of half a surrogate pair
        if point <= 0x10FFFF:
            return chr(point)
    raise Fault(f'syntax error: invalid escape \\{code}; double the backslash, or use a raw string: r"..."')
