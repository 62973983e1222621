"""The config has Kubernetes' CEL on top of VTEX's, and a ConditionalTTL has only VTEX's."""

import pytest

from sweeper.cel import KUBERNETES, VTEX, CompileError, EvalError
from sweeper.cel.library import FUNCTIONS

from .support import CONFIG_VARIABLES, SAMPLE, compiled, evaluate, outcome, read_cases

VTEX_CASES = [case["expr"] for case in SAMPLE["cases"]] + [text for text, _ in read_cases("language.txt")]


@pytest.mark.parametrize(("text", "outcomes"), list(read_cases("kubernetes.txt")))
def test_outcome_in_the_config(text, outcomes):
    assert outcome(text, KUBERNETES, **CONFIG_VARIABLES) == outcomes[0]


def test_whatever_has_a_value_in_vtex_has_the_same_in_the_config():
    valued = [text for text in VTEX_CASES if outcome(text) not in ("compile-error", "eval-error")]
    assert len(valued) > 300
    assert [text for text in valued if evaluate(text, KUBERNETES) != evaluate(text)] == []


def test_whatever_compiles_in_vtex_compiles_in_the_config():
    refused = [text for text in VTEX_CASES if outcome(text, KUBERNETES) == "compile-error"]
    assert [text for text in refused if outcome(text) != "compile-error"] == []


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("pod.?spec.hasValue()", "hasValue()"),
        ("pod.?spec == pod.?status", "optional syntax (.?)"),
        ("pod[?'spec'] == 1", "optional syntax ([?])"),
        ("[?pod.spec] == []", "optional syntax (?)"),
        ("{?'a': pod.spec} == {}", "optional syntax (?)"),
        ("pod.`a-b` == 1", "a name in backticks"),
        ("pod.all(k, v, true)", "all() with two variables"),
        ("pod.transformList(k, v, k) == []", "transformList() with two variables"),
        ("pods.items.sortBy(p, p.kind) == []", "sortBy()"),
        ("type(pod) == optional_type", "optional_type"),
        ("[1].reverse() == [1]", "list(int).reverse()"),
        ("size(pods.items) > 0.5", "int > double"),
    ],
)
def test_a_conditional_ttl_is_told_what_exists_only_in_the_config(text, what):
    with pytest.raises(CompileError, match="exists only in the config") as caught:
        compiled(text)
    assert what in str(caught.value)


def test_a_conditional_ttl_has_none_of_the_added_functions():
    added = [name for name in FUNCTIONS[KUBERNETES] if name not in FUNCTIONS[VTEX] and name != "[?]"]
    assert len(added) > 50
    for name in added:
        with pytest.raises(CompileError, match="exists only in the config"):
            compiled(f"pod{name}()" if name.startswith(".") else f"{name}()")


def test_a_target_may_have_the_name_of_one_of_the_configs_libraries():
    assert evaluate("sets.contains('b') && optional.size() == 0", sets="abc", optional=[]) is True


def test_an_object_with_no_namespace_can_be_tested_optionally():
    assert evaluate("namespaceObject.?metadata.labels.a.orValue('-')", KUBERNETES, namespaceObject=None) == "-"


# Not in kubernetes.txt, since the server's own compiler panics on these.
@pytest.mark.parametrize("form", ["[?X] == []", "{?'a': X} == {}"])
@pytest.mark.parametrize(("value", "expected"), [("1", "compile-error"), ("pod.kind", "eval-error")])
def test_an_optional_entry_needs_an_optional(form, value, expected):
    assert outcome(form.replace("X", value), KUBERNETES) == expected


@pytest.mark.parametrize(("text", "error"), [("pod.?kind", CompileError), ("dyn(pod.?kind)", EvalError)])
def test_an_optional_is_no_result(text, error):
    with pytest.raises(error, match=r"the result is an optional; end it with \.orValue"):
        evaluate(text, KUBERNETES)
