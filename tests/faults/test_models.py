"""The generator's models of Helm, of kubectl and of managedFields write what the real ones write."""

import re
import secrets
from contextlib import suppress

import pytest

from tests.generated import acts, helm
from tests.generated.oracle.objects import REVISION_HISTORY, Object
from tests.harness import binaries, objects
from tests.harness.kube import TTL, eventually
from tests.simulation.cluster import Cluster

pytestmark = pytest.mark.cluster


@pytest.fixture
def real(own_plane):
    own_plane.admin.create("Namespace", name := f"m{secrets.token_hex(4)}")
    return own_plane.admin.within(name)


@pytest.fixture
def simulated(tmp_path):
    return Cluster(tmp_path / "simulated")


def config_map(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "value"}}


def records(release):
    """Return all that the sweeper can learn from a release's records, apart from times."""
    return [
        (
            record.name,
            {key: value for key, value in record.labels.items() if key not in ("createdAt", "modifiedAt")},
            record.annotations,
            record.release["info"]["status"],
            record.release["info"]["description"].partition(":")[0],
            re.findall(r'"name": "(first|second)"', record.release["manifest"]),
        )
        for record in release.revisions()
    ]


@pytest.mark.parametrize("version", binaries.HELM_PACKAGES)
def test_the_model_of_helm_writes_the_records_that_helm_writes(version, own_plane, real, simulated, tmp_path):
    program, chart = binaries.fetch(binaries.HELM_PACKAGES[version]) / "helm", tmp_path / "chart"
    model, installed = helm.Release(simulated.kube, "default", "app"), helm.Release(real, real.namespace, "app")
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    test_hook = config_map("test") | {"metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}}}

    def run(command, fails=False):
        members = ["second"] if fails else ["first", "second"]
        (chart / "templates/all.yaml").write_text(helm.joined([*map(config_map, members), test_hook]))
        if fails:  # Helm cannot put the data of an immutable ConfigMap right.
            real.patch("ConfigMap", "second", {"data": {"key": "other"}, "immutable": True})
        words = [chart if word == "CHART" else word for word in command.split()]
        assert bool(own_plane.tool(program, *words, "--namespace", real.namespace, check=not fails).returncode) == fails
        if fails:
            real.delete("ConfigMap", "second")

    def uninstall():
        model.begin_uninstall()
        model.finish_uninstall(simulated.kube.request, keep_history=True)

    run(f"install app CHART --labels {TTL}=1h")
    first = helm.first_record("app", "default", map(config_map, ["first", "second"]))
    simulated.kube.create("Secret", helm.record_name("app"), "1h", **first)
    steps = [
        (f"upgrade app CHART --labels {TTL}=null", False, lambda: model.upgrade({TTL: None})),
        ("rollback app", False, model.rollback),
        ("test app", False, model.test),
        (f"upgrade app CHART --labels {TTL}=2h", True, lambda: model.upgrade({TTL: "2h"}, fails=True)),
        ("upgrade app CHART", False, lambda: model.upgrade({})),
        ("rollback app 3", True, lambda: model.rollback(fails=True)),
        ("upgrade app CHART", False, lambda: model.upgrade({})),
        ("uninstall app --keep-history", False, uninstall),
    ]
    for number, (command, fails, imitate) in enumerate(steps):
        for kube, release in ((real, installed), (simulated.kube, model)):  # as a pass or `extend` would
            stamps = {part: {f"step-{number}": "yes"} for part in ("labels", "annotations")}
            kube.patch("Secret", release.revisions()[-1].name, {"metadata": stamps})
        run(command, fails)
        imitate()
        assert records(model) == records(installed), command


def rollout_state(kube):
    """Return the image, the replicas and the annotations of the Deployment and of each ReplicaSet."""
    found = [Object(body | {"kind": kind}) for kind in ("Deployment", "ReplicaSet") for body in kube.list(kind)]
    return sorted(
        (
            obj.kind,
            obj.revision,
            obj.annotations.get(REVISION_HISTORY),
            obj.spec["template"]["spec"]["containers"][0]["image"],
            obj.spec["replicas"],
            {key: value for key, value in obj.annotations.items() if not key.startswith("deployment.")},
        )
        for obj in found
    )


def test_the_model_of_a_rollout_and_its_undo_writes_what_kubernetes_writes(own_plane, real, simulated):
    def expect_the_same():
        with suppress(AssertionError):
            eventually(lambda: rollout_state(real) == rollout_state(simulated.kube), 30)
        assert rollout_state(real) == rollout_state(simulated.kube)

    for kube in (real, simulated.kube):
        spec = objects.workload(replicas=1, strategy={"type": "Recreate"})
        kube.create("Deployment", "web", annotations={"early": "first"}, spec=spec)
    expect_the_same()
    rollout = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "next"}]}}}}
    for patch in (rollout, {"metadata": {"annotations": {"early": "second", "late": "yes"}}}):
        for kube in (real, simulated.kube):
            kube.patch("Deployment", "web", patch)
        expect_the_same()
    own_plane.tool("kubectl", "rollout", "undo", "deployment/web", "--namespace", real.namespace)
    acts.undo_rollout(simulated.kube, Object(simulated.kube.get("Deployment", "web")))
    expect_the_same()
    for kube in (real, simulated.kube):  # Rolling forward overwrites the copy, and only the manager tells of the undo.
        kube.patch("Deployment", "web", rollout)
        assert Object(kube.get("Deployment", "web")).writes_of("early").keys() == {"kubectl"}
    expect_the_same()


def test_the_simulated_server_gives_a_label_the_manager_that_a_real_one_does(real, simulated):
    def managers(kube, manager, metadata):
        path = f"{kube.path('ConfigMap', 'settings')}?fieldManager={manager}"
        entries = kube.call("PATCH", path, {"metadata": metadata})["metadata"]["managedFields"]
        return {
            (entry["manager"], key, *entry["fieldsV1"])
            for entry in entries
            for key in entry["fieldsV1"].get("f:metadata", {}).get("f:labels", {}).keys() - {"."}
        }

    body = config_map("settings") | {"metadata": {"name": "settings", "labels": {"app": "web"}}}
    for kube in (real, simulated.kube):
        kube.call("POST", f"{kube.path('ConfigMap')}?fieldManager=creator", body)
    for manager, value in (("late", "1h"), ("unchanged", "1h"), ("creator", "2h"), ("late", None)):
        labels = {"labels": {TTL: value}}
        assert managers(simulated.kube, manager, labels) == managers(real, manager, labels)
