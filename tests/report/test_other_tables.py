"""The output of `explain` and `scan`, at the widths of real terminals."""

from datetime import timedelta

import click
import pytest
import yaml

from sweeper.scan.output import table
from sweeper.scan.report import ScanItem, ScanReport
from tests.harness.manifests import manifest
from tests.report.test_table import NOW

NAMES = ["web", "data-postgres-primary-0", "data-postgres-primary-recommendation-engine-0", "x" * 60]


def scanned(width, verbose=False):
    def found(name):
        check, message = "unused-claims", "nothing mounts this claim"
        return ScanItem(
            "v1", "PersistentVolumeClaim", "team-shop", name, name, check, message, NOW - timedelta(9), None, 2**30
        )

    report = ScanReport("sweeper/v1", "ScanReport", NOW, "7d", "complete", [found(name) for name in NAMES], [])
    return click.unstyle(table(report, width, verbose))


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("width", [80, 120, 160])
def test_a_scan_fits_the_terminal_and_breaks_no_name(width, verbose):
    text = scanned(width, verbose)
    assert max(map(len, text.splitlines())) <= width and {f"team-shop/{name}" for name in NAMES} <= set(text.split())


def test_a_wide_scan_says_why_in_each_row():
    assert scanned(160).count("nothing mounts this claim") == len(NAMES) and "nothing mounts" not in scanned(80)


WHEN = " && ".join(f"object.metadata.name != 'name-{number}'" for number in range(20))


@pytest.fixture
def explain(offline):
    config = {"rules": [{"name": "idle", "resource": "cm", "when": WHEN, "ttl": "3d"}]}
    stdin = yaml.safe_dump(manifest("ConfigMap", "a"))
    return lambda *flags: offline("explain", "-f", "-", *flags, config=config, stdin=stdin).out


def test_explain_leads_with_its_answer_and_stays_short(explain):
    state, deadline, *rest = explain().splitlines()
    assert state == "ConfigMap shop/a is pending" and 'the TTL 3d of the rule "idle" expires in 3d, at 2' in deadline
    assert sum("passes" in line for line in rest) == sum("object.metadata.name" in line for line in rest) == 1


def test_verbose_explain_has_the_whole_expression_and_each_guard(explain):
    text = explain("-v")
    assert WHEN in " ".join(text.split()) and "  passes  Keep\n" in text and "  passes  InUse\n" in text
