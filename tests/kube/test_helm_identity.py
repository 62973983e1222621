"""Helm has no more rights than the sweeper would have for the same object."""

import pytest

from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.sweep.test_helm import (
    both_helms,
    helm,  # noqa: F401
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
