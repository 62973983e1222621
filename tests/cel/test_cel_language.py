"""The cases of language.txt, and the few that do not fit on one line."""

import pytest

from .support import evaluate, outcome, read_cases


@pytest.mark.parametrize(("text", "outcomes"), list(read_cases("language.txt")))
def test_outcome(text: str, outcomes: list[bool | str]) -> None:
    assert [outcome(text)] == outcomes


@pytest.mark.parametrize("prefix", ["", "r"])
def test_line_ends_in_a_triple_quoted_string_become_newlines(prefix: str) -> None:
    assert evaluate(prefix + '"""a\r\nb\rc\nd"""') == "a\nb\nc\nd"


def test_a_string_in_single_quotes_cannot_span_lines() -> None:
    assert outcome('"a\nb" != ""') == "compile-error"


def test_a_comment_ends_with_its_line() -> None:
    assert outcome('true // a " quote\n&& false') is False


def test_a_variable_may_have_dots_in_its_name() -> None:
    assert evaluate("web.pods.count", **{"web.pods": {"count": 2}}) == 2


def test_half_a_surrogate_pair_in_the_data_is_read_as_go_reads_it() -> None:
    assert evaluate(r'bytes(x) == bytes("\ufffd") && x.matches("^.$")', x="\ud800") is True


def test_an_integer_beyond_any_double_is_an_error_to_compare() -> None:
    assert outcome("x > 1.0", x=10**400) == "eval-error"
