"""Which saved objects a restore takes, and which of those it skips. None of this needs a cluster."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from sweeper.backups.choice import Choice, TypeAndName
from sweeper.backups.encryption import Decryptor
from sweeper.backups.index import Index
from sweeper.backups.locations import Folder
from sweeper.backups.restore.decide.skipping import skipped
from sweeper.backups.restore.selection import select
from sweeper.backups.save.pruning import remove_old
from sweeper.kube.manifest_kinds import catalog_for
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import Workers
from tests.decide.test_gitops import application, helm_release, kustomization
from tests.harness.deciding import revision
from tests.harness.kube import EXPIRED, TTL
from tests.harness.objects import owned_by

NOW = datetime(2027, 1, 31, tzinfo=UTC)
RBAC = "rbac.authorization.k8s.io/v1"
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


def body(kind, name, metadata=None, namespace="shop", **fields):
    api_version, _, kind = kind.rpartition("/")
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": "2027-01-01T00:00:00Z", **place} | (
        metadata or {}
    )
    return {"apiVersion": api_version or "v1", "kind": kind, "metadata": metadata, **fields}


SHOP = body("Namespace", "shop", namespace=None)
OF_APP = {"annotations": {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "shop"}}


def record(status="deployed", **labels):
    return body(
        "Secret", "sh.helm.release.v1.app.v1", {"labels": {"owner": "helm", "name": "app", "status": status} | labels}
    )


def binding(name, **metadata):
    return body(f"{RBAC}/RoleBinding", name, metadata)


class Saved:
    def __init__(self, folder):
        self.folder, self._count = folder, 0

    def add(self, *bodies, by="a", group=None):
        """Each file is a second newer than the one before. `by` names its pass."""
        self._count += 1
        time = (NOW + timedelta(seconds=self._count)).isoformat()
        cluster = {"uid": "a", "authority": None, "server": "https://a.invalid"}
        heading = {"apiVersion": "sweeper/v1", "kind": "SweepBackup", "time": time, "cluster": cluster, "passId": by}
        (self.folder / f"{self._count}.json").write_text(json.dumps(heading | {"group": group, "items": bodies}))

    def chosen(self, *targets):
        index = Index(Folder(str(self.folder)), Workers(2, Deadline(math.inf)))
        choice = Choice([TypeAndName.parse(text) for text in targets])
        return select(
            choice, list(filter(None, map(choice.narrowed, index.backups()))), index, Decryptor(), is_file=False
        )

    def names(self, *targets):
        chosen = self.chosen(*targets)
        return sorted(saved.obj.name for saved in chosen.objects if saved.address not in chosen.prerequisites)

    def files(self, *targets):
        return {saved.obj.name: saved.file for saved in self.chosen(*targets).objects}

    def skips(self, *targets):
        chosen = self.chosen(*targets)
        return {address.name: skip for address, skip in skipped(chosen.objects, chosen.named, NOW, "b").items()}


@pytest.fixture
def saved(tmp_path):
    return Saved(tmp_path)


def test_a_service_and_an_account_come_with_what_controllers_deleted_with_them(saved):
    account = {"annotations": {"kubernetes.io/service-account.name": "ci"}}
    token = body("Secret", "token", account, type="kubernetes.io/service-account-token")
    others = body("Secret", "no-token", account, type="Opaque"), body("Endpoints", "other")
    saved.add(
        SHOP, body("Service", "ext", spec={}), body("Endpoints", "ext"), body("ServiceAccount", "ci"), token, *others
    )
    assert saved.names("svc/ext", "sa/ci") == ["ci", "ext", "ext", "token"]


@pytest.mark.parametrize("target", ["sts/db", "helm/app"])
def test_a_stateful_set_comes_with_its_claims_and_no_others(saved, target):
    database = body(
        "apps/v1/StatefulSet", "db", OF_APP, spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    )
    claims = [body("PersistentVolumeClaim", name) for name in ("data-db-0", "data-db-10", "data-db-x-0", "logs-db-0")]
    saved.add(SHOP, record(), database, *claims)
    assert [name for name in saved.names(target) if "db-" in name] == ["data-db-0", "data-db-10"]


def test_a_release_comes_with_the_objects_that_its_pass_deleted_for_their_own_ttl(saved):
    web = body("apps/v1/Deployment", "web", OF_APP)
    saved.add(body("ConfigMap", "last-week", OF_APP), by="earlier")
    saved.add(body("Secret", "password", owned_by(web)))
    for root in (
        web,
        body(f"{RBAC}/ClusterRole", "reader", OF_APP, namespace=None),
        body("ConfigMap", "other"),
        record(),
    ):
        saved.add(root)
    saved.add(SHOP, body("Lease", "unrelated"))
    assert saved.names("helm/app") == ["password", "reader", "sh.helm.release.v1.app.v1", "web"]
    assert [address.name for address in saved.chosen("helm/app").prerequisites] == ["shop"]


def test_a_chain_of_owners_is_followed_through_a_pass_that_is_searched_in_parts(saved, monkeypatch):
    monkeypatch.setattr("sweeper.backups.restore.selection._FILES_AT_ONCE", 2)
    chain = [body("ConfigMap", "link-0")]
    for number in range(1, 5):
        chain.append(body("ConfigMap", f"link-{number}", owned_by(chain[-1])))
    for number, link in enumerate(reversed(chain)):
        saved.add(link)
        saved.add(body("ConfigMap", f"other-{number}"))
    assert saved.names("cm/link-0") == [f"link-{number}" for number in range(5)]


def test_a_dependent_with_a_second_owner_belongs_to_each(saved):
    first, second = body("ConfigMap", "first"), body("ConfigMap", "second")
    owners = owned_by(first)["ownerReferences"] + owned_by(second)["ownerReferences"]
    saved.add(SHOP, first, second, body("Secret", "shared", {"ownerReferences": owners}))
    assert saved.names("cm/first") == ["first", "shared"]


@pytest.mark.parametrize("manager", [application, kustomization])
def test_a_gitops_object_comes_with_what_its_tool_deleted(saved, manager):
    managed = body("ConfigMap", "managed")
    saved.add(body("Namespace", "gitops", namespace=None), app := manager(managed), managed, body("ConfigMap", "other"))
    assert saved.names(f"{app['kind']}/app") == ["app", "managed"]


@pytest.mark.parametrize(("target", "is_skipped"), [("Application/app", True), ("ns/shop", False)])
def test_an_inventory_alone_brings_back_no_access_in_another_namespace(saved, target, is_skipped):
    saved.add(application(SHOP | {"metadata": SHOP["metadata"] | {"namespace": None}}), SHOP, binding("revoked"))
    assert "revoked" in saved.names(target) and ("revoked" in saved.skips(target)) == is_skipped


def test_a_flux_helm_release_comes_with_what_its_record_lists(saved):
    member = body("ConfigMap", "member")
    stored = revision("app", 1, member)
    manager = helm_release(storageNamespace="shop")
    saved.add(body("Namespace", "gitops", namespace=None), manager, stored, member, body("ConfigMap", "other"))
    assert saved.names("helmrelease/app") == ["app", "member", "sh.helm.release.v1.app.v1"]


def test_a_stateful_set_comes_with_the_claim_that_was_still_terminating_in_its_namespace(saved):
    database = body("apps/v1/StatefulSet", "db", spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}}]})
    saved.add(body("PersistentVolumeClaim", "data-db-0"), by="earlier")
    saved.add(SHOP, database, body("PersistentVolumeClaim", "data-db-0", {"deletionTimestamp": NOW.isoformat()}))
    assert saved.files("ns/shop")["data-db-0"] == "1.json" and not saved.skips("ns/shop")


def test_an_object_that_was_terminating_is_restored_only_by_name(saved):
    saved.add(SHOP, body("PersistentVolumeClaim", "data", {"deletionTimestamp": NOW.isoformat()}))
    assert "data" in saved.skips("ns/shop")["data"].command and not saved.skips("persistentvolumeclaim/data")


def test_the_file_of_a_second_try_at_an_uninstall_brings_the_records_of_the_first(saved):
    saved.add(record(), body("ConfigMap", "gone"))
    saved.add(record("uninstalling"), by="b")
    index = Index(Folder(str(saved.folder)), Workers(2, Deadline(math.inf)))
    second = [backup for backup in list(index.backups()) if backup.root.file == "2.json"]
    chosen = select(Choice(), second, index, Decryptor(), is_file=True)
    assert [each.file for each in chosen.objects] == ["1.json"] * 2


def test_a_release_comes_with_the_newest_of_each_object_but_without_its_hooks(saved):
    saved.add(record(), body("ConfigMap", "gone"), body("ConfigMap", "edited"))
    hook = body("ConfigMap", "hook", {"annotations": {"helm.sh/hook": "pre-delete"}})
    saved.add(record("uninstalling"), body("ConfigMap", "edited"), hook, by="b")
    assert saved.files("helm/app") == {"sh.helm.release.v1.app.v1": "1.json", "gone": "1.json", "edited": "2.json"}


@pytest.mark.parametrize("targets", [[], ["conditionalttl/end"], ["cm/data"]])
def test_a_teardown_that_took_two_passes_brings_the_last_copy_of_each_target(saved, targets):
    kind = "cleaner.vtex.io/v1alpha1/ConditionalTTL"
    saved.add(body(kind, "end"), body("ConfigMap", "data", {"resourceVersion": "9"}))
    resumed = body(kind, "end", {"deletionTimestamp": "2027-01-31T00:00:00Z"})
    saved.add(resumed, body("ConfigMap", "data", {"resourceVersion": "10"}), by="b")
    assert saved.files(*targets)["data"] == "2.json"


def test_a_namespace_comes_with_the_first_backup_of_an_uninstall_that_took_two_passes(saved):
    saved.add(record(), body("ConfigMap", "member"))
    saved.add(record("uninstalling"), by="b")
    saved.add(SHOP, by="b")
    assert saved.files("ns/shop") == {"sh.helm.release.v1.app.v1": "1.json", "member": "1.json", "shop": "3.json"}


def test_backups_that_name_no_pass_are_not_taken_for_one(saved):
    saved.add(body("Secret", "old"), by=None)
    saved.add(SHOP, by=None)
    assert saved.names("ns/shop") == ["shop"]


@pytest.mark.parametrize("targets", [[], ["secret/stuck"], ["ns/shop"]])
def test_a_terminating_copy_in_a_namespace_does_not_replace_the_objects_own_backup(saved, targets):
    saved.add(body("Secret", "stuck"))
    saved.add(SHOP, body("Secret", "stuck", {"deletionTimestamp": "2027-01-31T00:00:00Z"}))
    assert saved.files(*targets)["stuck"] == "1.json"


@pytest.mark.parametrize("targets", [[], ["ns/shop"]])
def test_a_copy_that_was_read_while_the_object_was_being_deleted_does_not_replace_its_own_backup(saved, targets):
    saved.add(SHOP, body("Secret", "db"))
    saved.add(application(SHOP), SHOP)
    assert "db" in saved.names(*targets)


def test_what_had_finished_is_skipped_with_its_steps_unless_it_is_named(saved):
    job, run = body("batch/v1/Job", "wipe", status=COMPLETE), body("a.io/v1/Run", "build", status={"phase": "Failed"})
    step = body("a.io/v1/Step", "cancelled", owned_by(run))
    staying = body("batch/v1/Job", "running"), body("PersistentVolumeClaim", "workspace", owned_by(run))
    ended = body("Pod", "once", status={"phase": "Succeeded"})
    saved.add(
        SHOP, job, body("Pod", "wipe-a", owned_by(job)), run, step, body("Pod", "step", owned_by(step)), ended, *staying
    )
    assert {name: skip.command for name, skip in saved.skips("ns/shop").items()} == {
        "wipe": "sweeper restore b job.batch/wipe -n shop",
        "build": "sweeper restore b run.a.io/build -n shop",
        "once": "sweeper restore b pod/once -n shop",
    } | dict.fromkeys(["wipe-a", "cancelled", "step"], "")
    assert list(saved.skips("job/wipe", "run/build", "pod/once")) == ["wipe-a"]


@pytest.mark.parametrize(
    ("metadata", "is_skipped"),
    [
        ({}, False),
        ({"labels": {TTL: "7d"}}, True),
        ({"labels": {TTL: "90d"}}, False),
        ({"labels": {TTL: "7d", "sweeper/extended": "2027-02-01T000000Z"}}, False),
        ({"labels": {"sweeper/expires": "2027-01-30T000000Z"}}, True),
        ({"annotations": {"janitor/expires": "2027-01-30"}}, True),
        ({"labels": {TTL: "soon"}}, False),
    ],
)
def test_a_binding_in_a_namespace_is_skipped_if_its_own_time_is_up_by_now(saved, metadata, is_skipped):
    saved.add(SHOP, binding("guest", **metadata))
    assert bool(saved.skips()) == is_skipped and not saved.skips("rolebinding/guest")


def test_a_binding_that_a_rule_deleted_is_skipped_also_if_its_namespaces_backup_has_it(saved):
    saved.add(binding("guest"))
    saved.add(SHOP, binding("guest"))
    assert list(saved.skips()) == list(saved.skips("ns/shop")) == ["guest"]


def test_a_named_release_brings_the_bindings_that_only_shared_its_ttl(saved):
    saved.add(binding("app", labels={TTL: EXPIRED}, **OF_APP))
    saved.add(binding("guest", labels={TTL: "1h"}, **OF_APP))
    saved.add(record(**{TTL: EXPIRED}))
    assert list(saved.skips("helm/app")) == ["guest"]


@pytest.mark.parametrize(("group", "names"), [("job", ["reader", "shop"]), ("earlier", ["shop"]), (None, ["shop"])])
def test_the_shards_of_a_group_count_as_one_pass(saved, group, names):
    reader = body(f"{RBAC}/ClusterRole", "reader", owned_by(SHOP), namespace=None)
    saved.add(reader, by="a", group=group)
    saved.add(SHOP, by="b", group="job")
    assert saved.names("ns/shop") == names


def test_since_takes_the_earlier_tries_of_an_uninstall_that_ended_in_its_time(saved):
    saved.add(record(), body("ConfigMap", "gone"))
    saved.add(body("ConfigMap", "unrelated"))
    saved.add(record("uninstalling"), by="b")
    backups = list(Index(Folder(str(saved.folder)), Workers(2, Deadline(math.inf))).backups())
    counted = Choice(since=NOW + timedelta(seconds=3)).counted(backups)
    assert sorted(backup.root.file for backup in counted) == ["1.json", "3.json"]


@pytest.mark.parametrize(("seconds", "left"), [(3, ["1.json", "3.json"]), (4, [])])
def test_the_tries_of_an_uninstall_are_pruned_together(saved, seconds, left):
    saved.add(record(), body("ConfigMap", "gone"))
    saved.add(body("ConfigMap", "unrelated"))
    saved.add(record("uninstalling"), by="b")
    before, workers = NOW + timedelta(seconds=seconds), Workers(2, Deadline(math.inf))
    remove_old(Folder(str(saved.folder)), before, lambda *_: True, catalog_for([]), workers)
    assert sorted(path.name for path in saved.folder.glob("*.json")) == left
