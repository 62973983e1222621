"""A narrow role lets the guards see what they need, and the role of the last release keeps sweeping."""

import pytest

from tests.chart.support import RELEASED_CHARTS
from tests.harness import objects
from tests.harness.kube import EXPIRED, eventually

RESOURCES = ["serviceaccounts", "services", "pods", "jobs"]
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
PLAIN = dict.fromkeys(("old-account", "old-service", "old-pod"), ("deleted", "TTLExpired"))


@pytest.fixture(autouse=True)
def expired_objects(kube):
    """Three that nothing keeps, and one for each guard that reads a kind outside RESOURCES."""
    ports = {"ports": [{"port": 80}]}
    kube.create("ServiceAccount", "old-account", EXPIRED)
    kube.create("Service", "old-service", EXPIRED, spec=ports)
    kube.create("Pod", "old-pod", EXPIRED, spec=objects.pod())

    kube.create("ServiceAccount", "robot", EXPIRED)
    account = {"kubernetes.io/service-account.name": "robot"}
    kube.create("Secret", "token", labels=objects.KEEP, annotations=account, type="kubernetes.io/service-account-token")
    kube.create("Service", "external", EXPIRED, spec=ports)
    kube.create("Endpoints", "external", labels=objects.KEEP)

    deployment = kube.create("Deployment", "web", EXPIRED, objects.KEEP, spec=objects.workload())
    replica_set = kube.create("ReplicaSet", "web-1", metadata=objects.owned_by(deployment), spec=objects.workload())
    kube.create("Pod", "replica", EXPIRED, metadata=objects.owned_by(replica_set), spec=objects.pod())
    schedule = {"schedule": "@yearly", "jobTemplate": {"spec": objects.job()}}
    cron_job = kube.create("CronJob", "report", EXPIRED, objects.KEEP, spec=schedule)
    kube.create("Job", "report-1", EXPIRED, metadata=objects.owned_by(cron_job), spec=objects.job())

    for name, needed in (("needed", 1), ("spare", 0)):
        kube.create("Pod", name, EXPIRED, {"app": name}, spec=objects.pod())
        kube.patch("Pod", name, {"status": READY})
        budget = {"minAvailable": needed, "selector": {"matchLabels": {"app": name}}}
        kube.create("PodDisruptionBudget", name, spec=budget)
        eventually(lambda name=name: kube.get("PodDisruptionBudget", name)["status"]["currentHealthy"])


def verdicts(result):
    return {item["name"]: (item["state"], item["reason"]) for item in result.report["items"]}


def as_namespace_admin(release, kube):
    """Helm's flag to act as someone who has only Kubernetes' `admin` role, in the release's and the swept namespace."""
    user = f"{kube.namespace}-admin"
    for place in (kube, release.kube):
        subjects, role = [{"kind": "User", "name": user}], {"kind": "ClusterRole", "name": "admin"}
        place.create("RoleBinding", "admin", subjects=subjects, roleRef=role)
        eventually(lambda place=place: release.may("get", "namespaces", place.namespace, user=user))
    return f"--kube-as-user={user}"


@pytest.mark.parametrize("role", ["ClusterRole", "Role"])
def test_a_narrow_role_sees_tokens_endpoints_controllers_and_budgets(release, kube, role):
    if role == "Role":
        # Kubernetes refuses a Role with a right that its creator lacks, and `admin` may not list PodTemplates.
        values = {"namespaces": [kube.namespace], "config": {"builtinReferences": False}}
        release.install(as_namespace_admin(release, kube), dryRun=False, resources=RESOURCES, **values)
    else:
        release.install(dryRun=False, resources=RESOURCES)
    assert verdicts(release.run()) == PLAIN | {
        "robot": ("held", "Keep"),
        "external": ("held", "Keep"),
        "replica": ("held", "Inherited"),
        "report-1": ("held", "Inherited"),
        "needed": ("held", "DisruptionBudget"),
        "spare": ("deleted", "TTLExpired"),
    }


@pytest.mark.parametrize("role", ["ClusterRole", "Role"])
def test_a_narrow_role_of_the_last_release_keeps_sweeping_and_says_what_it_cannot_see(release, kube, role):
    namespaces = {"namespaces": [kube.namespace]} if role == "Role" else {}
    release.install(chart=RELEASED_CHARTS["0.2.0"], dryRun=False, resources=RESOURCES, **namespaces)
    result = release.run()
    assert PLAIN.items() <= verdicts(result).items() and result.states["needed"] == "deleted"
    assert "poddisruptionbudgets.policy" in str(result.report["unchecked"])


def test_the_default_role_of_the_last_release_keeps_sweeping_and_names_the_right_that_it_lacks(release):
    release.install(chart=RELEASED_CHARTS["0.2.0"], dryRun=False)
    result = release.run()
    assert PLAIN.items() <= verdicts(result).items()
    assert (
        result.verdict("spare") == ("held", "DisruptionBudget") and "pods/eviction" in result.item("spare")["message"]
    )
