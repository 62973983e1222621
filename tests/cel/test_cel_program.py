"""The public interface: results, blame, what is read, caching, threads and imports."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any

import pytest

from sweeper.cel import CompileError, compile_expression

from .support import TIME, VARIABLES, compiled, evaluate


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[1, 2u, 1.5, 'a', true, null]", [1, 2, 1.5, "a", True, None]),
        ("{'a': {'b': [1u]}, 2u: 0, false: 0}", {"a": {"b": [1]}, 2: 0, False: 0}),
        ("pod.metadata.labels.map(k, {k: 1})[0]", {"app": 1}),
        ("[time, duration('1h')]", [TIME, timedelta(hours=1)]),
    ],
)
def test_results_are_plain_python(text: str, expected: Any) -> None:
    def classes(value: Any) -> Any:
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return [classes(item) for item in items] if isinstance(items, list) else type(value)

    result = evaluate(text)
    assert result == expected
    assert classes(result) == classes(expected)


def test_changing_a_result_does_not_change_the_program() -> None:
    evaluate("[1, 2]").clear()
    assert evaluate("[1, 2]") == [1, 2]


def test_time_is_in_utc_whatever_zone_it_comes_in() -> None:
    time = TIME.astimezone(timezone(timedelta(hours=-3))) + timedelta(microseconds=1)
    assert compiled("string(time)").evaluate({}, time) == "2026-03-15T12:00:00.000001Z"


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("true && 1 == 1", None),
        ("pod.nope || true", None),
        (" 1 == 2 // why", "1 == 2"),
        ("true && 1 == 2 && 2 == 3", "1 == 2"),
        ("(true && (true && (1 == 2))) && false", "1 == 2"),
        ("true && (false || (1) == (2))", "false || (1) == (2)"),
        ("true && !(true && true)", "!(true && true)"),
        ("pod.nope == 1 && false", "pod.nope == 1"),
        ("'é' != '' &&\n  pod.kind && true", "pod.kind"),
        ("pods.items.all(p, true && false)", "pods.items.all(p, true && false)"),
        ("-1", "-1"),
    ],
)
def test_failing_part(text: str, part: str | None) -> None:
    assert compiled(text).failing_part(VARIABLES, TIME) == part


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("pod.metadata.name", {"metadata"}),
        ("has(pod.spec) && (pod).metadata.labels['a'] == pods.items", {"spec", "metadata"}),
        ("pods.items.all(pod, pod.spec == pod) && pod.kind == ''", {"kind"}),
        ("cel.bind(pod, pod.metadata, pod.name)", {"metadata"}),
        ("pods.items", set()),
        ("pod", None),
        ("pod['spec']", None),
        ("pod.metadata.name != '' && 'spec' in pod", None),
        ("pod.size() > 0 && pod.kind != ''", None),
        ("pod.exists(k, true)", None),
        ("cel.bind(p, pod, p.metadata)", None),
        ("'%s'.format([pod])", None),
    ],
)
def test_reads(text: str, fields: set[str] | None) -> None:
    assert compiled(text).reads("pod") == fields


def test_variables_are_those_in_use() -> None:
    text = "jobs.items.all(pod, pod.at < time) && has(deploy.spec)"
    program = compiled(text)
    assert (program.text, program.variables) == (text, {"jobs", "deploy"})


def test_the_cache_tells_variables_apart() -> None:
    assert compile_expression("a", frozenset("a")) is compile_expression("a", frozenset("a"))
    with pytest.raises(CompileError):
        compile_expression("a", frozenset("b"))


def test_threads_can_share_a_program() -> None:
    program = compile_expression("cel.bind(k, n[0], n.map(x, [k].map(y, x + y)[0]).sum())", frozenset("n"))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            sums = list(pool.map(lambda k: program.evaluate({"n": [k] * 500}, TIME), range(32)))
    finally:
        sys.setswitchinterval(interval)
    assert sums == [1000 * k for k in range(32)]


def test_modules_load_only_when_they_are_needed() -> None:
    script = """
import sys
def show():
    print(*(name for name in ("celpy", "lark", "re2", "zoneinfo", "sweeper.cel.checker") if name in sys.modules))
from sweeper.cel import compile_expression
show()
compile_expression("'a'.matches('a') && time.getHours('Europe/Paris') > 0", frozenset())
show()
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(__file__).parents[2])
    assert output.splitlines() == ["", "lark sweeper.cel.checker"]
