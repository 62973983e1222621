"""The chart's admission policy on a real API server: only who may delete an object can bring its deletion nearer."""

import json
import random

import pytest

from sweeper.model.durations import parse_duration
from sweeper.model.times import parse_ttl
from tests.chart.support import Release, warnings
from tests.harness import objects
from tests.harness.cli import ROOT, Sweeper
from tests.harness.kube import EXPIRED, TTL, Kube, eventually

WARNED, WARNED_TO, WARNED_AT = "sweeper/warned", "sweeper/warned-to", "sweeper/warned-at"
RULE, MARKED_AT, CREATED_AT = "sweeper/rule", "sweeper/marked-at", "sweeper/created-at"
KEEP, KEEP_UNTIL, EXTENDED = "sweeper/keep", "sweeper/keep-until", "sweeper/extended"
PROPAGATION, TWIN_TTL = "cleanup.kyverno.io/propagation-policy", "k8s-ttl-controller.twin.sh/ttl"
FAR = "2999-01-01T00:00:00Z"
RBAC = "rbac.authorization.k8s.io/v1"


def stamp(subject):
    """The value of an "-at" annotation that belongs to `subject`, which is KIND/NAME."""
    return f"2020-01-01T00:00:00Z {subject}"


def records(subject):
    notice = {WARNED: "2020-01-01T00:00:00Z", WARNED_TO: "event", RULE: "all"}
    return notice | dict.fromkeys((WARNED_AT, MARKED_AT, CREATED_AT), stamp(subject))


def refusal(user, method, path, body):
    """The policy's message, or None if the write is allowed."""
    reply = user.request(method, f"{path}?dryRun=All", body)
    assert reply.status < 300 or (reply.status == 403 and b"denied request" in reply.data), reply.data
    return reply.json()["message"] if reply.status == 403 else None


def refused(user, method, path, **metadata):
    message = refusal(user, method, path, {"metadata": metadata})
    assert not message or "only someone who may delete it" in message
    return bool(message)


def conditional_ttl(*targets, name="preview", **spec):
    kind = {"apiVersion": "cleaner.vtex.io/v1alpha1", "kind": "ConditionalTTL"}
    return kind | {"metadata": {"name": name}, "spec": {"ttl": "1h", "targets": targets} | spec}


@pytest.fixture(scope="module")
def policed(plane):
    """The admin's client in a namespace where the policy applies, as it does in the whole cluster."""
    kube = plane.admin.within("policed", {"test": "policed"})
    kube.create("Namespace", kube.namespace)
    kube.create("ConfigMap", "plain")
    kube.create("ConfigMap", "late", data={"a": "1"})
    return kube


@pytest.fixture(scope="module", autouse=True)
def release(plane, policed, tmp_path_factory):
    """An armed release with the chart's default for `admissionPolicy`. It may not delete Secrets."""
    config = {
        "compat": ["kube-janitor", "k8s-ttl-controller"],
        "renewFrom": ["sweeper/renewed-at", "deployed-at"],
        "rules": [{"name": "all", "resource": "leases", "selector": "old", "ttl": "7d"}],
    }
    with Release(plane, policed, tmp_path_factory.mktemp("release")) as release:
        notes = release.install(dryRun=False, resources=["leases", "cttl"], admissionPolicy={}, config=config)
        assert "The admission policy is on" in notes
        eventually(release.is_policed)
        yield release


@pytest.fixture(scope="module")
def editor_token(policed):
    """Someone, or some operator, who may write objects but not delete them."""
    kinds = (
        "configmaps secrets pods/status namespaces persistentvolumes deployments conditionalttls conditionalttls/status"
    )
    return policed.account("editor", ("create patch update", kinds), ("get list", "*"), cluster_wide=True)


@pytest.fixture(scope="module")
def editor(plane, editor_token):
    return Kube(plane.server, plane.ca_file, editor_token)


@pytest.fixture(scope="module")
def editor_kubeconfig(plane, policed, editor_token, tmp_path_factory):
    path = tmp_path_factory.mktemp("editor") / "kubeconfig"
    return plane.write_kubeconfig(path, {"token": editor_token}, namespace=policed.namespace)


@pytest.fixture(scope="module")
def deleter(plane, policed):
    """Like the stock `edit` role, with ConditionalTTLs."""
    rights = "create patch delete", "configmaps secrets deployments conditionalttls"
    return Kube(plane.server, plane.ca_file, policed.account("deleter", rights))


def controller(plane, policed, name):
    """A client with the role of one of Kubernetes' controllers, which is bound to this account."""
    system = policed.within("kube-system")
    system.create("ServiceAccount", name)
    return Kube(plane.server, plane.ca_file, system.token(name)).within(policed.namespace)


def labels(key, value):
    return {"labels": {key: value}}


def annotations(key, value):
    return {"annotations": {key: value}}


def existing(kube, metadata):
    """The path of a new ConfigMap with this metadata."""
    made = kube.call("POST", kube.path("ConfigMap"), {"metadata": {"generateName": "it-"} | metadata})
    return kube.path("ConfigMap", made["metadata"]["name"])


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({}, labels(TTL, "1h")),
        (labels(TTL, "1d"), labels(TTL, "1h")),
        ({}, labels("sweeper/expires", EXPIRED)),
        ({}, annotations("janitor/ttl", "1h")),
        ({}, annotations("janitor/expires", EXPIRED)),
        (labels(TTL, "99d") | annotations(TWIN_TTL, "1s"), labels(TTL, None)),
        (annotations(PROPAGATION, "Orphan"), annotations(PROPAGATION, None)),
        (labels(KEEP, "true"), labels(KEEP, None)),
        (labels(KEEP, ""), labels(KEEP, "false")),
        (labels(KEEP, "true"), {"labels": None}),
        (annotations(KEEP, "true"), annotations(KEEP, None)),
        (annotations(KEEP, "true"), annotations(KEEP, "false")),
        (annotations(KEEP_UNTIL, FAR), annotations(KEEP_UNTIL, None)),
        (annotations(KEEP_UNTIL, FAR), annotations(KEEP_UNTIL, "2999-01-01T01:00:00+02:00")),
        (annotations(KEEP_UNTIL, FAR), annotations(KEEP_UNTIL, "2999-02-30T00:00:00Z")),
        (annotations(KEEP_UNTIL, "next year"), annotations(KEEP_UNTIL, "2020-01-01T00:00:00Z")),
        (labels(KEEP_UNTIL, "2999-01-01"), labels(KEEP_UNTIL, None)),
        (labels(EXTENDED, "2999-01-01T000000Z"), labels(EXTENDED, None)),
        (labels(EXTENDED, "2999-01-01T000000Z"), labels(EXTENDED, "2998-01-01T000000Z")),
        (labels("sweeper/renewed", "2999-01-01T000000Z"), labels("sweeper/renewed", None)),
        (annotations("sweeper/renewed-at", FAR), annotations("sweeper/renewed-at", None)),
        (annotations("deployed-at", FAR), annotations("deployed-at", "2020-01-01T00:00:00Z")),
        (annotations("k8s-ttl-controller.twin.sh/refreshed-at", FAR), {"annotations": None}),
    ],
    ids=str,
)
def test_bringing_a_deletion_forward_needs_the_right_to_delete(policed, editor, deleter, before, change):
    path = existing(policed, before)
    assert refused(editor, "PATCH", path, **change) and not refused(deleter, "PATCH", path, **change)


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (labels(TTL, "1d") | annotations(KEEP_UNTIL, FAR), labels("team", "shop")),
        (labels(TTL, "1d"), labels(TTL, None)),
        ({}, labels(KEEP, "true")),
        (labels(KEEP, "true"), labels(KEEP, "yes")),
        (labels(KEEP, "false"), labels(KEEP, None)),
        (annotations(KEEP, "true"), annotations(KEEP, None) | labels(KEEP, "true")),
        ({}, annotations(KEEP_UNTIL, FAR) | labels(EXTENDED, "2999-01-01T000000Z")),
        (annotations(KEEP_UNTIL, FAR), annotations(KEEP_UNTIL, "2998-12-31t23:00:00.5-02:00")),
        (labels(EXTENDED, "9.2998-01-01T000000Z"), labels(EXTENDED, "2999-01-01T000000Z")),
        (annotations("deployed-at", "2020-01-01T00:00:00Z"), annotations("deployed-at", FAR)),
        ({"annotations": records("ConfigMap/it")}, {"annotations": None}),
    ],
    ids=str,
)
def test_keeping_and_postponing_need_no_right_to_delete(policed, editor, before, change):
    assert not refused(editor, "PATCH", existing(policed, before), **change)


@pytest.mark.parametrize("ttl", [{TTL: "1h"}, {}])
def test_taking_an_object_with_a_ttl_out_of_its_release_needs_the_right_to_delete(policed, editor, ttl):
    path = existing(policed, {"labels": ttl, "annotations": {"meta.helm.sh/release-name": "app"}})
    assert bool(refused(editor, "PATCH", path, annotations={"meta.helm.sh/release-name": None})) == bool(ttl)


@pytest.mark.parametrize("change", [{"ownerReferences": None}, labels(KEEP, "false")], ids=["disowned", "waived"])
@pytest.mark.parametrize("ttl", [{TTL: "1h"}, {}])
def test_freeing_an_object_with_a_ttl_from_its_owner_needs_the_right_to_delete(policed, editor, ttl, change):
    path = existing(policed, {"labels": ttl} | objects.owned_by(policed.get("Namespace", policed.namespace)))
    assert bool(refused(editor, "PATCH", path, **change)) == bool(ttl)


def test_subresources_and_cluster_scoped_objects_are_guarded_too(policed, editor):
    policed.create("Pod", "web", spec=objects.pod())
    assert refused(editor, "PATCH", policed.path("Pod", "web") + "/status", labels={TTL: "1h"})
    assert refused(editor, "PATCH", policed.path("Namespace", policed.namespace), labels={TTL: "1h"})


def test_erasing_when_a_label_was_added_needs_the_right_to_delete(policed, editor):
    added = {"manager": "kubectl-label", "operation": "Update", "apiVersion": "v1", "time": FAR}
    added |= {"fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {f"f:{TTL}": {}}}}}
    path = existing(policed, labels(TTL, "3d"))
    policed.call("PATCH", path, {"metadata": {"managedFields": [added]}})
    assert refused(editor, "PATCH", path, managedFields=[{}])
    assert refused(editor, "PATCH", path, managedFields=[added | {"manager": "old", "time": "2020-01-01T00:00:00Z"}])
    assert refused(editor, "PATCH", path, managedFields=[added | {"manager": "sweeper"}])
    deployed = added | {"fieldsV1": added["fieldsV1"] | {"f:data": {}}}
    assert not refused(editor, "PATCH", path, managedFields=[deployed])
    assert refused(editor, "PATCH", path, managedFields=[deployed | {"manager": "deployer"}])
    assert not refused(editor, "PATCH", path, labels={"team": "shop"})


def test_a_late_ttl_cannot_be_made_to_look_like_one_from_the_creation(policed, editor):
    path = policed.path("ConfigMap", "late")

    def label_in_a_later_second():
        policed.label("ConfigMap", "late", {TTL: None})
        meta = policed.call("PATCH", f"{path}?fieldManager=script", {"metadata": {"labels": {TTL: "3d"}}})["metadata"]
        return any(entry["time"] > meta["creationTimestamp"] for entry in meta["managedFields"])

    def write_data(manager):
        return editor.request("PATCH", f"{path}?dryRun=All&fieldManager={manager}", {"data": {"b": "2"}}).status

    eventually(label_in_a_later_second)
    entries = {entry["manager"]: entry for entry in policed.get("ConfigMap", "late")["metadata"]["managedFields"]}
    script, (creator,) = entries.pop("script"), entries.values()
    deployer = script | {"fieldsV1": script["fieldsV1"] | {"f:data": {"f:a": {}}}}
    assert (write_data("script"), write_data("another")) == (403, 200)
    assert refused(editor, "PATCH", path, managedFields=[creator, deployer])

    # Here the TTL is known to be late only because `kubectl create` does not own it.
    creator["manager"] = "kubectl-create"
    policed.call("PATCH", path, {"metadata": {"managedFields": [creator, deployer]}})
    assert write_data("script") == 200
    assert refused(editor, "PATCH", path, managedFields=[deployer])
    assert refused(editor, "PATCH", path, managedFields=[deployer, deployer | {"manager": "kubectl-create"}])


@pytest.mark.parametrize("ttl", ["3d", "2999-01-01"])
def test_an_editor_cannot_make_up_when_a_duration_began(policed, editor, ttl):
    policed.call("POST", policed.path("ConfigMap"), {"metadata": {"name": f"empty-{ttl}"}})
    path = policed.path("ConfigMap", f"empty-{ttl}")
    assert "managedFields" not in policed.call("PATCH", path, {"metadata": labels(TTL, ttl)})["metadata"]
    owning = {"fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {f"f:{TTL}": {}}}}}
    lost = {"manager": "kubectl", "operation": "Apply", "apiVersion": "v1"} | owning
    dated = lost | {"manager": "other", "time": "2020-01-01T00:00:00Z"}
    unrelated = dated | {"fieldsV1": {"f:data": {}}}
    for entries in ([dated], [unrelated]):
        assert refused(editor, "PATCH", path, managedFields=entries) == (ttl == "3d")
    assert not refused(editor, "PATCH", path, labels={"team": "shop"}, annotations={KEEP_UNTIL: FAR})
    assert not refused(editor, "PATCH", path, managedFields=[lost | {"manager": "before-first-apply", "time": FAR}])

    policed.call("PATCH", path, {"metadata": {"managedFields": [lost]}})
    for entries in ([lost, dated], [unrelated], [{}]):
        assert refused(editor, "PATCH", path, managedFields=entries) == (ttl == "3d")
    assert not refused(editor, "PATCH", path, labels={"team": "shop"}, annotations={KEEP_UNTIL: FAR})


def test_anyone_may_create_an_object_with_a_ttl(plane, policed, editor):
    assert not refused(editor, "POST", policed.path("Namespace"), name="new", labels={TTL: "1h"})
    assert not refused(editor, "POST", policed.path("ConfigMap"), name="new", annotations={"janitor/ttl": "1h"})
    controller(plane, policed, "ephemeral-volume-controller").create(
        "PersistentVolumeClaim", "web-scratch", "1d", spec=objects.CLAIM
    )
    assert policed.alive("PersistentVolumeClaim", "web-scratch")


def test_the_endpoints_controller_can_follow_the_labels_of_a_service(plane, policed):
    endpoints = policed.create("Endpoints", "web", labels=objects.KEEP)
    endpoints["metadata"]["labels"] = {TTL: "1h"}
    user = controller(plane, policed, "endpoint-controller")
    assert not refusal(user, "PUT", policed.path("Endpoints", "web"), endpoints)


def test_a_rollback_needs_no_right_to_delete(plane, policed, editor, editor_kubeconfig):
    revision = "deployment.kubernetes.io/revision"
    kept = labels(EXTENDED, "2999-01-01T000000Z") | annotations(KEEP_UNTIL, FAR)
    deployment = policed.create("Deployment", "shop", **kept, spec=objects.workload(objects.mounting("new")))
    for number, config in (("1", "old"), ("2", "new")):
        copied = {"labels": {"app": "web"}, "annotations": {revision: number} | records("Deployment/shop")}
        spec, owner = objects.workload(objects.mounting(config)), objects.owned_by(deployment)
        policed.create("ReplicaSet", f"shop-{number}", **copied, metadata=owner, spec=spec)
    path = policed.path("Deployment", "shop")
    assert refused(editor, "PATCH", path, annotations={KEEP_UNTIL: None})

    plane.tool("kubectl", f"--kubeconfig={editor_kubeconfig}", "rollout", "undo", "deployment/shop")
    rolled_back = policed.get("Deployment", "shop")
    assert rolled_back["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"] == "old"
    assert refusal(editor, "PATCH", path, {"metadata": labels(EXTENDED, None), "spec": objects.workload()})


def test_extend_and_a_helm_upgrade_need_no_right_to_delete(plane, policed, editor_kubeconfig, tmp_path):
    flags = f"--kubeconfig={editor_kubeconfig}", f"--labels={TTL}=3d"
    sweeper = Sweeper(plane.environment(editor_kubeconfig), tmp_path)
    for _ in range(2):
        objects.install_release(plane, tmp_path, policed.namespace, "app", *flags)
        sweeper("extend", "helm/app", "30d")
    assert policed.get("Secret", "sh.helm.release.v1.app.v1")["metadata"]["labels"]["status"] == "superseded"


def test_a_notice_in_the_labels_of_a_helm_record_needs_the_right_to_delete(policed, editor, deleter):
    policed.create("Secret", "record", type="helm.sh/release.v1")
    path, forged = policed.path("Secret", "record"), labels(WARNED_AT, "3fa9c1d2.2020-01-01.2020-01-02")
    assert refused(editor, "PATCH", path, **forged) and not refused(deleter, "PATCH", path, **forged)


@pytest.mark.parametrize(
    ("key", "value", "needs_it"),
    [
        ("owner", None, True),
        ("name", "x", True),
        ("version", "0", True),
        ("status", "uninstalling", True),
        ("status", "uninstalled", True),
        ("status", "failed", False),
    ],
)
def test_hiding_a_release_needs_the_right_to_delete(policed, editor, deleter, key, value, needs_it):
    stored = {"owner": "helm", "name": "hidden", "version": "1", "status": "deployed"}
    policed.create("Secret", name := f"hidden-{key}-{value}".lower(), labels=stored, type="helm.sh/release.v1")
    path, change = policed.path("Secret", name), labels(key, value)
    assert (refused(editor, "PATCH", path, **change), refused(deleter, "PATCH", path, **change)) == (needs_it, False)


def test_the_sweeper_marks_and_tears_down_under_the_policy(policed, release):
    policed.create("Lease", "idle", labels={"old": "yes"})
    policed.create("Lease", "target")
    target = objects.target("target", "Lease", api_version="coordination.k8s.io/v1")
    policed.create("ConditionalTTL", "due", spec={"ttl": "0s", "targets": [target]})
    result = release.run()
    assert ("idle", "label", "applied") in result.changes
    assert policed.names("Lease") == ["idle"] and not policed.get("ConditionalTTL", "due")


@pytest.mark.parametrize(
    "body",
    [
        conditional_ttl(objects.target("db", "Secret")),
        conditional_ttl(
            objects.target("web", "Deployment", api_version="apps/v1", delete=False), cloudEventSink="http://127.0.0.1"
        ),
    ],
)
def test_a_conditional_ttl_needs_the_right_to_delete_secrets_and_deployments(policed, editor, deleter, body):
    path = policed.path("ConditionalTTL")
    assert "the right to delete Secrets and Deployments" in refusal(editor, "POST", path, body)
    assert not refusal(deleter, "POST", path, body)


def test_changing_what_a_conditional_ttl_does_needs_the_same_rights(plane, policed, editor):
    policed.create("ConditionalTTL", "kept", labels=objects.KEEP, spec={"ttl": "99h"})
    author = Kube(plane.server, plane.ca_file, policed.account("author", ("patch delete", "conditionalttls")))
    path = policed.path("ConditionalTTL", "kept")
    assert refusal(author, "PATCH", path, {"spec": {"ttl": "0s"}})
    assert refusal(author, "PATCH", path, {"metadata": labels(KEEP, None)})
    assert refusal(editor, "PATCH", f"{path}/status", {"status": {"evaluationTime": FAR}})
    assert not refusal(author, "PATCH", path, {"metadata": annotations(KEEP_UNTIL, FAR) | {"finalizers": ["a/b"]}})


def test_naming_another_release_for_a_teardown_needs_the_same_rights(policed, editor):
    def status(release, reason="HelmRelease"):
        committed = {"type": "Committed", "status": "True", "reason": reason, "lastTransitionTime": FAR}
        return {"status": {"evaluationTime": FAR, "conditions": [committed | {"message": release}]}}

    policed.create("ConditionalTTL", "begun", spec={"ttl": "99h"})
    policed.patch("ConditionalTTL", "begun", status("preview"))
    path = policed.path("ConditionalTTL", "begun") + "/status"
    assert "the right to delete Secrets and Deployments" in refusal(editor, "PATCH", path, status("prod"))
    assert not refusal(editor, "PATCH", path, status("preview", "Other"))


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [("v1", "ResourceQuota"), ("v1", "resourcequota"), ("v1", "LimitRange"), (RBAC, "Role"), (RBAC, "RoleBinding")],
)
def test_a_target_that_limits_a_namespace_needs_the_right_to_delete_its_kind(policed, deleter, api_version, kind):
    def targeting(api_version):
        return conditional_ttl(objects.target("plain"), objects.target("it", kind, api_version=api_version))

    path = policed.path("ConditionalTTL")
    assert f"the right to delete {kind.lower()}s" in refusal(deleter, "POST", path, targeting(api_version)).lower()
    assert not refusal(policed, "POST", path, targeting(api_version))
    assert not refusal(deleter, "POST", path, targeting("example.com/v1"))


def is_valid(parse, text):
    try:
        parse(text)
    except ValueError:
        return False
    return True


def ttl_values():
    """The recorded values, and seeded mixtures of the pieces that they are made of."""
    recorded = [case["value"] for case in json.loads((ROOT / "tests/model/ttl_values.json").read_text())]
    draw = random.Random(0)
    numbers = "0", "7", "1.5", "1.", "00.5", "15250", "53376"
    units = "s", "m", "M", "h", "H", "d", "w", "ms", "Ms", "Min", "hr", "hrs", "weeks", "micro", "y", ""
    mixed = ["".join(draw.choice(numbers) + draw.choice(units) for _ in range(draw.randint(1, 2))) for _ in range(100)]
    days = [f"{year}-{day}" for year in ("0000", "2000", "2027", "2100") for day in ("02-29", "04-31", "12-31")]
    return [text for text in [*recorded, *mixed, *days, "2027-01-01T235960Z"] if not text.endswith(".")]


def test_a_label_gets_a_warning_exactly_if_the_sweeper_calls_it_invalid(policed):
    def is_warned(text):
        return bool(warnings(policed, "ConfigMap", {"metadata": {"name": "new"} | labels(TTL, text)}))

    assert [text for text in ttl_values() if is_warned(text) == is_valid(parse_ttl, text)] == []


def test_a_conditional_ttl_gets_a_warning_exactly_if_its_ttl_is_invalid(policed):
    for text in ("72h", "3d", "1.5h", "-1h", "2 days", "1d 12h", "1.5d", "k8s", "6M", "999999d"):
        assert bool(warnings(policed, "ConditionalTTL", conditional_ttl(ttl=text))) != is_valid(parse_duration, text), (
            text
        )


@pytest.mark.parametrize(
    ("key", "valid", "invalid"),
    [
        ("janitor/ttl", "Forever", "1h30m"),
        ("janitor/expires", "2027-01-31T15:30", "2027-01-31T153000Z"),
        (TWIN_TTL, "1.5d", "2days"),
    ],
)
def test_an_invalid_annotation_of_compat_gets_a_warning(policed, key, valid, invalid):
    assert not warnings(policed, "ConfigMap", {"metadata": {"name": "new"} | annotations(key, valid)})
    [warning] = warnings(policed, "ConfigMap", {"metadata": {"name": "new"} | annotations(key, invalid)})
    assert f"{key} is not valid" in warning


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


def test_a_restore_or_a_copy_under_another_name_needs_no_right_to_delete(policed, editor):
    for copied in ({CREATED_AT: stamp("ConfigMap/new")}, records("ConfigMap/original")):
        assert not refused(editor, "POST", policed.path("ConfigMap"), name="new", annotations=copied)


def test_a_controller_that_may_not_delete_can_copy_its_owners_records(policed, editor):
    owner, copied = objects.owned_by(policed.get("ConfigMap", "plain")), records("ConfigMap/plain")
    policed.create("ConfigMap", "dependent", metadata=owner)
    for some in (copied, {WARNED: copied[WARNED]}):  # with minNotice, and without
        assert not refused(editor, "PATCH", policed.path("ConfigMap", "dependent"), annotations=some)
        assert not refused(editor, "POST", policed.path("ConfigMap"), name="new", annotations=some, **owner)


def test_the_deployment_controller_can_copy_records_to_a_replica_set(plane, policed):
    copied = records("Deployment/web")
    web = policed.create("Deployment", "web", annotations=copied, spec=objects.workload())
    controller(plane, policed, "deployment-controller").create(
        "ReplicaSet", "web-1", annotations=copied, metadata=objects.owned_by(web), spec=objects.workload()
    )
    assert policed.get("ReplicaSet", "web-1")["metadata"]["annotations"] == copied


def test_a_forgery_cannot_pass_for_a_copy(policed, editor):
    owner = objects.owned_by(policed.get("ConfigMap", "plain"))
    policed.create("ConfigMap", "copy", annotations=records("ConfigMap/plain"), metadata=owner)
    assert refused(editor, "PATCH", policed.path("ConfigMap", "copy"), annotations={WARNED_AT: stamp("ConfigMap/copy")})
    assert refused(editor, "PATCH", policed.path("ConfigMap", "plain"), annotations=records("ConfigMap/copy"))
    assert refused(editor, "POST", policed.path("ConfigMap"), name="new", annotations=records("ConfigMap/new"), **owner)


def test_only_who_may_delete_a_volume_can_have_it_freed_sooner(policed, editor):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    for policy in ("Retain", "Delete"):
        policed.create("PersistentVolume", policy.lower(), spec=spec | {"persistentVolumeReclaimPolicy": policy})
    retained, ordinary = (policed.path("PersistentVolume", name) for name in ("retain", "delete"))
    marks = labels("sweeper/reclaim-at", "2030-01-01") | annotations("sweeper/claim-uid", "a")
    assert refused(editor, "PATCH", retained, **labels("sweeper/reclaim-at", "2030-01-01"))
    assert refused(editor, "PATCH", ordinary, **marks)
    editor.call("PATCH", ordinary, {"metadata": marks, "spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    assert refused(editor, "PATCH", ordinary, **labels("sweeper/reclaim-at", "2029-12-31T235959Z"))
    assert refused(editor, "PATCH", ordinary, **annotations("sweeper/claim-uid", "b"))
    assert not refused(editor, "PATCH", ordinary, **labels("sweeper/reclaim-at", "2030-01-01T000001Z"))
    for name in ("retain", "delete"):
        policed.delete("PersistentVolume", name)
