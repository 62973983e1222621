"""What an error says, where it points, and what redaction leaves out."""

import traceback

import pytest

from sweeper.cel import CompileError, EvalError

from .support import TIME, compiled, evaluate

SECRET = {
    "text": "hunter2",
    "number": 271828,
    "pattern": "(hunter2",
    "template": "%.28h",
    "items": ["hunter2"],
    "data": {"hunter2": "x"},
}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "the expression is empty (line 1, column 1)"),
        ("pdo.kind", "undeclared name 'pdo'; did you mean 'pod'? (line 1, column 1)"),
        ("1 == 1 && True", "undeclared name 'True'; did you mean 'true'? (line 1, column 11)"),
        ("[1].all(port, prot > 0)", "undeclared name 'prot'; did you mean 'port'? (line 1, column 15)"),
        ("zzz", "undeclared name 'zzz'; there is only deploy, jobs, pod, pods, time, widget (line 1, column 1)"),
        ("pod.kind.startswith('P')", "unknown function 'startswith'; did you mean 'startsWith'? (line 1, column 10)"),
        ("len(pods.items)", "unknown function 'len'; did you mean 'size'? (line 1, column 1)"),
        ("pod.all(true)", "all() is written list.all(x, expression) (line 1, column 5)"),
        ("trim(pod.kind)", "trim() is written string.trim() (line 1, column 1)"),
        ("'a'.charAt()", "no such overload: string.charAt(); there is string.charAt(int) (line 1, column 5)"),
        (
            "time.getHours",
            "a value of type timestamp has no field 'getHours'; did you mean getHours()? (line 1, column 6)",
        ),
        ("true &&\n  size(pod)", "an operand of && must be a bool, not int (line 2, column 3)"),
        ("true ? 1 : 'a'", "the branches of ?: must have one type, not int and string (line 1, column 6)"),
        ("pod.kind = 'Pod'", "syntax error: unexpected character '='; did you mean '=='? (line 1, column 10)"),
        ("pod?.kind == 1", "syntax error: unexpected '?.'; did you mean '.?'? (line 1, column 4)"),
        ("true and true", "syntax error: unexpected 'and'; did you mean '&&'? (line 1, column 6)"),
        ("(1 +\n2", "syntax error: the expression ends too soon (line 2, column 2)"),
        ("'é' == \"a", 'syntax error: this string has no closing " (line 1, column 8)'),
        ("has(pod['a'])", 'has() takes a field, as in has(a.b); for a key, write "key" in a (line 1, column 5)'),
        ("namespace", "'namespace' is a reserved word, and cannot be a name (line 1, column 1)"),
    ],
)
def test_compile_error(text: str, message: str) -> None:
    with pytest.raises(CompileError) as caught:
        compiled(text)
    assert str(caught.value) == caught.value.redacted == message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("!has(pod.sepc.x)", "no such key: sepc (line 1, column 10)"),
        ("true &&\npod.spec.nope.more", "no such key: nope (line 2, column 10)"),
        ("pod.a || pod.b", "no such key: a (line 1, column 5)"),
        ("pod.metadata.labels['keep']", "no such key: keep (line 1, column 20)"),
        ("pod.spec.containers.name", "no such key: name; a value of type list has no fields (line 1, column 21)"),
        ("pod.spec.containers[2]", "index out of range: 2 (line 1, column 20)"),
        ("pods.items.all(p, p.kind)", "a bool is needed here, not string (line 1, column 19)"),
        ("pod.kind.all(c, true)", "all() needs a list or a map, not string (line 1, column 10)"),
        ("1 + 6 / 0", "division by zero (line 1, column 7)"),
        ("int('{}')", '"{}" is not an int (line 1, column 1)'),
        (
            "pod.kind < time",
            "no such overload: string < timestamp; convert the string with timestamp() (line 1, column 10)",
        ),
    ],
)
def test_evaluation_error_that_needs_no_redaction(text: str, message: str) -> None:
    with pytest.raises(EvalError) as caught:
        evaluate(text)
    assert str(caught.value) == caught.value.redacted == message


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((f"{name}(s.text)", "hunter2") for name in ("int", "uint", "double", "bool", "timestamp", "duration")),
        ("pod[s.text]", "hunter2"),
        ("pod[s.text.upperAscii()]", "HUNTER2"),
        ("s.data.all(k, pod[k])", "hunter2"),
        ("cel.bind(v, int(s.text), v == 1 || v == 2)", "hunter2"),
        ("s.items[s.number]", "271828"),
        ("'a'.charAt(s.number)", "271828"),
        ("'a'.substring(s.number)", "271828"),
        ("'a'.matches(s.pattern)", "hunter2"),
        ("time.getHours(s.text)", "hunter2"),
        ("s.template.format([1])", "28h"),
    ],
)
def test_redaction_leaves_out_values_from_the_variables(text: str, value: str) -> None:
    with pytest.raises(EvalError) as caught:
        evaluate(text, s=SECRET)
    assert value in str(caught.value)
    assert value not in caught.value.redacted
    assert "<redacted>" in caught.value.redacted
    assert caught.value.redacted.endswith(str(caught.value).rpartition(" (")[2])


def test_an_error_chains_no_other_that_could_show_data() -> None:
    with pytest.raises(EvalError) as caught:
        evaluate("int(s.text)", s=SECRET)
    assert "".join(traceback.format_exception(caught.value)).count("hunter2") == 1


def test_a_message_is_one_short_line_whatever_the_data() -> None:
    with pytest.raises(EvalError) as caught:
        evaluate("int(s)", s="a\n\x1b[31m\u2028" * 10_000)
    message = str(caught.value)
    assert message.isprintable()
    assert len(message) < 200
    assert message.endswith('..." is not an int (line 1, column 1)')


def test_a_declared_variable_with_no_value_is_an_error() -> None:
    with pytest.raises(EvalError, match="the variable 'pod' has no value"):
        compiled("pod.kind").evaluate({}, TIME)


def test_a_bad_pattern_writes_nothing_to_stderr(capfd: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(EvalError, match=r"invalid regular expression: missing \]"):
        evaluate("'a'.matches('[quiet')")
    assert capfd.readouterr().err == ""
