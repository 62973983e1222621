"""A runaway expression is an error, and a large honest one is not."""

from typing import Any

import pytest

from sweeper.cel import KUBERNETES, Budget, CompileError, EvalError, limits

from .support import TIME, VARIABLES, compiled, evaluate

NUMBERS = list(range(1000))
RUNAWAY = "n.exists(a, n.exists(b, n.exists(c, false)))"


@pytest.fixture
def few_steps(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "MAX_STEPS", 100_000)


@pytest.fixture
def little_memory(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "MAX_MEMORY", 2**20)


def nested(levels: int) -> Any:
    value: Any = 1
    for _ in range(levels):
        value = {"a": [value]}
    return value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(f"'{'a' * limits.MAX_LENGTH}'", "characters", id="length"),
        pytest.param(f"[{'1,' * limits.MAX_TOKENS}]", "tokens", id="tokens"),
        pytest.param("(" * 5000 + "1" + ")" * 5000, "nested", id="parentheses"),
        pytest.param("1" + " + 1" * 1000, "nested", id="sum"),
        pytest.param("pod" + ".a" * 1000, "nested", id="fields"),
        pytest.param("true ? 1 : " * 1000 + "1", "nested", id="conditionals"),
        pytest.param("[1]" + ".map(x, {x: x})" * 40, "types are more complex", id="types"),
        pytest.param('"' + '\\"' * 10_000, "no closing", id="unclosed string"),
        pytest.param("9" * 10_000, "does not fit", id="digits"),
    ],
)
def test_text_that_is_refused(text: str, cause: str) -> None:
    with pytest.raises(CompileError, match=cause):
        compiled(text)


@pytest.mark.parametrize("opening", ["dyn(", "[1].all(x, ", "cel.bind(x, 1, ", "'a'.replace('b', "])
def test_the_deepest_expression_fits_on_the_stack(opening: str) -> None:
    levels = limits.MAX_DEPTH - 2
    innermost = "'c'" if "replace" in opening else "true"
    assert evaluate(opening * levels + innermost + ")" * levels) in (True, "a")


def test_a_long_chain_is_not_a_deep_one() -> None:
    assert evaluate(" || ".join(f"widget.spec.size == {number}" for number in range(500, 0, -1))) is True


def test_two_macros_over_50_000_pods() -> None:
    text = """
        pods.items.filter(p, time - timestamp(p.metadata.creationTimestamp) > duration("1h"))
            .all(p, p.status.phase == "Running" && p.spec.containers.exists(c, c.image.matches("^envoy:")))
    """
    assert evaluate(text, pods={"items": [VARIABLES["pod"]] * 50_000}) is True


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(
    "text",
    [
        RUNAWAY,
        f"{RUNAWAY} || true",
        f"{RUNAWAY} && false",
        f"[1, 2].exists(x, x == 2 || {RUNAWAY})",
        f"cel.bind(x, {RUNAWAY}, x || true)",
        "n.all(a, !(-1 in n))",
        "n.all(a, n == n)",
        "n.all(a, n.max() > 0)",
        "n.all(a, s == s)",
        "n.all(a, !(s in pod))",
        "n.all(a, !s.contains('b'))",
        "n.all(a, !s.matches('b'))",
        "n.all(a, s.upperAscii() != '')",
        "n.all(a, '%s'.format([n]) != '')",
        "n.map(a, a > 0 ? double(-a) : 0.0 / 0.0).sort_by(a, a)",
        "[dyn(1)]" + ".map(x, dyn([x, x]))" * 60,
        "n.all(a, s + s != '')",
        "n.all(a, !s.substring(99800).matches('a.{100}b'))",
        "n.exists(i, a, n.exists(j, b, false))",
        "n.all(a, optional.of(n) == optional.of(n))",
        *(
            f"n.all(a, [{value}].size() == 1)"
            for value in (
                "n.transformMap(i, v, v)",
                "sets.intersects([-1], n)",
                "n.distinct()",
                "n.flatten()",
                "n.sort()",
                "lists.range(1000)",
                "s.find('b')",
                "isQuantity(s)",
                "isSemver(s)",
                "isIP(s)",
                "isURL(s)",
                "math.least(n)",
                "base64.decode(s)",
            )
        ),
    ],
)
def test_steps_run_out_and_nothing_absorbs_that(text: str) -> None:
    with pytest.raises(EvalError, match=r"limit of 100,000 steps"):
        evaluate(text, KUBERNETES, n=NUMBERS, s="a" * 100_000)


@pytest.mark.usefixtures("few_steps")
def test_each_evaluation_has_its_own_steps() -> None:
    program = compiled("pods.all(a, a >= 0)")
    assert all(program.evaluate({"pods": NUMBERS}, TIME) for _ in range(20))


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    "value",
    [
        "['a']" + ".map(x, x + x)" * 60,
        "[[1]]" + ".map(x, x + x)" * 60,
        "s.replace('', s)",
        "s.split('')",
        "n.map(a, s).join()",
        "n.map(a, s.reverse())",
        "n.map(a, n.reverse_list())",
        "n.map(a, n.map(b, b))",
        "n.map(a, '%s'.format([s]))",
        "lists.range(9223372036854775807)",
        "n.map(a, n).flatten()",
        "n.map(a, n.slice(0, 1000))",
        "n.map(a, n.transformMap(i, v, v))",
        "n.map(a, s.find('a+'))",
    ],
)
def test_memory_runs_out_and_nothing_absorbs_that(value: str) -> None:
    with pytest.raises(EvalError, match="limit of 1 MiB"):
        evaluate(f"size({value}) > 0 || true", KUBERNETES, n=NUMBERS, s="a" * 100_000)


@pytest.mark.parametrize("text", ["'a'.matches(s)", r"'a'.matches(r'\pL{1000}')", "'%.101f'.format(dyn([1.0])) == ''"])
def test_patterns_and_precisions_have_limits(text: str) -> None:
    with pytest.raises(EvalError, match="the limit of"):
        evaluate(f"{text} || true", s="a" * 10_001)


@pytest.mark.parametrize("text", ["1e999999999", "1e-999999999", "9" * 10_000], ids=["large", "small", "long"])
def test_a_quantity_has_limits(text: str) -> None:
    with pytest.raises(EvalError, match="the limit of 100"):
        evaluate("isQuantity(s) || true", KUBERNETES, s=text)


def test_an_expression_without_a_loop_pays_for_its_length() -> None:
    short, long = Budget(), Budget()
    compiled("pod.kind == 'Pod'").evaluate(VARIABLES, TIME, short)
    compiled(" && ".join(["pod.kind == 'Pod'"] * 1000)).evaluate(VARIABLES, TIME, long)
    assert long.steps + 1000 < short.steps < limits.MAX_STEPS


def test_steps_do_not_depend_on_what_is_cached() -> None:
    program, first, second = compiled("pod.kind.find('seen once|P') == 'P'", KUBERNETES), Budget(), Budget()
    program.evaluate(VARIABLES, TIME, first)
    program.evaluate(VARIABLES, TIME, second)
    assert first.steps == second.steps


def test_deep_data_can_be_compared() -> None:
    assert evaluate("a == b && a != c && a in [c, b]", a=nested(2000), b=nested(2000), c=nested(2001)) is True


@pytest.mark.parametrize("text", ["a", "'%s'.format([a])"])
def test_deep_data_cannot_be_returned_or_formatted(text: str) -> None:
    with pytest.raises(EvalError, match="nested more deeply than the limit of 100"):
        evaluate(text, a=nested(2000))


def test_lazy_values_that_nest_beyond_the_stack_are_an_error() -> None:
    text = "cel.bind(x, 0, " + f"cel.bind(x, x{' + 1' * 60}, " * 60 + "x > 0 || true" + ")" * 61
    with pytest.raises(EvalError, match="nested too deeply"):
        evaluate(text)
