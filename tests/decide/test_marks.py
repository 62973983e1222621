"""A rule's marks, from one pass to the next."""

from datetime import timedelta
from functools import partial

import pytest

from sweeper.decide import assembly, pipelines
from sweeper.explain.new_deadline import extended_deadline
from tests.decide.passes import NOW, RAN_OUT, Pass, days, marked, one_rule, rfc3339
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.manifests import BORN, manifest

KEEP, EXPIRES, MARKED_AT = objects.KEEP, "sweeper/expires", "sweeper/marked-at"
REVISION = "deployment.kubernetes.io/revision"
CONFIG_MAP = manifest("ConfigMap", "a")
FUTURE = f"{NOW + days(3):%Y-%m-%d}"


@pytest.fixture
def plan(tmp_path):
    return partial(Pass, tmp_path / "all.json")


def record(**fields):
    """The Secret in which Helm stores the release `shop`."""
    labels = {"owner": "helm", "name": "shop", "version": "1", "status": "deployed"} | fields.pop("labels", {})
    return manifest("Secret", "sh.helm.release.v1.shop.v1", labels=labels, **fields)


def test_a_longer_ttl_applies_to_what_is_marked_and_rewrites_the_label_once(plan):
    longer = one_rule(resource="cm", ttl="90d")
    second = plan(longer, *plan(one_rule(resource="cm", ttl="10s"), CONFIG_MAP).after, now=NOW + days(1))
    assert (second.items["a"].state, second.items["a"].expires_at) == ("pending", NOW + days(90))
    assert second.marks == {"a": f"{NOW + days(90):%Y-%m-%dT%H%M%SZ}"}
    assert plan(longer, *second.after, now=NOW + days(89)).edits == []
    last = plan(longer, *second.after, now=NOW + days(90)).items["a"]
    assert last.state == "due" and last.why_expired.startswith('the TTL 90d of the rule "r" expired')


def test_a_shorter_ttl_leaves_the_mark_and_is_not_named_as_its_cause(plan):
    result = plan(
        one_rule(resource="cm", ttl="1h"), *plan(one_rule(resource="cm"), CONFIG_MAP).after, now=NOW + days(1)
    )
    assert (result.items["a"].expires_at, result.items["a"].ttl, result.edits) == (NOW + days(7), None, [])


def test_a_mark_without_a_time_of_its_own_keeps_its_date_and_names_no_ttl(plan):
    item = plan(one_rule(resource="cm", ttl="900d"), marked("ConfigMap", "a")).items["a"]
    assert item.state == "due" and item.why_expired == f'the deadline of the rule "r" expired at {RAN_OUT}T00:00:00Z'


@pytest.mark.parametrize(("name", "namespace"), [("copy", "shop"), ("data", "other"), ("data", "shop")])
def test_a_claim_made_from_the_metadata_of_a_marked_one_is_marked_afresh(plan, name, namespace):
    config = one_rule(resource="pvc", unused=True, ttl="30d")
    [original] = plan(config, manifest("PersistentVolumeClaim", "data")).after
    copied = {part: original["metadata"][part] for part in ("labels", "annotations")}
    copy = manifest("PersistentVolumeClaim", name, namespace, created=NOW + days(29), **copied)
    result = plan(config, copy, now=NOW + days(30))
    assert result.states == {name: "pending"} and result.items[name].expires_at == NOW + days(60)
    assert plan(config, *result.after, now=NOW + days(60)).states == {name: "due"}


def test_an_object_that_is_created_during_the_pass_is_marked_once(plan):
    config = one_rule(resource="cm")
    first = plan(config, manifest("ConfigMap", "a", created=NOW + timedelta(seconds=2)))
    assert first.marks.keys() == {"a"} and plan(config, *first.after, now=NOW + days(1)).edits == []


def replica_set(revision, **annotations):
    annotations |= {REVISION: str(revision)}
    owned = objects.owned_by(manifest("Deployment", "web"))
    return manifest("ReplicaSet", "web-1", annotations=annotations, metadata=owned, spec={"replicas": 0})


def deployment(revision, **annotations):
    return manifest("Deployment", "web", annotations=annotations | {REVISION: str(revision)})


OLD_REVISIONS = one_rule(resource="rs", minNotice="3d", ttl="0s", **{"from": "object.metadata.creationTimestamp"})


@pytest.mark.parametrize("names_revision", [True, False])
def test_a_notice_that_a_rollback_copied_to_the_deployment_is_not_removed_in_every_pass(plan, names_revision):
    warned, _ = plan(OLD_REVISIONS, replica_set(1), deployment(2)).after
    copied = warned["metadata"]["annotations"]
    if not names_revision:  # as version 0.3.0 wrote it
        copied["sweeper/warned-at"] = copied["sweeper/warned-at"].replace(" (revision 1)", "")
    assert plan(OLD_REVISIONS, replica_set(3, **copied), deployment(3, **copied), now=NOW + days(1)).edits == []


def test_a_replica_set_that_was_rolled_back_to_gets_a_new_notice_once_it_is_old_again(plan):
    warned, _ = plan(OLD_REVISIONS, replica_set(1), deployment(2)).after
    assert plan(OLD_REVISIONS, warned, deployment(2), now=NOW + days(5)).states == {"web-1": "due"}
    copied = warned["metadata"]["annotations"]
    later = plan(OLD_REVISIONS, replica_set(3, **copied), deployment(4, **copied), now=NOW + days(5))
    assert later.verdicts == {"web-1": ("pending", "Notice")} and later.warnings.keys() == {"web-1"}


@pytest.mark.parametrize(
    "keys",
    [{"when": "!has(object.metadata.labels) && !has(object.metadata.annotations)"}, {"selector": "!sweeper/extended"}],
    ids=str,
)
def test_an_extension_moves_a_rules_deadline_and_does_not_end_its_match(plan, keys):
    config, until = one_rule(resource="deployments", **keys), NOW + days(20)
    [web] = plan(config, manifest("Deployment", "web")).after
    web["metadata"]["labels"]["sweeper/extended"] = f"{until:%Y-%m-%dT%H%M%SZ}"
    web["metadata"]["annotations"]["sweeper/keep-until"] = rfc3339(until)
    result = plan(config, web, now=NOW + days(1))
    assert result.edits == [] and result.items["web"].expires_at == until


def test_a_restore_counts_as_the_last_write_and_a_warning_after_it_does_not(plan):
    last_write = "object.metadata.managedFields.map(entry, timestamp(entry.time)).max()"
    config = one_rule(resource="cm", when="!has(object.metadata.annotations)", **{"from": last_write})
    written = {"managedFields": [{"manager": "sweeper", "time": rfc3339(NOW)}]}
    first_creation = {"sweeper/created-at": f"{rfc3339(BORN)} ConfigMap/a"}
    restored = manifest("ConfigMap", "a", annotations=first_creation, created=NOW, metadata=written)
    warned = plan(config | {"warnBefore": "2d"}, restored, now=NOW + days(6))
    assert warned.warnings.keys() == {"a"}
    assert plan(config, *warned.after, now=NOW + days(7)).states == {"a": "due"}


@pytest.mark.parametrize(("labels", "states"), [({"sweeper/reason": "ExpiringSoon"}, {"shop": "due"}), ({}, {})])
def test_the_sweepers_own_events_are_not_among_the_related_ones(plan, labels, states):
    config = one_rule(resource="ns", related=[{"name": "events", "resource": "events"}], when="size(events) == 0")
    assert plan(config, marked("Namespace", "shop"), manifest("Event", "e", labels=labels)).states == states


def test_a_rule_does_not_see_the_sweepers_finalizer(plan):
    config = one_rule(resource="cm", when="!has(object.metadata.finalizers)")
    assert plan(config, marked("ConfigMap", "a", metadata={"finalizers": ["sweeper/in-use"]})).states == {"a": "due"}


@pytest.mark.parametrize(
    "keys",
    [
        {"when": "!has(object.metadata.labels)"},
        {"when": "!has(object.metadata.annotations)"},
        {"when": "!has(object.metadata.labels) && !has(object.data)"},
        {"when": "!has(object.metadata.managedFields)"},
        {"when": "namespaceObject == null || !has(namespaceObject.metadata.annotations)"},
        {"selector": "!sweeper/expires"},
        {"namespaceSelector": "!sweeper/expires"},
        {"when": "!has(object.metadata.annotations) && all.all(other, !has(other.metadata.labels))"}
        | {"related": [{"name": "all", "resource": "cm"}]},
    ],
    ids=str,
)
def test_a_rule_does_not_see_its_own_marks_and_warnings(plan, keys):
    config = one_rule(resources=["cm", "ns"], **keys) | {"minNotice": "7d"}
    first = plan(config, CONFIG_MAP, manifest("Namespace", "shop"))
    assert first.marks.keys() == first.warnings.keys() == {"a", "shop"}
    assert plan(config, *first.after, now=NOW + days(1)).edits == []
    assert plan(config, *first.after, now=NOW + days(7)).states == {"a": "due", "shop": "due"}


def test_keep_newest_ranks_marked_objects_too_under_a_selector_on_the_mark(plan):
    config = one_rule(resource="jobs", selector="!sweeper/expires", keepNewest={"count": 1})
    result = plan(config, marked("Job", "old"), marked("Job", "new", created=BORN + days(1)))
    assert result.states == {"old": "due"} and result.marks == {"new": None}


def test_a_hold_still_sees_the_marks(plan):
    holds = [{"name": "h", "when": 'object.metadata.annotations["sweeper/rule"] == "r"'}]
    assert plan(one_rule(resource="cm") | {"holds": holds}, marked("ConfigMap", "a")).verdicts == {
        "a": ("held", "Hold")
    }


def test_a_warning_does_not_move_a_deadline_that_counts_from_the_last_write(plan):
    last_write = "object.metadata.managedFields.map(entry, timestamp(entry.time)).max()"
    config = one_rule(resource="cm", **{"from": last_write}) | {"warnBefore": "2d"}
    written = {"managedFields": [{"manager": "kubectl", "time": rfc3339(NOW - days(6))}]}
    first = plan(config, manifest("ConfigMap", "a", metadata=written))
    assert first.warnings.keys() == {"a"} and plan(config, *first.after).edits == []
    assert plan(config, *first.after, now=NOW + days(1)).states == {"a": "due"}


@pytest.mark.parametrize(("until", "state"), [(NOW - days(1), "due"), (NOW + days(1), "pending")])
def test_an_extension_from_inside_keeps_an_empty_namespace_only_until_its_time(plan, until, state):
    config = one_rule(resource="ns", related=[{"name": "inside", "resource": "*"}], when="size(inside) == 0")
    extension = manifest("ConfigMap", "sweeper-extension", annotations={"sweeper/keep-until": rfc3339(until)})
    assert plan(config, marked("Namespace", "shop"), extension).states == {"shop": state}


@pytest.mark.parametrize(
    ("kind", "name", "is_empty"), [("Endpoints", "db", False), ("ServiceAccount", "default", True)]
)
def test_a_namespace_with_endpoints_of_its_own_is_not_empty(plan, kind, name, is_empty):
    config = one_rule(resource="ns", related=[{"name": "inside", "resource": "*"}], when="size(inside) == 0")
    assert bool(plan(config, manifest("Namespace", "shop"), manifest(kind, name)).marks) == is_empty


DEPLOYMENT = manifest("Deployment", "web")
NEVER_DELETED = {
    "kept": ("Keep", "ConfigMap", {"labels": KEEP}, []),
    "in a kept Namespace": ("Keep", "ConfigMap", {}, [manifest("Namespace", "shop", labels=KEEP)]),
    "with kept contents": ("Keep", "Namespace", {}, [manifest("Secret", "precious", "a", KEEP)]),
    "protected": ("Protected", "PersistentVolume", {}, []),
    "inherited": ("Inherited", "ReplicaSet", {"metadata": objects.owned_by(DEPLOYMENT)}, [DEPLOYMENT]),
}


@pytest.mark.parametrize(("reason", "kind", "fields", "others"), NEVER_DELETED.values(), ids=NEVER_DELETED)
def test_what_a_rule_could_never_delete_is_not_marked_and_loses_its_mark(plan, reason, kind, fields, others):
    config = one_rule(resource=kind, when="object.metadata.name == 'a'")
    unmarked = plan(config, manifest(kind, "a", **fields), *others)
    assert unmarked.verdicts == {"a": ("held", reason)} and unmarked.edits == []
    assert plan(config, marked(kind, "a", **fields), *others).marks == {"a": None}
    # A Namespace's contents are searched only once its mark has run out.
    running = plan(config, marked(kind, "a", expires=FUTURE, **fields), *others)
    assert running.marks == ({} if kind == "Namespace" else {"a": None})


@pytest.mark.parametrize("keys", [{"unused": True}, {"from": "object.metadata.creationTimestamp"}])
@pytest.mark.parametrize("namespace", ["kube-system", "prod-eu"])
def test_what_a_rule_matches_in_a_protected_namespace_is_not_listed_but_explained(plan, keys, namespace):
    config = one_rule(resource="cm", **keys) | {"protect": {"namespaces": ["prod-*"]}}
    result = plan(config, manifest("ConfigMap", "a", namespace))
    assert result.items == {} and result.explain("cm", "a").item.reason == "Protected"
    assert plan(config, marked("ConfigMap", "a", namespace=namespace)).marks == {"a": None}


def test_the_full_ttl_starts_when_a_keep_label_is_removed(plan):
    config = one_rule(resource="cm")
    [obj] = plan(config, CONFIG_MAP).after
    obj["metadata"]["labels"] |= KEEP
    [obj] = plan(config, obj, now=NOW + days(1)).after
    assert (obj["metadata"]["labels"], obj["metadata"].get("annotations")) == (KEEP, None)
    del obj["metadata"]["labels"]
    assert plan(config, obj, now=NOW + days(30)).items["a"].expires_at == NOW + days(37)


@pytest.fixture
def unmarked_in_doubt(plan):
    """A new Namespace, as its admin sees it. That role may not list every kind."""
    scene = manifest("Namespace", "shop"), CONFIG_MAP, manifest("Secret", "token")
    return plan(one_rule(resource="ns"), *scene, broken=["secrets"])


def test_a_refused_read_shows_the_date_of_a_mark_but_writes_none(unmarked_in_doubt):
    item = unmarked_in_doubt.items["shop"]
    assert (item.state, item.expires_at, unmarked_in_doubt.edits) == ("held", NOW + days(7), [])


def test_a_refused_read_does_not_shorten_an_extension_of_what_is_yet_to_be_marked(unmarked_in_doubt):
    namespace = unmarked_in_doubt.find("ns", "shop")
    assert unmarked_in_doubt.planner.settle(partial(extended_deadline, namespace, days(2))) == NOW + days(9)


def test_a_refused_read_does_not_hide_that_an_object_goes_with_an_unmarked_namespace(unmarked_in_doubt):
    [deleter] = unmarked_in_doubt.explain("cm", "a").goes_with
    assert (deleter.object, deleter.expires_at, deleter.held) == ("Namespace shop", NOW + days(7), False)


def test_a_controller_that_cannot_be_read_does_not_restart_the_clock(plan):
    owner = manifest("Widget", "owner")
    config = one_rule(resource="cm") | {"protect": {"along": "strict"}}
    child = marked("ConfigMap", "a", metadata=objects.owned_by(owner))
    result = plan(config, child, owner, broken=["widgets.example.com"])
    assert result.verdicts == {"a": ("held", "KeepUnknown")} and result.edits == []


def test_a_pass_over_running_marks_reads_only_its_candidates(plan):
    job = manifest("Job", "run", metadata=objects.owned_by(cron_job := manifest("CronJob", "nightly")))
    config = one_rule(resources=["ns", "jobs"])
    second = plan(config, *plan(config, manifest("Namespace", "shop"), job, cron_job).after)
    purposes = {
        str(query.projection and query.projection.purpose)
        for query in second.requests
        if query.name != "sweeper-extension"
    }
    assert second.edits == []
    assert purposes == {"rules", "candidates and owners", "('candidates', None)", "labelled"}  # The last is of volumes.


@pytest.mark.parametrize("matches", ["true", "object.kind == 'Widget'"])
@pytest.mark.parametrize("kind", ["ConfigMap", "Pod"])
def test_a_mark_that_an_operator_copied_to_its_child_is_left_alone(plan, matches, kind):
    config = one_rule(resources=["widgets", kind], when=matches)
    [owner] = plan(config, manifest("Widget", "owner")).after
    copied = {part: owner["metadata"][part] for part in ("labels", "annotations")}
    assert plan(config, owner, manifest(kind, "a", metadata=objects.owned_by(owner), **copied)).edits == []


@pytest.mark.parametrize("mark", [{}, {"labels": {EXPIRES: RAN_OUT}, "annotations": {"sweeper/rule": "secrets"}}])
def test_a_rule_on_secrets_leaves_a_releases_record_to_the_rule_on_helm(plan, mark):
    rules = [{"name": kind, "resource": kind, "ttl": "1d"} for kind in ("secrets", "helm")]
    [item] = plan({"helmReleases": True, "rules": rules}, record(**mark)).items.values()
    assert (item.parent, item.release, item.state) == ("helm", "shop", "pending")
    alone = plan({"rules": rules[:1]}, record(**mark))
    assert alone.items == {} and list(alone.marks.values()) == [None] * bool(mark)


@pytest.mark.parametrize(
    ("extended", "reason"),
    [("1.2999-01-01T000000Z", "NotExpired"), ("0.2999-01-01T000000Z", "NotExpired"), ("1.soon", "InvalidTTL")],
)
def test_an_extension_that_names_a_revision_counts_on_any(plan, extended, reason):
    secret = record(labels={TTL: EXPIRED, "sweeper/extended": extended})
    [item] = plan({"helmReleases": True}, secret).items.values()
    assert item.reason == reason


def test_a_report_only_rule_takes_its_marks_off_and_shadows_no_other(plan):
    config = {"rules": [{"name": "r", "resource": "cm", "reportOnly": True}]}
    result = plan(config, CONFIG_MAP, marked("ConfigMap", "b"))
    assert result.items == {} and result.marks == {"b": None}
    config["rules"].append({"name": "next", "resource": "cm", "ttl": "1d"})
    assert {item.parent for item in plan(config, CONFIG_MAP, marked("ConfigMap", "b")).items.values()} == {"next"}


def test_keep_newest_ranks_a_restored_object_by_its_first_creation(plan):
    restored = manifest(
        "Job", "restored", created=NOW, annotations={"sweeper/created-at": f"{EXPIRED}T00:00:00Z Job/restored"}
    )
    assert plan(one_rule(resource="jobs", keepNewest={"count": 1}), restored, manifest("Job", "a")).items.keys() == {
        "restored"
    }


def test_an_owner_without_the_rule_sees_the_mark_but_it_is_never_due(plan):
    scene = [marked("ConfigMap", "a"), marked("ConfigMap", "copy", expires=EXPIRED)]
    result = plan({"warnBefore": "1d", "minNotice": "1d"}, *scene, pipeline=pipelines.FOR_OWNERS)
    assert result.verdicts == {"a": ("pending", "Marked")} and result.edits == []
    assert (result.items["a"].parent, result.items["a"].expires_at) == ("r", BORN + days(7))
    for pipeline in (pipelines.SWEEP, assembly.for_plan(None, all_namespaces=True)):
        unpaid = plan({}, *scene, pipeline=pipeline)
        assert unpaid.items == {} and not any(EXPIRES in query.selector.text for query in unpaid.requests)


@pytest.mark.parametrize(
    ("when", "answer"),
    [
        ("true", "The next run marks it, and the first run after its deadline deletes it."),
        (f"time > timestamp('{rfc3339(NOW + days(30))}')", "A run marks it once the rule matches"),
    ],
)
def test_explain_for_a_later_time_says_that_an_unmarked_object_is_marked_first(plan, when, answer):
    about = plan(one_rule(resource="cm", when=when), CONFIG_MAP, ahead=timedelta(days=31)).explain("cm", "a")
    assert about.advice[0].startswith(answer)


@pytest.mark.parametrize(("extended", "state"), [("2999-01-01T000000Z", "pending"), (EXPIRED, "due"), ("x", "invalid")])
def test_the_label_extends_a_deployment_that_has_lost_its_annotations(plan, extended, state):
    web = manifest("Deployment", "web", labels={TTL: EXPIRED, "version": "2", "sweeper/extended": extended})
    assert plan({}, web).states == {"web": state}


def test_a_ttl_with_a_fraction_of_a_second_is_marked_once(plan):
    config = one_rule(resource="cm", ttl="1500ms")
    first = plan(config, CONFIG_MAP)
    second = plan(config, *first.after)
    assert second.edits == [] and second.items == first.items


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("new", {"labels": {TTL: EXPIRED}}),
        ("new", {"labels": {TTL: "1h"}}),
        ("new", {"annotations": {"janitor/ttl": "1h"}}),
        ("sweeper-extension", {}),
    ],
)
def test_keep_newest_gives_no_place_to_an_extension_or_to_what_has_its_own_ttl(plan, name, fields):
    config = one_rule(resource="cm", keepNewest={"count": 1}) | {"compat": ["kube-janitor"]}
    newest = manifest("ConfigMap", name, created=NOW, **fields)
    assert plan(config, CONFIG_MAP, manifest("ConfigMap", "b"), newest).marks.keys() == {"a"}
