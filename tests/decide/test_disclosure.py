"""What a tenant can read names nothing outside their namespace. The report keeps the whole message."""

import json
from datetime import UTC, datetime
from functools import partial

import pytest
from msgspec.structs import replace

from sweeper.explain.events import _took_along
from sweeper.model import disclosure
from sweeper.model.report import Item, VolumeClaim
from sweeper.notify.delivery import _about_referenced
from sweeper.notify.formats.notifier import News
from sweeper.writes.events import _deleted_with
from tests.decide.test_guard_decisions import HELM, LATER, RECORD, STRICT, teardown
from tests.harness import objects
from tests.harness.deciding import manifest, release, revision
from tests.harness.kube import EXPIRED
from tests.harness.objects import KEEP

CLUSTER_SCOPED = {"conditionalTTL": {"allow": ["clusterScoped"]}}


def status_of(decisions):
    [edit] = [edit for edit in decisions.verdicts["preview"].edits if edit.status]
    ready = edit.status["conditions"][0]
    return ready["reason"], ready["message"]


def binding(namespace):
    subject = {"kind": "ServiceAccount", "name": "robot", "namespace": "shop"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    return manifest("RoleBinding", "holder", namespace=namespace, subjects=[subject], roleRef=role)


@pytest.mark.parametrize(
    ("holder", "config", "reason"),
    [
        ({"labels": KEEP}, {}, "Keep"),
        ({"metadata": LATER}, {}, "Keep"),
        ({}, {"protect": {"resources": ["leases"]}}, "Protected"),
        ({}, {"holds": [{"name": "freeze", "resource": "leases"}]}, "Hold"),
    ],
)
@pytest.mark.parametrize("namespace", ["shop", "other"])
def test_a_status_names_what_a_target_contains_only_in_its_own_namespace(decide, holder, config, reason, namespace):
    scene = [teardown(objects.target(namespace, "Namespace")), manifest("Namespace", namespace)]
    decisions = decide([*scene, manifest("Lease", "holder", namespace=namespace, **holder)], config | CLUSTER_SCOPED)
    assert f"{namespace}/holder" in decisions.message("preview")
    assert status_of(decisions) == (
        reason,
        decisions.message("preview") if namespace == "shop" else disclosure.WITHHELD,
    )


@pytest.mark.parametrize("namespace", ["shop", "other"])
def test_a_status_names_a_referrer_only_in_its_own_namespace(decide, namespace):
    scene = [teardown(objects.target("robot", "ServiceAccount")), manifest("ServiceAccount", "robot")]
    reference = {"from": "rolebindings", "target": "serviceaccounts", "refs": "object.subjects"}
    decisions = decide([*scene, binding(namespace)], STRICT | {"references": [reference]})
    assert f"{namespace}/holder" in decisions.message("preview")
    told = decisions.message("preview") if namespace == "shop" else disclosure.WITHHELD
    assert status_of(decisions) == ("InUse", told)


@pytest.mark.parametrize("namespace", ["shop", "other"])
def test_an_event_names_a_referrer_only_in_its_own_namespace(decide, namespace):
    config = {"references": [{"from": "rolebindings", "target": "serviceaccounts", "refs": "object.subjects"}]}
    decisions = decide([manifest("ServiceAccount", "robot", EXPIRED), binding(namespace)], config)
    [event] = _about_referenced([decisions.verdicts["robot"]])
    assert "holder" in decisions.message("robot") and ("holder" in event.message) == (namespace == "shop")


@pytest.mark.parametrize("flaw", ["kept by hand", "unannotated", "also kept", "named like a hook"])
def test_a_status_names_nothing_of_another_namespaces_release_that_flux_is_pointed_at(decide, flaw):
    secret = partial(manifest, "Secret", "hidden", namespace="other")
    kept = {"annotations": {"helm.sh/resource-policy": "keep"}}
    hook = {"events": ["pre-delete"], "manifest": json.dumps(secret())}
    stored = {
        "also kept": partial(revision, "app", 1, secret(), secret(metadata=kept)),
        "named like a hook": partial(revision, "app", 1, hooks=[hook]),
    }.get(flaw, partial(revision, "app", 1, secret()))
    flux = "helm.toolkit.fluxcd.io/v2"
    scene = [
        teardown(objects.target("app", "HelmRelease", api_version=flux)),
        manifest(f"{flux}/HelmRelease", "app", spec={"storageNamespace": "other"}),
        stored(namespace="other"),
        secret(metadata=kept if flaw == "kept by hand" else None),
    ]
    decisions = decide(scene)
    assert "other/hidden" in decisions.message("preview")
    assert status_of(decisions)[1] == disclosure.WITHHELD


def test_a_status_does_not_quote_a_failed_search(decide):
    scene = [teardown(objects.target("settings")), manifest("ConfigMap", "settings"), manifest("Lease", "any")]
    decisions = decide(scene, unreadable={"leases.coordination.k8s.io": "Failed"})
    assert status_of(decisions) == ("KeepUnknown", disclosure.WITHHELD)


def test_the_event_of_a_deletion_does_not_name_a_dependent_elsewhere_but_explain_finds_it(decide):
    role = manifest("ClusterRole", "reader", namespace=None)
    claim = manifest("PersistentVolumeClaim", "hidden", namespace="other", owners=[role])
    bystander = manifest("PersistentVolumeClaim", "bystander", namespace="other")
    decisions = decide([*release("app", role, manifest("ConfigMap", "settings")), claim, bystander], HELM)
    annotations = _deleted_with(decisions.verdicts[RECORD].removal)["annotations"]
    assert "/ConfigMap/shop/settings" in str(annotations) and "hidden" not in str(annotations)
    event = replace(decisions.object(role), annotations=annotations)
    assert [_took_along(event, decisions.object(body)) for body in (claim, bystander)] == [True, False]


def test_a_teams_notices_leave_out_what_can_name_another_namespace():
    claims = VolumeClaim("other", "hidden", 1), VolumeClaim("shop", "data", 1)
    item = Item("v1", "Secret", "shop", "a", "1", "label", "1h", None, "deleted", "TTLExpired", "hidden", claims=claims)
    failed = [item.with_state("failed", "BackupFailed", "on hidden"), item.with_state("failed", "DeleteFailed", "500")]
    news = News("", datetime.now(UTC), deleted=[item], failed=failed, refused=["9 are due in hidden"]).for_a_team()
    assert "hidden" not in repr(news)
    assert (news.deleted[0].claims, news.failed[1].message) == (claims[1:], "500")
