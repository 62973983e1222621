"""Helm has no more rights than the sweeper would have for the same object."""

import json

import pytest

from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.sweep.test_helm import (
    RELEASES,
    SECRETS,
    both_helms,
    helm,  # noqa: F401
    replace_helm,
)


@both_helms
@pytest.mark.usefixtures("helm")
def test_the_kubeconfigs_groups_lend_helm_no_rights_as_a_tenant(plane, kube, sweeper, proxy, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "web")
    kube.account("tenant", ("get list", "*"))
    conditional(kube, "preview", helm={"release": "web", "delete": True})
    user = {"token": plane.token, "as": "operator", "as-groups": ["sweepers"]}
    plane.write_kubeconfig(tmp_path / "kubeconfig", user, proxy.url, kube.namespace)
    item = sweeper.run(config={"conditionalTTL": {"serviceAccount": "tenant"}}, code=4).item("preview")
    assert item["state"] == "failed" and kube.alive("ConfigMap", "web-app")
    assert item["message"].startswith("Error: failed to delete release: web; configmaps ")
    assert ':tenant" cannot delete resource' in item["message"] and item["message"].endswith("(Forbidden)")


@pytest.fixture
def due_release(plane, kube, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "web", f"--labels={TTL}={EXPIRED}")


@pytest.mark.usefixtures("due_release")
def test_helm_impersonates_what_the_sweeper_does(plane, kube, sweeper, proxy, tmp_path):
    user = {"token": plane.token, "as": "operator", "as-groups": ["sweepers", "others"], "as-uid": "7"}
    plane.write_kubeconfig(tmp_path / "kubeconfig", user, proxy.url, kube.namespace)
    sweeper.run(*SECRETS, "--as=bob", config=RELEASES)
    ours, helms = proxy.requests[0].headers, proxy.seen("DELETE", "/configmaps/")[0].headers
    names = ("Authorization", "Impersonate-User", "Impersonate-Group", "Impersonate-Uid")
    assert [helms.getlist(name) for name in names] == [ours.getlist(name) for name in names]
    assert helms["Impersonate-User"] == "bob" and helms["User-Agent"].startswith("Helm/")


@pytest.mark.usefixtures("due_release")
def test_helm_gets_no_credentials(plane, sweeper, tmp_path):
    replace_helm(sweeper, f'cat "$KUBECONFIG" > "{tmp_path}/seen"; exit 1')
    sweeper.run(*SECRETS, config=RELEASES, code=4)
    seen = json.loads((tmp_path / "seen").read_text())
    assert seen["users"][0]["user"] == {} and seen["clusters"][0]["cluster"]["server"].startswith("http://127.0.0.1:")
