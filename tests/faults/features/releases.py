"""Real Helm releases. Helm is slow, so a seed has one at most."""

from tests.faults.features.teardowns import conditional_ttl
from tests.faults.scenario import Fate
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL


def release(s):
    s.config["helmReleases"] = s.pick(True, True, False)
    labelled = Fate.GOES if s.config["helmReleases"] else Fate.STAYS
    variant = s.pick("labelled", "labelled", "renewed", "kept", "teardown", "teardown", None, None, None)
    if variant == "labelled":
        _install(s, labelled, s.pick([EXPIRED], [EXPIRED], ["30d", EXPIRED]))
    elif variant == "renewed":
        _install(s, Fate.STAYS, [EXPIRED, "30d"])
    elif variant == "kept":
        _install(s, Fate.STAYS, [EXPIRED], objects.KEEP)
    elif variant == "teardown":
        parts = _install(s, Fate.GOES, [None])
        target = s.add("ConfigMap", "target", Fate.GOES, namespace=parts[0].namespace)
        it = conditional_ttl(s, "uninstalls", Fate.GOES, target, helm={"release": "app", "delete": True})
        it.outlives = [target, *parts]


def _install(s, fate, ttls, member_labels=None):
    """One revision for each TTL. Returns the release's one member and its records."""
    kube = s.admin.within(s.home())
    metadata = {"name": "member", "labels": kube.labels | (member_labels or {})}
    manifests = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}]
    for ttl in ttls:
        flags = f"--labels=test={s.id}" + (f",{TTL}={ttl}" if ttl else ""), "--disable-openapi-validation"
        objects.install_release(s.plane, s.folder, kube.namespace, "app", *flags, manifests=manifests)
    records = [kube.get("Secret", f"sh.helm.release.v1.app.v{number + 1}") for number in range(len(ttls))]
    return [s.expect(obj, fate) for obj in (kube.get("ConfigMap", "member"), *records)]


FEATURES = [release]
