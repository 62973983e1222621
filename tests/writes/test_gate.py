"""The gate alone, with no cluster: it sends through the real client to a server that answers from a script."""

import json
import logging
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from sweeper.kube.api import Api
from sweeper.kube.kubeconfig import Context
from sweeper.kube.manifest_kinds import catalog_for
from sweeper.kube.reply import Reply
from sweeper.model.errors import ClusterError, Stopped, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.model.lookup import Query, Seen
from sweeper.model.objects import Object
from sweeper.model.permit import Permit
from sweeper.model.resources import Resource
from sweeper.model.verdict import Deletion, Edit, Finding, Teardown, Uninstall, Verdict
from sweeper.system.clock import Clock
from sweeper.system.deadline import Deadline
from sweeper.writes.endings import Changed, Deferred, Gone, InDoubt, Stale
from sweeper.writes.gate import Gate, Senders

CATALOG = catalog_for([])
START = datetime(2027, 1, 1, tzinfo=UTC)
LABEL = Edit("label", "team=shop", labels={"team": "shop"})


def status(code, message="no", retry_after=0, **details):
    return Reply(
        code, json.dumps({"kind": "Status", "message": message, "details": details}).encode(), False, retry_after
    )


OK, CONFLICT, FORBIDDEN, NOT_FOUND = status(200), status(409), status(403), status(404, name="a")
LOST = Reply(0, b"connection reset")
NO_REPLY = Reply(0, b"no reply in time", timed_out=True)
OVER_BUDGET = status(429, retry_after=10, causes=[{"reason": "DisruptionBudget", "message": "web needs 2 pods"}])
TWO_BUDGETS = status(500, "This pod has more than one PodDisruptionBudget, which is not supported.")


class ManualClock(Clock):
    tick, time, skew = 1.0, 1000.0, timedelta()

    def monotonic(self):
        return self.time

    def now(self):
        return START + self.skew

    def sleep(self, seconds):
        self.time += seconds


class Request(NamedTuple):
    method: str
    path: str
    body: dict
    user: str | None


class Bench:
    """A gate, and all that it has sent. The permit lists the objects of `verdicts` and their edits."""

    def __init__(self, *verdicts, dry_run=False, **permit):
        self.clock, self.replies, self.sent, self.elsewhere = ManualClock(), [], [], []
        self.helm_failure = None
        self.whole_pass = Deadline(3600, self.clock)
        self.deadline = self.whole_pass.sooner(600)
        context = Context(name="test", namespace="default", cluster={"server": "https://test.invalid"}, user={})
        api = Api(context, self, self.whole_pass, 1, None)
        api.request("GET", "/version")  # so that it knows the server's time
        self.sent.clear()
        deletions = frozenset(verdict.obj.key for verdict in verdicts if verdict.removal)
        edits = Permit.showing((verdict, edit) for verdict in verdicts for edit in verdict.edits)
        senders = Senders(self._helm, self._post, self._post)
        options = {"dry_run": True} if dry_run else {}
        self.gate = Gate(api, Permit(deletions, edits, **permit), self.deadline, senders, **options)

    def delete(self, verdict, *replies):
        self.replies += replies
        return self.gate.delete(verdict.removal, verdict)

    def session(self):
        return None

    def send(self, session, method, path, headers, data, seconds, most_bytes):
        self.sent.append(Request(method, path, data and json.loads(data), dict(headers).get("Impersonate-User")))
        return (self.replies.pop(0) if self.replies else OK)._replace(date=format_datetime(START, usegmt=True))

    def _helm(self, uninstall, deadline, after_hook):
        assert deadline is self.deadline
        self.elsewhere.append(uninstall.release)
        if self.helm_failure:
            raise self.helm_failure
        return Uninstalled("done")

    def _post(self, where, post):
        self.elsewhere.append((where, post))


def due(name="a", namespace="shop", kind="configmaps", finalizers=(), **deletion):
    resource = kind if isinstance(kind, Resource) else CATALOG.named(kind)
    obj = Object(resource, namespace, name, f"uid-{name}", "7", finalizers=finalizers)
    return Verdict(obj, removal=Deletion(obj, None, **deletion), edits=(LABEL,), read_at=1000.0, time=START)


def release(name="a", **fields):
    verdict = due(name, kind="secrets")
    revisions = Seen.of(Query.for_object(verdict.obj), ())
    return replace(verdict, removal=Uninstall(verdict.obj, None, name, revisions, None, **fields))


def showing(verdict, **metadata):
    """A reply with the verdict's object."""
    obj = verdict.obj
    metadata = {"name": obj.name, "namespace": obj.namespace, "uid": obj.uid, "resourceVersion": "8"} | metadata
    return Reply(200, json.dumps({"metadata": metadata}).encode())


A, B, C = due("a"), due("b"), due("c")
POD = due("a", kind="pods", evict=True, user="tenant")
PATH = "/api/v1/namespaces/shop/configmaps/a"
OPTIONS = {"propagationPolicy": "Background", "preconditions": {"uid": "uid-a", "resourceVersion": "7"}}

ON_A_VERDICT = {
    "admit": lambda gate, verdict: gate.admit(verdict),
    "delete": lambda gate, verdict: gate.delete(verdict.removal, verdict),
    "evict": lambda gate, verdict: gate.delete(replace(verdict.removal, evict=True), verdict),
    "uninstall": lambda gate, verdict: gate.uninstall(replace(release().removal, obj=verdict.obj), verdict),
    "edit": lambda gate, verdict: gate.edit(verdict.obj, [LABEL], verdict),
    "patch": lambda gate, verdict: gate.patch(verdict.obj, {"status": {}}, verdict),
}
STOPPABLE = ON_A_VERDICT | {
    "record_warning": lambda gate, verdict: gate.record_warning(verdict, LABEL, {"warned": "yes"}),
    "send_to_sink": lambda gate, verdict: gate.send_to_sink(verdict.obj, "sink", "news"),
}
ON_AN_OBJECT = STOPPABLE | {"disarm": lambda gate, verdict: gate.disarm(verdict.obj, {"status": {}})}
UNBOUND = {
    "create": lambda gate, verdict: gate.create(verdict.obj.resource, "shop", {"kind": "ConfigMap"}),
    "send_to_webhook": lambda gate, verdict: gate.send_to_webhook("receiver", "news"),
}


def each(writes):
    return pytest.mark.parametrize("write", writes.values(), ids=writes)


# What is sent


def test_a_delete_names_the_uid_and_version_that_were_decided_on():
    bench = Bench(A)
    assert bench.delete(A) == (True, None)
    assert bench.sent == [("DELETE", PATH, OPTIONS, None)]


def test_a_delete_has_its_own_propagation_policy_and_user():
    bench = Bench(verdict := due(propagation="Orphan", user="tenant"))
    bench.delete(verdict)
    assert bench.sent == [("DELETE", PATH, OPTIONS | {"propagationPolicy": "Orphan"}, "tenant")]


@pytest.mark.parametrize("name", ["", ".", "..", "a/b"])
def test_a_name_that_would_reach_another_object_is_not_sent(name):
    bench = Bench(verdict := due(name))
    with pytest.raises(WriteFailed, match="cannot be part of") as raised:
        bench.delete(verdict)
    assert raised.value.reason == "InvalidName" and not bench.sent


def test_an_edit_applies_only_to_the_version_that_was_read():
    bench = Bench(A)
    bench.replies.append(showing(A))
    assert bench.gate.edit(A.obj, [LABEL], A).resource_version == "8"
    patch = {"metadata": {"labels": {"team": "shop"}, "resourceVersion": "7"}}
    assert bench.sent == [("PATCH", f"{PATH}?fieldManager=sweeper", patch, None)]


@each({name: ON_AN_OBJECT[name] for name in ("patch", "disarm")})
def test_a_status_goes_to_its_subresource_with_the_version(write):
    write((bench := Bench(A)).gate, A)
    patch = {"status": {}, "metadata": {"resourceVersion": "7"}}
    assert bench.sent == [("PATCH", f"{PATH}/status?fieldManager=sweeper", patch, None)]


@pytest.mark.parametrize(
    ("metadata", "finalizers"), [({"finalizers": ["new"]}, ("new",)), ({"finalizers": None}, ()), ({}, ("old",))]
)
def test_a_patch_whose_reply_shows_no_object_still_returns_its_finalizers(metadata, finalizers):
    bench = Bench(verdict := due(finalizers=("old",)))
    assert bench.gate.patch(verdict.obj, {"metadata": metadata}).finalizers == finalizers


def test_an_edit_of_the_finalizers_keeps_those_of_others():
    edit = Edit("addFinalizer", "ours", add_finalizers=("ours",))
    bench = Bench(verdict := replace(due(finalizers=("theirs",)), edits=(edit,)))
    bench.gate.edit(verdict.obj, [edit], verdict)
    assert bench.sent[0].body["metadata"]["finalizers"] == ["theirs", "ours"]


@pytest.mark.parametrize("body", [None, {}])
def test_a_patched_object_has_its_body_if_it_was_read_with_one(body):
    (bench := Bench(A)).replies.append(showing(A))
    assert (bench.gate.patch(replace(A.obj, body=body), {"status": {}}).body is None) == (body is None)


def test_only_a_real_edit_of_the_metadata_is_logged(caplog):
    of_status = Edit("status", "NotExpired", status={"conditions": []})
    verdict = replace(A, edits=(LABEL, of_status))
    with caplog.at_level(logging.INFO):
        Bench(verdict, dry_run=True).gate.edit(A.obj, [LABEL], verdict)
        Bench(verdict).gate.edit(A.obj, [of_status], verdict)
        assert not caplog.records
        Bench(verdict).gate.edit(A.obj, [LABEL], verdict)
    logged = [(record.message, record.fields) for record in caplog.records]
    assert logged == [("changed ConfigMap shop/a: label team=shop", {"uid": "uid-a"})]


def test_a_warning_is_recorded_on_any_version_however_old_the_reads_are():
    bench = Bench(A)
    bench.clock.time += 600
    bench.gate.record_warning(A, LABEL, {"warned": "yes"})
    patch = {"metadata": {"uid": "uid-a", "annotations": {"warned": "yes"}}}
    assert bench.sent == [("PATCH", f"{PATH}?fieldManager=sweeper", patch, None)]


def test_a_person_may_create_and_patch_but_not_delete():
    bench = Bench(by_hand=True)
    assert bench.gate.create(A.obj.resource, "shop", {"kind": "ConfigMap"}).ok
    bench.gate.patch(A.obj, {"metadata": {}})
    with pytest.raises(Deferred):
        bench.delete(A)
    created = ("POST", "/api/v1/namespaces/shop/configmaps?fieldManager=sweeper", {"kind": "ConfigMap"}, None)
    assert bench.sent[0] == created and [request.method for request in bench.sent] == ["POST", "PATCH"]


def test_helm_and_the_webhooks_get_what_the_gate_was_given():
    bench = Bench(verdict := release())
    assert bench.gate.uninstall(verdict.removal, verdict) == Uninstalled("done")
    bench.gate.send_to_sink(verdict.obj, "sink", "torn down")
    bench.gate.send_to_webhook("receiver", "news")
    assert bench.elsewhere == ["a", ("sink", "torn down"), ("receiver", "news")]


def test_an_event_is_tried_once_and_never_raises():
    bench, event = Bench(), {"metadata": {"name": "event"}}
    bench.replies.append(LOST)
    assert not bench.gate.post_event("shop", event)
    bench.deadline.interrupt("stopped")
    assert not bench.gate.post_event("shop", event)
    assert bench.sent == [("POST", "/api/v1/namespaces/shop/events", event, None)]


@pytest.mark.parametrize(("reply", "exists"), [(status(201), True), (CONFLICT, True), (FORBIDDEN, False)])
def test_an_event_exists_if_it_was_created_now_or_before(reply, exists):
    (bench := Bench()).replies.append(reply)
    assert bench.gate.post_event("shop", {"metadata": {"name": "event"}}) is exists


def test_events_are_given_up_in_a_namespace_where_three_timed_out():
    bench = Bench()
    bench.replies += [NO_REPLY] * 3
    for number, namespace in enumerate(["shop"] * 4 + ["web"]):
        bench.gate.post_event(namespace, {"metadata": {"name": f"event-{number}"}})
    assert [request.body["metadata"]["name"] for request in bench.sent] == ["event-0", "event-1", "event-2", "event-4"]


# The permit


@each(ON_AN_OBJECT | {"create": UNBOUND["create"]})
def test_nothing_is_written_to_an_object_that_the_permit_lacks(write):
    bench = Bench(B)
    with pytest.raises(Deferred, match="plan did not show"):
        write(bench.gate, A)
    assert not bench.sent and not bench.elsewhere


def test_one_edit_that_was_not_shown_stops_the_whole_patch():
    bench = Bench(A)
    with pytest.raises(Deferred):
        bench.gate.edit(A.obj, [LABEL, replace(LABEL, labels={"team": "other"})], A)
    assert not bench.sent


def test_a_teardown_is_admitted_only_with_all_its_targets():
    teardown = replace(A, removal=Teardown(A.obj, None, {}, targets=(B.removal,)))
    Bench(A, B).gate.admit(teardown)
    with pytest.raises(Deferred):
        Bench(A).gate.admit(teardown)


# The moment of sending


@each(ON_A_VERDICT)
def test_no_write_rests_on_reads_over_a_minute_old(write):
    bench = Bench(A)
    bench.clock.time += 60
    write(bench.gate, A)
    sent = [*bench.sent, *bench.elsewhere]
    bench.clock.time += 0.5
    with pytest.raises(Stale):
        write(bench.gate, A)
    assert [*bench.sent, *bench.elsewhere] == sent


@each({name: ON_A_VERDICT[name] for name in ("delete", "edit", "patch")})
def test_the_age_of_the_reads_is_checked_again_before_a_retry(write):
    bench = Bench(A)
    bench.clock.time += 40
    bench.replies.append(status(429, retry_after=30))
    with pytest.raises(Stale):
        write(bench.gate, A)
    assert len(bench.sent) == 1


def test_the_age_of_the_reads_is_checked_again_before_an_eviction_is_retried():
    bench = Bench(POD)
    bench.clock.time += 40
    with pytest.raises(Stale):
        bench.delete(POD, OK, status(429, retry_after=30))
    assert len(bench.sent) == 2


@each(STOPPABLE | UNBOUND)
def test_nothing_is_written_after_a_stop(write):
    bench = Bench(A, by_hand=True)
    bench.deadline.interrupt("stopped by SIGTERM")
    with pytest.raises(Stopped):
        write(bench.gate, A)
    assert not bench.sent and not bench.elsewhere


@each({"delete": ON_A_VERDICT["delete"], "create": UNBOUND["create"]})
def test_the_wait_before_a_retry_ends_at_the_gates_own_deadline(write):
    bench = Bench(A, by_hand=True)
    bench.clock.time += bench.deadline.remaining - 5
    bench.replies.append(status(429, retry_after=30))
    verdict = replace(A, read_at=bench.clock.time)
    with pytest.raises(Stopped):
        write(bench.gate, verdict)
    assert bench.clock.time - verdict.read_at == 5


def test_a_teardown_is_disarmed_even_after_a_stop():
    bench = Bench(A)
    bench.whole_pass.interrupt("stopped by SIGTERM")
    bench.replies.append(showing(A))
    assert bench.gate.disarm(A.obj, {"status": {}}).resource_version == "8"


@each(STOPPABLE | UNBOUND)
def test_nothing_is_written_while_the_servers_clock_is_far_ahead(write):
    bench = Bench(A, by_hand=True)
    bench.clock.skew = timedelta(minutes=-11)
    with pytest.raises(ClusterError, match="within ten minutes"):
        write(bench.gate, A)
    assert not bench.sent and not bench.elsewhere


def test_a_verdict_for_a_time_in_the_future_is_not_acted_on():
    with pytest.raises(ClusterError):
        Bench(A).delete(replace(A, time=START + timedelta(days=1)))


def test_a_write_that_timed_out_is_not_repeated_but_its_neighbour_is_tried():
    bench = Bench(A, B)
    with pytest.raises(InDoubt):
        bench.delete(A, NO_REPLY)
    for write in (ON_A_VERDICT["admit"], ON_A_VERDICT["delete"], ON_A_VERDICT["edit"]):
        with pytest.raises(Deferred, match="writes to a ConfigMap in shop keep timing out"):
            write(bench.gate, A)
    assert bench.delete(B).by_us


def test_three_timeouts_stop_only_that_kind_in_that_namespace():
    fourth, others = due("d"), (due("d", "web"), due("d", kind="secrets"))
    bench = Bench(A, B, C, fourth, *others)
    for verdict in (A, B, C):
        with pytest.raises(InDoubt):
            bench.delete(verdict, NO_REPLY)
    with pytest.raises(Deferred, match="keep timing out"):
        bench.delete(fourth)
    assert all(bench.delete(verdict).by_us for verdict in others)


@pytest.mark.parametrize(("has_hooks", "fourth"), [(False, Deferred), (True, TimedOut)])
def test_three_uninstalls_that_time_out_stop_the_fourth_unless_hooks_were_slow(has_hooks, fourth):
    bench = Bench(*(releases := [release(name, has_hooks=has_hooks) for name in "abcd"]))
    bench.helm_failure = TimedOut("HelmUninstallFailed", "slow")
    for verdict, expected in zip(releases, [TimedOut, TimedOut, TimedOut, fourth], strict=True):
        with pytest.raises(expected):
            bench.gate.uninstall(verdict.removal, verdict)


def test_an_uninstall_that_timed_out_is_not_repeated():
    bench = Bench(verdict := release())
    bench.helm_failure = TimedOut("HelmUninstallFailed", "slow")
    with pytest.raises(TimedOut):
        bench.gate.uninstall(verdict.removal, verdict)
    with pytest.raises(Deferred, match="writes to a Helm release in shop keep timing out"):
        bench.gate.uninstall(verdict.removal, verdict)


# The cap


def test_the_cap_stops_the_first_delete_too_many():
    bench = Bench(A, B, C, most_deletions=2)
    bench.delete(A), bench.delete(B)
    with pytest.raises(Deferred, match=r"no more than 2$"):
        bench.delete(C)
    assert len(bench.sent) == 2


def test_a_cap_of_zero_allows_no_delete():
    with pytest.raises(Deferred):
        Bench(A, most_deletions=0).delete(A)


def test_an_uninstall_counts_towards_the_same_cap():
    bench = Bench(first := release("one"), second := release("two"), A, most_deletions=1)
    bench.gate.uninstall(first.removal, first)
    for write in (lambda: bench.delete(A), lambda: bench.gate.uninstall(second.removal, second)):
        with pytest.raises(Deferred):
            write()


def test_each_namespace_has_a_cap_of_its_own_which_its_namespace_object_shares():
    shop, web = due("shop", "", "namespaces"), due("a", "web")
    roles = [due(name, "", "clusterroles") for name in "ab"]
    bench = Bench(A, B, shop, web, *roles, most_per_namespace=1)
    assert all(bench.delete(verdict).by_us for verdict in (A, web, *roles))
    for verdict in (B, shop):
        with pytest.raises(Deferred, match="no more than 1 in shop"):
            bench.delete(verdict)


@pytest.mark.parametrize("cap", ["most_deletions", "most_per_namespace"])
@pytest.mark.parametrize("reply", [CONFLICT, FORBIDDEN, status(429, retry_after=600), status(404)])
def test_a_delete_that_was_certainly_refused_frees_its_place(reply, cap):
    bench = Bench(A, B, **{cap: 1})
    with pytest.raises((Changed, WriteFailed, Deferred)):
        bench.delete(A, reply)
    assert bench.delete(B).by_us


@pytest.mark.parametrize("replies", [[NO_REPLY], [status(500)] * 6, [LOST, CONFLICT], [LOST, FORBIDDEN]])
def test_a_delete_that_may_have_taken_effect_keeps_its_place_until_a_read_shows_otherwise(replies):
    bench = Bench(A, B, most_deletions=1)
    with pytest.raises((InDoubt, Changed)):
        bench.delete(A, *replies)
    with pytest.raises(Deferred, match="no more than 1"):
        bench.delete(B)
    bench.gate.uncount(A.obj)
    assert bench.delete(B).by_us


@pytest.mark.parametrize("failure", [TimedOut, WriteFailed])
def test_an_uninstall_that_failed_keeps_its_place(failure):
    bench = Bench(verdict := release(), B, most_deletions=1)
    bench.helm_failure = failure("HelmUninstallFailed", "half way")
    with pytest.raises(failure):
        bench.gate.uninstall(verdict.removal, verdict)
    with pytest.raises(Deferred, match="no more than 1"):
        bench.delete(B)


def test_a_second_delete_of_one_object_neither_takes_nor_frees_a_place():
    bench = Bench(A, B, most_deletions=1)
    bench.delete(A)
    with pytest.raises(Changed):
        bench.delete(A, CONFLICT)
    with pytest.raises(Deferred, match="no more than 1"):
        bench.delete(B)


# What a reply means


@pytest.mark.parametrize(("replies", "by_us"), [([NOT_FOUND], False), ([LOST, NOT_FOUND], True)])
def test_an_object_that_is_gone_was_deleted_by_us_only_if_a_reply_was_lost(replies, by_us):
    assert Bench(A).delete(A, *replies).by_us is by_us


@pytest.mark.parametrize(
    ("replies", "ending", "fields"),
    [
        ([CONFLICT], Changed, {"repeated": False}),
        ([LOST, CONFLICT], Changed, {"repeated": True}),
        ([FORBIDDEN], WriteFailed, {"reason": "Forbidden", "args": ("no (HTTP 403)",)}),
        ([status(404)], WriteFailed, {"reason": "DeleteFailed"}),
        ([NO_REPLY], InDoubt, {"reason": "DeleteFailed", "may_still_land": True, "cause": "no reply in time"}),
        ([status(504)._replace(timed_out=True)], InDoubt, {"may_still_land": True}),
        ([status(500)._replace(timed_out=True)], InDoubt, {"may_still_land": False}),
        ([LOST] * 6, InDoubt, {"may_still_land": False}),
        ([status(429, retry_after=600)], Deferred, {"unfinished": "the server throttled its writes for too long"}),
    ],
)
def test_how_a_delete_ends(replies, ending, fields):
    with pytest.raises(ending) as raised:
        Bench(A).delete(A, *replies)
    assert raised.type is ending and {name: getattr(raised.value, name) for name in fields} == fields


@each({name: ON_AN_OBJECT[name] for name in ("edit", "patch", "disarm", "record_warning")})
@pytest.mark.parametrize(
    ("replies", "ending", "fields"),
    [
        ([NOT_FOUND], Gone, {"repeated": False}),
        ([LOST, NOT_FOUND], Gone, {"repeated": True}),
        ([CONFLICT], Changed, {}),
        ([status(422)], WriteFailed, {"reason": "PatchFailed"}),
    ],
)
def test_how_a_patch_ends(write, replies, ending, fields):
    (bench := Bench(A)).replies += replies
    with pytest.raises(ending) as raised:
        write(bench.gate, A)
    assert raised.type is ending and {name: getattr(raised.value, name) for name in fields} == fields


def test_a_delete_returns_the_object_that_finalizers_keep_and_no_other():
    bench = Bench(verdict := due(finalizers=("wait",)))
    assert bench.delete(verdict, showing(verdict)).terminating.resource_version == "8"
    for reply in (showing(verdict, uid="other"), Reply(200, b"<html>"), Reply(200, b'{"metadata": {"name": "\xff"}}')):
        assert bench.delete(verdict, reply).terminating is None


# Evictions

POD_PATH = "/api/v1/namespaces/shop/pods/a"
DRY = OPTIONS | {"dryRun": ["All"]}
EVICTION = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": "shop", "name": "a"}}


def test_an_eviction_follows_a_dry_run_of_the_delete_and_has_its_preconditions():
    bench = Bench(POD)
    assert bench.delete(POD).by_us
    assert bench.sent == [
        ("DELETE", POD_PATH, DRY, "tenant"),
        ("POST", f"{POD_PATH}/eviction?fieldManager=sweeper", EVICTION | {"deleteOptions": OPTIONS}, "tenant"),
    ]


@pytest.mark.parametrize(
    ("replies", "ending", "reason"),
    [
        ([FORBIDDEN], WriteFailed, "Forbidden"),
        ([NO_REPLY], WriteFailed, "DeleteFailed"),
        ([LOST, CONFLICT], Changed, None),
    ],
)
def test_a_pod_whose_dry_run_fails_is_neither_evicted_nor_in_doubt(replies, ending, reason):
    bench = Bench(POD, B, most_deletions=1)
    with pytest.raises(ending) as raised:
        bench.delete(POD, *replies)
    assert raised.type is ending and getattr(raised.value, "reason", None) == reason
    assert {request.method for request in bench.sent} == {"DELETE"} and bench.delete(B).by_us


def test_a_pod_that_the_dry_run_finds_gone_was_not_deleted_by_us():
    bench = Bench(POD)
    assert not bench.delete(POD, LOST, NOT_FOUND).by_us and len(bench.sent) == 2


@pytest.mark.parametrize(
    ("reply", "words"),
    [(OVER_BUDGET, "refused: web needs 2 pods"), (TWO_BUDGETS, "more than one"), (FORBIDDEN, "create pods/eviction")],
)
def test_a_refused_eviction_holds_the_pod_is_not_retried_and_frees_its_place(reply, words):
    bench = Bench(POD, B, most_deletions=1)
    with pytest.raises(Finding) as raised:
        bench.delete(POD, OK, reply)
    assert (raised.value.state, raised.value.reason) == ("held", "DisruptionBudget") and words in raised.value.message
    assert len(bench.sent) == 2 and bench.delete(B).by_us


def test_an_eviction_that_is_only_throttled_is_retried():
    assert Bench(POD).delete(POD, OK, status(429, retry_after=1)).by_us


def test_an_eviction_that_is_forbidden_after_a_lost_reply_is_in_doubt():
    with pytest.raises(InDoubt):
        Bench(POD).delete(POD, OK, LOST, FORBIDDEN)


# Dry runs


def test_a_dry_delete_says_so_in_its_body():
    (bench := Bench(A, dry_run=True)).delete(A)
    assert bench.sent == [("DELETE", PATH, DRY, None)]


def test_a_dry_eviction_says_so_in_its_body_and_in_its_query():
    (bench := Bench(POD, dry_run=True)).delete(POD)
    assert [request.body.get("deleteOptions", request.body) for request in bench.sent] == [DRY, DRY]
    assert bench.sent[1].path.endswith("&dryRun=All")


@each({name: (ON_AN_OBJECT | UNBOUND)[name] for name in ("edit", "patch", "disarm", "record_warning", "create")})
def test_other_dry_writes_say_so_in_their_query(write):
    write((bench := Bench(A, dry_run=True, by_hand=True)).gate, A)
    assert [request.path.partition("?")[2] for request in bench.sent] == ["fieldManager=sweeper&dryRun=All"]


def test_a_dry_run_starts_no_helm_and_sends_no_event_or_notice():
    bench = Bench(verdict := release(), dry_run=True)
    assert bench.gate.uninstall(verdict.removal, verdict)
    assert not bench.gate.post_event("shop", {"metadata": {"name": "event"}})
    bench.gate.send_to_sink(verdict.obj, "sink", "news")
    bench.gate.send_to_webhook("receiver", "news")
    assert not bench.sent and not bench.elsewhere


@pytest.mark.parametrize(
    ("name", "verb", "subresource", "object_name", "user"),
    [
        ("delete", "delete", "", "a", "tenant"),
        ("edit", "patch", "", "a", None),
        ("patch", "patch", "status", "a", None),
        ("create", "create", "", "", None),
    ],
)
def test_a_dry_run_only_asks_an_aggregated_api_for_the_right(name, verb, subresource, object_name, user):
    bench = Bench(verdict := due(kind="leases", user="tenant"), dry_run=True, by_hand=True)
    bench.replies += [Reply(200, b'{"spec": {"service": {"name": "a"}}}'), Reply(201, b'{"status": {"allowed": true}}')]
    (ON_A_VERDICT | UNBOUND)[name](bench.gate, verdict)
    _, review = bench.sent
    asked = {"verb": verb, "subresource": subresource, "namespace": "shop", "name": object_name}
    assert review.body["spec"]["resourceAttributes"] == asked | {"group": "coordination.k8s.io", "resource": "leases"}
    assert review.user == user
