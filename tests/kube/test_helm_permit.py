"""Which of Helm's requests may reach the cluster."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.kube.helm.permit import HelmPermit, Refused, Request
from sweeper.model.lookup import Query, Seen
from sweeper.model.objects import Address, Object
from sweeper.model.verdict import Uninstall
from tests.writes.test_gate import CATALOG

CORE, JOBS = "/api/v1/namespaces/shop", "/apis/batch/v1/namespaces/shop/jobs"
RECORDS = f"{CORE}/secrets?labelSelector=name%3Dapp%2Cowner%3Dhelm"
OLD, NEWEST = (
    Object(CATALOG.named("secrets"), "shop", f"sh.helm.release.v1.app.v{number}", f"uid-{number}", "7")
    for number in (1, 2)
)
HOOKS = frozenset([Address("jobs.batch", "shop", "farewell")])


def planned():
    config_maps = CATALOG.named("configmaps")
    members = OLD, NEWEST, Object(config_maps, "shop", "settings", "uid-s"), Object(config_maps, "shop", "unread")
    revisions = Seen.of(Query.for_object(NEWEST), [OLD, NEWEST])
    return HelmPermit(Uninstall(NEWEST, None, "app", revisions, None, members=members, absent=HOOKS, hook_names=HOOKS))


def shown(name, uid, version="7"):
    return {"metadata": {"name": name, "uid": uid, "resourceVersion": version}}


def follow(permit, method, url, status, body):
    permit.follow(Request.parse(method, url), status, json.dumps(body).encode())


def precondition(permit, url):
    permit.check(request := Request.parse("DELETE", url))
    return permit.delete_options(request.target).get("preconditions", {}).get("uid")


@pytest.mark.parametrize(
    ("method", "url"),
    [
        ("GET", "/version?timeout=32s"),
        ("GET", "/openapi/v3/apis/batch/v1?hash=1"),
        ("GET", "/apis/batch/v1/jobs?watch=true"),
        ("GET", f"{CORE}/pods/farewell-x/log"),
        ("POST", f"{JOBS}?fieldManager=helm"),
        ("PATCH", f"{JOBS}/farewell?force=false"),
        ("PUT", f"{CORE}/secrets/{NEWEST.name}"),
        ("DELETE", f"{CORE}/secrets/{OLD.name}"),
        ("DELETE", "/apis/batch/v2/namespaces/shop/jobs/farewell"),
    ],
)
def test_what_an_uninstall_needs_is_allowed(method, url):
    assert planned().check(Request.parse(method, url)) is None


@pytest.mark.parametrize(
    ("method", "url"),
    [
        ("DELETE", "/api/v1/namespaces/prod/configmaps/settings"),
        ("DELETE", f"{CORE}/configmaps/other"),
        ("DELETE", f"{CORE}/configmaps"),
        ("DELETE", f"{CORE}/configmaps/settings/"),
        ("DELETE", f"{CORE}/configmaps/settings/%2E%2E"),
        ("DELETE", f"{CORE}/configmaps/settings#x"),
        ("DELETE", CORE),
        ("DELETE", "/apis/other.example.com/v1/namespaces/shop/configmaps/settings"),
        ("DELETE", "/apis/batch/v1"),
        ("POST", "/apis/batch/v1/namespaces/prod/jobs"),
        ("POST", f"{CORE}/pods"),
        ("POST", f"{CORE}/pods/web/exec"),
        ("PATCH", f"{CORE}/configmaps/settings"),
        ("PATCH", f"{JOBS}/farewell/status"),
        ("PUT", f"{CORE}/secrets/{OLD.name}"),
        ("PUT", f"{CORE}/finalize"),
        ("GET", "/api/v1/namespaces/prod/pods/web/log"),
        ("GET", f"{CORE}/pods/web/exec"),
        ("GET", "/api/v1/nodes/a/proxy/logs"),
        ("GET", "/openapi/../logs"),
    ],
)
def test_anything_else_is_refused(method, url):
    with pytest.raises(Refused, match="uninstall it by hand"):
        planned().check(Request.parse(method, url))


SEGMENTS = ["api", "apis", "v1", "batch", "namespaces", "shop", "configmaps", "settings", "..", ".", "", "%2F", "%2e"]


@given(st.lists(st.sampled_from(SEGMENTS), max_size=3), st.integers(0, 6), st.integers(0, 3))
def test_a_delete_is_allowed_only_at_the_path_of_a_planned_object(inserted, at, dropped):
    segments = f"{CORE}/configmaps/settings".split("/")[1:]
    segments[at : at + dropped] = inserted
    with suppress(Refused):
        planned().check(Request.parse("DELETE", "/" + "/".join(segments)))
        assert [segments[0], *segments[2:]] == ["api", "namespaces", "shop", "configmaps", "settings"]


def test_a_delete_names_the_uid_that_the_plan_saw():
    assert precondition(planned(), f"{CORE}/configmaps/settings") == "uid-s"


def test_an_object_that_the_plan_showed_by_name_alone_has_no_precondition():
    assert precondition(planned(), f"{CORE}/configmaps/unread") is None


@pytest.mark.parametrize(("status", "may_delete_it"), [(201, True), (200, False)])
def test_helm_may_delete_a_hook_only_if_it_created_it(status, may_delete_it):
    follow(permit := planned(), "PATCH", f"{JOBS}/farewell", status, shown("farewell", "new"))
    uid = precondition(permit, f"{JOBS}/farewell")
    assert uid and (uid == "new") == may_delete_it


@pytest.mark.parametrize("record", [shown(OLD.name, OLD.uid, "8"), shown("sh.helm.release.v1.app.v3", "uid-3")])
def test_helm_is_not_shown_a_record_that_changed(record):
    assert Request.parse("GET", RECORDS).is_for_records
    with pytest.raises(Refused, match="changed after the plan"):
        follow(planned(), "GET", RECORDS, 200, {"metadata": {}, "items": [shown(NEWEST.name, NEWEST.uid), record]})


def test_helm_may_read_back_the_record_that_it_wrote():
    permit = planned()
    for method in ("PUT", "GET"):
        follow(permit, method, f"{CORE}/secrets/{NEWEST.name}", 200, shown(NEWEST.name, NEWEST.uid, "8"))
    assert permit.has_left_newest_record
