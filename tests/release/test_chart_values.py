"""The chart values that users stored with a release still work with today's chart."""

import shutil

import pytest
import yaml

from tests.chart.support import CHART, grants, pod_of, render, template
from tests.release.support import load, releases_with


@pytest.fixture
def reusing_values(recorded, tmp_path):
    """The chart as `helm upgrade --reuse-values` renders it: today's templates, with the release's defaults."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(recorded / "values.yaml", chart)
    return chart


def upgraded(values):
    """The values after the changelog's one upgrade step for them: backups without a recipient need consent."""
    unencrypted = (values.get("backupClaim") or values.get("backupUrl")) and not values.get("backupRecipients")
    return values | {"backupPlaintext": True} if unencrypted else values


@releases_with("values.yaml")
def test_reused_values_with_unencrypted_backups_are_refused_with_the_upgrade_step(reusing_values, tmp_path):
    done = template(tmp_path, {"backupClaim": "backups"}, chart=reusing_values)
    assert done.returncode and "backupRecipients" in done.stderr and "backupPlaintext=true" in done.stderr


@releases_with("values.yaml")
def test_the_released_defaults_render_as_a_values_file_and_as_reused_values(recorded, reusing_values, tmp_path):
    assert "CronJob" in render(tmp_path, yaml.safe_load((recorded / "values.yaml").read_text()))
    assert "CronJob" in render(tmp_path, {"dryRun": False}, chart=reusing_values)


@releases_with("manual.json")
def test_the_values_from_the_manual_render(recorded, reusing_values, tmp_path):
    for values in load(recorded / "manual.json")["values"]:
        assert "CronJob" in render(tmp_path, upgraded(values), chart=reusing_values)


@releases_with("rendered.json")
def test_an_upgrade_that_reuses_the_values_keeps_the_objects_flags_and_rights(recorded, reusing_values, tmp_path):
    released = load(recorded / "rendered.json")
    before, now = released["objects"], render(tmp_path, upgraded(released["values"]), chart=reusing_values)
    assert released["names"].items() <= {kind: obj["metadata"]["name"] for kind, obj in now.items()}.items()
    [old], [new] = (pod_of(it["CronJob"])["spec"]["containers"] for it in (before, now))
    assert set(old["args"]) <= set(new["args"])
    granted, had = (grants(rendered["ClusterRole"]["rules"]) for rendered in (now, before))
    assert "*.*" in granted["list"] or had["list"] <= granted["list"]
    # A list can stand in for a get. The new writes are for `helmReleases`, and to keep the volumes of deleted claims.
    had["patch"] |= {"secrets", "persistentvolumes"}
    writes = (granted.keys() | had.keys()) - {"get", "list"}
    assert {verb: granted.get(verb) for verb in writes} == {verb: had.get(verb) for verb in writes}


def test_with_a_role_of_your_own_the_chart_need_not_know_the_names_of_resources(tmp_path):
    config = {"rules": [{"name": "r", "resource": "widget", "ttl": "1d"}]}
    values = {"dryRun": False, "rbac": {"create": False}, "resources": ["widgets"], "config": config}
    assert "CronJob" in render(tmp_path, values)
