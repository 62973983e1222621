"""Generated cases on a real control plane, the proof that the harness notices an unsafe delete, and the proof that
the simulated server and controllers behave as the real ones do."""

import json
import re
from dataclasses import replace

import pytest

from tests.faults.trial import run_case
from tests.generated.case import LONG, PAST, Case, Change, Role, Thing
from tests.generated.search import case_of
from tests.generated.strategies import cases
from tests.harness.objects import KEEP
from tests.simulation.cluster import Cluster
from tests.simulation.generated_trial import SimulatedTrial

pytestmark = pytest.mark.cluster


def test_the_laws_hold_for_a_generated_case(own_plane, tmp_path):
    trial, problems = run_case(own_plane, lambda prefix: case_of(cases(prefix, changing=True), 2034), tmp_path)
    assert problems == [], trial.case
    uninstalled = {uid for record in trial.records for uid in record.uninstalls} - trial.at_rest.by_uid.keys()
    assert uninstalled, "if the generator has changed, pick another short seed that uninstalls a release"


def without_preconditions(request, forward):
    if request.method == "DELETE":
        request.body = json.dumps(request.json | {"preconditions": None}).encode()
    return forward()


def without_keep_labels(request, forward):
    response = forward()
    return replace(response, body=response.body.replace(b"sweeper/keep", b"sweeper/kelp"))


@pytest.mark.parametrize(("tamper", "victim"), [(without_preconditions, "reprieved"), (without_keep_labels, "kept")])
def test_the_harness_catches_a_pass(own_plane, tmp_path, tamper, victim):
    def case(prefix):
        things = (
            Thing("Secret", "reprieved", f"{prefix}a", PAST),
            Thing("Secret", "kept", f"{prefix}a", PAST, ("keep",)),
        )
        return Case(things, changes=(Change("reprieved", labels=KEEP),))

    _, problems = run_case(own_plane, case, tmp_path, tamper)
    assert any(f"/{victim} is deleted, though its own labels spare it" in problem for problem in problems), problems


def what_the_controllers_do(prefix):
    """Under a Role: a mark that is copied, a token and Endpoints that go with their owners, and an eviction."""
    home = f"{prefix}a"
    things = (
        Thing("Deployment", "marked", home),
        Thing("Service", "copied", home, LONG, ("selects",)),
        Thing("Service", "bare", home, PAST),
        Thing("Endpoints", "endpoints", home, uses=("bare",)),
        Thing("ServiceAccount", "account", home, PAST),
        Thing("Token", "token", home, uses=("account",)),
        Thing("PodDisruptionBudget", "budget", home),
        Thing("Pod", "first", home, "2019-01-01"),
        Thing("Pod", "second", home, PAST),
    )
    config = {"rules": [{"name": "all", "resources": ["deployments"], "ttl": LONG}]}
    return Case(things, config, {"namespace": home}, {"concurrency": 1}, Role(home), allows_unchecked=True)


def test_the_simulated_controllers_and_rbac_agree_with_the_real_ones(own_plane, tmp_path):
    def outcome(trial):
        """Return the first pass's verdicts and what it could not check, and the keys on each object at the end."""

        def stem(name):  # The real controllers add a hash to each name.
            return re.sub("-.*", "", name)

        report, dump = trial.records[0].report, trial.at_rest
        verdicts = {(item["kind"], item["name"], item["state"], item["reason"]) for item in report["items"]}
        unchecked = {entry["resource"] for entry in report.get("unchecked", ())} & simulated_resources
        keys = {
            (
                obj.kind,
                stem(obj.name),
                *sorted(key for key in obj.labels | obj.annotations if re.match("sweeper|cleanup", key)),
            )
            for obj in dump
            if obj.namespace
        }
        return verdicts, unchecked, keys

    simulated = SimulatedTrial(what_the_controllers_do(""), Cluster(tmp_path / "simulated", Role("a")))
    assert simulated.problems() == []
    simulated_resources = {"persistentvolumes", "blueprints.faults.example.com", "namespaces"}
    real, problems = run_case(own_plane, what_the_controllers_do, tmp_path)
    assert problems == []
    assert outcome(real) == outcome(simulated)
