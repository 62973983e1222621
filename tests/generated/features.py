"""What a generated case can contain. To cover a new feature, add it here, and teach building.py and the oracle.

A choice that is listed twice is twice as likely.
"""

from typing import NamedTuple

from tests.generated.oracle.rules import LAST_WRITE, UNANNOTATED, UNLABELLED


class Feature(NamedTuple):
    kinds: tuple = ()
    traits: tuple = ()
    """Any thing may get these."""
    safeguards: tuple = ()
    """These traits go mostly to things that would be deleted with another."""
    configs: tuple = ({},)
    """The case's config gets one of these."""
    rules: tuple = ()
    """The keys that a rule may have, besides its name, its kind and its `ttl`."""


_PEERS = {"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}
_LEGAL_HOLD = {"name": "legal", "selector": "legal-hold"}
_RECEIVERS = {"notify": [{"format": "cloudevents", "urlFromEnv": "FIRST", "events": ["warning", "deleted"]}]}
_MARKED = ("marked",) * 4
_UNUSED = ({"unused": True},)

SHAPES = {
    "owners": Feature(traits=("controlled", "controlled", "orphans")),
    "namespaces": Feature(("Blueprint", "Namespace", "Namespace")),
    "pods": Feature(("Pod", "Pod", "PersistentVolumeClaim"), ("finished",)),
    "deployments": Feature(("Deployment", "Deployment"), ("template-ttl",) * 3 + ("extended", "by-flag", "by-flag")),
    "custom kinds": Feature(("Gizmo", "Gizmo", "Blueprint", "PersistentVolumeClaim"), ("by-kind",) * 3 + ("finished",)),
    "declared references": Feature(
        ("Gizmo",) * 3, configs=({"references": [_PEERS]}, {"references": [_PEERS | {"finalizer": True}]})
    ),
    "releases": Feature(("Release", "Release"), configs=({"helmReleases": True},)),
    "resource policies": Feature(
        ("Release", "Release", "Pod"), (), ("policy-keep", "policy-other"), ({"helmReleases": True},)
    ),
    "teardowns": Feature(("ConditionalTTL", "ConditionalTTL"), ("unmet",)),
    "tokens": Feature(("Token",) * 3),
    "endpoints": Feature(("Endpoints",) * 3, ("selects",)),
    "operators": Feature(("Gizmo", "Gizmo"), ("operated",) * 4),
    "budgets": Feature(("Pod", "Pod", "Pod", "PodDisruptionBudget")),
    "volumes": Feature(("PersistentVolume",), configs=({}, {"protect": {"except": ["persistentvolumes"]}})),
    "finalizers": Feature(traits=("stuck",)),
}
"""The kinds of objects, and the ways in which they depend on each other."""

GUARDS = {
    "keep": Feature(safeguards=("keep",)),
    "keep, and other annotations": Feature((), ("extended", "janitor"), ("keep",), ({"compat": ["kube-janitor"]}, {})),
    "keep, strictly": Feature(safeguards=("keep",), configs=({"protect": {"along": "strict"}},)),
    "holds": Feature(
        safeguards=("legal-hold",),
        configs=({"holds": [_LEGAL_HOLD]}, {"holds": [_LEGAL_HOLD | {"resources": ["configmaps", "secrets"]}]}),
    ),
    "freezes": Feature(
        ("Blueprint", "Namespace"),
        safeguards=("frozen",),
        configs=({"holds": [{"name": "freeze", "namespaceSelector": "frozen"}]},),
    ),
    "protection": Feature(configs=({"protect": {"namespaces": ["*b"]}}, {"protect": {"resources": ["configmaps"]}})),
}
"""The reasons for which an object must stay."""

RULES_THAT_LOOK_AROUND = {
    "unused by workloads": Feature(
        ("Deployment",) * 2, (*_MARKED, "in-init", "in-init", "dashboard", "reads"), rules=_UNUSED
    ),
    "unused by custom kinds": Feature(("Gizmo", "Blueprint", "Namespace"), _MARKED, rules=_UNUSED),
    "newest": Feature(("ConfigMap",) * 2, _MARKED, rules=({"keepNewest": {"count": 1}},)),
}
POLICIES = {
    "rules": Feature(traits=_MARKED, rules=({}, {"reportOnly": True}, {"minNotice": "1h"}, {"warnBefore": "4h"})),
    "rules that could see marks": Feature(
        configs=({}, {"warnBefore": "4h"}),
        rules=({"when": UNLABELLED}, {"when": UNANNOTATED}, {"selector": "!sweeper/expires"}, {"from": LAST_WRITE}),
    ),
    "rules by label": Feature(
        ("Namespace",), (*_MARKED, "preview"), rules=({"selector": "env=preview"}, {"namespaceSelector": "env=preview"})
    ),
    "rules on every kind": Feature(traits=("preview",) * 6, rules=({"resources": ["*"], "selector": "env=preview"},)),
    "rules on copies": Feature(("Deployment",), _MARKED, rules=({},)),
    "rules on an operator's copies": Feature(
        ("Gizmo", "Gizmo"), ("operated",) * 4, rules=({}, {"resources": ["gizmos", "configmaps"]})
    ),
    **RULES_THAT_LOOK_AROUND,
    "warnings": Feature(configs=({"warnBefore": "4h"}, {"warnBefore": "4h"} | _RECEIVERS)),
    "notice": Feature(configs=({"minNotice": "1h"}, {"minNotice": "1h"} | _RECEIVERS)),
    "backfill": Feature(configs=({"backfill": [{"resource": "configmaps", "labels": {"team": "object.data.team"}}]},)),
}
"""The parts of a config that give deadlines, or that write to objects."""

FAILURES = {"refused deletes": Feature(traits=("undeletable",) * 2)}
"""What stays broken in every pass. A plan cannot foresee these, so only a changing case has them."""

LIMITS = [{}] * 6 + [{"wait": 120}] * 2 + [{"batch": 1}, {"max_deletions": 2}, {"max_deletions_per_namespace": 1}]

ONLY_FOR = {
    "finished": ("Pod", "Gizmo"),
    "by-kind": ("Gizmo", "Blueprint"),
    "by-flag": ("Deployment",),
    "reads": ("Deployment",),
    "template-ttl": ("Deployment",),
    "in-init": ("Deployment",),
    "operated": ("Gizmo",),
    "unmet": ("ConditionalTTL",),
    "selects": ("Service",),
    "frozen": ("Namespace",),
    "dashboard": ("ConfigMap",),
    "undeletable": ("ConfigMap", "Secret", "Gizmo"),
    "stuck": ("ConfigMap", "Secret", "Gizmo", "Pod"),
}
"""The traits that only some kinds can have."""
