"""The chart's admission policy on a real API server: only who may delete an object can bring its deletion nearer."""

import pytest

from tests.chart.support import Release
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL, Kube, eventually

WARNED, WARNED_TO, WARNED_AT = "sweeper/warned", "sweeper/warned-to", "sweeper/warned-at"
MARKED_AT, CREATED_AT = "sweeper/marked-at", "sweeper/created-at"


def stamp(subject):
    """The value of an "-at" annotation that belongs to `subject`, which is KIND/NAME."""
    return f"2020-01-01T00:00:00Z {subject}"


def records(subject):
    notice = {WARNED: "2020-01-01T00:00:00Z", WARNED_TO: "event"}
    return notice | dict.fromkeys((WARNED_AT, MARKED_AT, CREATED_AT), stamp(subject))


def refused(user, method, path, **metadata):
    reply = user.request(method, f"{path}?dryRun=All", {"metadata": metadata})
    assert reply.status < 300 or b"only someone who may delete it" in reply.data, reply.data
    return reply.status == 403


@pytest.fixture(scope="module")
def policed(plane, tmp_path_factory):
    """The admin's client in a namespace where the policy applies, as it does in the whole cluster."""
    kube = plane.admin.within("policed", {"test": "policed"})
    kube.create("Namespace", kube.namespace)
    config = {"compat": ["kube-janitor"], "rules": [{"name": "all", "resource": "cm", "selector": "old", "ttl": "7d"}]}
    with Release(plane, kube, tmp_path_factory.mktemp("release")) as release:
        release.install(admissionPolicy={"enabled": True}, config=config)
        kube.create("ConfigMap", "plain")
        yield kube


@pytest.fixture(scope="module")
def editor(plane, policed):
    """Someone, or some operator, who may write objects but not delete them."""
    writes = ("create patch", "configmaps pods/status namespaces")
    editor = Kube(plane.server, plane.ca_file, policed.account("editor", writes, cluster_wide=True))
    eventually(lambda: refused(editor, "PATCH", policed.path("ConfigMap", "plain"), labels={TTL: "1h"}))
    return editor


@pytest.fixture(scope="module")
def deleter(plane, policed):
    return Kube(plane.server, plane.ca_file, policed.account("deleter", ("create patch delete", "configmaps")))


def test_a_ttl_needs_the_right_to_delete(policed, editor, deleter):
    policed.create("Pod", "web", spec=objects.pod())
    policed.create("ConfigMap", "labelled", "1d")
    plain, labelled, ttl = policed.path("ConfigMap", "plain"), policed.path("ConfigMap", "labelled"), {TTL: "1h"}
    for method, path, metadata in [
        ("PATCH", plain, {"labels": ttl}),
        ("PATCH", labelled, {"labels": ttl}),
        ("PATCH", plain, {"labels": {"sweeper/expires": EXPIRED}}),
        ("PATCH", plain, {"annotations": {"janitor/ttl": "1h"}}),
        ("POST", policed.path("ConfigMap"), {"generateName": "new-", "labels": ttl}),
    ]:
        assert refused(editor, method, path, **metadata) and not refused(deleter, method, path, **metadata)
    assert refused(editor, "PATCH", policed.path("Pod", "web") + "/status", labels=ttl)
    assert refused(editor, "POST", policed.path("Namespace"), name="new", labels=ttl)
    assert not refused(editor, "PATCH", labelled, labels={"team": "shop"})
    assert not refused(editor, "PATCH", labelled, labels={TTL: None})
    assert not refused(editor, "POST", policed.path("ConfigMap"), name="new")
    policed.create("ClusterRole", "policed-cluster-scoped", "1d")


@pytest.mark.parametrize("key", [WARNED, WARNED_TO, WARNED_AT, MARKED_AT, CREATED_AT])
def test_a_record_of_the_sweeper_needs_the_right_to_delete(policed, editor, deleter, key):
    owner = objects.owned_by(policed.get("ConfigMap", "plain"))
    name = key.replace("/", "-")
    policed.create("ConfigMap", name, annotations=dict.fromkeys(records(""), f"2030 ConfigMap/{name}"), metadata=owner)
    for target in ("plain", name):
        forged, path = {key: stamp(f"ConfigMap/{target}")}, policed.path("ConfigMap", target)
        assert refused(editor, "PATCH", path, annotations=forged)
        assert not refused(deleter, "PATCH", path, annotations=forged)


def test_the_recorded_end_of_a_notice_needs_the_right_to_delete(policed, editor):
    record = "2020-01-01T00:00:00Z until {}-01-01T00:00:00Z for idle ConfigMap/noticed".format
    owner = objects.owned_by(policed.get("ConfigMap", "plain"))
    policed.create("ConfigMap", "noticed", annotations={WARNED_AT: record(2030)}, metadata=owner)
    assert refused(editor, "PATCH", policed.path("ConfigMap", "noticed"), annotations={WARNED_AT: record(2021)})


def test_an_editor_may_leave_records_alone_remove_them_postpone_and_restore(policed, editor):
    policed.create("ConfigMap", "warned", annotations=records("ConfigMap/warned"))
    path = policed.path("ConfigMap", "warned")
    assert not refused(editor, "PATCH", path, annotations={"note": "edited"}, labels={"sweeper/extended": "1.2031"})
    assert not refused(editor, "PATCH", path, annotations=dict.fromkeys(records("")))
    restored = {CREATED_AT: stamp("ConfigMap/restored")}
    assert not refused(editor, "POST", policed.path("ConfigMap"), name="restored", annotations=restored)


def test_a_controller_that_may_not_delete_can_copy_its_owners_records(policed, editor):
    owner, copied = objects.owned_by(policed.get("ConfigMap", "plain")), records("ConfigMap/plain")
    policed.create("ConfigMap", "dependent", metadata=owner)
    for annotations in (copied, {WARNED: copied[WARNED]}):  # with minNotice, and without
        assert not refused(editor, "PATCH", policed.path("ConfigMap", "dependent"), annotations=annotations)
        assert not refused(editor, "POST", policed.path("ConfigMap"), name="new", annotations=annotations, **owner)


def test_the_deployment_controller_can_copy_records_to_a_replica_set(plane, policed, editor):
    # Kubernetes binds the controller's role to this account.
    system = policed.within("kube-system")
    system.create("ServiceAccount", "deployment-controller")
    controller = Kube(plane.server, plane.ca_file, system.token("deployment-controller")).within(policed.namespace)
    copied = records("Deployment/web")
    web = policed.create("Deployment", "web", annotations=copied, spec=objects.workload())
    controller.create(
        "ReplicaSet", "web-1", annotations=copied, metadata=objects.owned_by(web), spec=objects.workload()
    )
    assert policed.get("ReplicaSet", "web-1")["metadata"]["annotations"] == copied


def test_a_forgery_cannot_pass_for_a_copy(policed, editor):
    owner = objects.owned_by(policed.get("ConfigMap", "plain"))
    policed.create("ConfigMap", "copy", annotations=records("ConfigMap/plain"), metadata=owner)
    assert refused(editor, "PATCH", policed.path("ConfigMap", "copy"), annotations={WARNED_AT: stamp("ConfigMap/copy")})
    assert refused(editor, "PATCH", policed.path("ConfigMap", "plain"), annotations=records("ConfigMap/copy"))
    assert refused(editor, "POST", policed.path("ConfigMap"), name="new", annotations=records("ConfigMap/new"), **owner)
