"""The totals of `history --by`, from backup files that need no cluster."""

import csv
import json
import math

import msgspec
import pytest

from sweeper.backups.choice import Choice, TypeAndName
from sweeper.backups.footprint import footprint_of
from sweeper.backups.history import read_history
from sweeper.backups.index import Index, resource_of
from sweeper.backups.locations import open_store
from sweeper.backups.output import history_lines, totals_lines
from sweeper.model.objects import Object
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers
from tests.harness.cli import ROOT
from tests.harness.objects import owned_by

GI, MI = 1024**3, 1024**2
GROUPS = {"Deployment": "apps/", "ReplicaSet": "apps/", "DaemonSet": "apps/", "Job": "batch/", "CronJob": "batch/"}


def body(kind, name, metadata=None, **fields):
    place = {} if kind == "Namespace" else {"namespace": "shop"}
    metadata = {"name": name, "uid": f"{kind}-{name}", **place, **(metadata or {})}
    return {"apiVersion": f"{GROUPS.get(kind, '')}v1", "kind": kind, "metadata": metadata, **fields}


def container(cpu, memory="100Mi", **fields):
    return {"resources": {"requests": {"cpu": cpu, "memory": memory}}, **fields}


def running(cpu, **spec):
    return {"template": {"spec": {"containers": [container(cpu)]}}, **spec}


def claim(name, size):
    return body("PersistentVolumeClaim", name, spec={"resources": {"requests": {"storage": size}}})


def listed(name, size, **fields):
    """A claim as a plan's item lists it."""
    return {"namespace": "shop", "name": name, "bytes": size, **fields}


@pytest.fixture
def save(tmp_path):
    def write(*bodies, time="2027-01-31T12:00:00Z", planned=True, **item):
        """Without `planned` the file is as version 0.1.0 wrote it. `item` has fields of the plan's item."""
        root = bodies[0]
        identity = {key: root["metadata"].get(key) for key in ("namespace", "name", "uid")}
        decision = {
            "source": "label",
            "ttl": "1d",
            "expiresAt": None,
            "state": "due",
            "reason": "Expired",
            "message": "",
        }
        item = {"apiVersion": root["apiVersion"], "kind": root["kind"]} | identity | decision | item
        cluster = {"uid": "a", "authority": None, "server": "https://a.invalid"}
        backup = {"apiVersion": "sweeper/v1", "kind": "SweepBackup", "time": time, "cluster": cluster, "items": bodies}
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        file.write_text(json.dumps(backup | ({"item": item, "passId": "a"} if planned else {})))

    return write


def history(folder, by=None, *targets):
    index = Index(open_store(str(folder)), Workers(2, Deadline(math.inf)))
    return read_history(index, Choice([TypeAndName.parse(text) for text in targets]), by)


def totals(folder, by, *targets):
    """By key: the deletions, storage, CPU and memory."""
    return {total.key: msgspec.structs.astuple(total)[1:] for total in history(folder, by, *targets).totals}


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("owner", {"ana": 2, None: 1}),
        ("rule", {None: 2, "idle": 1}),
        ("kind", {"Helm release": 1, "Namespace": 1, "Secret": 1}),
        ("namespace", {"shop": 2, "pr-7": 1}),
        ("month", {"2026-12": 1, "2027-01": 2}),
    ],
)
def test_deletions_are_grouped_by_each_key(save, tmp_path, by, expected):
    save(body("Secret", "old"), owner="ana", source="rule", parent="idle", time="2027-01-01T00:30:00+01:00")
    save(body("Secret", "record"), owner="ana", release="app", parent="a-conditional-ttl")
    save(body("Namespace", "pr-7"))
    assert [(key, figures[0]) for key, figures in totals(tmp_path, by).items()] == list(expected.items())


def test_a_workload_counts_once_with_all_its_pods(save, tmp_path):
    web = body("Deployment", "web", spec=running("250m", replicas=3))
    replicas = body("ReplicaSet", "web-1", owned_by(web), spec=running("250m", replicas=3))
    pod = body("Pod", "web-1-a", owned_by(replicas), spec={"containers": [container("250m")]})
    save(body("Namespace", "shop"), web, replicas, pod, body("Pod", "bare", spec={"containers": [container("1")]}))
    assert totals(tmp_path, "namespace") == {"shop": (1, 0, 1.75, 400 * MI)}


def test_an_object_in_several_backups_counts_once_and_for_its_own_deletion(save, tmp_path):
    data, web = claim("data", "5Gi"), body("Deployment", "web", spec=running("1"))
    save(body("ConfigMap", "teardown"), data, web, claims=[listed("data", 5 * GI)])
    for second in (1, 2):  # It was saved again after a conflict.
        save(data, claims=[listed("data", 5 * GI)], time=f"2027-01-31T12:00:0{second}Z")
    save(web)
    assert totals(tmp_path, "kind") == {
        "ConfigMap": (1, 0, 0, 0),
        "Deployment": (1, 0, 1, 100 * MI),
        "PersistentVolumeClaim": (1, 5 * GI, 0, 0),
    }


def test_an_uninstall_that_took_two_passes_counts_once_with_all_that_the_first_saved(save, tmp_path):
    def record(status):
        return body("Secret", "record", {"labels": {"owner": "helm", "name": "app", "status": status}})

    save(record("deployed"), body("Deployment", "web", spec=running("1")), release="app")
    save(record("uninstalling"), release="app", time="2027-01-31T13:00:00Z")
    assert totals(tmp_path, "kind") == {"Helm release": (1, 0, 1, 100 * MI)}


def test_an_object_that_was_still_terminating_in_its_namespace_has_its_own_backup_listed(save, tmp_path):
    save(body("Secret", "token"))
    leaving = body("Secret", "token", {"deletionTimestamp": "2027-01-31T12:00:00Z"})
    save(body("Namespace", "shop"), leaving, time="2027-01-31T13:00:00Z")
    [item] = history(tmp_path, None, "secret/token").items
    assert item.went_with is None


def test_retained_storage_is_shown_but_not_totalled_and_an_unsaved_ephemeral_claim_counts(save, tmp_path):
    claims = [listed("kept", 4 * GI, retained=True), listed("lost", 2 * GI), listed("ephemeral", GI)]
    save(body("Namespace", "shop"), claim("kept", "4Gi"), claim("lost", "2Gi"), claims=claims)
    found = history(tmp_path, "month")
    assert (found.items[0].storage_bytes, found.items[0].retained_bytes) == (7 * GI, 4 * GI)
    assert "7Gi of storage, 4Gi of it on retained volumes" in "\n".join(history_lines(found, 200))
    assert totals(tmp_path, "month") == {"2027-01": (1, 3 * GI, 0, 0)}
    assert totals(tmp_path, "month", "persistentvolumeclaim/lost") == {"2027-01": (1, 2 * GI, 0, 0)}


@pytest.mark.parametrize("phase", ["Pending", "Lost"])
def test_a_claim_without_a_volume_frees_nothing_whatever_its_item_says(tmp_path, save, phase):
    save(claim("data", "1Gi") | {"status": {"phase": phase}}, claims=[listed("data", GI)])
    assert totals(tmp_path, "month") == {"2027-01": (1, 0, 0, 0)} and not history(tmp_path).items[0].storage_bytes


@pytest.mark.parametrize(("until", "freed"), [("2999-01-01T00:00:00Z", 0), ("2020-01-01T00:00:00Z", GI)])
def test_kept_storage_counts_as_freed_only_once_its_time_is_up(save, tmp_path, until, freed):
    save(claim("data", "1Gi"), claims=[listed("data", GI, retained=True, restorableUntil=until)])
    assert f"at least until {until}" in "\n".join(history_lines(history(tmp_path, "month"), 200))
    assert totals(tmp_path, "month") == {"2027-01": (1, freed, 0, 0)}


def test_a_restored_claim_is_no_longer_promised(save, tmp_path):
    save(claim("data", "1Gi"), claims=[listed("data", GI, retained=True, restorableUntil="2999-01-01T00:00:00Z")])
    (tmp_path / "0.json.restored").write_text("PersistentVolumeClaim-data")
    [item] = history(tmp_path).items
    assert (item.restorable_until, item.retained_bytes) == (None, None)


def test_a_shared_claim_counts_only_once_its_last_owner_is_deleted(save, tmp_path):
    first, second = body("ConfigMap", "first"), body("ConfigMap", "second")
    shared = claim("data", "5Gi")
    shared["metadata"]["ownerReferences"] = owned_by(first)["ownerReferences"] + owned_by(second)["ownerReferences"]
    save(first, shared, claims=[listed("data", 5 * GI)])
    assert totals(tmp_path, "month") == {"2027-01": (1, 0, 0, 0)} and not history(tmp_path).items[0].storage_bytes
    save(second, shared, claims=[listed("data", 5 * GI)])
    assert totals(tmp_path, "month") == {"2027-01": (2, 5 * GI, 0, 0)}


def test_a_claim_that_was_restored_and_deleted_again_counts_once(save, tmp_path):
    first, again = claim("data", "5Gi"), claim("data", "5Gi")
    first["metadata"]["creationTimestamp"] = "2027-01-01T00:00:00Z"
    stamp = {"sweeper/created-at": "2027-01-01T00:00:00Z PersistentVolumeClaim/data"}
    again["metadata"] |= {"uid": "new", "creationTimestamp": "2027-01-20T00:00:00Z", "annotations": stamp}
    for saved in (first, again):
        save(saved, claims=[listed("data", 5 * GI)])
    assert totals(tmp_path, "month") == {"2027-01": (2, 5 * GI, 0, 0)}


def test_a_backup_without_the_plans_item_gives_what_its_objects_show(save, tmp_path):
    namespace = body("Namespace", "shop", {"labels": {"sweeper/owner": "ana", "sweeper/rule": "idle"}})
    save(namespace, claim("data", "5Gi"), body("Deployment", "web", spec=running("2")), planned=False)
    assert totals(tmp_path, "owner") == {"ana": (1, 5 * GI, 2, 100 * MI)} and list(totals(tmp_path, "rule")) == ["idle"]


@pytest.mark.parametrize(("version", "deletions"), [("0.1.0", 3), ("0.2.0", 8)])
def test_the_backups_of_earlier_versions_are_totalled(version, deletions):
    found = history(ROOT / "tests/release" / version / "backups", "kind")
    assert not found.skipped and sum(total.deletions for total in found.totals) == deletions


def test_the_table_has_a_row_for_each_key_and_keeps_text_inert(save, tmp_path):
    save(body("Deployment", "web", spec=running("1500m")), owner="ana\x1b[2J")
    save(claim("data", "1Ti"), claims=[listed("data", 1024 * GI)])
    rows = [line.split() for line in totals_lines(history(tmp_path, "owner"), "owner", 80)]
    assert rows[1:3] == [["(none)", "1", "1Ti", "0", "0"], ["ana\\x1b[2J", "1", "0", "1.5", "100Mi"]]


SIDECAR = container("1", restartPolicy="Always")
FINISHED = {"conditions": [{"type": "Complete", "status": "True"}]}


@pytest.mark.parametrize(
    ("kind", "fields", "millicores"),
    [
        ("Deployment", {"spec": running("100m", replicas=0)}, 0),
        ("DaemonSet", {"spec": running("100m"), "status": {"desiredNumberScheduled": 7}}, 700),
        ("Job", {"spec": running("100m", parallelism=2)}, 200),
        ("Job", {"spec": running("100m"), "status": FINISHED}, 0),
        ("CronJob", {"spec": {"jobTemplate": {"spec": running("100m")}}}, 0),
        ("CronJob", {"spec": {"jobTemplate": {"spec": running("100m")}}, "status": {"active": [{}]}}, 100),
        ("Pod", {"spec": {"containers": [container("1")]}, "status": {"phase": "Succeeded"}}, 0),
        ("Pod", {"spec": {"containers": [{"resources": {"limits": {"cpu": 2}}}, container("0.5"), {}]}}, 2500),
        ("Pod", {"spec": {"containers": [container("1")], "initContainers": [SIDECAR, container("3")]}}, 4000),
        ("Pod", {"spec": {"containers": [container("1")], "initContainers": [container("1500m"), SIDECAR]}}, 2000),
        (
            "Pod",
            {"spec": {"containers": [{}], "resources": {"requests": {"cpu": "3"}}, "overhead": {"cpu": "5m"}}},
            3005,
        ),
        ("Deployment", {"spec": {"replicas": "many", "template": {"spec": {"containers": [7, container({})]}}}}, 0),
    ],
)
def test_a_workload_takes_what_the_scheduler_reserved_for_its_pods(kind, fields, millicores):
    saved = body(kind, "a", **fields)
    assert (
        footprint_of(Object(resource_of(saved["apiVersion"], kind), "shop", "a", body=saved)).millicores == millicores
    )


@pytest.fixture
def february(save, offline, tmp_path):
    """`sweeper history` for February, in which two teams had deletions."""
    for name, time, owner in [
        ("before", "2027-01-31T23:59:59Z", "shop"),
        ("first", "2027-02-01T00:00:00Z", "shop"),
        ("other", "2027-02-10T00:00:00Z", "@all|<b>"),
        ("after", "2027-03-01T00:00:00Z", "shop"),
    ]:
        save(claim(name, "1Gi"), time=time, owner=owner, claims=[listed(name, GI)])
    return lambda *flags, **options: offline(
        "history", str(tmp_path), "--since", "2027-02-01", "--until", "2027-03-01", *flags, **options
    )


def test_a_period_has_its_first_moment_and_not_its_last(february):
    rows = csv.DictReader(february("-o", "csv").out.splitlines())
    assert [(row["name"], row["storageBytes"]) for row in rows] == [("other", str(GI)), ("first", str(GI))]


def test_a_period_cannot_end_before_it_begins(february):
    assert "--until must be later than --since" in february("--until", "2027-01-01", code=2).err


def test_the_totals_are_those_of_the_chosen_owner(february):
    result = february("--owner", "shop", "--by", "month", "-o", "csv")
    assert result.out.splitlines() == ["key,deletions,storageBytes,cpuCores,memoryBytes", f"2027-02,1,{GI},0.0,0"]
    assert "leaves out 1 deletion of other owners" in result.err


@pytest.mark.parametrize("output", ["markdown", "html"])
def test_a_report_to_send_has_the_totals_and_keeps_text_inert(february, output):
    text = february("-o", output).out
    assert "2 deletions freed 2Gi of storage" in text and "Totals by owner" in text and "|<b>" not in text


def test_a_claim_in_two_owners_backups_counts_for_the_same_one_with_and_without_narrowing(save, tmp_path):
    data, sizes = claim("data", "1Gi"), [listed("data", GI)]
    save(data, owner="data", claims=sizes)
    save(body("Namespace", "shop"), data, owner="shop", claims=sizes)
    index = Index(open_store(str(tmp_path)), Workers(2, Deadline(math.inf)))
    [total] = read_history(index, Choice(), "owner", owners=["shop"]).totals
    assert total.storage_bytes == 0 and total in history(tmp_path, "owner").totals
