"""With default settings, nothing is lost while the API server, or a part of it, is away or refuses a read."""

import json
import math
import re
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import urllib3

from sweeper.kube.api import ATTEMPTS
from tests.harness.control_plane import control_plane
from tests.harness.kube import EXPIRED, eventually
from tests.harness.objects import CLAIM, KEEP, owned_by
from tests.harness.servers import Response, refuse

_KEEP_SEARCH = r"/secrets\?(?!.*labelSelector=cleanup)"
"""Any list of Secrets but that for the TTL label, which finds the candidates."""


@pytest.fixture(scope="module")
def plane():
    """A restart, a dead webhook and a dead APIService would stall the controllers that other tests wait for."""
    with control_plane() as started:
        started.admin.define("Widget")
        yield started


@pytest.fixture
def kept_dependent(kube):
    kube.create("Secret", "kept", labels=KEEP, metadata=owned_by(kube.create("ConfigMap", "owner", EXPIRED)))


@pytest.fixture
def used_secret(kube):
    kube.create("Secret", "used", EXPIRED)
    kube.create("Widget", "user", spec={"secretRef": {"name": "used"}})


@pytest.fixture
def dead_conversion_webhook(plane, kube):
    """Gadgets are stored as v1, and the server cannot convert them to v2, which discovery prefers."""
    kube.define("Gadget", "converted.example.com")
    kube.create("Gadget", "user", spec={"secretRef": {"name": "used"}})
    name = "gadgets.converted.example.com"
    [stored] = kube.get("CustomResourceDefinition", name)["spec"]["versions"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}"}
        conversion = {"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}}
        spec = {"versions": [stored, stored | {"name": "v2", "storage": False}], "conversion": conversion}
        kube.patch("CustomResourceDefinition", name, {"spec": spec})
        eventually(lambda: kube.versions_of("converted.example.com")[0]["version"] == "v2")
        assert kube.request("GET", "/apis/converted.example.com/v2/gadgets").status in (429, 500)
        yield
    kube.patch("CustomResourceDefinition", name, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    kube.undefine(name)


@pytest.fixture
def dead_metrics_server(kube):
    spec = {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
    backend = {"service": {"namespace": kube.namespace, "name": "missing"}, "insecureSkipTLSVerify": True}
    kube.create("APIService", "v1beta1.metrics.k8s.io", spec=spec | backend)
    eventually(lambda: [it.get("freshness") for it in kube.versions_of("metrics.k8s.io")] == ["Stale"])
    yield
    kube.delete("APIService", "v1beta1.metrics.k8s.io")
    eventually(lambda: not kube.versions_of("metrics.k8s.io"))


def test_an_outage_during_the_keep_search_holds_the_owner(kube, sweeper, proxy, kept_dependent):
    dropped = Counter()

    def away_until_a_read_gives_up(request, forward):
        if (dropped or re.search(_KEEP_SEARCH, request.path)) and ATTEMPTS not in dropped.copy().values():
            dropped[request.path] += 1
            return None
        return forward()

    proxy.on(".*", "", away_until_a_read_gives_up, math.inf)
    result = sweeper.run(code=1)
    assert result.states == {"owner": "held"} and result.report["outcome"] == "incomplete"
    assert kube.alive("ConfigMap", "owner") and kube.alive("Secret", "kept")


def test_a_kind_that_cannot_be_listed_holds_the_owner_also_with_backups(kube, sweeper, proxy, kept_dependent, tmp_path):
    proxy.on("GET", r"/secrets\?", refuse(503, Retry_After=600), math.inf)
    result = sweeper.run("--backup-dir", tmp_path / "backups", code=1)
    assert result.verdict("owner") == ("held", "KeepUnknown")
    assert "secrets" in result.item("owner")["message"] and "ignoreUnreadable" in result.item("owner")["message"]
    assert kube.alive("ConfigMap", "owner") and kube.alive("Secret", "kept")


def test_a_custom_kind_that_fails_holds_the_secrets_that_it_could_name(kube, sweeper, proxy, used_secret):
    proxy.on("GET", "/widgets", refuse(503, Retry_After=600), math.inf)
    assert sweeper.run(code=1).states == {"used": "held"}
    assert kube.alive("Secret", "used")


def test_a_dead_conversion_webhook_holds_only_the_secret_that_is_named(kube, sweeper, dead_conversion_webhook):
    kube.create("Secret", "used", EXPIRED)
    kube.create("Secret", "idle", EXPIRED)
    assert sweeper.run().verdict("used") == ("held", "InUse")
    assert kube.names("Secret") == ["used"]


def test_a_passing_refusal_of_a_kept_namespace_is_no_missing_right(kube, sweeper, proxy):
    kube.label("Namespace", kube.namespace, KEEP)
    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on("GET", rf"/namespaces(/{kube.namespace}$|\?)", refuse(403), math.inf)
    assert sweeper.run("-n", kube.namespace, "--allow-unchecked", code=1).states == {"old": "held"}
    assert kube.alive("ConfigMap", "old")


def test_an_editor_needs_consent_to_delete_a_claim_that_an_unreadable_kind_may_use(plane, kube, sweeper):
    kube.create("PersistentVolumeClaim", "data", EXPIRED, spec=CLAIM)
    kube.create("Widget", "database", spec={"claimRef": {"name": "data"}})
    subjects = [{"kind": "User", "name": "editor"}]
    kube.create("RoleBinding", "editor", subjects=subjects, roleRef={"kind": "ClusterRole", "name": "edit"})
    rights = "kubectl", "auth", "can-i", "delete", "pvc", "--as=editor", "-n", kube.namespace
    eventually(lambda: plane.tool(*rights, check=False).returncode == 0)
    user = {"token": plane.token, "as": "editor"}
    kubeconfig = plane.write_kubeconfig(sweeper.folder / "editor", user, namespace=kube.namespace)
    result = sweeper.run(env={"KUBECONFIG": str(kubeconfig)}, code=3)
    assert result.states == {"data": "due"} and result.report["outcome"] == "refused"
    assert "widgets.example.com" in {entry["resource"] for entry in result.report["unchecked"]}
    assert kube.alive("PersistentVolumeClaim", "data")


def test_a_warning_stays_owed_while_its_owner_cannot_be_read(kube, sweeper, proxy, sink, everywhere):
    kube.label("Namespace", kube.namespace, {"team": "shop"})
    kube.create("PersistentVolumeClaim", "data", EXPIRED, spec=CLAIM)
    notify = [{"format": "cloudevents", "byOwner": {"shop": "SHOP"}}]
    options = {"config": {"ownerFrom": ["team"], "minNotice": "1d", "notify": notify}, "env": {"SHOP": sink.url}}
    proxy.on("GET", r"/namespaces\?", refuse(503, Retry_After=600), math.inf)
    sweeper.run(*everywhere, code=1, **options)
    assert not kube.get("PersistentVolumeClaim", "data")["metadata"].get("annotations")
    proxy.clear()
    sweeper.run(*everywhere, **options)
    assert [(it.headers["ce-type"], it.json["name"]) for it in sink.requests] == [("sweeper.warning", "data")]


def test_a_dead_metrics_server_holds_no_namespace(kube, sweeper, everywhere, dead_metrics_server):
    kube.create("Namespace", name := f"{kube.namespace}-old", EXPIRED)
    assert sweeper.run(*everywhere).states == {name: "deleted"}
    assert not kube.alive("Namespace", name)


def test_nothing_is_deleted_on_the_discovery_of_a_server_that_was_starting(kube, sweeper, proxy, used_secret):
    def without_custom_groups(request, forward):
        reply = forward()
        root = json.loads(reply.body)
        root["items"] = [group for group in root["items"] if group["metadata"]["name"] != "example.com"]
        return Response(200, json.dumps(root).encode(), reply.headers)

    proxy.on("GET", "^/apis$", without_custom_groups)
    assert "example.com/v1" in sweeper.run(code=1).out
    assert kube.alive("Secret", "used")


@pytest.mark.parametrize("check, is_deleted", [("poststarthook/crd-informer-synced", False), ("kms-providers", True)])
def test_a_server_that_is_not_ready_stops_a_pass_only_while_it_starts(kube, sweeper, proxy, check, is_deleted):
    kube.create("Lease", "old", EXPIRED)
    proxy.on("GET", "^/readyz", refuse(500, f"[+]ping ok\n[-]{check} failed: reason withheld\n".encode()), math.inf)
    sweeper.run(code=0 if is_deleted else 1)
    assert kube.alive("Lease", "old") != is_deleted


def test_a_real_restart_during_a_pass_loses_nothing(plane, kube, sweeper, proxy, kept_dependent, used_secret):
    kube.create("ConfigMap", "idle", EXPIRED)
    restarts, unanswered = [], []

    def is_down():
        with suppress(OSError), socket.create_connection(("127.0.0.1", plane.port)):
            return False
        return True

    def restart(request, forward):
        restarts.append(background.submit(plane.restart))
        eventually(is_down)

    def as_if_direct(request, forward):
        try:
            return forward()
        except urllib3.exceptions.HTTPError:
            unanswered.append(request)

    proxy.on("GET", _KEEP_SEARCH, restart)
    proxy.on(".*", "", as_if_direct, math.inf)
    with ThreadPoolExecutor(1) as background:
        interrupted = sweeper.run("--allow-unchecked", code=None)
        restarts[0].result()
    assert unanswered
    # Whether the retries outlast the restart depends on the machine.
    assert (interrupted.code, interrupted.states["idle"]) != (0, "held") and interrupted.code in (0, 1)
    assert sweeper.run().states.items() >= {"owner": "held", "used": "held"}.items()
    assert (kube.names("ConfigMap"), kube.names("Secret")) == (["owner"], ["kept", "used"])
