"""Any text gives a value or one of our errors, and some laws hold for every value."""

import math
from datetime import UTC, datetime
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sweeper.cel import KUBERNETES, CelError, compile_expression
from sweeper.cel.library import FUNCTIONS
from sweeper.cel.overloads import spell

from .support import TIME, evaluate

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

MARK = "hunter2"
DATA = {"s": {"text": MARK, "list": [MARK, 1, None, 2.5], "map": {MARK: {}}, "empty": []}}
LEAVES = {
    "int": ["0", "1", "-1", "9223372036854775807", "-9223372036854775808"],
    "uint": ["0u", "18446744073709551615u"],
    "double": ["0.0", "-1.5", "1e308", "(0.0 / 0.0)", "(1.0 / 0.0)"],
    "string": ["''", "'a,é'", "'%s %e'", "'1h'", "'12'", "'Asia/Tokyo'", "'('", "s.text"],
    "bytes": ["b''", r"b'\xff'"],
    "bool": ["true", "false"],
    "timestamp": ["time", "timestamp(-62135596800)", "timestamp('9999-12-31T23:59:59+01:00')"],
    "duration": ["duration('1ns')", "duration('-2562047h')"],
    "list": ["[]", "[2, 1]", "['a']", "[pair(1, 2)]", "s.list", "s.empty"],
    "map": ["{}", "{1: 2, true: 3}", "s.map", "s"],
    "optional": ["optional.none()", "optional.of(1)", "s.?text", "s.?list", "s.?map", "optional.of(s.?nope)"],
    "quantity": ["quantity('0')", "quantity('-1.5Gi')", "quantity('9e99')", "quantity('1n')"],
    "semver": ["semver('1.2.3-a.1')", "semver('18446744073709551615.0.0')"],
    "ip": ["ip('10.0.0.1')", "ip('::1')"],
    "cidr": ["cidr('10.0.0.1/8')", "cidr('::/0')"],
    "url": ["url('/é?a=%ff')", "url('https://[::1]:80')"],
    "other": ["null", "int", "s.nope"],
}
OVERLOADS = [overload for overloads in FUNCTIONS[KUBERNETES].values() for overload in overloads]
FORMS = ["A && B", "A || B", "A ? B : B", "[A, B]", "{A: B}", "has(A.text)", "A.text", "cel.bind(x, A, [x, B])"]
FORMS += [f"A.{name}(x, x == B)" for name in ("all", "exists", "exists_one", "filter", "map")] + ["A.sort_by(x, x)"]
FORMS += ["A.?text", "[?A, B]", "{?A: B}", "A.optMap(x, [x, B])", "A.optFlatMap(x, B)", "A.sortBy(x, x)"]
FORMS += [f"A.{name}(k, v, v == B)" for name in ("all", "existsOne", "transformList", "transformMap")]
FORMS += ["A.transformMapEntry(k, v, {v: k})", "A.transformMapEntry(k, v, B)"]
PIECES = [*"()[]{}.,:?!-+<\"'\\ \n019ux`", "&&", "==", " in ", '"""', "r", "b", "//", "s", "has(", ".map(x,", "null"]


def expression(random: Random, depth: int, kind: str = "") -> str:
    """A well-formed expression, most often of the type `kind`, so that many get past the checker."""
    if kind not in LEAVES or random.random() < 0.05:
        kind = random.choice(list(LEAVES))
    if depth == 0:
        return f"({random.choice(LEAVES[kind])})"
    fitting = [overload for overload in OVERLOADS if str(overload.result).startswith(kind)]
    if not fitting or random.random() < 0.25:
        first, second = (f"dyn({expression(random, random.randrange(depth))})" for _ in range(2))
        return "dyn(" + random.choice(FORMS).translate({ord("A"): first, ord("B"): second}) + ")"
    overload = random.choice(fitting if random.random() < 0.9 else OVERLOADS)
    args = [expression(random, random.randrange(depth), str(param).partition("(")[0]) for param in overload.params]
    return f"dyn({spell(overload.name, [f'dyn({arg})' if random.random() < 0.7 else arg for arg in args])})"


def gives_a_value(text: str) -> bool:
    try:
        program = compile_expression(text, frozenset(DATA), KUBERNETES)
        value = program.evaluate(DATA, TIME)
    except CelError as error:
        assert str(error).isprintable(), text
        assert len(str(error)) < 450, text
        assert MARK not in error.redacted, text
        return False
    assert (program.failing_part(DATA, TIME) is None) == (value is True), text
    return True


@settings(seeded, max_examples=300)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_value_or_our_error(text: str) -> None:
    gives_a_value(text)


@pytest.mark.parametrize("seed", range(3))
def test_any_well_formed_expression_gives_a_value_or_our_error(seed: int) -> None:
    random = Random(seed)
    values = sum(gives_a_value(expression(random, depth=3)) for _ in range(900))
    assert values > 100, "so few expressions have a value that this test means little"


@seeded
@given(st.floats(allow_nan=False))
def test_a_double_survives_being_a_string(number: float) -> None:
    result = evaluate("double(string(x))", x=number)
    assert (result, math.copysign(1, result)) == (number, math.copysign(1, number))


@seeded
@given(st.integers(-(2**63) + 1, 2**63 - 1), st.integers(-(2**63), 2**63 - 1).filter(bool))
def test_division_rounds_towards_zero(a: int, b: int) -> None:
    quotient, remainder = evaluate("[a / b, a % b]", a=a, b=b)
    assert quotient * b + remainder == a
    assert abs(remainder) < abs(b)
    assert remainder * a >= 0


@seeded
@given(st.datetimes(timezones=st.just(UTC)))
def test_timestamps_agree_with_datetime(time: datetime) -> None:
    text = "cel.bind(t, timestamp(x), [t, timestamp(string(t)), t.getFullYear(), t.getDayOfWeek(), t.getDate()])"
    assert evaluate(text, x=time.isoformat()) == [time, time, time.year, time.isoweekday() % 7, time.day]
