"""A release's deadline across what real Helm does to its records."""

import os
from functools import partial

import pytest

from tests.harness import binaries, objects
from tests.harness.kube import EXPIRED, TTL
from tests.sweep.test_helm import both_helms, manifest

HELM, SECRETS = {"helmReleases": True}, ("-r", "secrets")
FAR = "2999-01-01T00:00:00Z"
_TEST = manifest("ConfigMap", "check", {"helm.sh/hook": "test"})


class Helm:
    """One version of Helm, for the test's own commands and for the sweeper."""

    def __init__(self, version, plane, kube, sweeper, folder):
        programs = binaries.fetch(binaries.HELM_PACKAGES[version])
        sweeper.environment["PATH"] = f"{programs}{os.pathsep}{sweeper.environment['PATH']}"
        self._run = partial(plane.tool, programs / "helm", "--namespace", kube.namespace)
        self._folder = folder

    def __call__(self, *arguments, check=True):
        return self._run(*arguments, check=check)

    def upgrade(self, name, *flags, manifests=None, check=True):
        manifests = manifests or [manifest("ConfigMap", name), _TEST]
        chart = objects.write_chart(self._folder / name, manifests)
        return self("upgrade", "--install", name, chart, *flags, check=check)


@pytest.fixture
def helm(request, plane, kube, sweeper, tmp_path):
    """Helm 4, unless the test asks for `both_helms`. faults/test_models.py shows that both write the same records."""
    return Helm(getattr(request, "param", 4), plane, kube, sweeper, tmp_path)


def releases(result):
    return {item["release"]: (item["state"], item["expiresAt"]) for item in result.report["items"]}


def test_a_rollback_brings_back_no_ttl_on_an_object_of_the_chart(kube, sweeper, helm):
    for labels in ({TTL: EXPIRED}, {"tier": "permanent"}):
        data = manifest("ConfigMap", "data")
        helm.upgrade("app", manifests=[data | {"metadata": data["metadata"] | {"labels": labels}}])
    helm("rollback", "app", "1")
    assert sweeper.run("-r", "configmaps").verdict("data") == ("held", "KeepUnknown")


@both_helms
def test_a_rollback_brings_back_no_ttl(kube, sweeper, helm):
    for name, ttl in (("permanent", "null"), ("later", "2999-01-01")):
        helm.upgrade(name, f"--labels={TTL}={EXPIRED}")
        helm.upgrade(name, f"--labels={TTL}={ttl}")
        helm("rollback", name, "1")
    helm.upgrade("permanent")
    assert releases(sweeper.run(*SECRETS, config=HELM)) == {"later": ("pending", FAR)}
    for name in ("permanent", "permanent", "later", "later"):
        helm.upgrade(name, "--history-max=1")
    assert releases(sweeper.plan(*SECRETS, config=HELM)) == {"later": ("pending", FAR)}
    helm.upgrade("permanent", f"--labels={TTL}={EXPIRED}")
    assert releases(sweeper.run(*SECRETS, config=HELM))["permanent"][0] == "deleted"


def test_an_extension_holds_until_it_is_taken_back(sweeper, helm):
    helm.upgrade("app", f"--labels={TTL}={EXPIRED}")
    helm.upgrade("app")
    sweeper("extend", "helm/app", "30d")
    extended = releases(sweeper.plan(*SECRETS, config=HELM))
    helm("rollback", "app", "1")
    for _ in range(2):
        helm.upgrade("app", "--history-max=2")
    assert releases(sweeper.run(*SECRETS, config=HELM)) == extended and extended["app"][0] == "pending"
    sweeper("extend", "--undo", "helm/app")
    assert releases(sweeper.plan(*SECRETS, config=HELM))["app"][0] == "due"


def test_an_extension_by_hand_outlasts_helm_once_a_pass_has_seen_it(kube, sweeper, helm):
    helm.upgrade("app", f"--labels={TTL}={EXPIRED}")
    helm.upgrade("app")
    kube.annotate("Secret", "sh.helm.release.v1.app.v2", {"sweeper/keep-until": FAR})
    sweeper.run(*SECRETS, config=HELM)
    helm("test", "app")
    helm("rollback", "app", "1")
    helm.upgrade("app")
    assert releases(sweeper.run(*SECRETS, config=HELM)) == {"app": ("pending", FAR)}


def test_neither_a_test_nor_a_rollback_restarts_a_mark_or_a_notice(sweeper, helm, sink):
    config = HELM | {"minNotice": "2h", "rules": [{"name": "old", "resource": "helm", "ttl": "1h"}]}
    config["notify"] = [{"format": "cloudevents", "urlFromEnv": "SINK"}]
    options = {"config": config, "env": {"SINK": sink.url}}
    helm.upgrade("app")
    sweeper.run(*SECRETS, **options)
    first = releases(sweeper.plan(*SECRETS, **options))
    for step in (("test", "app"), ("rollback", "app", "1"), ("test", "app")):
        helm(*step)
        assert releases(result := sweeper.run(*SECRETS, **options)) == first
    assert not result.report["changes"] and len(sink.requests) == 1
    assert releases(sweeper.plan(*SECRETS, "--at=+121m", **options))["app"][0] == "due"
