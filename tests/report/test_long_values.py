"""A small manifest that repeats a huge value by an alias gives a small report, wherever the value stands."""

import copy
import json

import pytest
from click.testing import CliRunner

from sweeper.cli.commands import sweeper
from tests.harness.kube import EXPIRED, TTL

LONG = "x" * 50_000
COPIES = 20
TIME = "2020-01-01T00:00:00Z"
OWNER = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": True}
TARGET = {"name": "t", "delete": True, "includeWhenEvaluating": True}
CONFIG = {
    "helmReleases": True,
    "compat": ["kube-janitor"],
    "backfill": [{"resource": "services", "labels": {"copy": "object.spec.type"}}],
}


def manifest(kind, api_version="v1", labels=None, metadata=None, **fields):
    metadata = {"name": "NAME", "namespace": "shop", "labels": labels or {TTL: EXPIRED}} | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def conditional(**reference):
    target = TARGET | {"reference": {"apiVersion": "v1", "kind": "ConfigMap", **reference}}
    spec = {"ttl": "0s", "targets": [target], "conditions": ["true"], "retry": {"period": "1h"}}
    spec |= {"helm": {"release": "web", "delete": False}, "cloudEventSink": "http://127.0.0.1:1"}
    return manifest("ConditionalTTL", "cleaner.vtex.io/v1alpha1", {"a": "b"}, spec=spec)


MANIFESTS = {
    "plain": manifest("ConfigMap", metadata={"uid": "2", "ownerReferences": [OWNER]}),
    "annotated": manifest(
        "ConfigMap",
        metadata={
            "annotations": {
                "sweeper/owner": "shop",
                "sweeper/keep-until": TIME,
                "cleanup.kyverno.io/propagation-policy": "Orphan",
            }
        },
    ),
    "janitor": manifest("Secret", labels={"a": "b"}, metadata={"annotations": {"janitor/ttl": "1h"}}),
    "terminating": manifest(
        "Namespace",
        metadata={"deletionTimestamp": TIME, "finalizers": ["example.com/wait"]},
        status={"conditions": [{"status": "True", "message": "stuck"}]},
    ),
    "release": manifest(
        "Secret", labels={TTL: EXPIRED, "owner": "helm", "name": "NAME", "status": "deployed", "version": "1"}
    ),
    "backfilled": manifest("Service", spec={"type": "ClusterIP"}),
    "claim": manifest("PersistentVolumeClaim", spec={"resources": {"requests": {"storage": "1Gi"}}}),
    "template": manifest("Deployment", "apps/v1", spec={"template": {"metadata": {"labels": {TTL: "1h"}}}}),
    "by name": conditional(name="app"),
    "by label": conditional(labelSelector={"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}),
}


def variants(value):
    """Copies of the value, each with one text or key replaced by "ALIAS"."""
    if isinstance(value, str):
        yield "ALIAS"
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for variant in variants(value[key]):
            (changed := copy.copy(value))[key] = variant
            yield changed
    if isinstance(value, dict):
        yield value | {"ALIAS": "a"}


def aliasing(body, long=LONG, copies=COPIES):
    line = json.dumps(body).replace('"ALIAS"', "*long ")
    return f"kind: List\nlong: &long {long}\nitems:\n" + "".join(
        f"- {line.replace('NAME', f'n{number}')}\n" for number in range(copies)
    )


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handlers
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))

    def run(text):
        (tmp_path / "all.yaml").write_text(text)
        flags = ["-f", tmp_path / "all.yaml", "--config", tmp_path / "config.json", "--evaluate", "-o", "json"]
        result = CliRunner().invoke(sweeper, ["plan", *map(str, flags)])
        return result.output + str(result.exception)

    return run


@pytest.mark.parametrize("name", MANIFESTS)
def test_no_field_reaches_the_output_whole(plan, name):
    assert '"n19"' in plan(aliasing(MANIFESTS[name]))
    for variant in variants(MANIFESTS[name]):
        output = plan(aliasing(variant))
        assert LONG[:2001] not in output and "did not foresee" not in output, variant


def test_a_long_ttl_is_clipped_rather_than_refused(offline):
    text = aliasing(manifest("ConfigMap", labels={TTL: "ALIAS"}), "x" * 100_000, 2000)
    result = offline.plan("-f", "-", stdin=text, code=4)
    assert result.report["summary"]["invalid"] == 2000 and len(result.out) < 2_000_000


def test_a_long_name_is_refused_by_its_field(offline):
    text = aliasing(manifest("ConfigMap", metadata={"namespace": "ALIAS"}))
    assert "<stdin>:4: its metadata.namespace has 50,000 characters" in offline.plan("-f", "-", stdin=text, code=2).err


def test_an_object_that_is_repeated_does_not_flood_the_log(offline):
    text = f"kind: List\nitems: [&a {json.dumps(manifest('ConfigMap'))}{', *a' * 5000}]"
    *shown, last = offline.plan("-f", "-", stdin=text).err.splitlines()
    assert len(shown) == 50 and "and 4950 more" in last
