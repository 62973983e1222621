"""Cases that once broke a law. The seeds of test_laws.py change with the generator, and these stay."""

import pytest

from tests.generated import offline
from tests.generated.case import LONG, PAST, SHORT, Case, Change, Thing
from tests.generated.oracle.rules import LAST_WRITE, UNLABELLED
from tests.harness.objects import KEEP
from tests.simulation.generated_trial import simulate

_OWNERS = Thing("ConfigMap", "first", "a", PAST), Thing("ConfigMap", "second", "a", PAST)
_SECRET = Thing("Secret", "secret", "a")
_LEGAL_HOLD = {"holds": [{"name": "legal", "selector": "legal-hold"}]}


def _rules(*rules):
    return {"rules": [{"name": f"rule-{number}", "ttl": SHORT} | rule for number, rule in enumerate(rules)]}


OFFLINE = {
    "explain holds both owners of a kept object": (
        offline.plan_and_explain,
        Case((*_OWNERS, Thing("Secret", "shared", "a", traits=("keep",), owners=("first", "second")))),
    ),
    "explain holds an owner whose fellow owner is cluster-scoped": (
        offline.plan_and_explain,
        Case(
            (
                _OWNERS[0],
                Thing("Blueprint", "wide", ttl=PAST),
                Thing("Secret", "shared", "a", None, ("keep",), ("first", "wide")),
            )
        ),
    ),
    "explain takes an account that has a token": (
        offline.plan_and_explain,
        Case((Thing("ServiceAccount", "account", "a", PAST), Thing("Token", "token", "a", uses=("account",)))),
    ),
    "a kept token holds its account with and without backups": (
        offline.plan_and_run,
        Case(
            (
                Thing("ServiceAccount", "account", "a", PAST),
                Thing("Token", "token", "a", None, ("keep",), uses=("account",)),
            )
        ),
    ),
    "a hold by selector covers a release's member": (
        offline.plan_alone,
        Case(
            (
                Thing("ConfigMap", "held", "a", traits=("legal-hold",)),
                Thing("Release", "app", "a", PAST, deletes=("held",)),
            ),
            _LEGAL_HOLD | {"helmReleases": True},
        ),
    ),
    "an excluded Namespace holds its owner": (
        offline.plan_alone,
        Case(
            (Thing("Blueprint", "owner", ttl=PAST), Thing("Namespace", "b", owners=("owner",))),
            scope={"exclude_namespace": "b"},
        ),
    ),
    "an adopted member holds its old release": (
        offline.plan_alone,
        Case(
            (
                _SECRET,
                Thing("Release", "old", "a", PAST, deletes=("secret",)),
                Thing("Release", "new", "a", deletes=("secret",)),
            ),
            {"helmReleases": True},
        ),
    ),
    "a volume's dependents are guarded": (
        offline.plan_alone,
        Case(
            (
                Thing("PersistentVolume", "volume", ttl=PAST),
                Thing("Secret", "held", "b", None, ("legal-hold",), ("volume",)),
            ),
            _LEGAL_HOLD | {"protect": {"except": ["persistentvolumes"]}},
        ),
    ),
    "a hint from another namespace counts under -n": (
        offline.narrow_and_wide_plan,
        Case(
            (_SECRET, Thing("Deployment", "proxy", "b", mentions=("secret",))),
            _rules({"resources": ["secrets"], "unused": True}),
            {"namespace": "a"},
        ),
    ),
}
SIMULATED = {
    "a shared dependent is kept during a slow pass": Case(
        (*_OWNERS, Thing("Gizmo", "shared", "a", owners=("first", "second"))),
        changes=(Change("shared", 5, KEEP),),
        weather=1,
    ),
    "the slower of two passes does not overwrite a whole backup": Case(
        (_OWNERS[0], Thing("ConfigMap", "dependent", "a", owners=("first",))), weather=24
    ),
    "a Pod that arrives lets a budget spare another": Case(
        (Thing("PodDisruptionBudget", "budget", "a"), Thing("Pod", "due", "a", PAST), Thing("ConfigMap", "used", "a")),
        changes=(Change("used", 0.1, new=Thing("Pod", "late", "a", uses=("used",))),),
    ),
    "a ConditionalTTL does not orphan its own dependents": Case(
        (
            Thing("ConditionalTTL", "ttl", "a", traits=("orphans",)),
            Thing("ConfigMap", "child", "a", traits=("keep",), owners=("ttl",)),
        )
    ),
    "a rule does not see its own mark": Case((_SECRET,), _rules({"resources": ["secrets"], "when": UNLABELLED})),
    "a warning does not move the deadline": Case(
        (_SECRET,), _rules({"resources": ["secrets"], "from": LAST_WRITE}) | {"warnBefore": "4h"}
    ),
    "a copied mark is not written again": Case(
        (Thing("Deployment", "web", "a"),),
        _rules({"resources": ["replicasets"], "ttl": LONG}, {"resources": ["deployments"], "ttl": LONG}),
    ),
    "a raised ttl saves what is marked": Case((_SECRET,), _rules({"resources": ["secrets"]}), raises_ttls=True),
    "Pods that come back do not fill every batch": Case(
        (Thing("Deployment", "busy", "a", traits=("template-ttl",)), Thing("Deployment", "due", "b", PAST)),
        limits={"batch": 1},
    ),
    "a restored Deployment keeps its Pods": Case((Thing("Deployment", "web", "a", PAST, ("template-ttl",)),)),
    "restoring the older does not delete the newest": Case(
        (Thing("Secret", "run-1", "a"), Thing("Secret", "run-2", "a")),
        _rules({"resources": ["secrets"], "keepNewest": {"count": 1}}),
    ),
}


@pytest.mark.parametrize("name", OFFLINE)
def test_offline(name, tmp_path):
    check, case = OFFLINE[name]
    assert check(case, tmp_path) == []


@pytest.mark.parametrize("name", SIMULATED)
def test_simulated(name, tmp_path):
    assert simulate(SIMULATED[name], tmp_path) == []
