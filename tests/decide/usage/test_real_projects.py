"""The fields through which real projects name a ConfigMap, Secret, claim or account.

uses.json has each field in a minimal object of our own. Its labels are model-labelled.
"""

import json
import re
from pathlib import Path

import pytest
import yaml

from sweeper.model.scope import Scope
from sweeper.model.text import plural
from tests.harness.deciding import manifest
from tests.harness.kube import EXPIRED

CASES = json.loads(Path(__file__).with_name("uses.json").read_text())
ONLY_HINTS = {"env-value", "role-resource-names", "parameter", "configmap-text"}
UNHELD = {
    ("Deployment", "annotation"): 1,  # A Pod template's annotation is a hint.
    ("HelmRelease", "helm-values"): 2,  # persistence.item.name
    ("MultiKueueCluster", "cr-field"): 1,  # kubeConfig.location
}
"""How many fields of each kind and class say nothing about their target, and so are only hints."""


def scene(cases, ttl=None):
    """All the cases in one cluster, each with names of its own."""
    for number, case in enumerate(cases):
        user = json.loads(re.sub(r'\btarget\b(?!":)', f"t{number}", json.dumps(case["user"])))
        user["metadata"]["name"] = f"user-{number}"
        if "namespace" not in user["metadata"]:
            group, _, version = user["apiVersion"].partition("/")
            names = {"kind": user["kind"], "plural": plural(user["kind"].lower())}
            spec = {"group": group, "scope": "Cluster", "names": names, "versions": [{"name": version}]}
            yield manifest("apiextensions.k8s.io/v1/CustomResourceDefinition", f"crd-{number}", spec=spec)
        yield user
        yield manifest(case["target"]["kind"], f"t{number}", ttl, namespace=case["target"].get("namespace", "home"))


def test_a_field_that_says_what_it_names_holds_it(decide):
    cases = [case for case in CASES if case["how"] not in ONLY_HINTS]
    reasons = decide(scene(cases, EXPIRED)).reasons
    unheld = [(case["user"]["kind"], case["how"]) for n, case in enumerate(cases) if reasons[f"t{n}"] != "InUse"]
    assert {key: unheld.count(key) for key in unheld} == UNHELD


def test_a_hint_holds_nothing(decide):
    cases = [case for case in CASES if case["how"] in ONLY_HINTS]
    assert set(decide(scene(cases, EXPIRED)).reasons.values()) == {"TTLExpired"}


@pytest.mark.parametrize("namespaces", [None, ("home",), ("other",)])
def test_every_field_stops_unused(unused, namespaces):
    cases = [case for case in CASES if case["how"] != "configmap-text"]
    junk = [manifest("Secret", f"junk-{place}", namespace=place) for place in ("home", "other")]
    found = unused([*scene(cases), *junk], scope=Scope(namespaces))
    found = {name for name in found if not name.startswith("user-")}
    assert found == {f"junk-{place}" for place in namespaces or ("home", "other")}


def other_operators(ttl):
    projects = yaml.safe_load(Path(__file__).with_name("more_uses.yaml").read_text())
    fields = [(project, *entry.split()) for project, entries in projects.items() for entry in entries]
    manifests = []
    for number, (_, kind, path, *form) in enumerate(fields):
        *parents, key = path.split(".")
        spec = {key: [f"t{number}"] if "[]" in form else f"t{number}"} | ({"key": "k"} if "+key" in form else {})
        for parent in reversed(parents):
            spec = {parent: spec}
        manifests += [manifest("Widget", f"user-{number}", spec=spec), manifest(kind, f"t{number}", ttl)]
    return fields, manifests


def test_every_field_of_the_other_operators_stops_unused(unused):
    assert unused(other_operators(None)[1]) == set()


def test_the_same_rules_hold_for_other_operators(decide):
    fields, manifests = other_operators(EXPIRED)
    reasons = decide(manifests).reasons
    unheld = {f"{field[0]} {field[2]}" for number, field in enumerate(fields) if reasons[f"t{number}"] != "InUse"}
    assert unheld == {  # These keys say nothing about what they name.
        "minio configuration.name",
        "minio users.name",
        "redis redisConfig.additionalRedisConfig",
        "redis redisSentinelConfig.additionalSentinelConfig",
        "volsync rclone.rcloneConfig",
        "volsync restic.repository",
        "volsync rsync.sshKeys",
    }
