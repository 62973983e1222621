"""The reader of YAML and JSON."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sweeper.model.documents import DocumentError, decode, parse

DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.text(st.characters(exclude_categories=["Cs"]), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab1 :", max_size=3), inner, max_size=3),
    max_leaves=10,
)


@given(DATA)
def test_what_a_library_writes_reads_back(data):
    for text in (
        yaml.safe_dump({"a": data}, default_style='"'),
        json.dumps({"a": data}),
        json.dumps({"a": data}, indent="\t"),
    ):
        assert [document.value for document in parse(text)] == [{"a": data}]


@given(st.text("{}[]:,-&*!|>\"'#%<? \n\tab01", max_size=30) | st.text())
def test_any_text_gives_documents_or_an_error_with_a_line(text):
    try:
        json.dumps([document.value for document in parse(text)])
    except DocumentError as error:
        assert 1 <= error.line <= len(text) + 2


def test_scalars_are_read_as_kubectl_reads_them():
    [document] = parse(
        "{date: 2027-01-31, time: 12:30, flag: yes, 80: 0x1F, mode: 0644, half: .5, text: '7', none: ~, tag: !!str 1}"
    )
    assert document.value == {
        "date": "2027-01-31",
        "time": "12:30",
        "flag": True,
        "80": 31,
        "mode": 420,
        "half": 0.5,
        "text": "7",
        "none": None,
        "tag": "1",
    }


def test_aliases_and_merges_work():
    assert parse("a: &x {k: 1, j: 1}\nb: {j: 2, <<: *x}\nc: *x")[0].value == {
        "a": {"k": 1, "j": 1},
        "b": {"k": 1, "j": 2},
        "c": {"k": 1, "j": 1},
    }


@pytest.mark.parametrize(
    "text",
    [
        "---\n# none\n---\nkind: List\nitems:\n- a: 1\n\n- b: [{}]\n",
        '\n\n\n{"kind": "List",\n"items": [\n{"a": 1},\n\n{"b": [{}]}]}',
    ],
)
def test_each_item_knows_its_line(text):
    [document] = parse(text)
    assert (document.line, document.item_lines) == (4, [6, 8])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_unicode_encoding_reads_alike(encoding):
    assert parse(decode("name: São 🚀\r\n".encode(encoding)))[0].value == {"name": "São 🚀"}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: [\n", 3, "not valid YAML"),
        ('{"a": 1,\n"b" 2}', 2, "not valid YAML or JSON"),
        ("a: 1\nname: {{ .Release.Name }}\n", 2, "unrendered template"),
        ("a: 1\n{{- if .Values.on }}\nb: 2\n", 2, "unrendered template"),
        ("a:\n\tb: 1\n", 2, "tab"),
        ("a:\xa01\nb: 2\n", 1, "no-break space"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ('{\n// why\n"a": {\n"b": 1}}', 2, "// comment"),
        ("a: *.example.com", 1, "not valid YAML"),
        ("a: &a [*a]", 1, "no known anchor"),
        ("[" * 100_000, 1, "nest"),
        ("[" * 201 + "]" * 201, 1, "200 levels"),
        ('{"a":' * 100_000, 1, "200 levels"),
        ('{"a":' * 300 + "1" + "}" * 300, 1, "200 levels"),
        (ALIAS_CHAIN, 200, "200 levels"),
        (LAUGHS, 18, "aliases expand"),
        (f"a: &a [{'x' * 2**20}]\nb: &b [*a, *a]\nc: [{'*b, ' * 128}]", 3, "256 MiB of text"),
        ('{"a": "\\ud800"}', 1, "surrogate"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_line_and_cause(text, line, cause):
    with pytest.raises(DocumentError, match=cause) as caught:
        parse(text)
    assert caught.value.line == line
