"""A TTL that an operator may have copied from an owner."""

import pytest

from tests.harness.deciding import manifest
from tests.harness.kube import EXPIRED, TTL

LATER = "2999-01-01"
DUE = "TTLExpired"
OWNS_TTL = {"f:metadata": {"f:labels": {f"f:{TTL}": {}}}}
OWNS_TTL_AND_OWNERS = {"f:metadata": OWNS_TTL["f:metadata"] | {"f:ownerReferences": {}}}


def written(*writes):
    entries = [
        {"manager": manager, "operation": "Update", "time": f"{year}-01-01T00:00:00Z", "fieldsV1": fields}
        for manager, year, fields in writes
    ]
    return {"creationTimestamp": "2018-01-01T00:00:00Z", "managedFields": entries}


def database(ttl=None, *, by="kubectl-create", labelled=2018, **fields):
    writes = [(by, 2018, {"f:spec": {}}), *([("kubectl-label", labelled, OWNS_TTL)] if ttl else [])]
    return manifest("Database", "db", ttl, metadata=written(*writes), **fields)


def made_by(client, owner, kind="Secret", name="copy", ttl=EXPIRED, **fields):
    return manifest(kind, name, ttl, owners=[owner], metadata=written((client, 2018, OWNS_TTL_AND_OWNERS)), **fields)


def controlled(top, kind):
    return [top, made_by("operator", top, kind)]


def owned_but_not_controlled(top, kind):
    copy = made_by("operator", top, kind)
    copy["metadata"]["ownerReferences"][0]["controller"] = False
    return [top, copy]


def below_an_owner_without_a_ttl(top, kind):
    middle = made_by("operator", top, "Widget", "middle", None)
    return [top, middle, made_by("operator", middle, kind)]


PLACES = pytest.mark.parametrize("place", [controlled, owned_but_not_controlled, below_an_owner_without_a_ttl])
ENDING = ["Pod", "Job", "rbac.authorization.k8s.io/v1/RoleBinding"]


@PLACES
@pytest.mark.parametrize("kind", ["Secret", *ENDING])
@pytest.mark.parametrize("top", [database(EXPIRED, labels={"sweeper/keep": "true"}), database(LATER, labelled=2019)])
def test_a_copy_waits_for_an_owner_that_is_kept_or_relabelled(decide, place, kind, top):
    assert decide(place(top, kind)).reasons["copy"] == "Inherited"


@PLACES
@pytest.mark.parametrize("kind", ["Secret", "PersistentVolumeClaim", "Lease"])
def test_a_copy_waits_for_an_owner_whose_ttl_was_removed(decide, place, kind):
    assert decide(place(database(), kind)).reasons == {"copy": "Inherited"}


@PLACES
@pytest.mark.parametrize("kind", ENDING)
@pytest.mark.parametrize("top", [database(), database(LATER)])
def test_an_operator_may_give_a_run_or_a_binding_a_ttl_of_its_own(decide, place, kind, top):
    assert decide(place(top, kind)).reasons["copy"] == DUE


@PLACES
@pytest.mark.parametrize(("asked_for", "reason"), [(EXPIRED, DUE), (LATER, "Inherited")])
def test_a_ttl_in_an_owners_spec_is_meant_for_what_it_makes(decide, place, asked_for, reason):
    top = database(spec={"users": [{"secretTemplate": {"labels": {TTL: asked_for}}}]})
    assert decide(place(top, "Secret")).reasons == {"copy": reason}


@pytest.mark.parametrize("since", [[], [("operator", 2019, {"f:metadata": {"f:finalizers": {}}})]])
def test_a_copy_waits_for_an_owner_that_was_restored(decide, since):
    top = manifest("Database", "db", metadata=written(("sweeper", 2018, {"f:spec": {}}), *since))
    assert decide([top, made_by("operator", top)]).reasons == {"copy": "Inherited"}


@pytest.mark.parametrize(("ttl", "reason"), [(EXPIRED, "Inherited"), (None, DUE)])
def test_an_owner_without_managed_fields_holds_only_what_has_its_ttl(decide, ttl, reason):
    top = manifest("Database", "db", ttl, labels={"sweeper/keep": "true"})
    assert decide(owned_but_not_controlled(top, "Secret")).reasons["copy"] == reason


def test_a_keep_label_that_may_be_copied_too_frees_no_copy(decide):
    top = database(labels={"sweeper/keep": "true"})
    assert decide([top, made_by("operator", top, labels={"sweeper/keep": "false"})]).reasons == {"copy": "Inherited"}


def test_an_operator_can_say_that_it_means_the_ttl(decide):
    top = database()
    assert decide([top, made_by("operator", top, labels={"sweeper/keep": "false"})]).reasons == {"copy": DUE}


@pytest.mark.parametrize(("of_owner", "of_copy"), [("script", "script"), ("helm", "kubectl-create")])
def test_kubectl_and_the_owners_own_client_are_no_operators(decide, of_owner, of_copy):
    top = database(LATER, by=of_owner)
    assert decide([top, made_by(of_copy, top)]).reasons["copy"] == DUE


def test_a_ttl_from_another_client_than_the_operator_is_no_copy(decide):
    top = database()
    writes = written(("operator", 2018, {"f:metadata": {"f:ownerReferences": {}}}), ("helm", 2018, OWNS_TTL))
    assert decide([top, manifest("Secret", "own", EXPIRED, owners=[top], metadata=writes)]).reasons == {"own": DUE}


@pytest.mark.parametrize(("client", "reason"), [("operator", "Inherited"), ("kubectl-label", DUE), ("sweeper", DUE)])
def test_a_restored_object_can_get_a_copy_too(decide, client, reason):
    top = database(by="sweeper")
    writes = written(("sweeper", 2018, {"f:metadata": {"f:ownerReferences": {}}}), (client, 2019, OWNS_TTL))
    assert decide([top, manifest("Secret", "copy", EXPIRED, owners=[top], metadata=writes)]).reasons == {"copy": reason}


def test_a_copy_goes_once_its_owner_has(decide):
    assert decide([made_by("operator", database())]).reasons == {"copy": DUE}


def test_the_pod_of_an_operators_job_waits_with_that_job(decide):
    top = database(LATER, labelled=2019)
    job = made_by("operator", top, "Job", "job")
    assert decide([top, job, made_by("kube-controller-manager", job, "Pod")]).reasons["copy"] == "Inherited"


def test_an_owner_that_cannot_be_read_holds_a_copy(decide):
    def fail(query):
        return "Failed" if query.resource.kind == "Database" and not query.selector.text else None

    scene = below_an_owner_without_a_ttl(database(), "Job")
    assert decide(scene, unreadable=fail).reasons["copy"] == "KeepUnknown"


@pytest.mark.parametrize("config", [{}, {"minNotice": "1h"}])
def test_a_copy_is_held_if_who_wrote_its_owner_cannot_be_read(decide, config):
    def unreadable(query):
        return "Failed" if query.full and query.name == "db" else None

    assert decide(controlled(database(), "Secret"), config, unreadable).reasons == {"copy": "KeepUnknown"}
