"""What real Helm would delete, and what the sweeper makes of it."""

import gzip
import json
from base64 import b64decode, b64encode

from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.sweep.test_helm import both_helms, manifest, release
from tests.sweep.test_helm_history import HELM, SECRETS, helm  # noqa: F401

DUE = f"--labels={TTL}={EXPIRED}"
CLAIM = manifest("PersistentVolumeClaim", "data", spec=objects.CLAIM)


@both_helms
def test_a_release_is_held_if_helm_would_delete_what_is_not_its_own(kube, sweeper, helm):  # noqa: F811
    helm.upgrade("site", DUE)
    # As Flux stores a release that has a targetNamespace.
    packed = kube.get("Secret", record := "sh.helm.release.v1.site.v1")["data"]["release"]
    stored = json.loads(gzip.decompress(b64decode(b64decode(packed)))) | {"namespace": "web"}
    packed = b64encode(b64encode(gzip.compress(json.dumps(stored).encode()))).decode()
    kube.patch("Secret", record, {"data": {"release": packed}})

    helm.upgrade("db", DUE, manifests=[CLAIM])
    kube.annotate("PersistentVolumeClaim", "data", {"helm.sh/resource-policy": "keep"})

    helm.upgrade("replaced", DUE)
    kube.delete("ConfigMap", "replaced")
    kube.create("ConfigMap", "replaced")

    kube.create("ConfigMap", "precious")
    helm.upgrade("hooked", DUE, manifests=[manifest("ConfigMap", "precious", {"helm.sh/hook": "pre-delete"})])

    result = sweeper.run(*SECRETS, config=HELM)
    causes = {
        "site": "installed in the namespace web",
        "db": "resource-policy: keep",
        "replaced": "lacks the annotations",
    }
    for name, cause in (causes | {"hooked": "which is not that hook"}).items():
        state, _, message = release(result, name)
        assert state == "held" and cause in message
    assert kube.names("ConfigMap") == ["precious", "replaced", "site"] and kube.alive("PersistentVolumeClaim", "data")


def test_a_tenants_hook_deletes_nothing_in_another_namespace(kube, sweeper, helm):  # noqa: F811
    prod = kube.within(f"{kube.namespace}-prod")
    kube.create("Namespace", prod.namespace)
    prod.create("ConfigMap", "settings")
    hook = manifest("ConfigMap", "settings", {"helm.sh/hook": "pre-delete"})
    hook["metadata"]["namespace"] = prod.namespace
    helm.upgrade("app", manifests=[hook])
    conditional(kube, "preview", helm={"release": "app", "delete": True})
    assert sweeper.run().verdict("preview") == ("held", "HelmUnsafe") and prod.alive("ConfigMap", "settings")


def test_a_version_that_is_no_longer_served_holds_the_release(kube, sweeper, helm):  # noqa: F811
    group = f"{kube.namespace}.example.com"
    kube.define("Relic", group)
    helm.upgrade("app", DUE, manifests=[manifest("Relic", "old", api_version=f"{group}/v1")])
    [first] = kube.get("CustomResourceDefinition", crd := f"relics.{group}")["spec"]["versions"]
    versions = [first | {"served": False, "storage": False}, first | {"name": "v2"}]
    kube.patch("CustomResourceDefinition", crd, {"spec": {"versions": versions}})
    try:
        eventually(lambda: release(sweeper.plan(*SECRETS, config=HELM), "app")[:2] == ("held", "HelmUnsafe"))
        assert "helm mapkubeapis app" in release(sweeper.run(*SECRETS, config=HELM), "app")[2]
    finally:
        kube.undefine(crd)


def test_what_a_failed_upgrade_dropped_is_named(kube, sweeper, helm):  # noqa: F811
    helm.upgrade("app", DUE, manifests=[CLAIM])
    refused = manifest("ConfigMap", "Not_A_Name")
    assert helm.upgrade("app", manifests=[refused], check=False).returncode
    left = f"it leaves behind PersistentVolumeClaim {kube.namespace}/data"
    assert release(sweeper.run(*SECRETS, config=HELM), "app") == ("deleted", "TTLExpired", left)
    assert kube.alive("PersistentVolumeClaim", "data")


def test_scan_does_not_list_a_live_release_whose_rollback_failed(kube, sweeper, helm):  # noqa: F811
    def frozen(value):
        return [manifest("ConfigMap", "app", data={"value": value}, immutable=value == "new")]

    for value in ("old", "new"):
        helm.upgrade("app", manifests=frozen(value))
    assert helm("rollback", "app", "1", check=False).returncode
    assert helm.upgrade("broken", manifests=[manifest("ConfigMap", "Not_A_Name")], check=False).returncode
    items = sweeper("scan", "--older-than=0s", "-o", "json").report["items"]
    assert [item["release"] for item in items if item["check"] == "failed-releases"] == ["broken"]


def test_a_teardown_leaves_the_records_that_its_target_matches_to_helm(kube, sweeper, helm):  # noqa: F811
    for name in ("own", "other"):
        helm.upgrade(name, "--labels=pr=7")
    kube.create("Secret", "password", labels={"pr": "7"})
    secrets = objects.target("secrets", "Secret", labels={"pr": "7"})
    conditional(kube, "preview", secrets, helm={"release": "own", "delete": True})
    assert sweeper.run().verdict("preview") == ("held", "HelmRecord") and len(kube.names("Secret")) == 3
    helm("uninstall", "other")
    assert sweeper.run().item("preview")["state"] == "deleted"
    assert not kube.names("Secret") and not kube.names("ConfigMap")
