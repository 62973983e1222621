"""What the chart publishes."""

import json

import pytest
import yaml

from sweeper.model.objects import Object
from sweeper.model.resources import Catalog, Resource
from sweeper.policy.published import Unusable, decode
from tests.chart.support import template
from tests.policy.support import published


def in_kube_public(folder, values, **options):
    done = template(folder, values, **options)
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {obj["kind"]: obj for obj in objects if obj["metadata"].get("namespace") == "kube-public"}


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        ({}, {"ConfigMap"}),
        ({"publishPolicy": None, "policyReaders": None}, {"ConfigMap"}),  # as stored by an earlier version
        ({"publishPolicy": False}, set()),
        ({"namespaces": ["shop"]}, set()),
        (
            {"namespaces": ["shop"], "publishPolicy": True, "policyReaders": ["dev"]},
            {"ConfigMap", "Role", "RoleBinding"},
        ),
    ],
)
def test_when_the_chart_publishes(tmp_path, values, kinds):
    assert in_kube_public(tmp_path, values).keys() == kinds


@pytest.mark.parametrize("major", [3, 4])
def test_the_policy_has_the_scope_from_extra_args_and_nothing_secret(tmp_path, major):
    values = {
        "dryRun": False,
        "excludeResources": ["pvc"],
        "extraArgs": ["--pushgateway=http://SECRET", "--exclude-resource", "cm,secrets", "-lenv=dev", "--dry-run"],
        "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "SECRET"}],
        "metrics": {"pushgateway": "http://127.0.0.1/SECRET"},
        "backupUrl": "s3://SECRET/x",
        "backupPlaintext": True,
    }
    data = in_kube_public(tmp_path, values, major=major)["ConfigMap"]["data"]
    assert "SECRET" not in str(data)
    expected = published(scope={"excludeResources": ["pvc", "cm", "secrets"], "selector": "env=dev"}, dryRun=True)
    about = json.loads(data["policy.json"])
    assert about.pop("backups") == {"keep": "", "keepVolumes": ""}
    assert about | {"rights": []} == json.loads(expected["data"]["policy.json"])


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (["--shard=0/2"], "--shard"),
        (["--exclude-namespace", "$(SPARE)"], "a variable in --exclude-namespace"),
        (["--qps=5", "$(MORE)"], "a flag from a variable"),
    ],
)
def test_a_policy_whose_scope_the_chart_cannot_know_is_not_used(tmp_path, args, problem):
    config_map = in_kube_public(tmp_path, {"extraArgs": args})["ConfigMap"]
    with pytest.raises(Unusable, match=problem):
        decode(Object(Resource("v1", "configmaps", "ConfigMap"), "kube-public", "p", body=config_map)).opened(
            Catalog([])
        )


def test_joined_short_flags_count_and_a_variable_in_another_flag_does_no_harm(tmp_path):
    values = {"extraArgs": ["-vl", "team=a", "-Arleases", "--pushgateway", "$(URL)"]}
    about = json.loads(in_kube_public(tmp_path, values)["ConfigMap"]["data"]["policy.json"])
    assert (about["scope"]["selector"], about["scope"]["resources"], about.get("unclear")) == (
        "team=a",
        ["leases"],
        None,
    )


def test_backups_that_extra_args_turn_on_are_published_without_their_place(tmp_path):
    values = {"extraArgs": ["--backup-dir", "s3://SECRET/x", "--backup-plaintext", "--backup-keep=3d"]}
    data = in_kube_public(tmp_path, values)["ConfigMap"]["data"]
    assert "SECRET" not in str(data) and json.loads(data["policy.json"])["backups"] == {"keep": "3d", "keepVolumes": ""}
