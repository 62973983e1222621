"""What a generated case can contain. To cover a new feature, add it here, and teach building.py and the oracle.

A choice that is listed twice is twice as likely.
"""

from dataclasses import replace
from typing import NamedTuple

from tests.generated.case import LONG, LONG_NOTICE, PAST, PRUNING, SHORT, Thing
from tests.generated.oracle.collector import ORPHANING_RULE
from tests.generated.oracle.rules import (
    BY_OWNER,
    CREATION,
    DEPLOYED,
    FAILED,
    IN_FROZEN_NAMESPACE,
    LAST_DEPLOY,
    LAST_WRITE,
    ON_LEGAL_HOLD,
    PINNED,
    SCALED_DOWN,
    UNANNOTATED,
    UNLABELLED,
)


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
    acts: tuple = ()
    """The steps of which the case's history is made."""
    openings: tuple = ()
    """The things may begin with one of these rows. Each thing links to the one before, and gets its name later.

    With `owners=(0,)`, the one before is also its owner. With `deletes=(1,)`, it links to the one before that. No
    link counts a Release, unless it is a HelmRelease's or a ConditionalTTL's."""
    story: tuple = ()
    """The history begins with one step from each of these choices, since chance would seldom put them in order."""
    routines: tuple = ()
    """The case may repeat one of these steps after every pass."""
    sequels: tuple = ()
    """The steps of which the case's sequel is made."""
    limits: tuple = ()
    """The case gets one of these, and none of LIMITS."""


_PEERS = {"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}
_LEGAL_HOLD = {"name": "legal", "selector": "legal-hold"}
_RECEIVERS = {"notify": [{"format": "cloudevents", "urlFromEnv": "FIRST", "events": ["warning", "deleted"]}]}
_MARKED = ("marked",) * 4
_UNUSED = ({"unused": True},)
_NEWEST = {"keepNewest": {"count": 1}}
_CONFIG_MAPS = {"resources": ["configmaps"], "ttl": SHORT}
_HELM = {"helmReleases": True}
_RELEASES = ("Release",) * 3
_CHARTED = ("labels-members",) * 8
_BY_OWNER = {"ownerFrom": ["team"], "notify": [_RECEIVERS["notify"][0] | {"byOwner": {"shop": "SECOND"}}]}
_OLD_REPLICA_SETS = {"resources": ["replicasets"], "when": SCALED_DOWN}
_FAILED_OR_OLD = [_CONFIG_MAPS | {"selector": "result=failed"}, _CONFIG_MAPS | {"from": CREATION}]
_WARNS = ({}, {"minNotice": "1h"}, {"warnBefore": "4h"})
_ROLLBACKS = ("helm rollback", "helm rollback", "failed helm rollback")
_AFTER_A_ROLLBACK = ("helm upgrade", "failed helm upgrade", "helm rollback", PRUNING, PRUNING, PRUNING)
_AUDIT = {"holds": [_LEGAL_HOLD | {"name": "audit"}]}
_AUDIT_BY_EXPRESSION = {"holds": [{"name": "audit", "resources": ["configmaps", "secrets"], "when": ON_LEGAL_HOLD}]}
_FREEZE = {"holds": [{"name": "freeze", "namespaceSelector": "frozen"}]}
FROZEN_CLAIMS = {"resources": ["persistentvolumeclaims"], "when": IN_FROZEN_NAMESPACE}
_AROUND_RELEASES = (*_RELEASES, "Namespace", "Namespace", "ConditionalTTL", "HelmRelease")
_HOME = Thing("Namespace", "", "b")
"""This becomes the Namespace `a`."""
_INSTALLED = (Thing("PersistentVolumeClaim", "", "a"), Thing("Release", "", "a"))
_DELETERS_OF_A_RELEASE = (
    (*_INSTALLED, replace(_HOME, ttl=PAST)),
    (*_INSTALLED, Thing("ConditionalTTL", "", "a", PAST)),
    (*_INSTALLED, Thing("HelmRelease", "", "a", PAST)),
)
_INVENTORIES = tuple(
    (_HOME, Thing("Secret", "", "a", traits=("not-pruned",)), Thing(kind, "", "b", PAST, ("lists-namespaces",)))
    for kind in ("Application", "Kustomization")
)
_CHART_BY_FLUX = (
    _HOME,
    Thing("Secret", "", "a", traits=("policy-keep",)),
    Thing("Release", "", "b", traits=("lists-namespaces",)),
    Thing("HelmRelease", "", "b", PAST),
)
_KUSTOMIZATION = Thing("Kustomization", "", "b", PAST)
_NESTED_FLUX = (
    (*_CHART_BY_FLUX[:3], Thing("HelmRelease", "", "b"), _KUSTOMIZATION),
    (*_INVENTORIES[1][:2], replace(_KUSTOMIZATION, ttl=None, traits=("lists-namespaces",)), _KUSTOMIZATION),
    *(
        (
            Thing("Secret", "", "a", traits=(drift,)),
            Thing("Release", "", "b"),
            Thing("HelmRelease", "", "b"),
            deleter,
        )
        for drift in ("policy-by-hand", "replaced")
        for deleter in (_KUSTOMIZATION, Thing("Namespace", "", "a", PAST))
    ),
)
"""In each row, a HelmRelease or a Kustomization that goes with another object would delete too much."""
_LEFT = Thing("Secret", "", "a")
_LEAVERS = (
    (Thing("ConfigMap", "", "a", PAST, ("orphans",)), replace(_LEFT, owners=(0,))),
    (_LEFT, Thing("Application", "", "a", PAST, ("no-finalizer",))),
    (_LEFT, Thing("Kustomization", "", "a", PAST, ("no-prune",))),
    (_LEFT, Thing("Release", "", "a"), Thing("HelmRelease", "", "a", PAST, ("suspended",))),
)
_ROLLOUTS = ("kubectl set image", "kubectl set image", "kubectl rollout undo")
_NEW_IMAGE, _UNDO = ("kubectl set image",), ("kubectl rollout undo",)
_AFTER_AN_UNDO = (*_NEW_IMAGE, *_UNDO, "sweep", "wait")
_WEB = Thing("Deployment", "", "a")
_DEPLOYMENTS = {"resources": ["deployments"], "ttl": SHORT}
_FAILED_OR_NOT = [_DEPLOYMENTS | {"selector": selector} for selector in ("result=failed", "!result")]
_DELETERS_OF_A_DEPLOYMENT = (
    (replace(_WEB, ttl=PAST),),
    (_WEB, replace(_HOME, ttl=PAST)),
    (_WEB, Thing("ConditionalTTL", "", "a", PAST)),
)


_ORIGINALS = tuple(Thing("Secret", "", "a", ttl) for ttl in (PAST, SHORT))
_COPY = Thing("ConfigMap", "", "a", owners=(0,))
_COPIES = (
    (replace(_COPY, traits=("controlled", "copies-ttl")),),
    (replace(_COPY, traits=("by-operator",)),),
    (replace(_COPY, traits=("by-operator", "controlled")),) * 2,
)
_AFTER_A_RELABELLING = ("helm rollback", "helm rollback", "helm upgrade")
_CHART_WITH_ITS_TTL = (Thing("Secret", "", "a"), Thing("Release", "", "a", SHORT, ("labels-members",)))
_KEPT_WITH_ANOTHER_TTL = (Thing("Secret", "", "a", SHORT), Thing("Release", "", "a", LONG, ("keep",)))


_DELETERS_OF_A_MEMBER = (
    (replace(_LEFT, ttl=PAST), Thing("Release", "", "a")),
    (_LEFT, Thing("Release", "", "a", PAST)),
    *_DELETERS_OF_A_RELEASE[:2],
    *((replace(_LEFT, ttl=PAST), above, Thing("Release", "", "b")) for above in (_HOME, Thing("Application", "", "b"))),
)


def _deployers(**top):
    """Return a row for each way to deploy the thing before it. The thing that is topmost gets the fields `top`."""
    release, application = Thing("Release", "", "a"), Thing("Application", "", "b")
    apart = Thing("Release", "", "b", traits=("stored-apart",))
    managers = [
        application,
        replace(application, traits=("no-finalizer",)),
        *(Thing("Kustomization", "", "b", traits=traits) for traits in ((), ("suspended",), ("no-prune",))),
    ]
    rows = [
        *[(release,)] * 3,
        *[(apart,)] * 2,
        (apart, Thing("HelmRelease", "", "b")),
        *((manager,) for manager in managers),
        *((release, Thing("HelmRelease", "", "a", traits=traits)) for traits in ((), ("suspended",))),
        *((manager, above) for manager in managers[:2] for above in (application, replace(release, namespace="b"))),
    ]
    ttl, traits = top.get("ttl"), top.get("traits", ())
    rows = [(*row[:-1], replace(row[-1], ttl=ttl, traits=row[-1].traits + traits)) for row in rows]
    # As an ApplicationSet does, a Gizmo owns an Application. An owner must come first.
    made = (replace(one, traits=(*one.traits, "controlled"), owners=(0,), deletes=(1,)) for one in managers[:2])
    return rows + [(Thing("Gizmo", "", "b", ttl, traits), manager) for manager in made]


_STAYING_DEPLOYERS = [row for trait in ("keep", "extended") for row in _deployers(traits=(trait,))]
_DEPLOYED = Thing("ConfigMap", "", "a")
_DEPLOYERS_WITH_ITS_TTL = [(replace(_DEPLOYED, ttl=ttl), *row) for ttl in (PAST, SHORT) for row in _deployers(ttl=ttl)]
_HOOK_LEAVER = Thing("Release", "", "a", traits=("leaves-hook",))
_STAYING_WITH_A_HOOK = [
    *((replace(_HOOK_LEAVER, traits=("leaves-hook", trait)),) for trait in ("keep", "extended")),
    *((_HOOK_LEAVER, Thing("HelmRelease", "", "a", traits=("keep", *more))) for more in ((), ("suspended",))),
]
_STAYING_WITH_A_HOOK += [tuple(replace(one, namespace="b") for one in row) for row in _STAYING_WITH_A_HOOK]
_ADOPTED = (Thing("Gizmo", "", "a", PAST), replace(_DEPLOYED, traits=("controlled",), owners=(0,)))


_CLAIMS_OF_FORMER_STATEFUL_SETS = tuple(
    (Thing("StatefulSet", "", "a", traits=("former",)), release, Thing("PersistentVolumeClaim", "", "a", ttl), *more)
    for release in (Thing("Release", "", "a", SHORT, traits) for traits in ((), ("keep",), ("extended",)))
    for ttl, more in ((SHORT, ()), *((None, (Thing(kind, "", "a", PAST),)) for kind in ("ConditionalTTL", "Release")))
)


def _threatened(row, *others):
    """Return the openings in which something would delete a ConfigMap. `others` come between it and the `row`."""
    teardown = Thing("ConditionalTTL", "", "a", PAST)
    nearer = sum(one.namespace == "a" for one in (*others, *row))
    uninstall = Thing("Release", "", "a", PAST, deletes=(sum(one.kind != "Release" for one in (*others, *row)),))
    return [
        (replace(_DEPLOYED, ttl=PAST), *others, *row),
        (replace(_DEPLOYED, traits=("marked",)), *others, *row),
        (_DEPLOYED, *others, *row, replace(teardown, deletes=(nearer,))),
        (_DEPLOYED, *others, *row, uninstall),
        (_DEPLOYED, *others, *row, replace(_HOME, ttl=PAST)),
        *((Thing(kind, "", "a", PAST), replace(_DEPLOYED, owners=(0,)), *others, *row) for kind in ("Gizmo", "Secret")),
    ]


def _claims_at_stake(row):
    """Return the opening in which a ConditionalTTL targets the claim of a StatefulSet that the row has deployed."""
    claim, teardown = Thing("PersistentVolumeClaim", "", "a"), Thing("ConditionalTTL", "", "a", PAST)
    return Thing("StatefulSet", "", "a"), *row, claim, teardown


def _rolled_back_chart(step, openings):
    """Return the history in which `helm rollback` takes from a chart's objects the label that this step gave them."""
    later = (step, *_ROLLBACKS, "helm test", "sweep")
    return Feature(_RELEASES, configs=({}, _HELM), openings=openings, story=((step,), _ROLLBACKS), acts=later)


def _undone(annotation, **fields):
    """Return the history in which `rollout undo` takes back an annotation that only the second revision has."""
    step = f"annotate the Deployment with {annotation}"
    return Feature(("Deployment",) * 2, story=(_NEW_IMAGE, (step,), _UNDO), acts=(*_AFTER_AN_UNDO, step), **fields)


SHAPES = {
    "owners": Feature(traits=("controlled", "controlled", "orphans", "foreground")),
    "namespaces": Feature(("Blueprint", "Namespace", "Namespace")),
    "pods": Feature(("Pod", "Pod", "PersistentVolumeClaim"), ("finished",)),
    "deployments": Feature(("Deployment", "Deployment"), ("template-ttl",) * 3 + ("extended", "by-flag", "by-flag")),
    "custom kinds": Feature(("Gizmo", "Gizmo", "Blueprint", "PersistentVolumeClaim"), ("by-kind",) * 3 + ("finished",)),
    "declared references": Feature(
        ("Gizmo",) * 3, configs=({"references": [_PEERS]}, {"references": [_PEERS | {"finalizer": True}]})
    ),
    "references by odd keys": Feature(("Gizmo", "Gizmo"), ("by-cert-name", "by-path", "by-description") * 2),
    "circles": Feature(("Gizmo",) * 6, configs=({"references": [_PEERS]},), limits=({"wait": 120}, {"wait": 120}, {})),
    "circles with finalizers": Feature(
        ("Gizmo",) * 4 + ("Namespace",), ("foreground",) * 2, configs=({"references": [_PEERS | {"finalizer": True}]},)
    ),
    "releases": Feature(("Release", "Release"), configs=({"helmReleases": True},)),
    "resource policies": Feature(
        ("Release", "Release", "Pod"),
        ("lists-namespaces",),
        ("policy-keep", "policy-other"),
        (_HELM,),
        openings=((*_CHART_BY_FLUX[:2], replace(_CHART_BY_FLUX[2], ttl=PAST)), (), ()),
    ),
    "releases that name strangers": Feature(_RELEASES, ("stored-apart", "hooked") * 3, configs=(_HELM,)),
    "releases that have drifted": Feature(_RELEASES, ("policy-by-hand", "old-api", "replaced"), configs=(_HELM,)),
    "charts with a TTL": Feature(_RELEASES, _CHARTED, configs=({}, _HELM, _HELM | {"minNotice": "1h"})),
    "charts with hooks and adopted objects": Feature(
        (*_RELEASES, "ConfigMap", "ConfigMap"),
        ("leaves-hook", "kept-release", "controlled") * 8,
        configs=({}, _HELM),
    ),
    "releases of workloads": Feature(("Release", "Deployment") * 2, ("orphans",) * 4, configs=(_HELM,)),
    "teardowns": Feature(("ConditionalTTL", "ConditionalTTL"), ("unmet", "selects-records")),
    "teardowns of releases": Feature(("ConditionalTTL", "Release") * 2, ("selects-records",) * 3, configs=({}, _HELM)),
    "teardowns that send Secrets": Feature(
        ("ConditionalTTL", "Secret") * 2,
        ("sends-targets", "data-recorded") * 4,
        configs=({"conditionalTTL": {"allow": ["secretConditions"]}},),
    ),
    "Argo CD": Feature(("Application", "Application", "PersistentVolumeClaim"), ("no-finalizer", "not-pruned")),
    "Flux": Feature(("Kustomization",) * 2, ("not-pruned", "no-prune", "suspended")),
    "inventories with a Namespace": Feature(
        ("Application", "Kustomization", "Namespace") * 2,
        ("lists-namespaces",) * 16,
        ("not-pruned",) * 2,
        openings=_INVENTORIES,
    ),
    "charts with a Namespace": Feature(
        ("HelmRelease", "Release", "Namespace") * 2,
        ("lists-namespaces",) * 16,
        ("policy-keep",) * 2,
        ({}, _HELM),
        openings=(_CHART_BY_FLUX,),
    ),
    "releases by Flux": Feature(("HelmRelease", "Release") * 2, ("suspended",)),
    "deletes that leave things": Feature(
        ("Application", "Kustomization", "Gizmo"), ("orphans", "no-finalizer", "suspended") * 2, openings=_LEAVERS
    ),
    "nested Flux": Feature(
        ("Kustomization", "HelmRelease", "Release") * 2,
        ("lists-namespaces", "policy-by-hand", "replaced"),
        ("policy-keep", "not-pruned"),
        openings=_NESTED_FLUX,
    ),
    "stateful sets": Feature(
        ("StatefulSet", "PersistentVolumeClaim") * 2 + ("Release",),
        ("former",) * 3,
        configs=({}, _HELM, _HELM),
        openings=_CLAIMS_OF_FORMER_STATEFUL_SETS,
    ),
    "orphans with a copied TTL": Feature(
        ("Secret", "Gizmo"),
        ("orphans", "copies-ttl", "controlled", "by-operator") * 2,
        openings=tuple((Thing("Secret", "", "a", PAST, ("orphans",)), *copies) for copies in _COPIES),
    ),
    "deployers with the TTL of their objects": Feature(
        ("Application", "Kustomization", "Release"),
        ("no-finalizer", "suspended"),
        configs=({}, _HELM),
        openings=(
            *_DEPLOYERS_WITH_ITS_TTL,
            *[(Thing("Release", "", "a", PAST), Thing("HelmRelease", "", "a", PAST, ("suspended",)))] * 6,
        ),
    ),
    "tokens": Feature(("Token",) * 3),
    "endpoints": Feature(("Endpoints",) * 3, ("selects",)),
    "operators": Feature(("Gizmo", "Gizmo"), ("operated",) * 4),
    "budgets": Feature(("Pod", "Pod", "Pod", "PodDisruptionBudget")),
    "volumes": Feature(("PersistentVolume",), configs=({}, {"protect": {"except": ["persistentvolumes"]}})),
    "access and runs": Feature(("RoleBinding", "Pod", "Gizmo", "Namespace"), ("finished", "finished", "controlled")),
    "bound claims": Feature(("PersistentVolumeClaim",) * 3),
    "finalizers": Feature(traits=("stuck",)),
}
"""The kinds of objects, and the ways in which they depend on each other."""

GUARDS = {
    "keep": Feature(safeguards=("keep",)),
    "keep, and other annotations": Feature((), ("extended", "janitor"), ("keep",), ({"compat": ["kube-janitor"]}, {})),
    "annotations inside": Feature(("Namespace", "PersistentVolumeClaim"), safeguards=("extended", "keep-annotation")),
    "extended dependents": Feature(("Gizmo", "Deployment") * 3, safeguards=("extended",) * 2),
    "keep, strictly": Feature(safeguards=("keep",), configs=({"protect": {"along": "strict"}},)),
    "kept deployers": Feature(
        ("Application", "Kustomization", "Release"),
        ("keep", "extended"),
        configs=({"rules": [_CONFIG_MAPS]}, {"rules": [_CONFIG_MAPS]} | _HELM, _HELM),
        openings=(
            *(opening for row in _STAYING_DEPLOYERS for opening in (*_threatened(row), _claims_at_stake(row))),
            *(opening for row in _STAYING_WITH_A_HOOK for opening in _threatened(row, _LEFT)),
            *((*_ADOPTED, *row) for row in _STAYING_DEPLOYERS * 2 if row[0].kind == "Release"),
        ),
    ),
    "holds": Feature(
        safeguards=("legal-hold",),
        configs=({"holds": [_LEGAL_HOLD]}, {"holds": [_LEGAL_HOLD | {"resources": ["configmaps", "secrets"]}]}),
    ),
    "freezes": Feature(
        ("Blueprint", "Namespace"),
        safeguards=("frozen",),
        configs=(_FREEZE, _FREEZE, {"holds": [{"name": "freeze"} | FROZEN_CLAIMS]}),
    ),
    "protection": Feature(configs=({"protect": {"namespaces": ["*b"]}}, {"protect": {"resources": ["configmaps"]}})),
}
"""The reasons for which an object must stay."""

RULES_THAT_LOOK_AROUND = {
    "unused by workloads": Feature(
        ("Deployment",) * 2, (*_MARKED, "in-init", "in-init", "dashboard", "reads"), rules=_UNUSED
    ),
    "unused by custom kinds": Feature(("Gizmo", "Blueprint", "Namespace"), _MARKED, rules=_UNUSED),
    "newest": Feature(("ConfigMap",) * 2, _MARKED, rules=(_NEWEST,)),
    "newest, with owners under a rule": Feature(
        ("ConfigMap", "Secret") * 2,
        ("failed",) * 6,
        configs=(
            {"rules": [_CONFIG_MAPS | _NEWEST, {"resources": ["secrets"], "selector": "result=failed", "ttl": SHORT}]},
        ),
    ),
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
    "several rules on one kind": Feature(
        ("ConfigMap",) * 4 + ("RootCA",),
        ("failed",) * 4,
        configs=(
            {"rules": [_CONFIG_MAPS | {"selector": "result=failed"}, _CONFIG_MAPS | _NEWEST]},
            {"rules": [_CONFIG_MAPS | _NEWEST, _CONFIG_MAPS | {"selector": "result=failed"}]},
        ),
    ),
    "a rule that orphans": Feature(
        ("ConfigMap",) * 2,
        (*_MARKED, "foreground"),
        configs=({"rules": [_CONFIG_MAPS | {"name": ORPHANING_RULE, "propagationPolicy": "Orphan"}]},),
    ),
    "a channel for each team": Feature(
        ("Namespace",), ("shop",) * 4, configs=({"warnBefore": "4h"} | _BY_OWNER, {"minNotice": "1h"} | _BY_OWNER)
    ),
    "warnings": Feature(configs=({"warnBefore": "4h"}, {"warnBefore": "4h"} | _RECEIVERS)),
    "notice": Feature(configs=({"minNotice": "1h"}, {"minNotice": "1h"} | _RECEIVERS)),
    "backfill": Feature(configs=({"backfill": [{"resource": "configmaps", "labels": {"team": "object.data.team"}}]},)),
}
"""The parts of a config that give deadlines, or that write to objects."""

HISTORIES = {
    "upgrades and rollbacks": Feature(
        _RELEASES,
        configs=(_HELM,),
        acts=("helm upgrade", "helm rollback") * 3 + ("failed helm upgrade", "failed helm rollback", "sweep"),
    ),
    "extended releases": Feature(
        _RELEASES,
        configs=(_HELM,),
        acts=("sweeper extend", "helm upgrade") * 2 + ("helm rollback", "helm test", "annotate keep-until"),
    ),
    "kept releases": Feature(
        _RELEASES,
        (*_CHARTED, "keep-annotation", "keep-annotation"),
        configs=({}, _HELM, _HELM),
        acts=("helm upgrade", "keep the release", "helm rollback", "sweep"),
    ),
    "rollbacks of a keep label": Feature(
        _AROUND_RELEASES,
        _CHARTED,
        configs=({}, _HELM),
        openings=_DELETERS_OF_A_RELEASE,
        story=(("helm upgrade that keeps it",), _ROLLBACKS, _AFTER_A_ROLLBACK),
        acts=_AFTER_A_ROLLBACK,
    ),
    "rollbacks of a hold": Feature(
        _AROUND_RELEASES,
        configs=(_AUDIT, _AUDIT | _HELM, _AUDIT_BY_EXPRESSION, _AUDIT_BY_EXPRESSION | _HELM),
        openings=_DELETERS_OF_A_RELEASE,
        story=(("helm upgrade that holds it",), _ROLLBACKS, _AFTER_A_ROLLBACK),
        acts=_AFTER_A_ROLLBACK,
    ),
    "rollbacks into a rule": Feature(
        _RELEASES * 2,
        ("failed",) * 12,
        configs=(_HELM,),
        rules=({"resources": ["helm"], "selector": "result=failed"}, {"resources": ["helm"], "when": FAILED}),
        story=(("helm upgrade that clears its result",), _ROLLBACKS, _AFTER_A_ROLLBACK),
        acts=_AFTER_A_ROLLBACK,
    ),
    "rollbacks of a chart's keep label": _rolled_back_chart(
        "helm upgrade that keeps its objects", _DELETERS_OF_A_MEMBER
    ),
    "rollbacks of a chart's TTL": _rolled_back_chart(
        "helm upgrade that gives its objects longer", _DELETERS_OF_A_MEMBER[:1] * 2
    ),
    "relabelled releases": Feature(
        _RELEASES,
        _CHARTED,
        configs=(_HELM,),
        openings=(*[_CHART_WITH_ITS_TTL] * 3, *[_KEPT_WITH_ANOTHER_TTL] * 2),
        story=(
            ("helm upgrade", "helm upgrade", "helm test"),
            ("sweep",),
            ("relabel the release",),
            _AFTER_A_RELABELLING,
        ),
        acts=(*_AFTER_A_RELABELLING, PRUNING, PRUNING, PRUNING),
    ),
    "relabelled owners": Feature(
        ("Secret", "Gizmo", "Deployment", "ConfigMap"),
        ("by-operator", "by-operator", "copies-ttl", "controlled", "controlled") * 4,
        openings=tuple((original, *copies) for original in _ORIGINALS for copies in _COPIES),
        story=(("relabel the owner",) * 3 + ("keep the owner",),),
        acts=("relabel the owner", "let the operator write", "kubectl label", "wait", "sweep"),
    ),
    "relabelled deployers": Feature(
        ("Application", "Kustomization", "HelmRelease", "Gizmo"),
        ("no-finalizer", "suspended"),
        configs=({}, _HELM),
        openings=tuple(opening for opening in _DEPLOYERS_WITH_ITS_TTL if opening[-1].kind != "Release"),
        story=(("label the deployer with a later expiry",),),
        acts=("label the deployer with a later expiry", "kubectl label", "wait", "sweep"),
    ),
    "extensions while Helm is busy": Feature(
        _RELEASES,
        configs=(_HELM,),
        acts=("sweeper extend during helm upgrade", "sweeper extend during helm test", "wait"),
    ),
    "releases under rules": Feature(
        _RELEASES * 2,
        configs=(_HELM,),
        rules=({"resources": ["helm"]}, {"resources": ["helm"]} | _NEWEST),
        acts=("helm upgrade", "helm rollback", "helm uninstall --keep-history", "sweep"),
        routines=("helm test",),
    ),
    "rollbacks under rules": Feature(
        _RELEASES * 2,
        _MARKED,
        configs=(_HELM,),
        rules=({"resources": ["helm"]}, {"resources": ["helm"], "minNotice": "1h"}),
        acts=("helm upgrade", "helm rollback") * 2 + ("sweep",),
    ),
    "tested releases": Feature(_RELEASES, configs=(_HELM | {"minNotice": "1h"},), routines=("helm test",)),
    "interrupted uninstalls": Feature(
        (*_RELEASES, "Namespace"),
        ("slow-hook",) * 8,
        configs=({}, _HELM, _HELM | {"minNotice": "1h"}),
        acts=("helm uninstall that is interrupted",) * 2 + ("sweep",),
    ),
    "rollouts": Feature(
        ("Deployment",) * 3, acts=(*_ROLLOUTS, "annotate keep-until", "annotate renewed-at", "sweeper extend")
    ),
    "undone pins": _undone(
        "a pin",
        configs=({"holds": [{"name": "pinned", "resources": ["deployments"], "when": PINNED}]},),
        openings=_DELETERS_OF_A_DEPLOYMENT,
    ),
    "undone orphaning": _undone("Orphan", openings=_DELETERS_OF_A_DEPLOYMENT),
    "renewed releases of teardowns": Feature(
        ("ConditionalTTL", "Release"),
        acts=("annotate the release with a renewal",),
        openings=((_DEPLOYED, Thing("Release", "", "a"), Thing("ConditionalTTL", "", "a", PAST)),) * 3,
    ),
    "undone renewals": _undone("a renewal", openings=_DELETERS_OF_A_DEPLOYMENT[2:] * 3),
    "undone expiries": _undone(
        "a later expiry",
        configs=({"compat": ["kube-janitor"]}, {"compat": ["kube-janitor"], "rules": [_DEPLOYMENTS]}),
        openings=((replace(_WEB, traits=("janitor",)),), (_WEB,)) * 2,
    ),
    "undone starts": _undone(
        "a later deploy",
        configs=({"rules": [_DEPLOYMENTS | {"when": DEPLOYED, "from": LAST_DEPLOY}]},),
        openings=((replace(_WEB, traits=("deployed",)),),) * 3,
    ),
    "undone marks": Feature(
        ("Deployment",) * 2,
        configs=tuple({"rules": _FAILED_OR_NOT} | more for more in _WARNS),
        openings=((_WEB,), (replace(_WEB, traits=("failed",)),)) * 2,
        story=(("sweep",), _NEW_IMAGE, ("change its result",), ("sweep",), _UNDO, ("change its result",)),
        acts=_AFTER_AN_UNDO,
    ),
    "undone notices": Feature(
        ("Deployment",) * 2,
        configs=({"minNotice": "1h"},),
        openings=((replace(_WEB, ttl=PAST),),) * 3,
        story=(("sweep",), _NEW_IMAGE, ("annotate keep-until, for an hour",), (LONG_NOTICE,), _UNDO),
        acts=_AFTER_AN_UNDO,
    ),
    "old ReplicaSets": Feature(
        ("Deployment",) * 3,
        rules=(
            _OLD_REPLICA_SETS | {"minNotice": "1h", "warnBefore": "4h"},
            _OLD_REPLICA_SETS | {"keepNewest": {"count": 1, "by": BY_OWNER}},
        ),
        acts=(*_ROLLOUTS, "kubectl scale to zero", "sweep"),
    ),
    "late labels": Feature(acts=("wait", "wait", "kubectl label", "kubectl apply", "sweep")),
    "late labels among other changes": Feature(
        traits=("made-by-hand",) * 4,
        acts=("kubectl apply with a change", "kubectl edit", "kubectl label, and a change under its name", "wait"),
    ),
    "server-side apply": Feature(
        configs=({}, {"warnBefore": "4h"}),
        acts=("kubectl apply with a change", "kubectl apply --server-side") * 2 + ("wait", "sweep"),
    ),
    "long notices": Feature(
        ("ConfigMap",) * 3,
        configs=_WARNS,
        acts=(LONG_NOTICE, "annotate keep-until, for an hour") * 2 + ("annotate renewed-at", "sweep"),
    ),
    "long notices under two rules": Feature(
        ("ConfigMap",) * 3,
        ("failed",) * 4,
        configs=tuple({"rules": _FAILED_OR_OLD} | more for more in _WARNS),
        acts=(LONG_NOTICE, "change its result") * 2 + ("annotate renewed-at", "sweep"),
    ),
    "copies": Feature(rules=({}, {"minNotice": "1h"}, *_UNUSED), acts=("sweep", "copy")),
    "extensions": Feature(("Namespace",), acts=("sweeper extend",) * 3 + ("sweep",)),
    "extensions that are taken back": Feature(
        ("Release", "Deployment"),
        configs=(_HELM,),
        acts=("sweeper extend", "sweeper extend --undo") * 2 + ("helm upgrade", "kubectl set image", "sweep"),
    ),
    "extensions under rules": Feature(
        ("Deployment",), rules=({"when": UNLABELLED}, {"when": UNANNOTATED}), acts=("sweeper extend", "sweep")
    ),
}
"""What people do to objects over time."""

ACTS_ON = {
    "helm": ("Release",),
    "kubectl label,": ("ConfigMap", "Secret", "Gizmo", "Deployment"),
    "kubectl label": ("ConfigMap", "Secret", "Gizmo", "Deployment", "Namespace"),
    "kubectl apply": ("ConfigMap", "Secret", "Gizmo", "Deployment"),
    "kubectl edit": ("ConfigMap", "Secret", "Gizmo", "Deployment"),
    "kubectl": ("Deployment",),
    "the release": ("Release",),
    "the owner": ("ConfigMap", "Secret", "Gizmo", "Deployment"),
    "the deployer": ("Application", "Kustomization", "HelmRelease", "Gizmo"),
    "the Deployment": ("Deployment",),
    "its result": ("ConfigMap", "Deployment"),
    "copy": ("ConfigMap", "Secret", "PersistentVolumeClaim"),
}
"""The kinds that a step can act on. The first key that is part of the step's name counts. Other steps take any kind."""

FAILURES = {
    "refused deletes": Feature(traits=("undeletable",) * 2),
    "refused deletes in circles": SHAPES["circles"]._replace(traits=("undeletable",) * 2),
    "slow delete hooks": Feature(_RELEASES, ("slow-hook",) * 8, configs=(_HELM,)),
}
"""What stays broken or slow in every pass. A plan cannot foresee these, so only a changing case has them."""

_CLAIMS = ("PersistentVolumeClaim",) * 4
_WAITS = ("wait for the volumes' last day", "wait two days")
_SPARINGS = (
    "keep the Namespaces",
    "hold the Namespaces",
    "hold some claims in the Namespaces",
    "hold the claims by an expression",
    "hold the Namespaces' claims by both",
    "protect the Namespaces",
)
_WISHES = ("keep the volumes", "extend the volumes", "apply Retain")
_RETURNS = ("restore", "create the claims again", "create claims of other names")
SEQUELS = {
    "spared Namespaces": Feature(_CLAIMS, sequels=(*_SPARINGS, *_WAITS, "prune the backups")),
    "volumes that are asked for": Feature(_CLAIMS, sequels=(*_WISHES, *_RETURNS, "wait two days")),
    "claims that go twice": Feature(
        _CLAIMS, sequels=(*_RETURNS, "delete the bound volumes", "expire the claims", "expire them, keeping less")
    ),
    "claims that wait": Feature(_CLAIMS, sequels=("create claims that wait", "expire the claims", *_WAITS)),
    "unfinished GitOps deletions": Feature(
        ("Application", "Kustomization", "PersistentVolumeClaim") * 2 + ("HelmRelease", "Release"),
        ("slow",) * 12,
        sequels=("restore", "create the claims again", "extend what GitOps deletes") * 2 + ("let GitOps finish",),
    ),
    "replaced hooks": Feature(
        ("ConfigMap", "Release"),
        ("leaves-hook",) * 4,
        openings=((_LEFT, _HOOK_LEAVER), (_LEFT, replace(_HOOK_LEAVER, namespace="b"))),
        sequels=("extend and replace the hooks",) * 2 + _WAITS,
    ),
    "restored releases": Feature(
        _RELEASES, configs=(_HELM,), sequels=("restore", "upgrade the releases") * 2 + ("restore into uninstalls",)
    ),
}
"""What happens to deleted objects later on. Only a changing case has these."""

LIMITS = [{}] * 6 + [{"wait": 120}] * 2 + [{"batch": 1}, {"max_deletions": 2}, {"max_deletions_per_namespace": 1}]

ONLY_FOR = {
    "former": ("StatefulSet",),
    "finished": ("Pod", "Gizmo"),
    "by-kind": ("Gizmo", "Blueprint"),
    "by-cert-name": ("Gizmo",),
    "by-path": ("Gizmo",),
    "stored-apart": ("Release",),
    "hooked": ("Release",),
    "leaves-hook": ("Release",),
    "lists-namespaces": ("Application", "Kustomization", "Release"),
    "kept-release": ("Release",),
    "labels-members": ("Release",),
    "slow-hook": ("Release",),
    "slow": ("Application", "Kustomization", "HelmRelease"),
    "selects-records": ("ConditionalTTL",),
    "by-description": ("Gizmo",),
    "no-finalizer": ("Application",),
    "no-prune": ("Kustomization",),
    "suspended": ("Kustomization", "HelmRelease"),
    "by-flag": ("Deployment",),
    "reads": ("Deployment",),
    "template-ttl": ("Deployment",),
    "in-init": ("Deployment",),
    "operated": ("Gizmo",),
    "by-operator": ("ConfigMap", "Secret", "Gizmo", "Deployment", "PersistentVolumeClaim"),
    "copies-ttl": ("ConfigMap", "Secret", "Gizmo", "Deployment", "PersistentVolumeClaim"),
    "sends-targets": ("ConditionalTTL",),
    "data-recorded": ("Secret",),
    "made-by-hand": ("ConfigMap", "Secret", "Gizmo", "Deployment"),
    "unmet": ("ConditionalTTL",),
    "selects": ("Service",),
    "frozen": ("Namespace",),
    "dashboard": ("ConfigMap",),
    "undeletable": ("ConfigMap", "Secret", "Gizmo"),
    "stuck": ("ConfigMap", "Secret", "Gizmo", "Pod"),
}
"""The traits that only some kinds can have."""
