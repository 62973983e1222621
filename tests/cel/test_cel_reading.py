"""What an expression says that it reads, and when it reads it."""

import pytest

from sweeper.cel import KUBERNETES, compile_expression

from .support import TIME


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("true", set()),
        ("other.spec == 1", set()),
        ("object.metadata.name == object.kind", {"metadata", "kind"}),
        ("has(object.spec) && 'status' in object", {"spec", "status"}),
        ("object.?metadata.labels.hasValue() && object[?'data'].hasValue()", {"metadata", "data"}),
        ("object['metadata'][other.key] == (object).`a-b`", {"metadata", "a-b"}),
        ("other[object.kind] == 1", {"kind"}),
        ("other.all(object, object.spec) && other.all(k, object, object.status)", set()),
        ("object.items.all(object, object.spec)", {"items"}),
        ("cel.bind(object, object.metadata, object.name)", {"metadata"}),
        ("other.all(object, true) && object.spec", {"spec"}),
        ("object == null", None),
        ("size(object) == 3 && object.kind == 'Pod'", None),
        ("object[other.key]", None),
        ("other.key in object", None),
        ("object in ['a']", None),
        ("object.exists(k, k == 'spec')", None),
        ("cel.bind(o, object, o.metadata)", None),
        ("(true ? object : other).metadata", None),
        ("[object][0].metadata", None),
    ],
)
def test_fields_that_an_expression_reads(text, fields):
    assert compile_expression(text, frozenset({"object", "other"}), KUBERNETES).reads("object") == fields


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("true", set()),
        ("size(pods) == 0 || pods.size() > 3", set()),
        ("pods.all(p, has(p.spec)) && pods.exists(i, p, i > 0 && p.?status.hasValue())", {"spec", "status"}),
        ("pods.filter(p, p.spec.a).sortBy(p, p.kind).map(p, p.metadata)", {"spec", "kind", "metadata"}),
        ("size(pods.filter(p, p.spec.a)) > 0 && pods[0].kind == 'Pod'", {"spec", "kind"}),
        ("pods.all(p, p.items.all(p, p.spec))", {"items"}),
        ("pods.all(a, pods.all(b, a.spec == b.status))", {"spec", "status"}),
        ("pods.filter(p, p.spec.a)", None),
        ("pods.filter(p, true) == []", None),
        ("pods.map(p, p).all(p, p.spec)", None),
        ("pods.exists(p, size(p) > 3)", None),
        ("[1].map(x, pods)", None),
        ("pods[0] == pods[1]", None),
        ("cel.bind(all, pods, all[0].spec)", None),
    ],
)
def test_fields_that_an_expression_reads_of_a_lists_items(text, fields):
    assert compile_expression(text, frozenset({"pods"}), KUBERNETES).reads_of_items("pods") == fields


def test_a_variable_is_looked_up_only_when_evaluation_reaches_it_and_its_failure_is_not_absorbed():
    class Unreadable(dict):
        def __missing__(self, name):
            raise ConnectionError(name)

    def run(text):
        return compile_expression(text, frozenset({"pods"}), KUBERNETES).evaluate(Unreadable(), TIME)

    assert run("true || size(pods) == 0") is True
    with pytest.raises(ConnectionError):
        run("pods.?a.hasValue() || true")
