"""Real Helm deletes no more than the plan showed, whatever it finds in a release's records."""

import json
import math
import shlex
import time
from base64 import b64encode
from pathlib import Path

import pytest

from tests.harness import binaries
from tests.harness.deciding import revision
from tests.harness.kube import EXPIRED, TTL
from tests.harness.servers import before, refuse
from tests.sweep.test_helm import both_helms, manifest, release, replace_helm, verdicts
from tests.sweep.test_helm_history import HELM, SECRETS, helm  # noqa: F401

DUE = f"--labels={TTL}={EXPIRED}"


def forge(kube, name, number=1, **fields):
    """Stores a due record with these fields, as a tenant who may create Secrets can."""
    record = revision(name, number, ttl=EXPIRED, namespace=kube.namespace)
    info = {"first_deployed": "2019-01-01T00:00:00Z", "status": "deployed"}
    stored = {"name": name, "version": number, "namespace": kube.namespace, "chart": {"metadata": {}}, "info": info}
    record["data"]["release"] = b64encode(b64encode(json.dumps(stored | fields).encode())).decode()
    del record["metadata"]["uid"]
    kube.call("POST", kube.path("Secret"), record)


@pytest.fixture
def prod(kube):
    other = kube.within(f"{kube.namespace}-prod")
    kube.create("Namespace", other.namespace)
    other.create("ConfigMap", "settings")
    return other


@both_helms
@pytest.mark.usefixtures("helm")
def test_what_only_helm_finds_in_a_record_is_not_touched(kube, sweeper, prod):
    def config_map(metadata):
        return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{{metadata}}}"

    victim = config_map(f"name: settings, namespace: {prod.namespace}")
    # Go matches a JSON key in any case, and lets a YAML merge override an earlier key.
    forge(kube, "case", Manifest=victim)
    forge(kube, "merge", manifest=config_map(f"name: settings, namespace: x, <<: {{namespace: {prod.namespace}}}"))
    forge(kube, "hook", Hooks=[{"events": ["pre-delete"], "manifest": victim}])
    planted = config_map(f"name: planted, namespace: {prod.namespace}")
    forge(kube, "plant", Hooks=[{"events": ["pre-delete"], "delete_policies": ["hook-failed"], "manifest": planted}])
    result = sweeper.run(*SECRETS, config=HELM, code=4)
    for name in ("case", "merge", "hook", "plant"):
        state, reason, message = release(result, name)
        assert (state, reason) == ("failed", "HelmUnsafe") and f"configmaps {prod.namespace}/" in message
    assert prod.names("ConfigMap") == ["settings"]


@both_helms
@pytest.mark.usefixtures("helm")
def test_helm_binds_only_a_role_of_the_hooks_whatever_it_finds_in_the_record(plane, kube, sweeper):
    def hooks(name, role_kind, role):
        rbac, subjects = "rbac.authorization.k8s.io", [{"kind": "ServiceAccount", "name": "default"}]
        rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}]
        reference = {"apiGroup": rbac, "kind": role_kind, "name": role}
        bodies = (
            manifest("Role", name, api_version=f"{rbac}/v1", rules=rules),
            manifest("RoleBinding", name, api_version=f"{rbac}/v1", roleRef=reference, subjects=subjects),
        )
        return [{"events": ["pre-delete"], "manifest": json.dumps(body)} for body in bodies]

    # The proxy cannot pass on the watch with which Helm 4 waits for a hook.
    plane.write_kubeconfig(Path(sweeper.environment["KUBECONFIG"]), namespace=kube.namespace)
    forge(kube, "ordinary", hooks=hooks("ordinary", "Role", "ordinary"))
    # Go reads the second key over the first, so only the relay sees this binding.
    forge(kube, "sly", hooks=hooks("sly", "Role", "sly"), Hooks=hooks("sly", "ClusterRole", "cluster-admin"))
    result = sweeper.run(*SECRETS, config=HELM, code=4)
    assert release(result, "ordinary")[0] == "deleted" and "ClusterRole cluster-admin" in release(result, "sly")[2]
    assert kube.names("RoleBinding") == ["ordinary"]


def test_a_record_that_helm_cannot_decode_does_not_hand_the_uninstall_to_an_older_one(kube, sweeper):
    victim = json.dumps(kube.create("ConfigMap", "victim"))
    for status in ("deployed", "uninstalled"):
        forge(kube, status, manifest=victim, info={"first_deployed": "2019-01-01T00:00:00Z", "status": status})
        forge(kube, status, 2, chart=5)
    assert verdicts(sweeper.run(*SECRETS, config=HELM, code=4)) == [("failed", "HelmUnsafe")] * 2
    assert kube.alive("ConfigMap", "victim")


def test_a_release_that_is_kept_as_helm_starts_is_left_whole(kube, sweeper, helm):  # noqa: F811
    helm.upgrade("app", DUE)
    keep = f"kubectl --kubeconfig={sweeper.environment['KUBECONFIG']} label secret --all sweeper/keep=true"
    replace_helm(sweeper, f'{keep}\nexec "{binaries.find("helm")}" "$@"')
    state, _, message = release(sweeper.run(*SECRETS, config=HELM, code=4), "app")
    assert state == "failed" and "changed after the plan" in message and kube.alive("ConfigMap", "app")


@pytest.mark.parametrize("existed", [True, False])
def test_an_object_that_takes_a_members_name_during_the_uninstall_stays(kube, sweeper, proxy, helm, existed):  # noqa: F811
    def put_a_stranger_there():
        if existed:
            kube.delete("ConfigMap", "app")
        kube.create("ConfigMap", "app")

    helm.upgrade("app", DUE)
    if not existed:
        kube.delete("ConfigMap", "app")
    proxy.on("DELETE", "/configmaps/app", before(put_a_stranger_there))
    assert release(sweeper.run(*SECRETS, config=HELM, code=4), "app")[:2] == ("failed", "HelmUnsafe")
    assert kube.alive("ConfigMap", "app") and kube.names("Secret")


def test_a_member_that_is_gone_already_stops_nothing(kube, sweeper, helm):  # noqa: F811
    helm.upgrade("app", DUE, manifests=[manifest("ConfigMap", name) for name in ("gone", "there")])
    kube.delete("ConfigMap", "gone")
    assert release(sweeper.run(*SECRETS, config=HELM), "app")[0] == "deleted" and not kube.names("ConfigMap")


def test_another_program_cannot_use_the_relay(kube, sweeper, helm):  # noqa: F811
    helm.upgrade("app", DUE)
    address = """$(grep -o 'http://[0-9.:]*' "$KUBECONFIG")"""
    replace_helm(sweeper, f"kubectl --server={address} get --raw /api/v1/secrets")
    assert "only for the sweeper's own Helm" in release(sweeper.run(*SECRETS, config=HELM, code=4), "app")[2]


def test_an_uninstall_that_fails_half_way_without_a_trace_in_its_record_is_undone_whole(kube, sweeper, proxy, helm):  # noqa: F811
    def config_map(name):
        return manifest("ConfigMap", name, data={"value": "old"})

    helm.upgrade("app", DUE, manifests=[config_map("first"), config_map("stuck")])
    proxy.on("PUT", "/secrets/", refuse(403), times=math.inf)  # as under the chart's default role
    proxy.on("DELETE", "/configmaps/stuck", refuse(403))
    sweeper.run(*SECRETS, "--backup-dir=saved", config=HELM, code=4)
    assert kube.names("ConfigMap") == ["stuck"] and len(sweeper("history", "saved", "-o", "json").report["items"]) == 1
    kube.patch("ConfigMap", "stuck", {"data": {"value": "new"}})
    time.sleep(1)  # Backups are ordered by the second.
    sweeper.run(*SECRETS, "--backup-dir=saved", config=HELM)
    [item] = sweeper("history", "saved", "-o", "json").report["items"]
    sweeper(*shlex.split(item["restore"])[1:])
    assert [kube.get("ConfigMap", name)["data"]["value"] for name in ("first", "stuck")] == ["old", "new"]
