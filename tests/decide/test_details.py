"""What a report tells a reviewer beyond the verdicts: owners, storage, and what holds up a Namespace."""

from tests.chart.support import Metrics
from tests.decide.test_conditional_ttl import conditional
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL, eventually

OWNER = "sweeper/owner"
GIB = 2**30


def claim(size):
    return objects.CLAIM | {"resources": {"requests": {"storage": size}}}


def bind(kube, **sizes):
    """This control plane has no controller that binds claims."""
    for name, size in sizes.items():
        kube.patch("PersistentVolumeClaim", name, {"status": {"phase": "Bound", "capacity": {"storage": size}}})


def field_of(result, name):
    return {item["name"]: item.get(name) for item in result.report["items"]}


def test_the_owner_is_the_objects_or_else_its_namespaces(kube, sweeper, everywhere):
    kube.label("Namespace", kube.namespace, {OWNER: "shop"})
    kube.create("ConfigMap", "inherits", EXPIRED)
    kube.create("ConfigMap", "labelled", "1h", {OWNER: "web"})
    kube.create("ConfigMap", "annotated", "1h", {OWNER: "web"}, {OWNER: "Web team"})
    for scope in (everywhere, (), (*everywhere, "-r", "configmaps")):
        owners = field_of(sweeper.plan(*scope), "owner")
        assert owners == {"inherits": "shop", "labelled": "web", "annotated": "Web team"}


def test_a_quiet_pass_learns_the_owners_from_the_list_that_it_makes_anyway(kube, sweeper, proxy, everywhere):
    kube.annotate("Namespace", kube.namespace, {OWNER: "shop"})
    kube.create("PersistentVolumeClaim", "young", "1h", spec=objects.CLAIM)
    assert field_of(sweeper.run(*everywhere), "owner") == {"young": "shop"}
    resources = [request.path.partition("?")[0] for request in proxy.requests]
    assert len(resources) == len(set(resources)) and not any(f"/{kube.namespace}" in it for it in resources)


def test_a_narrow_plan_with_nothing_due_names_the_namespaces_owner(kube, sweeper, everywhere):
    kube.annotate("Namespace", kube.namespace, {OWNER: "shop"})
    kube.create("ConfigMap", "young", "1h")
    for scope in ((), (*everywhere, "-r", "configmaps")):
        assert field_of(sweeper.run(*scope), "owner") == {"young": "shop"}


def test_storage_is_that_of_the_claims_that_go(plane, kube, sweeper, everywhere, tmp_path):
    owner = kube.create("ConfigMap", "owner", EXPIRED)
    kube.create("PersistentVolumeClaim", "dependent", spec=claim("1Gi"), metadata=objects.owned_by(owner))
    kube.create("PersistentVolumeClaim", "itself", EXPIRED, spec=claim("1Gi"))
    kube.create("PersistentVolumeClaim", "unbound", EXPIRED, spec=claim("1Ti"))
    kube.create("PersistentVolumeClaim", "target", spec=claim("4Gi"))
    conditional(kube, "teardown", objects.target("target", "PersistentVolumeClaim"))
    member = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "member"}, "spec": claim("8Gi")}
    labels = f"{TTL}={EXPIRED},test={kube.namespace}"
    objects.install_release(plane, tmp_path, kube.namespace, "web", "--labels", labels, manifests=[member])
    kube.create("PersistentVolumeClaim", "young", "1h", spec=claim("16Gi"))
    bind(kube, dependent="1Gi", itself="2Gi", target="4Gi", member="8Gi", young="16Gi")
    kube.create("Secret", "plain", EXPIRED)
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    sizes = {"owner": 1, "itself": 2, "target": 4, "teardown": 4, "sh.helm.release.v1.web.v1": 8, kube.namespace: 31}
    expected = {name: size * GIB for name, size in sizes.items()} | dict.fromkeys(["young", "plain", "unbound"])
    config = {"helmReleases": True}
    assert field_of(sweeper.plan(*everywhere, config=config), "storageBytes") == expected
    sweeper.run(*everywhere, "--metrics-file", "pass.prom", config=config)
    assert Metrics((tmp_path / "pass.prom").read_text())("deleted_storage_bytes") == 31 * GIB


def test_what_is_warned_about_has_its_storage_and_owner_before_and_after(kube, sweeper, sink):
    kube.annotate("Namespace", kube.namespace, {OWNER: "shop"})
    kube.create("PersistentVolumeClaim", "soon", "1h", spec=claim("3Gi"))
    bind(kube, soon="3Gi")
    config = {"warnBefore": "2h", "notify": [{"urlFromEnv": "HOOK", "format": "cloudevents"}]}
    for _ in range(2):
        item = sweeper.run(config=config, env={"HOOK": sink.url}).item("soon")
        assert (item["storageBytes"], item["owner"]) == (3 * GIB, "shop")
    assert len(sink.requests) == 1


def test_a_stuck_namespace_names_what_holds_it_up_and_is_measured(kube, sweeper, everywhere, tmp_path):
    kube.create("ConfigMap", "stuck", metadata={"finalizers": ["example.com/wait"]})
    kube.create("Lease", "lock", metadata={"finalizers": ["example.com/lock"]})
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    kube.delete("Namespace", kube.namespace)
    eventually(lambda: "leases" in str(kube.get("Namespace", kube.namespace)["status"]))
    item = sweeper.plan(*everywhere, "--at", "+2h", "--metrics-file", "pass.prom").item(kube.namespace)
    culprits = f"ConfigMap {kube.namespace}/stuck (example.com/wait), Lease {kube.namespace}/lock (example.com/lock)"
    assert f"held up by {culprits}" in item["message"]
    assert 7200 <= Metrics((tmp_path / "pass.prom").read_text())("oldest_terminating_seconds") < 9000


def test_what_is_unchecked_is_measured(kube, sweeper_with, tmp_path):
    kube.create("Lease", "old", EXPIRED)
    report = sweeper_with(("list get", "leases")).plan("--metrics-file", "pass.prom").report
    kinds = {it["resource"] for it in report["unchecked"]}
    assert Metrics((tmp_path / "pass.prom").read_text())("unchecked_resources") == len(kinds) > 0
