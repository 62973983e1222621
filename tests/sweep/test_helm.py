"""Uninstalls with real Helm. No Pod runs here, so a hook ends only when a test says that it has."""

import os
import signal
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from tests.harness import binaries, objects
from tests.harness.cli import Sweeper
from tests.harness.kube import EXPIRED, TTL, eventually

RELEASES = {"helmReleases": True}
SECRETS = "-r", "secrets"
both_helms = pytest.mark.parametrize("helm", [3, 4], indirect=True)


@pytest.fixture
def sweeper(plane, kube, tmp_path):
    """Without the proxy, which cannot pass on the watch with which Helm waits for a hook."""
    kubeconfig = plane.write_kubeconfig(tmp_path / "kubeconfig", namespace=kube.namespace)
    return Sweeper(plane.environment(kubeconfig), tmp_path)


@pytest.fixture
def helm(request, sweeper):
    folder = binaries.fetch(binaries.HELM_PACKAGES[request.param])
    sweeper.environment["PATH"] = f"{folder}{os.pathsep}{sweeper.environment['PATH']}"


@pytest.fixture
def install(plane, kube, tmp_path):
    """Installs a release that is due, with a ConfigMap RELEASE-app and these manifests."""

    def install(release, *manifests):
        manifests = [manifest("ConfigMap", f"{release}-app"), *manifests]
        flags = "--no-hooks", f"--labels={TTL}={EXPIRED}"
        objects.install_release(plane, tmp_path, kube.namespace, release, *flags, manifests=manifests)

    return install


def manifest(kind, name, annotations=None, api_version="v1", **fields):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "annotations": annotations or {}},
    } | fields


def hook(name="farewell", events="pre-delete", kind="Job", policy="before-hook-creation"):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy}
    if kind == "Job":
        return manifest(kind, name, annotations, "batch/v1", spec=objects.job())
    return manifest(kind, name, annotations, **({"spec": objects.pod(restartPolicy="Never")} if kind == "Pod" else {}))


def succeed(kube, name="farewell", seconds=0):
    start = kube.get("Job", name)["metadata"]["creationTimestamp"]
    end = (datetime.strptime(start, "%Y-%m-%dT%H:%M:%S%z") + timedelta(seconds=seconds)).isoformat()
    conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    kube.patch("Job", name, {"status": {"startTime": start, "completionTime": end, "conditions": conditions}})


def uid(kube, name="farewell", kind="Job"):
    return kube.get(kind, name)["metadata"]["uid"]


def release(result, name="web"):
    [item] = [item for item in result.report["items"] if item.get("release") == name]
    return item["state"], item["reason"], item["message"]


def verdicts(result):
    return [(item["state"], item["reason"]) for item in result.report["items"]]


def interrupted(sweeper, once, ending=signal.SIGTERM, *flags):
    """A pass that gets a signal as soon as `once` holds. Signal 0 leaves it to its timeout."""
    process = sweeper.start("run", "--yes", "-o", "json", *SECRETS, *flags, config=RELEASES)
    try:
        eventually(once)
    finally:
        process.send_signal(ending)
    return sweeper.finish(process, code=1)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def replace_helm(sweeper, script):
    """Makes `helm` this shell script."""
    (folder := sweeper.folder / "wrapper").mkdir()
    (folder / "helm").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "helm").chmod(0o755)
    sweeper.environment["PATH"] = f"{folder}{os.pathsep}{sweeper.environment['PATH']}"


@pytest.fixture
def wrap_helm(sweeper):
    """Makes `helm` a script that starts the real one as its child, and meanwhile runs a command."""
    return lambda command: replace_helm(sweeper, f'"{binaries.find("helm")}" "$@" &\n{command}\nwait $!')


@pytest.fixture
def helm_pids(wrap_helm, tmp_path):
    """Gives the process ids of `helm` and its child, for each call so far."""
    (noted := tmp_path / "pids").touch()
    wrap_helm(f'echo $$ $! >> "{noted}"')
    return lambda: [line.split() for line in noted.read_text().splitlines()]


@both_helms
def test_a_post_delete_hook_that_cannot_be_created_is_not_skipped(kube, sweeper, install, helm):
    install("web", hook("after", "post-delete", kind="ConfigMap") | {"data": {"not a key": "x"}})
    state, _, message = release(sweeper.run(*SECRETS, config=RELEASES, code=4))
    assert state == "failed" and "not a key" in message
    assert release(sweeper.plan(*SECRETS, config=RELEASES))[0] == "due"


@both_helms
def test_a_slow_hook_is_left_running_and_its_success_finishes_the_uninstall(kube, sweeper, install, helm):
    install("web", hook())
    install("tidy", hook("account", kind="ServiceAccount", policy="hook-succeeded"), hook("job", policy="hook-failed"))
    install("post", hook("after", "post-delete"))
    result = sweeper.run(*SECRETS, config=RELEASES | {"helmTimeout": "6s"}, code=4)
    for name in ("web", "tidy", "post"):
        state, reason, message = release(result, name)
        assert (state, reason) == ("failed", "HelmUninstallFailed") and "helmTimeout gave it 6s" in message
    started = {name: uid(kube, name) for name in ("farewell", "job", "after")}
    assert verdicts(sweeper.run(*SECRETS, config=RELEASES)) == [("held", "HelmBusy")] * 3
    assert verdicts(sweeper.plan(*SECRETS, "--at=+25h", config=RELEASES, code=4)) == [("failed", "HelmBusy")] * 3
    assert kube.names("ConfigMap") == ["tidy-app", "web-app"] and kube.alive("ServiceAccount", "account")
    for name in started:
        succeed(kube, name, seconds=130)
    result = sweeper.run(*SECRETS, config=RELEASES)
    assert f"it leaves behind ServiceAccount {kube.namespace}/account" in release(result, "tidy")[2]
    assert {name: uid(kube, name) for name in started} == started
    assert not kube.names("Secret") and not kube.names("ConfigMap")


@pytest.mark.parametrize("situation", ["first try", "second try", "teardown"])
def test_an_expired_namespace_waits_until_a_hook_has_succeeded(kube, sweeper, install, everywhere, situation):
    install("web", hook())
    labels = {"second try": {"status": "uninstalling"}, "teardown": {TTL: None}}.get(situation, {})
    kube.label("Secret", "sh.helm.release.v1.web.v1", labels | {"test": kube.namespace})
    if situation == "teardown":
        kube.create("ConditionalTTL", "preview", spec={"ttl": "0s", "helm": {"release": "web", "delete": True}})
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    sweeper.run(*everywhere, config=RELEASES | {"helmTimeout": "6s"}, code=4)
    assert sweeper.run(*everywhere, "-r", "namespaces").verdict(kube.namespace) == ("held", "HelmBusy")
    succeed(kube)
    assert sweeper.run(*everywhere, config=RELEASES).states[kube.namespace] == "deleted"


def test_a_pass_over_namespaces_alone_waits_for_a_release_that_a_rule_has_expired(kube, sweeper, install, everywhere):
    install("web", hook())
    kube.label("Secret", "sh.helm.release.v1.web.v1", {TTL: None})
    kube.label("Namespace", kube.namespace, {TTL: EXPIRED})
    rule = {"name": "old", "resource": "helm", "from": 'timestamp("2020-01-01T00:00:00Z")', "ttl": "1s"}
    plan = partial(sweeper.plan, *everywhere, "-r", "namespaces", config=RELEASES | {"rules": [rule]})
    eventually(lambda: plan().verdict(kube.namespace) == ("held", "HelmBusy"), 15)


def test_a_slow_post_delete_hook_that_fails_starts_no_hook_again(kube, sweeper, install):
    install("web", hook("before", kind="ConfigMap"), hook("after", "post-delete", kind="Pod"))
    interrupted(sweeper, lambda: kube.get("Pod", "after"))
    first = uid(kube, "before", "ConfigMap")
    kube.patch("Pod", "after", {"status": {"phase": "Failed"}})
    state, _, message = release(sweeper.run(*SECRETS, config=RELEASES))
    assert (state, uid(kube, "before", "ConfigMap")) == ("deleted", first) and "has failed" in message


def test_a_slow_hook_is_neither_repeated_in_vain_nor_an_excuse_to_skip_the_next(kube, sweeper, install):
    install("web", hook("first"), hook("second", kind="ConfigMap"))
    interrupted(sweeper, lambda: kube.get("Job", "first"))
    succeed(kube, "first", seconds=130)
    state, _, message = release(sweeper.plan(*SECRETS, config=RELEASES, code=4))
    assert state == "failed" and "need over 2m10s, and helmTimeout is 2m" in message
    assert release(sweeper.plan(*SECRETS, config=RELEASES | {"helmTimeout": "3m"})) == ("due", "TTLExpired", "")


def test_a_job_that_this_uninstall_did_not_start_is_no_reason_to_skip_the_hook(kube, sweeper, install):
    install("web", hook(events="post-install,pre-delete"))
    kube.create("Job", "farewell", annotations={"helm.sh/hook": "post-install,pre-delete"}, spec=objects.job())
    succeed(kube, seconds=130)
    assert release(sweeper.plan(*SECRETS, config=RELEASES)) == ("due", "TTLExpired", "")


def test_a_hook_pod_that_failed_is_run_again(kube, sweeper, install):
    kube.create("ServiceAccount", "default")
    install("web", hook(kind="Pod"))
    interrupted(sweeper, lambda: kube.get("Pod", "farewell"))
    assert verdicts(sweeper.plan(*SECRETS, config=RELEASES)) == [("held", "HelmBusy")]
    kube.patch("Pod", "farewell", {"status": {"phase": "Failed"}})
    assert release(sweeper.plan(*SECRETS, config=RELEASES)) == ("due", "TTLExpired", "")


def test_hooks_that_never_end_keep_no_other_release_waiting(kube, sweeper, install, helm_pids):
    for number in range(5):
        install(f"stuck-{number}", hook(f"hook-{number}"))
    install("without-a-job", hook("note", kind="ConfigMap"))
    install("with-a-job", hook())
    result = interrupted(sweeper, lambda: len(kube.names("Job")) >= 4)
    assert release(result, "without-a-job")[0] == "deleted"
    assert len(helm_pids()) == 1 + 4, "four at once"

    def healthy_one_is_gone():
        if (job := kube.get("Job", "farewell")) and "completionTime" not in job["status"]:
            succeed(kube)
        return kube.get("Job", "hook-4") and not kube.get("Secret", "sh.helm.release.v1.with-a-job.v1")

    assert verdicts(interrupted(sweeper, healthy_one_is_gone)).count(("held", "HelmBusy")) == 4


def test_a_release_whose_hook_is_left_running_counts_towards_the_batch(kube, sweeper, install):
    for name in ("a", "b"):
        install(name, hook(name))
    result = sweeper.run(*SECRETS, "--batch=1", config=RELEASES | {"helmTimeout": "6s"}, code=4)
    assert (release(result, "a")[0], release(result, "b")[0]) == ("failed", "due")
    assert kube.names("Job") == ["a"]


@pytest.mark.parametrize(("has_begun", "second"), [(True, "due"), (False, "deleted")])
def test_a_failed_uninstall_counts_towards_the_batch_if_helm_had_begun(sweeper, install, has_begun, second):
    for name in ("first", "second"):
        install(name)
    real = f'"{binaries.find("helm")}" "$@"'
    replace_helm(sweeper, f'case " $* " in *" first "*) {real if has_begun else ":"}; exit 1;; esac\nexec {real}')
    result = sweeper.run(*SECRETS, "--batch=1", config=RELEASES, code=4)
    assert (release(result, "first")[0], release(result, "second")[0]) == ("failed", second)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, 0], ids=["SIGTERM", "SIGHUP", "timeout"])
def test_no_helm_outlives_a_stopped_pass(kube, sweeper, install, helm_pids, ending):
    install("web", hook(policy="hook-failed"))  # With this policy, Helm's own timeout does not end it.
    interrupted(sweeper, lambda: kube.get("Job", "farewell"), ending, f"--timeout={'5m' if ending else '8s'}")
    [pids] = helm_pids()
    eventually(lambda: not any(map(is_running, pids)), seconds=3)
    assert kube.alive("Job", "farewell")


def test_a_release_that_has_been_pending_for_a_day_is_abandoned(kube, sweeper, install):
    install("web")
    kube.label("Secret", "sh.helm.release.v1.web.v1", {"status": "pending-install"})
    assert verdicts(sweeper.plan(*SECRETS, "--at=+23h", config=RELEASES)) == [("held", "HelmBusy")]
    state, _, message = release(sweeper.plan(*SECRETS, "--at=+25h", config=RELEASES))
    assert state == "due" and "pending-install for over a day" in message


def test_what_stays_is_named_in_the_plan_and_the_report(kube, sweeper, install):
    def database(name, **spec):
        templates = [{"metadata": {"name": "data"}, "spec": objects.CLAIM}]
        spec = objects.workload(replicas=0, volumeClaimTemplates=templates, **spec)
        return manifest("StatefulSet", name, api_version="apps/v1", spec=spec)

    kept = [manifest("ConfigMap", name, {"helm.sh/resource-policy": "keep"}) for name in ("kept", "gone")]
    cache = database("cache", persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"})
    install("web", *kept, database("db"), cache)
    kube.delete("ConfigMap", "gone")
    for name in ("data-db-0", "data-db-other-0", "data-cache-0"):
        kube.create("PersistentVolumeClaim", name, spec=objects.CLAIM)
    named = f"it leaves behind ConfigMap {kube.namespace}/kept, PersistentVolumeClaim {kube.namespace}/data-db-0"
    assert release(sweeper.plan(*SECRETS, config=RELEASES)) == ("due", "TTLExpired", named)
    assert release(sweeper.run(*SECRETS, config=RELEASES)) == ("deleted", "TTLExpired", named)
    assert kube.alive("ConfigMap", "kept") and kube.alive("PersistentVolumeClaim", "data-db-0")


def test_helm_gets_a_discovery_cache_of_its_own(sweeper, install, wrap_helm, tmp_path):
    install("web")
    sweeper.environment["KUBECACHEDIR"] = str(tmp_path / "warm")
    wrap_helm(f'echo "$KUBECACHEDIR" > "{tmp_path}/used"')
    assert release(sweeper.run(*SECRETS, config=RELEASES))[0] == "deleted"
    used = Path((tmp_path / "used").read_text().strip())
    assert used.is_absolute() and not used.exists() and not (tmp_path / "warm").exists()


def test_what_helm_says_it_skipped_is_in_the_report(sweeper, install, wrap_helm):
    install("web")
    # The Helms that we test with skip nothing, so a script adds the words of a newer one.
    wrap_helm("echo '1 resource(s) were not deleted because they are not owned by this release:'; echo '[Role] view'")
    state, _, message = release(sweeper.run(*SECRETS, config=RELEASES))
    assert state == "deleted" and message.startswith("Helm skipped") and message.endswith("Role view")


@both_helms
def test_what_is_kept_while_helm_waits_for_a_hook_stays(kube, sweeper, install, helm):
    names = ("extended", "labelled", "member", "upgraded")
    for name in names:
        install(name, hook(name))
    process = sweeper.start("run", "--yes", "-o", "json", *SECRETS, config=RELEASES)
    eventually(lambda: len(kube.names("Job")) == len(names))
    sweeper("extend", "helm/extended", "7d")
    kube.label("Secret", "sh.helm.release.v1.labelled.v1", objects.KEEP)
    kube.label("ConfigMap", "member-app", objects.KEEP)
    kube.label("Secret", "sh.helm.release.v1.upgraded.v1", {TTL: None})
    for name in names:
        succeed(kube, name)
    result = sweeper.finish(process, code=4)
    assert [release(result, name)[:2] for name in names] == [("held", "Keep")] * 3 + [("failed", "HelmUnsafe")]
    assert kube.names("ConfigMap") == [f"{name}-app" for name in names]
    assert "deleted" not in dict(verdicts(sweeper.run(*SECRETS, config=RELEASES))), "Helm overwrote no label"
