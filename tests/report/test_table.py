"""The table, the totals and the question, for plans of real sizes."""

import random
import re
from datetime import UTC, datetime, timedelta

import click
import pytest
from msgspec.structs import replace

from sweeper.cli.prompt import question
from sweeper.model.report import Item, Report, Unchecked, VolumeClaim
from sweeper.model.sizes import parse_size, size_in_words
from sweeper.report import metrics
from sweeper.report.markdown import markdown
from sweeper.report.table import table
from sweeper.writes.report_builder import summary

NOW = datetime(2027, 1, 1, tzinfo=UTC)
DATA = VolumeClaim("pr-7", "data", 2**40)


def item(name, kind="Secret", namespace="shop", state="due", reason="TTLExpired", message="", **fields):
    expires = NOW + timedelta(hours=1 if state == "pending" else -1)
    return replace(Item("v1", kind, namespace, name, name, "label", "1h", expires, state, reason, message), **fields)


def report_of(*items, **fields):
    report = Report("sweeper/v1", "SweepReport", NOW, True, "complete", list(items), [], [], summary(items))
    return replace(report, **fields)


def text_of(report, width=80, verbose=False):
    return click.unstyle(table(report, width, verbose))


def realistic(count, namespaces):
    pick = random.Random(1).choice
    for number in range(count):
        name = f"{pick(['checkout', 'recommendation-engine'])}-{pick(['tls', 'migration-credentials'])}-{number}"
        place = f"preview-{number % namespaces}"
        held = {"state": "held", "reason": "InUse", "message": f"used by Deployment {place}/{name}-worker"}
        kind = pick(["Secret", "ConfigMap", "PersistentVolumeClaim"])
        yield item(name, kind, place, owner="team-shop", file="a.yaml:1", **pick([{}, {}, held]))


@pytest.mark.parametrize("namespaces", [1, 30])
@pytest.mark.parametrize("width", [80, 200])
def test_a_large_plan_takes_a_line_an_item_and_breaks_no_name(width, namespaces):
    items = list(realistic(368, namespaces))
    lines = text_of(report_of(*items), width).splitlines()
    assert len(lines) <= len(items) + namespaces + 12 and max(map(len, lines)) <= width
    assert {entry.name for entry in items} <= {word for line in lines for word in line.split()}


def test_namespaces_of_one_item_share_a_heading():
    text = text_of(report_of(*(item("db", namespace=f"pr-{number}") for number in range(100))))
    assert len(text.splitlines()) < 110 and "Secret pr-99/db" in text


def test_items_stand_under_their_namespace_with_namespaces_first():
    report = report_of(item("a"), item("b", namespace="web"), item("c"), item("pr-7", "Namespace", None))
    assert re.findall(r"^(?:──|due +\w+) ([-\w]+)", text_of(report), re.MULTILINE) == (
        ["Namespaces", "pr-7", "shop", "a", "c", "web", "b"]
    )


def test_a_heading_says_that_its_pending_items_go_with_their_namespace():
    text = text_of(report_of(item("shop", "Namespace", None), item("db", state="pending")))
    assert "── shop: due as a whole" in text


def held(namespace, reason, message, name="database-credentials"):
    return item(name, namespace=namespace, state="held", reason=reason, message=message)


USED = [held(namespace, "InUse", f"used by Deployment {namespace}/web") for namespace in "abc"]


def test_a_repeated_reason_is_said_once_for_all_namespaces():
    text = text_of(report_of(*USED), 70)
    assert text.count("used by") == 1 and "[1] InUse: used by Deployment web" in text and text.count("[1]") == 4


def test_a_wide_table_has_its_reasons_in_the_rows_and_no_footnotes():
    text = text_of(report_of(*USED), 160)
    assert text.count("InUse: used by Deployment web") == 3 and "[1]" not in text


def forty_teams():
    for number in range(40):
        protected = f"the namespace t{number}-prod is in protect.namespaces"
        yield from (held(f"t{number}-prod", "Protected", protected, f"{'x' * 30}-{name}") for name in "abc")
        yield held(f"t{number}-dev", "InUse", f"used by Deployment t{number}-dev/web")
        yield item("soon", namespace=f"t{number}-dev", state="pending", reason="NotExpired")


def test_reasons_that_differ_only_by_their_namespace_share_a_footnote():
    text = text_of(report_of(item("old"), *forty_teams()))
    assert text.count("protect.namespaces") == 1 and "Protected: the namespace is in protect.namespaces" in text


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("more is due in shop than allowed", "more is due in its namespace than allowed"),
        ("no right to list pods in namespace shop", "no right to list pods in its namespace"),
        ("used by Pod web/a in the namespace web", "used by Pod web/a in the namespace web"),
        ("named in shop.example.com, in shop-2 and by shop", "named in shop.example.com, in shop-2 and by shop"),
    ],
)
def test_a_reason_loses_only_the_name_of_its_own_namespace(message, shown):
    assert shown in text_of(report_of(held("shop", "Hold", message)), 200)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_pass_that_changes_nothing_counts_its_items_in_twenty_lines(dry_run):
    report = report_of(*forty_teams(), dry_run=dry_run)
    text = text_of(report)
    assert len(text.splitlines()) <= 20 and max(map(len, text.splitlines())) <= 80
    assert "Protected: 120 Secrets in 40 namespaces" in text and "such as Secret t0-dev/database-credentials" in text
    assert text_of(report, verbose=True).count("database-credentials") == 40


def test_the_example_of_a_teardown_that_was_left_says_why():
    targets = [item(f"a-{number}", reason="Terminating", message="goes with it") for number in range(20)]
    teardown = item("preview", "ConditionalTTL", reason="Terminating", message="it is not in the plan")
    report = report_of(*targets, replace(teardown, source="conditionalttl"), dry_run=False)
    assert "it is not in the plan" in text_of(report)


def test_a_run_lists_what_it_deleted_and_what_failed_among_many_that_it_left():
    acted = item("went", state="deleted"), item("stuck", state="failed", reason="Forbidden", message="no right")
    text = text_of(report_of(*acted, *forty_teams(), dry_run=False))
    assert re.search("^deleted +Secret went", text, re.MULTILINE) and "Forbidden: no right" in text
    assert len(text.splitlines()) <= 26


def test_a_run_that_leaves_only_a_few_items_lists_them():
    assert text_of(report_of(*USED, dry_run=False)).count("database-credentials") == 3


def test_a_plan_lists_every_invalid_item():
    typos = [item(f"typo-{number}", state="invalid", reason="InvalidTTL") for number in range(60)]
    assert text_of(report_of(*typos)).count("typo-") == 60


def test_verbose_gives_the_reasons_that_a_long_table_shortens():
    report = report_of(*realistic(100, 3))
    assert "used by" not in text_of(report) and "-v gives them in full" in text_of(report)
    assert text_of(report, verbose=True).count("used by") == report.summary["held"]


def test_owners_show_where_there_is_room_and_storage_always():
    items = [item("x" * 45 + letter, owner=f"team-{letter}-platform", storage_bytes=3 * 2**29) for letter in "ab"]
    narrow, wide = (text_of(report_of(*items), width) for width in (80, 200))
    assert "team-a" not in narrow and "team-a" in wide and narrow.count("1.5Gi") == wide.count("1.5Gi") == 2


MIXED = (
    item("a"),
    item("b"),
    item("data", "PersistentVolumeClaim", "pr-7", claims=(DATA,)),
    item("deny", "NetworkPolicy"),
    item("allow", "NetworkPolicy"),
    item("pr-7", "Namespace", None, claims=(DATA,)),
    item("sh.helm.release.v1.web.v1", release="web"),
    item("young", "Namespace", None, "pending", claims=(VolumeClaim("young", "data", 2**40),)),
)


@pytest.mark.parametrize("render", [text_of, markdown])
def test_the_totals_put_first_what_cannot_be_undone_and_count_a_claim_once(render):
    text = " ".join(render(report_of(*MIXED)).split())
    final = "Due, and cannot be undone: 1 Namespace (pr-7); 1 Helm release (shop/web); 1Ti of storage in 1 claim."
    assert text.index(final) < text.index("Also due: 2 Secrets, 2 NetworkPolicies, 1 PersistentVolumeClaim.")


def test_the_question_names_what_cannot_be_undone():
    asked = "Delete 7 objects (including 1 Namespace, 1 Helm release, 1Ti of storage in 1 claim)?"
    assert question(report_of(*MIXED), 7) == asked


ARCHIVE = VolumeClaim("shop", "archive", 2**41, retained=True)
RETAINED = item("archive", "PersistentVolumeClaim", claims=(ARCHIVE,), storage_bytes=2**41, retained_bytes=2**41)


@pytest.mark.parametrize("render", [text_of, markdown])
def test_storage_on_a_retained_volume_is_not_called_lost(render):
    text = " ".join(render(report_of(RETAINED)).split())
    assert "cannot be undone" not in text and "2Ti retained" in text
    assert "Not lost: 2Ti of storage in 1 claim. Its volume is retained, and stays." in text


def test_the_question_and_the_metric_count_only_the_storage_that_is_lost():
    both = item("pr-7", "Namespace", None, claims=(DATA, ARCHIVE), storage_bytes=3 * 2**40, retained_bytes=2**41)
    assert question(report_of(both), 1) == "Delete 1 object (including 1 Namespace, 1Ti of storage in 1 claim)?"
    assert "3Ti (2Ti retained)" in text_of(report_of(both))
    gauges = metrics.registry(report_of(replace(both, state="deleted")), metrics.Effort(0, 0, {}, 0), None, {})
    assert gauges.get_sample_value("sweeper_deleted_storage_bytes") == 2**40
    assert gauges.get_sample_value("sweeper_retained_storage_bytes") == 2**41


def test_the_question_says_when_only_a_batch_goes():
    assert question(report_of(*MIXED), 2) == "Delete 2 of the 7 objects that are due?"


def test_what_is_unchecked_takes_one_line_and_has_its_place_in_markdown():
    report = report_of(unchecked=[Unchecked(f"widgets{n}.example.com", "dependents", "no right") for n in range(40)])
    [line] = [line for line in text_of(report).splitlines() if "widgets" in line]
    assert line.startswith("Unchecked") and len(line) <= 80
    assert text_of(report, verbose=True).count("no right") == markdown(report).count("no right") == 40


@pytest.mark.parametrize(
    ("quantity", "size", "words"),
    [
        ("1Ti", 2**40, "1Ti"),
        ("1.5Gi", 3 * 2**29, "1.5Gi"),
        ("500M", 500_000_000, "476.8Mi"),
        ("1e3", 1000, "1000B"),
        ("1E", 10**18, "888.2Pi"),
        ("1200m", 2, "2B"),
        (2048, 2048, "2Ki"),
        ("9e99Ei", 2**63 - 1, "8Ei"),
    ],
)
def test_sizes(quantity, size, words):
    assert parse_size(quantity) == size and size_in_words(size) == words


@pytest.mark.parametrize(
    "quantity", ["", "1GB", "-1Gi", "Gi", "1 Gi", "9" * 5000, None, True, ["1Gi"]], ids=lambda value: str(value)[:9]
)
def test_what_is_no_size(quantity):
    assert parse_size(quantity) is None


def test_a_row_with_a_long_name_keeps_its_expiry_and_storage():
    long = item("x" * 70, "PersistentVolumeClaim", storage_bytes=2**40)
    text = text_of(report_of(long, *(item(f"short-{n}") for n in range(20))))
    [row] = [line for line in text.splitlines() if long.name in line]
    assert row.endswith("1h ago  1Ti")


def test_a_release_is_a_kind_of_its_own_in_the_metrics():
    report = report_of(item("sh.helm.release.v1.app.v1", release="app"), item("plain"))
    gauges = metrics.registry(report, metrics.Effort(0, 0, {}, 0), None, {})
    for kind in ("Helm release", "Secret"):
        assert gauges.get_sample_value("sweeper_items", {"state": "due", "reason": "TTLExpired", "kind": kind}) == 1
