"""Hints, which stop `unused` and hold nothing, and `unused` for Namespaces."""

import copy
from functools import partial

import pytest
import yaml

from sweeper.decide.usage.evidence import hints_for
from sweeper.model.scope import Scope
from tests.decide.usage.conftest import UNUSED
from tests.harness import objects
from tests.harness.deciding import manifest
from tests.harness.kube import EXPIRED, TTL

RBAC = "rbac.authorization.k8s.io/v1"
SECRET = manifest("Secret", "x")
SCOPES = pytest.mark.parametrize("scope", [Scope(), Scope(("shop",))], ids=["-A", "-n"])


def deployment(pod="{}", namespace="shop", template=None):
    spec = objects.workload(yaml.safe_load(pod) or objects.pod())
    spec["template"]["metadata"] |= template or {}
    return manifest("Deployment", "operator", namespace=namespace, spec=spec)


def annotated(kind, name, annotations, **details):
    return manifest(kind, name, metadata={"annotations": annotations}, **details)


def granted(rule, role="Role", binding="RoleBinding", subject="{kind: ServiceAccount, name: default, namespace: shop}"):
    return [
        manifest(f"{RBAC}/{role}", "r", rules=[{"apiGroups": [""]} | yaml.safe_load(rule)]),
        manifest(f"{RBAC}/{binding}", "b", roleRef={"kind": role, "name": "r"}, subjects=[yaml.safe_load(subject)]),
    ]


READ = "{verbs: [get], resources: [secrets]}"
HINTS = {
    "inside a URI": (SECRET, manifest("Widget", "w", spec={"url": "vault://store/x?key=a"})),
    "as a parameter's name": (SECRET, manifest("Widget", "w", spec={"mounts": [{"name": "x", "value": "/etc"}]})),
    "outside the spec": (SECRET, manifest("Widget", "w", configuration={"list": "w,x"})),
    "in Helm values as text": (SECRET, manifest("Widget", "w", spec={"values": "auth:\n  existingSecret: x\n"})),
    "in a finished run": (SECRET, manifest("Widget", "w", spec={"secret": "x"}, status={"finishedAt": "2025"})),
    "in an init container": (SECRET, deployment("{initContainers: [{args: [wait-for, x]}]}")),
    "in a list of a flag": (SECRET, deployment("{containers: [{args: ['--load=w,x']}]}")),
    "in a template's annotation": (SECRET, deployment(template={"annotations": {"example.com/inject": "x"}})),
    "in a flag elsewhere": (SECRET, deployment("{containers: [{args: [--default-ssl-certificate=shop/x]}]}", "far")),
    "in two flags elsewhere": (
        SECRET,
        deployment("{containers: [{args: [--secret-name=x, --secret-namespace=shop]}]}", "far"),
    ),
    "in an Ingress elsewhere": (SECRET, annotated("Ingress", "i", {"a.io/auth-secret": "shop/x"}, namespace="far")),
    "in a custom resource elsewhere": (SECRET, manifest("Widget", "w", namespace="far", spec={"use": "shop/x"})),
    "by a label in a variable": (
        manifest("ConfigMap", "x", labels={"team.io/rules": "1"}),
        deployment("{containers: [{env: [{name: LABEL, value: team.io/rules}]}]}", "far"),
    ),
    "by a selector in a flag": (
        manifest("ConfigMap", "x", labels={"role": "rules"}),
        deployment("{containers: [{args: ['--label-selector=role=rules']}]}"),
    ),
    "a reader": (SECRET, deployment(), *granted(READ)),
    "a reader of everything": (SECRET, deployment(), *granted("{verbs: ['*'], resources: ['*'], apiGroups: ['*']}")),
    "a reader by a ClusterRole": (SECRET, deployment(), *granted(READ, "ClusterRole")),
    "a reader of the cluster": (SECRET, deployment(), *granted(READ, "ClusterRole", "ClusterRoleBinding")),
    "a reader by its group": (
        SECRET,
        deployment(),
        *granted(READ, subject="{kind: Group, name: 'system:serviceaccounts:shop'}"),
    ),
    "a creator of workloads": (
        manifest("ServiceAccount", "x"),
        deployment(),
        *granted("{verbs: [create], resources: [jobs], apiGroups: [batch]}"),
    ),
}
NO_HINTS = {
    "a longer name": [manifest("Widget", "w", spec={"secret": "x-2", "other": "x.y"})],
    "metadata and status": [manifest("Widget", "x", labels={"app": "x"}, status={"secret": "x"})],
    "a report": [manifest("wgpolicyk8s.io/v1alpha2/PolicyReport", "r", results=[{"resources": [{"name": "x"}]}])],
    "a bare name elsewhere": [deployment("{containers: [{args: [--secret=x]}]}", "far")],
    "a Pod elsewhere": [manifest("Pod", "p", namespace="far", spec={"containers": [{"args": ["--secret=shop/x"]}]})],
    "the sweeper's own mark": [annotated("Ingress", "i", {"sweeper/rule": "x"})],
    "a right without a workload": granted(READ),
    "a right of people": [deployment(), *granted(READ, subject="{kind: Group, name: developers}")],
    "a right to another kind": [deployment(), *granted("{verbs: [get], resources: [configmaps]}")],
    "a right to write": [deployment(), *granted("{verbs: [create], resources: [secrets]}")],
    "a right to other names": [deployment(), *granted("{verbs: [get], resources: [secrets], resourceNames: [y]}")],
    "a finished reader": [manifest("Pod", "p", spec=objects.pod(), status={"phase": "Succeeded"}), *granted(READ)],
    "a reader elsewhere": [
        deployment(namespace="far"),
        *granted(READ, "ClusterRole", "ClusterRoleBinding", "{kind: ServiceAccount, name: default, namespace: far}"),
    ],
}


@SCOPES
@pytest.mark.parametrize("case", HINTS)
def test_a_hint_stops_unused(unused, case, scope):
    assert unused(HINTS[case][:1], scope=scope) == {"x"}
    assert unused(HINTS[case], scope=scope) == set()


@pytest.mark.parametrize("case", HINTS)
def test_a_hint_is_explained_and_does_not_hold_an_expired_object(decide, case):
    subject, *others = copy.deepcopy(HINTS[case])
    subject["metadata"]["labels"][TTL] = EXPIRED
    decided = decide([subject, *others])
    assert decided.reasons == {"x": "TTLExpired"}
    [hint] = decided.settle(partial(hints_for, decided.object(subject)))
    assert f"{others[0]['kind']} {others[0]['metadata']['namespace']}/{others[0]['metadata']['name']}" in hint


@pytest.mark.parametrize("case", NO_HINTS)
def test_these_are_no_hints(unused, case):
    assert unused([SECRET, *NO_HINTS[case]]) == {"x"}


def test_a_well_known_loader_finds_its_objects_by_a_label_or_annotation(unused):
    scene = [
        manifest("ConfigMap", "dashboard", labels={"grafana_dashboard": "1"}),
        manifest("Secret", "repository", labels={"argocd.argoproj.io/secret-type": "repository"}),
        annotated("Secret", "source", {"reflector.v1.k8s.emberstack.com/reflection-allowed": "true"}),
        manifest("ConfigMap", "junk", labels={"role": "old"}),
        deployment("{containers: [{args: ['--selector=role=old']}]}", "sweeper"),
        deployment("{containers: [{args: ['--label-selector=role=rules', '--labels-allowlist=pods=[a,role,b]']}]}"),
    ]
    assert unused(scene) == {"junk"}


def test_a_pass_does_not_find_its_own_config_unused(unused):
    scene = [manifest("ConfigMap", name) for name in ("policy", "junk")]
    assert unused(scene, config_map=("shop", "policy")) == {"junk"}


def test_unreadable_rbac_is_unchecked(decide):
    decided = decide(
        [SECRET, deployment()], {"rules": [UNUSED]}, {"clusterroles.rbac.authorization.k8s.io": "Forbidden"}
    )
    assert decided.reasons == {"x": "NotExpired"}
    assert decided.unchecked == {("clusterroles.rbac.authorization.k8s.io", "hints")}


def test_under_n_the_search_in_other_namespaces_may_be_refused(decide):
    def refused(query):
        return "Forbidden" if query.namespace is None and query.resource.namespaced else None

    scene = [SECRET, manifest("Secret", "named"), manifest("Widget", "w", spec={"use": "named"})]
    decided = decide(scene, {"rules": [UNUSED]}, refused, scope=Scope(("shop",)))
    assert decided.reasons == {"x": "NotExpired"}
    assert {("deployments.apps", "hints"), ("widgets.example.com", "hints")} <= decided.unchecked


def test_a_kind_that_is_refused_cluster_wide_is_read_in_the_objects_namespace(decide):
    def refused(query):
        return "Forbidden" if query.namespace is None and query.resource.kind in ("Pod", "Widget") else None

    scene = [manifest("ConfigMap", name) for name in ("mounted", "named", "junk")]
    scene += [manifest("Pod", "p", spec=objects.mounting("mounted")), manifest("Widget", "w", spec={"use": "named"})]
    assert decide(scene, {"rules": [UNUSED | {"resources": ["cm"]}]}, refused).reasons == {"junk": "NotExpired"}


@SCOPES
@pytest.mark.parametrize("failure", ["Forbidden", "Failed"])
@pytest.mark.parametrize("kind", ["widgets.example.com", "persistentvolumes", "pods"])
def test_a_kind_that_may_name_it_must_be_readable(decide, kind, failure, scope):
    decided = decide([SECRET, manifest("Widget", "w")], {"rules": [UNUSED]}, {kind: failure}, scope=scope)
    assert decided.reasons == {"x": "RuleError"}


def test_the_lookups_of_workloads_and_custom_kinds_do_not_grow_with_the_namespaces(decide):
    everything = {"name": "empty", "resource": "ns", "ttl": "1d", "related": [{"name": "all", "resource": "*"}]}

    def lookups(count):
        scene = [manifest("Widget", "w"), manifest("cert-manager.io/v1/Certificate", "c")]
        for name in (f"n{number}" for number in range(count)):
            scene += [manifest("Namespace", name), manifest("Secret", "x", namespace=name)]
        decided = decide(scene, {"rules": [everything | {"when": "size(all) == 0"}, UNUSED]})
        assert len(decided.reasons) == count + 1
        return sum(query.resource.kind in ("Widget", "Certificate", "Pod", "Job") for query in decided.requests)

    assert lookups(24) == lookups(8)


NAMESPACE = manifest("Namespace", "shop")


def test_a_namespace_with_only_junk_and_what_kubernetes_made_is_unused(unused):
    inside = [
        manifest("ConfigMap", "kube-root-ca.crt"),
        manifest("ServiceAccount", "default"),
        manifest("Service", "web", spec={"selector": {"app": "web"}}),
        manifest("RoleBinding", "people"),
        manifest("wgpolicyk8s.io/v1alpha2/PolicyReport", "report"),
        manifest("Widget", "w", namespace="far", spec={"environment": "shop"}),
        SECRET,
    ]
    assert unused([NAMESPACE, *inside]) == {"shop", "x"}


@pytest.mark.parametrize(
    "scene",
    [
        [deployment()],
        [manifest("PersistentVolumeClaim", "data")],
        [manifest("ServiceAccount", "robot")],
        [manifest("Widget", "w")],
        [manifest("Service", "database", spec={"type": "ExternalName"})],
        [manifest("Secret", "sh.helm.release.v1.web.v1")],
        [annotated("RoleBinding", "member", {"meta.helm.sh/release-name": "web"})],
        [annotated("Secret", "source", {"reflector.v1.k8s.emberstack.com/reflection-allowed": "true"})],
        HINTS["in a flag elsewhere"],
    ],
    ids=lambda scene: f"{scene[0]['kind']}-{scene[0]['metadata']['name']}",
)
def test_a_namespace_is_in_use_through_what_is_in_it(unused, scene):
    assert "shop" not in unused([NAMESPACE, *scene])


def test_a_namespace_whose_contents_cannot_be_read_is_not_unused(decide):
    assert decide([NAMESPACE], {"rules": [UNUSED]}, {"jobs.batch": "Forbidden"}).reasons == {"shop": "RuleError"}
