"""The format of a backup, and the choices of a restore that need no cluster."""

import json
import math
import os
import signal
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeper.backups.file_format import BackupFile, Unreadable, encoded
from sweeper.backups.index import Index
from sweeper.backups.locations import Folder
from sweeper.backups.restore.decide.bodies import restorable
from sweeper.backups.restore.decide.difference import differences
from sweeper.backups.restore.decide.ttls import drop_ttls
from sweeper.backups.saved import ClusterIdentity, Heading
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers
from tests.harness.kube import TTL

HEADING = Heading("sweeper/v1", "SweepBackup", datetime(2027, 1, 1, tzinfo=UTC), ClusterIdentity("uid", None, "url"))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


class InPieces:
    def __init__(self, data, size):
        self._data, self._size = data, size

    def read(self, name):
        return (self._data[at : at + self._size] for at in range(0, len(self._data), self._size))


def body(kind="ConfigMap", metadata=None, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"} | (metadata or {}), **fields}


def written(bodies):
    return b"".join(encoded(HEADING, bodies, lambda: {"unchecked": []}))


def read(data, size=7):
    file = BackupFile(InPieces(data, size), "")
    return [saved for _, saved in file.objects()], file.heading()


@settings(max_examples=40)
@given(st.lists(VALUES, min_size=1, max_size=3), st.integers(4, 200))
def test_a_backup_is_plain_json_and_reads_back_in_pieces_of_any_size(values, size):
    bodies = [body(spec=value) for value in values]
    assert json.loads(written(bodies))["items"] == bodies
    assert read(written(bodies), size) == (bodies, HEADING)


def test_no_part_of_a_backup_passes_for_the_whole():
    data = written([body(), body("Secret")]).rstrip()
    for length in range(len(data)):
        with pytest.raises(Unreadable):
            read(data[:length], 64)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_backup_that_was_saved_again_by_another_program_reads_the_same(encoding):
    bodies = [body(data={"é": "1"})]
    text = json.dumps(json.loads(written(bodies)), sort_keys=True, indent="\t", ensure_ascii=False)
    assert read(text.replace("\n", "\r\n").encode(encoding)) == (bodies, HEADING)


def managed(manager, fields):
    return {"managedFields": [{"manager": manager, "fieldsV1": fields}]}


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (body("Widget", managed("sweeper", {"f:spec": {"f:new": {}}}), spec={"size": 1, "new": 2}), []),
        (body("Widget", managed("kubectl", {"f:spec": {"f:size": {}}}), spec={"size": 1, "new": 2}), []),
        (body("Widget", managed("kubectl", {"f:spec": {"f:new": {}}}), spec={"size": 1, "new": 2}), ["spec.new"]),
        (body("Widget", {"uid": "other"}, spec={"size": 1}, status={"ready": True}), []),
        (body("Widget", spec={"size": 2}), ["spec.size"]),
        (body("Widget"), ["spec"]),
    ],
)
def test_a_servers_default_is_no_difference_but_a_clients_addition_is(live, expected):
    assert differences(body("Widget", spec={"size": 1}), live) == expected


@pytest.mark.parametrize(("asked", "expected"), [({"f:nodeName": {}}, "n1"), ({"f:containers": {}}, None)])
def test_a_pod_keeps_only_a_node_that_was_asked_for(asked, expected):
    pod = body("Pod", managed("kubectl", {"f:spec": asked}), spec={"nodeName": "n1", "priority": 5})
    assert restorable(pod, has_status=True)[0]["spec"] == ({"nodeName": expected} if expected else {})


def test_a_volume_stays_reserved_for_its_claims_name_but_not_for_its_uid():
    volume = body("PersistentVolume", spec={"claimRef": {"name": "data", "uid": "old", "resourceVersion": "1"}})
    assert restorable(volume, has_status=True)[0]["spec"] == {"claimRef": {"name": "data"}}


def template(**metadata):
    return {"metadata": metadata, "spec": {}}


def test_the_ttls_of_an_object_and_of_its_job_and_pod_templates_are_dropped_and_named():
    job = template(labels={TTL: "2d"}) | {"spec": {"template": template(annotations={"janitor/ttl": "3d"})}}
    cron_job = body("CronJob", {"labels": {TTL: "1d"}}, "batch/v1", spec={"jobTemplate": job})
    new, ttls = restorable(cron_job, has_status=True)
    assert "ttl" not in json.dumps(new)
    assert ttls.phrases == [
        "its TTL 1d",
        "the TTL 2d of its Job template",
        "the TTL janitor/ttl=3d of its Pod template",
    ]


@pytest.mark.parametrize(("labels", "left"), [({"app": "a", TTL: "1d"}, {"app": "a"}), ({TTL: "1d"}, {TTL: "1d"})])
def test_a_selector_with_the_ttl_label_still_matches_its_template_and_is_never_emptied(labels, left):
    spec = {"selector": {"matchLabels": labels}, "template": template(labels=labels)}
    deployment, ttls = restorable(body("Deployment", api_version="apps/v1", spec=spec), has_status=True)
    service, _ = restorable(body("Service", spec={"selector": labels}), has_status=True)
    assert deployment["spec"] == {"selector": {"matchLabels": left}, "template": template(labels=left)}
    assert service["spec"]["selector"] == left and TTL in ttls.warning


def test_a_teardowns_selector_is_never_widened():
    spec = {"targets": [{"reference": {"labelSelector": {"matchLabels": {"app": "a", TTL: "1d"}}}}]}
    assert restorable(body("ConditionalTTL", spec=spec), has_status=True)[0]["spec"] == spec


def test_only_the_expression_that_the_server_added_to_a_selector_is_dropped():
    own, added = ({"key": "track", "operator": "NotIn", "values": [value]} for value in ("test", "canary"))
    term = {"mismatchLabelKeys": ["track"], "labelSelector": {"matchExpressions": [own, added]}}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    new, _ = restorable(body("Pod", {"labels": {"track": "stable"}}, spec={"affinity": affinity}), has_status=True)
    [restored] = new["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert restored["labelSelector"]["matchExpressions"] == [own]


def test_a_restored_stateful_set_makes_claims_without_a_ttl():
    claims = [{"metadata": {"name": name, "labels": {"cleanup.kyverno.io/ttl": "2020-01-01"}}} for name in "ab"]
    body = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {}, "spec": {"volumeClaimTemplates": claims}}
    dropped = drop_ttls(body)
    assert dropped.phrases == ["the TTL 2020-01-01 of its claim template"] * 2 and "a redeploy fails" in dropped.warning
    assert [claim["metadata"]["labels"] for claim in claims] == [{}, {}]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('"url"', '"\\ud800"'),
        ('"value"', '"\\udc00"'),
        ("2027-01-01T00:00:00Z", "0001-01-01T00:00:00+14:00"),
        ("2026-01-01T00:00:00Z", "2026-01-01T00:00:00"),
    ],
)
def test_a_file_with_text_or_a_time_that_cannot_be_used_is_skipped_alone(tmp_path, good, bad):
    text = written([body(metadata={"creationTimestamp": "2026-01-01T00:00:00Z"}, data={"a": "value"})]).decode()
    (tmp_path / "bad.json").write_text(text.replace(good, bad))
    (tmp_path / "good.json").write_text(text.replace("value", "\\ud83d\\ude00"))
    index = Index(Folder(str(tmp_path)), Workers(1, Deadline(math.inf)))
    assert [backup.root.file for backup in index.backups()] == ["good.json"] and "bad.json" in index.skipped[0]


def test_what_a_killed_writer_left_is_removed_but_no_file_that_is_being_written_or_is_someone_elses(tmp_path):
    store, left = Folder(str(tmp_path)), tmp_path / "shop"

    def killed():
        yield written([body("Secret")]) * 100
        os.kill(os.getpid(), signal.SIGKILL)

    def overlapping():
        for path in left.iterdir():
            os.utime(path, (0, 0))
        store.remove_leftovers()
        yield b"{}"

    if not (child := os.fork()):
        store.write("shop/killed.json", killed())
    os.waitpid(child, 0)
    [partial] = left.iterdir()
    (left / ".k2j4_x9q").write_bytes(partial.read_bytes())  # as versions up to 0.3.0 named it
    (left / ".nobackup").touch()
    store.write("shop/whole.json", overlapping())
    assert sorted(path.name for path in left.iterdir()) == [".nobackup", "whole.json"]


def test_a_pass_does_not_remove_the_file_that_another_is_about_to_rename(tmp_path, monkeypatch):
    store, rename = Folder(str(tmp_path)), os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: store.remove_leftovers() or rename(*paths))
    store.write("shop/whole.json", [b"{}"])
    assert (tmp_path / "shop/whole.json").read_bytes() == b"{}"


def test_a_custom_resource_loses_the_copies_of_its_ttl_in_its_spec():
    ttl, other = {"cleanup.kyverno.io/ttl": "3d"}, {"cleanup.kyverno.io/ttl": "1h"}
    spec = {"inheritedMetadata": {"labels": dict(ttl)}, "jobs": [{"labels": other}], "selector": {"matchLabels": ttl}}
    database = {"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"labels": dict(ttl)}, "spec": spec}
    assert drop_ttls(database).phrases == ["its TTL 3d", "its copies in the spec"]
    assert spec == {"inheritedMetadata": {"labels": {}}, "jobs": [{"labels": other}], "selector": {"matchLabels": ttl}}
