"""An object stays with a deployer that is kept or extended, or from which it got its TTL."""

import json
import random

import pytest

from sweeper.backups.restore.decide.bodies import restorable
from sweeper.model import keys, record_labels
from sweeper.model.helm import RECORDS
from tests.decide.test_gitops import application
from tests.decide.test_guard_decisions import DUE, HELM
from tests.decide.test_uninstall import INSTANCE, config_map, of_release
from tests.harness import objects
from tests.harness.deciding import manifest, own, revision
from tests.harness.kube import EXPIRED, TTL

EXTENDED = {keys.EXTENDED: "2999-01-01"}
DATABASE = manifest("StatefulSet", "db", spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}}]})


def member(**fields):
    return config_map(annotations=of_release("app"), **{"ttl": EXPIRED} | fields)


def history(*ttls, labels=None):
    """A release with a revision for each TTL. The first has `labels`."""
    *earlier, newest = enumerate(ttls, 1)
    records = [revision("app", number, member(), ttl=ttl, status="superseded") for number, ttl in earlier]
    records.append(revision("app", newest[0], member(), ttl=newest[1]))
    records[0]["metadata"]["labels"] |= labels or {}
    return records


@pytest.mark.parametrize(
    ("labels", "config", "reason"),
    [
        ({}, {}, DUE),
        (objects.KEEP, {}, "Keep"),
        (objects.KEEP, HELM, "Keep"),
        (EXTENDED, {}, "Keep"),
        ({keys.EXTENDED: "2001-01-01"}, {}, DUE),
        ({keys.EXTENDED: "soon"}, {}, "Keep"),
        (objects.KEEP | {TTL: "2h"}, HELM, DUE),
    ],
)
def test_it_stays_while_its_release_is_kept_or_extended(decide, labels, config, reason):
    assert decide([*history(EXPIRED, labels=labels), member()], config).reasons["settings"] == reason


@pytest.mark.parametrize(("labels", "reason"), [({}, DUE), (objects.KEEP, "Keep"), (EXTENDED, "Keep")])
@pytest.mark.parametrize("ttl", ["2999-01-01", None])
@pytest.mark.parametrize("tie", [of_release("app"), {"helm.sh/hook": "pre-install"}], ids=["member", "hook"])
def test_no_rule_deletes_an_object_of_a_kept_or_extended_release(decide, labels, ttl, tie, reason):
    rule = {"name": "old", "resource": "configmaps", "from": f"'{EXPIRED}T00:00:00Z'", "ttl": "0s"}
    scene = [*history(ttl, labels=labels), config_map(annotations=tie, ttl=None)]
    scene[-1]["metadata"]["creationTimestamp"] = "2019-01-01T00:00:00Z"
    assert decide(scene, HELM | {"rules": [rule]}).reasons["settings"] == reason


@pytest.mark.parametrize("labels", [objects.KEEP, EXTENDED])
@pytest.mark.parametrize("ttl", [EXPIRED, None])
@pytest.mark.parametrize("config", [{}, HELM])
def test_it_stays_when_a_rollback_has_dropped_what_keeps_its_release(decide, labels, ttl, config):
    assert decide([*history(ttl, ttl, labels=labels), member()], config).verdicts["settings"].item.state == "held"


def test_once_the_release_is_due_only_what_the_uninstall_leaves_has_a_row(decide):
    left = config_map("left", of_release("app") | {"helm.sh/resource-policy": "keep"}, ttl=EXPIRED)
    record = revision("app", 1, member(), left, ttl=EXPIRED)
    assert decide([record, member(), left], HELM).reasons == {record["metadata"]["name"]: DUE, "left": "Inherited"}


@pytest.mark.parametrize(
    "config", [{"minNotice": "3d"}, {"holds": [{"name": "records", "resource": "secrets", "when": "true"}]}]
)
def test_it_waits_for_the_uninstall_whatever_delays_that(decide, config):
    assert decide([*history(EXPIRED), member()], HELM | config).reasons["settings"] == "Inherited"


@pytest.mark.parametrize(("status", "reason"), [("uninstalling", "Inherited"), ("uninstalled", DUE)])
def test_it_waits_until_the_uninstall_has_ended(decide, status, reason):
    scene = [revision("app", 1, ttl=EXPIRED, status=status), member()]
    assert decide(scene, HELM).reasons["settings"] == reason


@pytest.mark.parametrize("ttl", [None, "2999-01-01", "soon"])
def test_it_follows_its_release_to_another_ttl(decide, ttl):
    assert decide([*history(EXPIRED, ttl), member()], HELM).reasons["settings"] == "Inherited"


@pytest.mark.parametrize(
    ("annotations", "labels", "reason"),
    [
        (of_release("app") | {"helm.sh/resource-policy": "keep"}, {}, "Keep"),
        ({"helm.sh/hook": "pre-install"}, {}, "Keep"),
        ({"helm.sh/hook": "pre-install"} | of_release("other"), {}, "Keep"),
        ({"helm.sh/hook": "pre-install"}, {INSTANCE: "app"}, "Keep"),
        ({"helm.sh/hook": "pre-install"}, {INSTANCE: "other"}, DUE),
        ({}, {INSTANCE: "app"}, DUE),
    ],
)
def test_what_an_uninstall_would_leave_also_stays_while_its_release_is_kept(decide, annotations, labels, reason):
    scene = [
        revision("app", 1, ttl=EXPIRED, labels=objects.KEEP),
        config_map("a", annotations, labels=labels, ttl=EXPIRED),
    ]
    assert decide(scene).reasons["a"] == reason


@pytest.mark.parametrize(
    ("kind", "place"),
    [("Namespace", {}), ("Secret", {"namespace": "other"}), ("Secret", {"labels": {INSTANCE: "app-db"}})],
)
@pytest.mark.parametrize(("listed", "reason"), [("setup", "Keep"), ("another", DUE)])
def test_a_hook_anywhere_stays_with_the_release_whose_record_has_it(decide, kind, place, listed, reason):
    hook = manifest(kind, "setup", EXPIRED, metadata={"annotations": {"helm.sh/hook": "pre-install"}}, **place)
    stored = {"manifest": json.dumps(manifest(kind, listed, **place))}
    installed = revision("app", 1, ttl=EXPIRED, status="superseded", hooks=[stored])
    assert decide([installed, revision("app", 2, ttl=EXPIRED, labels=objects.KEEP), hook]).reasons["setup"] == reason


@pytest.mark.parametrize(("labels", "is_held"), [({}, False), (objects.KEEP, True), (EXTENDED, True)])
def test_a_charts_conditional_ttl_waits_with_its_release(decide, labels, is_held):
    metadata = {"annotations": of_release("app"), "creationTimestamp": "2019-01-01T00:00:00Z"}
    teardown = manifest("cleaner.vtex.io/v1alpha1/ConditionalTTL", "end", metadata=metadata, spec={"ttl": "1h"})
    assert (decide([*history(None, labels=labels), teardown]).reasons["end"] == "Keep") == is_held


@pytest.mark.parametrize(("labels", "is_warned"), [({}, True), (objects.KEEP, False)])
def test_no_one_is_warned_about_an_object_of_a_kept_release(decide, labels, is_warned):
    decided = decide([*history(None, labels=labels), member(ttl="2200-01-01")], {"warnBefore": "100000d"})
    assert any(edit.warning for edit in decided.verdicts["settings"].edits) == is_warned


@pytest.mark.parametrize(
    ("labels", "name", "reason"),
    [
        ({}, "data-db-0", DUE),
        (objects.KEEP, "data-db-0", "Keep"),
        (EXTENDED, "data-db-1", "Keep"),
        (objects.KEEP, "other-0", DUE),
    ],
)
def test_the_claim_of_a_former_stateful_set_stays_with_its_release(decide, labels, name, reason):
    records = [revision("app", 1, DATABASE, status="superseded"), revision("app", 2, labels=labels)]
    assert decide([*records, manifest("PersistentVolumeClaim", name, EXPIRED)]).reasons[name] == reason


def test_the_claim_of_a_former_stateful_set_waits_for_a_release_with_its_ttl(decide):
    records = [revision("app", 1, DATABASE, ttl=EXPIRED, status="superseded"), revision("app", 2, ttl="2999-01-01")]
    claim = manifest("PersistentVolumeClaim", "data-db-0", EXPIRED)
    assert decide([*records, claim], HELM).reasons["data-db-0"] == "Inherited"


@pytest.mark.parametrize(("labels", "state"), [({}, "due"), (objects.KEEP, "held")])
def test_no_other_release_uninstalls_such_a_claim_of_a_kept_release(decide, labels, state):
    claim = manifest("PersistentVolumeClaim", "data-db-0", metadata={"annotations": of_release("disks")})
    claim["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
    disks = revision("disks", 1, claim, ttl=EXPIRED)
    decided = decide([revision("app", 1, DATABASE, labels=labels), disks, claim], HELM)
    assert decided.verdicts[disks["metadata"]["name"]].item.state == state


@pytest.mark.parametrize(("place", "state"), [("data", "held"), ("other", "due")])
@pytest.mark.parametrize("expired", ["PersistentVolumeClaim", "Namespace"])
def test_such_a_claim_stays_with_a_kept_release_of_another_namespace(decide, place, expired, state):
    database = DATABASE | {"metadata": {"name": "db", "namespace": "data"}}
    claim = manifest("PersistentVolumeClaim", "data-db-0", None if expired == "Namespace" else EXPIRED, namespace=place)
    around = manifest("Namespace", place, EXPIRED if expired == "Namespace" else None)
    decided = decide([revision("app", 1, database, labels=objects.KEEP), around, claim])
    assert decided.verdicts[place if expired == "Namespace" else "data-db-0"].item.state == state


@pytest.mark.parametrize(("installed_in", "reason"), [("shop", "Keep"), ("other", DUE)])
def test_it_stays_with_a_kept_release_that_is_stored_in_another_namespace(decide, installed_in, reason):
    record = revision("app", 1, namespace=installed_in, labels=objects.KEEP)
    record["metadata"]["namespace"] = "gitops"
    assert decide([record, member()]).reasons["settings"] == reason


@pytest.mark.parametrize(("labels", "reason"), [({}, DUE), (objects.KEEP, "Keep"), (EXTENDED, "Keep")])
@pytest.mark.parametrize("owners_kind", ["Secret", "ClusterRole"])
@pytest.mark.parametrize("deployer", ["release", "application"])
def test_no_owner_takes_along_what_something_kept_has_deployed(decide, deployer, owners_kind, labels, reason):
    owner = manifest(owners_kind, "owner", EXPIRED)
    obj = config_map(annotations=of_release("app") | {"argocd.argoproj.io/tracking-id": "app:"}, ttl=None)
    own(owner, obj)
    obj["metadata"]["ownerReferences"][0]["controller"] = False
    above = revision("app", 1, labels=labels) if deployer == "release" else application(ttl=None, labels=labels)
    assert decide([above, owner, obj]).reasons["owner"] == reason


@pytest.mark.parametrize("labels", [objects.KEEP, EXTENDED])
def test_a_ttl_that_its_release_no_longer_has_does_not_set_it_apart(decide, labels):
    assert decide([*history("3d", None, labels=labels), member()], HELM).reasons["settings"] == "Keep"


@pytest.mark.parametrize(("labels", "is_marked"), [({}, True), (objects.KEEP, False), (EXTENDED, True)])
@pytest.mark.parametrize("resource", ["configmaps", "helm", "namespaces"])
def test_no_rule_marks_what_a_kept_deployer_has_deployed(decide, resource, labels, is_marked):
    installer = manifest("helm.toolkit.fluxcd.io/v2/HelmRelease", "app", labels=labels, spec={}, status={})
    obj = member(ttl=None)
    around = containing(obj)
    del around["metadata"]["labels"][TTL]
    rule = {"name": "old", "resource": resource, "ttl": "1d"}
    verdicts = decide([installer, *history(None), around, obj], HELM | {"rules": [rule]}).plan().verdicts.values()
    assert any(edit.labels.get(keys.EXPIRES) for verdict in verdicts for edit in verdict.edits) == is_marked


def test_a_release_waits_for_the_helm_release_of_flux_that_has_its_ttl(decide):
    installer = manifest("helm.toolkit.fluxcd.io/v2/HelmRelease", "app", EXPIRED, labels=EXTENDED, spec={}, status={})
    assert decide([installer, *history(EXPIRED)], HELM).reasons["sh.helm.release.v1.app.v1"] == "Inherited"


@pytest.mark.parametrize(("labels", "reason"), [({}, DUE), (objects.KEEP, "Keep")])
def test_no_other_release_deletes_a_hook_that_a_kept_release_has_too(decide, labels, reason):
    hook = config_map("creds", {"helm.sh/hook": "pre-install,pre-delete"}, ttl=None)
    hooks = [{"manifest": json.dumps(hook), "events": ["pre-install", "pre-delete"]}]
    scene = [revision("old", 1, ttl=EXPIRED, hooks=hooks), revision("app", 1, labels=labels, hooks=hooks), hook]
    assert decide(scene, HELM).reasons["sh.helm.release.v1.old.v1"] == reason


@pytest.mark.parametrize(("labels", "reason"), [({}, DUE), (objects.KEEP, "Keep")])
def test_no_namespace_takes_along_the_records_of_a_kept_helm_release_of_flux(decide, labels, reason):
    kind, spec = "helm.toolkit.fluxcd.io/v2/HelmRelease", {"storageNamespace": "shop"}
    installer = manifest(kind, "app", namespace="gitops", labels=labels, spec=spec, status={})
    assert decide([installer, revision("app", 1), manifest("Namespace", "shop", EXPIRED)]).reasons["shop"] == reason


@pytest.mark.parametrize(("name", "reason"), [("settings", "Keep"), ("copy", DUE)])
def test_a_controller_does_not_take_along_what_it_has_adopted_from_a_kept_release(decide, name, reason):
    operator, obj = manifest("Widget", "operator", EXPIRED), config_map(name, of_release("app"), ttl=None)
    own(operator, obj)
    assert decide([*history(None, labels=objects.KEEP), operator, obj]).reasons["operator"] == reason


def targeting(obj):
    reference = {"apiVersion": "v1", "kind": obj["kind"], "name": obj["metadata"]["name"]}
    spec = {
        "ttl": "1h",
        "targets": [{"name": "it", "delete": True, "includeWhenEvaluating": False, "reference": reference}],
    }
    born = {"creationTimestamp": "2019-01-01T00:00:00Z"}
    return manifest("cleaner.vtex.io/v1alpha1/ConditionalTTL", "app", metadata=born, spec=spec)


def containing(obj):
    obj["metadata"]["namespace"] = "app"
    return manifest("Namespace", "app", EXPIRED)


@pytest.mark.parametrize("deleter", [targeting, containing, application])
@pytest.mark.parametrize(("labels", "state"), [({}, "due"), (objects.KEEP, "held"), (EXTENDED, "held")])
def test_nothing_takes_an_object_of_a_kept_or_extended_release_along(decide, deleter, labels, state):
    obj = member(ttl=None)
    assert decide([*history(None, labels=labels), deleter(obj), obj]).verdicts["app"].item.state == state


@pytest.mark.parametrize(("labels", "state"), [({}, "due"), (objects.KEEP, "held")])
@pytest.mark.parametrize(
    "obj",
    [manifest("PersistentVolumeClaim", "data-db-0"), config_map("setup", {"helm.sh/hook": "pre-install"}, ttl=None)],
)
def test_no_teardown_deletes_a_claim_or_hook_of_a_kept_release(decide, obj, labels, state):
    scene = [revision("app", 1, DATABASE, labels=labels), targeting(obj), obj]
    assert decide(scene).verdicts["app"].item.state == state


@pytest.mark.parametrize("deleter", [targeting, containing])
@pytest.mark.parametrize(("labels", "state"), [({}, "due"), (objects.KEEP, "held")])
def test_nothing_takes_an_object_of_a_kept_application_along(decide, deleter, labels, state):
    obj = config_map(annotations={"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/settings"}, ttl=None)
    scene = [deleter(obj), obj, application(obj, name="shop", ttl=None, labels=labels)]
    assert decide(scene).verdicts["app"].item.state == state


@pytest.mark.parametrize("deployer", ["release", "application"])
@pytest.mark.parametrize(("labels", "state"), [({}, "due"), (objects.KEEP, "held")])
def test_no_teardown_deletes_a_claim_whose_stateful_set_was_deployed_by_something_kept(decide, deployer, labels, state):
    tracked = {"labels": {"argocd.argoproj.io/instance": "shop"}, "metadata": {"annotations": of_release("db")}}
    database = manifest("StatefulSet", "db", **tracked)
    claim = manifest("PersistentVolumeClaim", "data-db-0", owners=[database])
    above = (
        revision("db", 1, labels=labels) if deployer == "release" else application(name="shop", ttl=None, labels=labels)
    )
    assert decide([above, database, claim, targeting(claim)]).verdicts["app"].item.state == state


def test_a_hook_does_not_stay_with_another_namespaces_release_of_the_same_chart(decide):
    hook = config_map("setup", {"helm.sh/hook": "pre-install"}, ttl=EXPIRED)
    stored = {"manifest": json.dumps(manifest("ConfigMap", "setup", namespace=""))}
    other = revision("app", 1, ttl=EXPIRED, namespace="other", labels=objects.KEEP, hooks=[stored])
    assert decide([other, hook]).reasons["setup"] == DUE


def test_a_hook_is_held_if_the_releases_of_other_namespaces_cannot_be_listed(decide):
    def fails(query):
        return "Failed" if query.selector == RECORDS and not query.namespace else None

    hook = config_map("setup", {"helm.sh/hook": "pre-install"}, ttl=EXPIRED)
    assert decide([hook], {}, fails).reasons["setup"] == "KeepUnknown"


def test_it_stays_although_a_controller_has_adopted_it(decide):
    operator, adopted = config_map("operator"), member()
    adopted["metadata"] |= objects.owned_by(operator)
    assert decide([*history(EXPIRED, labels=objects.KEEP), operator, adopted]).reasons["settings"] == "Keep"


@pytest.mark.parametrize(("labels", "reason"), [({}, DUE), (objects.KEEP, "Keep"), (EXTENDED, "Keep")])
def test_a_release_without_a_ttl_holds_its_objects_only_while_it_is_kept(decide, labels, reason):
    assert decide([*history(None, labels=labels), member()], HELM).reasons["settings"] == reason


@pytest.mark.parametrize(("labels", "reason"), [({}, DUE), (objects.KEEP, "Keep")])
def test_the_ttl_of_another_cleaner_counts_too(decide, labels, reason):
    expiring = config_map(annotations=of_release("app") | {"janitor/expires": EXPIRED})
    scene = [*history(None, labels=labels), expiring]
    assert decide(scene, {"compat": ["kube-janitor"]}).reasons["settings"] == reason


def test_a_restored_release_holds_the_objects_to_which_an_upgrade_gives_its_old_ttl_again(decide):
    restored, _ = restorable(history("3d", labels={keys.FORMER_TTL: EXPIRED})[0], has_status=False)
    assert TTL not in restored["metadata"]["labels"]
    assert decide([restored, member()], HELM).reasons == {"settings": "Inherited"}


def notes(decisions):
    edits = (edit for verdict in decisions.plan().verdicts.values() for edit in verdict.edits)
    return [edit.labels for edit in edits if keys.FORMER_TTL in edit.labels]


@pytest.mark.parametrize("ttls", [(EXPIRED, None), (EXPIRED, "2999-01-01"), ("9d", EXPIRED, "2999-01-01", None)])
def test_it_still_waits_once_helm_has_pruned_the_revisions_with_its_ttl(decide, ttls):
    *earlier, newest = history(*ttls)
    [note] = notes(decide([*earlier, newest, member()], HELM))
    newest["metadata"]["labels"] |= note
    assert decide([newest, member()], HELM).reasons["settings"] == "Inherited"


@pytest.mark.parametrize("relabelled", [{TTL: "2999-01-01"}, {}])
def test_it_still_waits_once_its_release_is_relabelled_by_hand(decide, relabelled):
    [record], same = history("1d"), member(ttl="1d")
    [note] = notes(decide([record, same], HELM))
    labels = record["metadata"]["labels"]
    del labels[TTL]
    labels |= note | relabelled
    same["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    assert decide([record, same], HELM).reasons["settings"] == "Inherited"


def test_a_note_that_a_rollback_has_dropped_is_put_back(decide):
    assert notes(decide(history(None, None, labels={keys.FORMER_TTL: "3d"}), HELM)) == [{keys.FORMER_TTL: "3d"}]


@pytest.mark.parametrize("seed", range(5))
def test_a_note_fits_a_label_has_the_first_and_the_last_ttl_and_is_written_once(decide, seed):
    draw = random.Random(seed)
    ttls = [draw.choice([f"{draw.randint(1, 9)}d", f"2999-01-{draw.randint(10, 28)}T000000Z"]) for _ in range(12)]
    records = history(*ttls, None)
    [note] = notes(decide(records, HELM))
    assert len(note[keys.FORMER_TTL]) <= 63 and {ttls[0], ttls[-1]} <= set(record_labels.ttls_of(note))
    records[-1]["metadata"]["labels"] |= note
    assert notes(decide(records, HELM)) == []
