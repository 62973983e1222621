"""A custom kind whose preferred version lacks some of the stored fields."""

import json

import pytest

from sweeper.kube.crd_versions import hides_stored_fields
from tests.harness.kube import EXPIRED
from tests.harness.servers import refuse

TEXT, ANYTHING = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def having(**fields):
    return {"type": "object", "properties": fields}


def crd(stored, preferred, **spec):
    versions = [
        {"name": name, "served": True, "storage": name != "v1", "schema": {"openAPIV3Schema": having(spec=schema)}}
        for name, schema in (("v1", preferred), ("v2beta1", stored))
    ]
    names = {"group": "pruned.example.com", "scope": "Namespaced", "names": {"kind": "Store", "plural": "stores"}}
    return {"metadata": {"name": "stores.pruned.example.com"}, "spec": names | {"versions": versions} | spec}


@pytest.mark.parametrize(
    ("stored", "preferred", "hides"),
    [
        (having(a=TEXT), having(a=TEXT | {"description": "other words"}), False),
        (having(a=TEXT), having(a=TEXT, b=TEXT), False),
        (having(a=TEXT), ANYTHING, False),
        (having(a=TEXT, b=TEXT), having(a=TEXT), True),
        (ANYTHING, having(a=TEXT), True),
        ({"items": having(a=TEXT, b=TEXT)}, {"items": having(a=TEXT)}, True),
        ({"additionalProperties": having(a=TEXT)}, {"additionalProperties": having()}, True),
    ],
)
def test_when_a_version_hides_fields(stored, preferred, hides):
    assert hides_stored_fields(crd(stored, preferred), "v1") == hides


def test_a_conversion_webhook_is_trusted_to_keep_them():
    assert not hides_stored_fields(crd(ANYTHING, having(), conversion={"strategy": "Webhook"}), "v1")


def test_such_a_field_is_saved_holds_what_it_names_and_outlasts_a_patch(kube, sweeper, proxy, tmp_path):
    kube.install(definition := crd(having(secretName=TEXT), having()))
    stores = f"/apis/pruned.example.com/v2beta1/namespaces/{kube.namespace}/stores"
    for name, ttl in (("live", "2999-01-01"), ("old", EXPIRED)):
        metadata = {"name": name, "labels": {"cleanup.kyverno.io/ttl": ttl}}
        body = {"apiVersion": "pruned.example.com/v2beta1", "kind": "Store", "metadata": metadata}
        kube.call("POST", stores, body | {"spec": {"secretName": name}})
    kube.create("Secret", "live", EXPIRED)
    proxy.on("GET", "/customresourcedefinitions/stores", refuse(403), 1)  # A tenant may not read CRDs.
    sweeper("extend", "store/live", "1d")
    sweeper("extend", "store/live", "1d")
    assert sweeper.run("--backup-dir", tmp_path / "saved").item("live", "Secret")["reason"] == "InUse"
    [backup] = (tmp_path / "saved").rglob("store.*.json")
    assert json.loads(backup.read_text())["items"][0]["spec"] == {"secretName": "old"}
    kube.undefine(definition["metadata"]["name"])
