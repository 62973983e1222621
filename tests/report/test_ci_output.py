"""What CI gets from manifests: comparisons, annotations, test reports, and the mistakes that only files show."""

import json
import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest
import yaml
from msgspec.structs import replace

from sweeper.model.documents import parse
from sweeper.model.manifest_checks import misspelt_keys
from sweeper.model.report import Change
from sweeper.report.comparison import compared
from sweeper.report.github import annotations
from sweeper.report.junit import junit
from sweeper.report.markdown import markdown
from tests.harness.kube import EXPIRED, TTL
from tests.report.test_inert_text import ORDERS
from tests.report.test_table import NOW, item, report_of, text_of

FAILING = frozenset({"invalid"})


def manifests(**ttls):
    return yaml.safe_dump_all(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {TTL: ttl}}}
        for name, ttl in ttls.items()
    )


def test_a_comparison_lists_what_differs_and_sums_up_the_whole_plan(offline, tmp_path):
    before = manifests(same="1d", typo="10ay", sooner="1d", longer="1d", dropped="1d")
    (tmp_path / "main.json").write_text(offline.plan("-f", "-", stdin=before, code=4).out)
    after = manifests(same="1d", typo="10ay", sooner=EXPIRED, longer="2d", added="1d")
    result = offline.plan("-f", "-", "--compare", "main.json", stdin=after, code=4)
    assert {entry["name"]: entry["was"] for entry in result.report["items"]} == (
        {"sooner": "pending", "longer": "pending", "added": None}
    )
    assert [entry["name"] for entry in result.report["gone"]] == ["dropped"]
    assert result.report["summary"] == offline.plan("-f", "-", stdin=after, code=4).report["summary"]

    (tmp_path / "part.json").write_text(result.out)
    for command in (("run", "--yes", "--plan"), ("plan", "--compare")):
        assert "part.json was made with --compare" in offline(*command, "part.json", code=2).err


@pytest.mark.parametrize(("content", "cause"), [("", "it is empty"), ('{"kind": "Pod"}', "not a report")])
def test_what_is_no_report_is_refused_before_the_pass(offline, tmp_path, content, cause):
    (tmp_path / "main.json").write_text(content)
    assert cause in offline.plan("--compare", "main.json", code=2).err


def differing(old, new):
    """The names that differ between two reports that are a day apart."""
    return [
        entry.name for entry in compared(report_of(new, time=NOW + timedelta(days=1)), report_of(old)).narrowed().items
    ]


def test_a_deadline_differs_only_if_more_than_the_clock_moved_it():
    live, manifest = item("a", state="pending"), item("a", state="pending", uid=None)
    for old, days, expected in ((live, 0, []), (live, 1, ["a"]), (manifest, 1, []), (manifest, 3, ["a"])):
        assert differing(old, replace(old, expires_at=old.expires_at + timedelta(days=days))) == expected


def test_an_upgraded_release_is_the_same_item():
    assert differing(*(item(f"sh.helm.release.v1.web.v{n}", release="web") for n in (1, 2))) == []


def test_a_comparison_keeps_only_the_changes_that_differ():
    def changes(*messages):
        return report_of(changes=[Change("v1", "Pod", "a", "b", None, "label", "planned", text) for text in messages])

    result = compared(changes("a=1", "b=2", "sweeper/expires=2"), changes("a=1", "b=1", "sweeper/expires=1"))
    assert [(change.message, change.was) for change in result.narrowed().changes] == [("b=2", None)]


def test_the_table_of_a_comparison():
    text = text_of(
        compared(report_of(item("a"), item("b"), item("c")), report_of(item("a"), item("b", state="held"), item("d")))
    )
    assert re.findall(r"^(\w+) +Secret (\w) +(\w+)", text, re.MULTILINE) == (
        [("due", "b", "held"), ("due", "c", "new"), ("gone", "d", "due")]
    )
    assert "1 new, 1 changed, 1 gone." in text and "Due: 3 Secrets." in text


@pytest.mark.parametrize("render", [text_of, markdown, lambda report: annotations(report, FAILING)])
def test_a_comparison_shows_both_ttls(render):
    text = render(compared(report_of(item("a", ttl="2h")), report_of(item("a", ttl="3d"))))
    assert "the TTL was 3d, and is 2h" in text


def test_a_comparison_says_what_differs_if_the_state_and_the_ttl_do_not():
    old = item("a", state="held", reason="Keep")
    assert "the reason was Keep" in text_of(compared(report_of(replace(old, reason="InUse")), report_of(old)))
    assert "the deadline was 1h ago" in text_of(compared(report_of(replace(old, expires_at=NOW)), report_of(old)))


@pytest.mark.parametrize("narrower", ["-r secrets", "--exclude-resource configmaps", "--shard 1/2", "-n web"])
def test_what_another_scope_leaves_out_is_not_gone(offline, tmp_path, narrower):
    stdin = manifests(a="1d").replace("name: a", "name: a\n  namespace: shop")
    (tmp_path / "main.json").write_text(offline.plan("-f", "-", stdin=stdin).out)
    report = offline.plan("-f", "-", "--compare", "main.json", *narrower.split(), stdin=stdin).report
    assert report["gone"] == report["items"] == []
    assert (
        f"The scopes differ: this report has {narrower}, and the earlier one records no filter." in report["notices"][0]
    )


def test_two_spellings_of_one_scope_do_not_differ(offline, tmp_path):
    (tmp_path / "main.json").write_text(offline.plan("-f", "-", "-r", "cm,secret", stdin=manifests(a="1d", b="1d")).out)
    report = offline.plan(
        "-f", "-", "-r", "secrets", "-r", "configmaps", "--compare", "main.json", stdin=manifests(a="1d")
    ).report
    assert "notices" not in report and [entry["name"] for entry in report["gone"]] == ["b"]


def test_a_comparison_with_an_incomplete_report_says_so():
    assert "incomplete" in compared(report_of(), report_of(outcome="incomplete")).notices[0]


def test_annotations_have_a_level_and_a_place():
    states = {"invalid": "a,b:c.yaml:7", "due": "<stdin>:1", "held": None, "pending": "d.yaml:1"}
    report = report_of(*(item(state, state=state, message="100%", file=file) for state, file in states.items()))
    assert [line.partition("title=")[0] for line in annotations(report, FAILING).splitlines()] == (
        ["::notice ", "::warning ", "::error file=a%2Cb%3Ac.yaml,line=7,", "::notice "]
    )
    assert "100%25" in annotations(report, FAILING)


@pytest.mark.parametrize("text", [*ORDERS, "\n::error::x", "%0A", ",file=x", "]]></failure>", "\x00"])
def test_an_object_cannot_add_an_annotation_or_a_test_case(text):
    report = report_of(item(text, text, text, "invalid", message=text, owner=text, file=f"{text}:1"))
    _, line = annotations(report, FAILING).split("\n")
    assert re.fullmatch(r"::error file=[^,:]*,line=1,title=[^,:]*::.*", line) and line.isprintable()
    assert "%0A" not in line and "##[" not in line
    assert [
        [part.tag for part in case] for case in ElementTree.fromstring(junit(report, FAILING)).iter("testcase")
    ] == ([["system-out"], ["failure"]])


def test_junit_fails_what_fail_on_names(offline):
    stdin = manifests(typo="10ay", old=EXPIRED, young="1d")
    root = ElementTree.fromstring(
        offline("plan", "-f", "-", "-o", "junit", "--fail-on", "due", stdin=stdin, code=4).out
    )
    assert (root.get("tests"), root.get("failures")) == ("4", "2")
    assert [case.get("name") for case in root.iterfind(".//testcase[failure]")] == ["ConfigMap old", "ConfigMap typo"]


@pytest.mark.parametrize("form", ["github", "junit"])
def test_a_refusal_is_an_error(offline, form):
    out = offline("plan", "-f", "-", "-o", form, "--max-deletions", 0, stdin=manifests(old=EXPIRED), code=3).out
    assert re.search(r"(::|<)error .*--max-deletions is 0", out)


@pytest.mark.parametrize("form", ["table", "markdown", "github", "junit", "json", "yaml", "name"])
def test_a_rule_that_fails_is_named_in_every_format(offline, form):
    config = {"rules": [{"name": "idle", "resource": "cm", "when": "object.sepc.idle", "ttl": "1d"}]}
    stdin = yaml.safe_dump_all({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in "ab")
    result = offline("plan", "-f", "-", "-o", form, stdin=stdin, config=config)
    assert 'idle" fails, and holds 2 objects' in (result.err if form == "name" else result.out).replace("\\", "")
    assert "✅" not in result.out


def test_a_shards_report_names_its_shard(offline):
    assert "shard 1/3" in offline("plan", "-f", "-", "--shard", "1/3", stdin=manifests(a="1d")).out


RENDERED = """\
---
# Source: shop/templates/a.yaml
a: 1
b: 2
---
# Source: shop/charts/db/templates/my file.yaml

# a comment
c: |
  # Source: other/text.yaml
---
# Source: https://example.com/templates/d.yaml
d: 1
---
# Source: shop/templates/a.yaml
e: 1
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("text", [RENDERED, RENDERED.removeprefix("---\n")])
def test_a_document_knows_its_helm_template(text, newline):
    places = [
        document.template and (document.template.path, document.line + document.template.offset)
        for document in parse(text.replace("\n", newline))
    ]
    assert places == [
        ("shop/templates/a.yaml", 1),
        ("shop/charts/db/templates/my file.yaml", 3),
        None,
        ("shop/templates/a.yaml", 4),
    ]


def test_a_finding_names_its_template_unless_the_rendered_file_is_kept_in_a_folder(offline, tmp_path):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/all.yaml").write_text("---\n# Source: shop/templates/a.yaml\n" + manifests(a="1d"))
    files = [offline.plan("-f", path).item("a")["file"] for path in ("deploy/all.yaml", "deploy")]
    assert files == ["shop/templates/a.yaml:1", "deploy/all.yaml:3"]


def test_a_wrong_ttl_in_a_template_is_invalid(offline):
    def marked(ttl, part="labels"):
        return {"metadata": {part: {TTL: ttl}}}

    specs = {
        "Deployment/fraction": {"template": marked("1.5d")},
        "Deployment/number": {"template": marked(0)},
        "Deployment/misplaced": {"template": marked("1h", "annotations")},
        "Deployment/fine": {"template": marked("1h")},
        "Deployment/misshapen": {"template": {"metadata": {"labels": [TTL]}}},
        "CronJob/job": {"jobTemplate": marked("1.5d")},
        "CronJob/pod": {"jobTemplate": {"spec": {"template": marked("1.5d")}}},
        "StatefulSet/claim": {"volumeClaimTemplates": [marked("1h"), marked("1.5d")]},
    }
    items = [
        {
            "apiVersion": "batch/v1" if kind == "CronJob" else "apps/v1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }
        for (kind, name), spec in ((key.split("/"), spec) for key, spec in specs.items())
    ]
    result = offline.plan("-f", "-", stdin=json.dumps({"kind": "List", "items": items}), code=4)
    assert result.states == dict.fromkeys(["fraction", "number", "misplaced", "job", "pod", "claim"], "invalid")
    assert result.item("pod")["message"].startswith('in spec.jobTemplate.spec.template, "1.5d" is not a TTL')


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *((key, TTL) for key in ("cleanup.kyverno.io/tll", "cleanup.kyverno.io/TTL", "kyverno.io/ttl", "sweeper/ttl")),
        *((key, "sweeper/keep") for key in ("sweeper.io/keep", "sweper/keep", "cleanup.kyverno.io/keep")),
        ("sweeper/keep_until", "sweeper/keep-until"),
        *((key, None) for key in (TTL, "sweeper/rule", "janitor/ttl", "policies.kyverno.io/title", "owner", "ttl")),
    ],
)
def test_a_near_miss_names_the_key_that_was_meant(key, meant):
    for body in (
        {"metadata": {"labels": {key: "1"}}},
        {"metadata": {}, "spec": {"template": {"metadata": {"annotations": {key: "1"}}}}},
    ):
        assert [text.split('"')[-2] for text in misspelt_keys(body)] == [meant] * bool(meant)


def test_a_near_miss_is_a_warning_in_the_log_and_in_the_report(offline):
    stdin = "# Source: shop/templates/a.yaml\n" + manifests(a="1d").replace("/ttl", "/tll")
    result = offline("plan", "-f", "-", "-o", "github", stdin=stdin)
    assert result.err.startswith("warning: shop/templates/a.yaml:1: ") and f'did you mean "{TTL}"?' in result.err
    assert "::warning file=shop/templates/a.yaml,line=1," in result.out


def test_a_repeated_flag_that_takes_one_value_is_a_warning(offline):
    flags = "--context a --context=b -o yaml -o=json -n a -n b -v -v --log-format json"
    logged = offline("plan", "-f", "-", *flags.split(), stdin=manifests(a="1d")).err.splitlines()
    assert [json.loads(line)["message"] for line in logged] == [
        f"{flag} is given 2 times, and only the last counts" for flag in ("--context", "--output")
    ]
