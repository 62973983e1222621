"""Cases that once broke a law. The seeds of test_laws.py change with the generator, and these stay."""

import pytest

from tests.generated import offline
from tests.generated.case import LONG, PAST, RENAMING, SHORT, TAKEOVER, Act, Case, Change, Role, Thing
from tests.generated.oracle.collector import ORPHANING_RULE
from tests.generated.oracle.rules import LAST_WRITE, SCALED_DOWN, UNANNOTATED, UNLABELLED
from tests.harness.objects import KEEP
from tests.simulation.generated_trial import simulate

_OWNERS = Thing("ConfigMap", "first", "a", PAST), Thing("ConfigMap", "second", "a", PAST)
_SECRET = Thing("Secret", "secret", "a")
_LEGAL_HOLD = {"holds": [{"name": "legal", "selector": "legal-hold"}]}
_HELM = {"helmReleases": True}
_PEERS = {"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}
_NEWEST = {"keepNewest": {"count": 1}}
_APP = Thing("Release", "app", "a", PAST)


def _history(name, *steps):
    return tuple(Act(step) if step == "sweep" else Act(step, name) for step in steps)


def _rules(*rules):
    return {"rules": [{"name": f"rule-{number}", "ttl": SHORT} | rule for number, rule in enumerate(rules)]}


OFFLINE = {
    "a kept release holds an adopted object, a far hook, and what it has installed elsewhere": (
        offline.plan_alone,
        Case(
            (
                Thing("Gizmo", "adopter", "a", PAST),
                Thing("Secret", "adopted", "a", traits=("controlled",), owners=("adopter",)),
                Thing("ConfigMap", "hook", "c", PAST),
                Thing("Release", "app", "a", traits=("keep",), mentions=("hook",), deletes=("adopted",)),
                Thing("Secret", "installed", "a", PAST),
                Thing("Release", "flux", "b", traits=("keep", "stored-apart"), deletes=("installed",)),
            )
        ),
    ),
    "a release that is stored apart holds as any other does": (
        offline.plan_alone,
        Case(
            (
                Thing("StatefulSet", "db", "a"),
                Thing("PersistentVolumeClaim", "data-db-0", "a"),
                Thing("ConditionalTTL", "teardown", "a", deletes=("data-db-0",)),
                Thing("Gizmo", "adopter", "a", PAST),
                Thing("Secret", "adopted", "a", traits=("controlled",), owners=("adopter",)),
                Thing("Secret", "nested", "a", PAST),
                Thing("Application", "argo", "a", deletes=("nested",)),
                Thing("Release", "kept", "b", traits=("keep", "stored-apart"), deletes=("db", "adopted", "argo")),
                Thing("Secret", "copy", "a", PAST),
                Thing("Release", "expired", "b", PAST, ("stored-apart",), deletes=("copy",)),
            ),
            _HELM,
        ),
    ),
    "an object waits for its relabelled deployer": (
        offline.plan_alone,
        Case(
            (Thing("Secret", "copy", "a", PAST), Thing("Application", "argo", "b", PAST, deletes=("copy",))),
            history=(Act("label the deployer with a later expiry", "argo", LONG),),
        ),
    ),
    "a kept HelmRelease holds the hooks of its release while it is suspended": (
        offline.plan_alone,
        Case(
            (
                Thing("ConfigMap", "hook", "a"),
                Thing("Release", "app", "a", mentions=("hook",)),
                Thing("HelmRelease", "flux", "a", traits=("keep", "suspended"), deletes=("app",)),
                Thing("ConditionalTTL", "teardown", "a", deletes=("hook",)),
            )
        ),
    ),
    "an owner who may not read a newer object's owner sees the date of a mark": (
        offline.plan_with_fewer_rights,
        Case(
            (
                Thing("ConfigMap", "first", "a"),
                Thing("Deployment", "web", "a"),
                _SECRET,
                Thing("ConfigMap", "second", "a", owners=("web",)),
                Thing("Gizmo", "bystander", "a"),
            ),
            _rules({"resources": ["configmaps"]} | _NEWEST),
        ),
    ),
    "a plan allows no other claim under a name that it showed": (
        offline.approved_plan_and_late_changes,
        Case((Thing("Namespace", "a", ttl=PAST), Thing("PersistentVolumeClaim", "data", "a"))),
    ),
    "a plan shows the claim that a Service's Endpoints own": (
        offline.approved_plan_and_late_changes,
        Case(
            (
                Thing("Service", "service", "a", PAST),
                Thing("Endpoints", "endpoints", "a", uses=("service",)),
                Thing("ConfigMap", "bystander", "a"),
            )
        ),
    ),
    "what orphans its dependents still does so if it prunes its own owner": (
        offline.plan_alone,
        Case(
            (
                Thing("Deployment", "web", "a"),
                Thing("Kustomization", "app", "a", PAST, ("orphans",), ("web",), deletes=("web",)),
                Thing("Kustomization", "kept", "a", None, ("keep",), ("app",)),
            )
        ),
    ),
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
    "a release whose records are in another namespace stays whole": (
        offline.explain_and_run,
        Case(
            (
                Thing("ConfigMap", "settings", "b"),
                Thing("Release", "site", "a", PAST, ("stored-apart",), deletes=("settings",)),
            ),
            _HELM,
        ),
    ),
    "a delete hook does not take a stranger": (
        offline.plan_alone,
        Case((Thing("ConfigMap", "stranger", "b"), Thing("Release", "app", "a", PAST, uses=("stranger",))), _HELM),
    ),
    "Helm ignores a member's propagation policy": (
        offline.explain_and_run,
        Case(
            (
                _SECRET,
                Thing("Deployment", "web", "a", traits=("orphans",), uses=("secret",)),
                Thing("Release", "app", "a", PAST, deletes=("web", "secret")),
            ),
            _HELM,
        ),
    ),
    "a selector that matches a release's records does not strand its objects": (
        offline.explain_and_run,
        Case(
            (
                _SECRET,
                Thing("Release", "app", "a", deletes=("secret",)),
                Thing("ConditionalTTL", "ttl", "a", traits=("selects-records",), deletes=("app",)),
            )
        ),
    ),
    "a teardown begins before its owner is deleted": (
        offline.explain_and_run,
        Case((_OWNERS[0], _SECRET, Thing("ConditionalTTL", "ttl", "a", owners=("first",), deletes=("secret",)))),
    ),
    "what a failed upgrade dropped is named": (
        offline.explain_and_run,
        Case(
            (Thing("PersistentVolumeClaim", "data", "a"), Thing("Release", "app", "a", PAST, deletes=("data",))),
            _HELM,
            history=_history("app", "failed helm upgrade"),
        ),
    ),
    "explain names the owners of what has two": (
        offline.explain_and_run,
        Case((*_OWNERS, Thing("PersistentVolumeClaim", "data", "a", owners=("first", "second")))),
    ),
    "a kept claim holds its Application": (
        offline.plan_alone,
        Case(
            (
                Thing("PersistentVolumeClaim", "data", "b", traits=("keep",)),
                Thing("Application", "shop", "a", PAST, deletes=("data",)),
            )
        ),
    ),
    "the owner of a Namespace waits for a teardown in another shard": (
        offline.narrow_and_wide_plan,
        Case(
            (
                Thing("Blueprint", "owner", ttl=PAST),
                Thing("Namespace", "a", owners=("owner",)),
                Thing("ConditionalTTL", "teardown", "a"),
            )
        ),
    ),
    "a run that may not read the policy leaves what a plan shows as waiting for its release": (
        offline.run_beside_a_policy,
        Case(
            (
                Thing("ConfigMap", "member", "a", PAST),
                Thing("Application", "unreadable", "b"),
                Thing("Release", "app", "a", PAST, deletes=("unreadable", "member")),
            ),
            scope={"namespace": "a"},
            role=Role(namespace="a", forbidden=("applications",), read_only=("namespaces",)),
            allows_unchecked=True,
        ),
    ),
    "a Namespace over its limit holds its owner in another shard": (
        offline.narrow_and_wide_plan,
        Case((Thing("Blueprint", "owner", ttl=PAST), Thing("Namespace", "a", owners=("owner",)), *_OWNERS)),
    ),
    "what waits for its user is reported as deleted once its Namespace has taken it": (
        offline.plan_and_run,
        Case(
            (
                Thing("Namespace", "a", ttl=PAST),
                Thing("Gizmo", "used", "a", PAST),
                Thing("Gizmo", "user", "a", uses=("used",)),
            ),
            {"references": [_PEERS], "holds": [{"name": "freeze", "namespaceSelector": "frozen"}]},
            limits={"wait": 120},
        ),
    ),
    "explain follows a Namespace's owner to a release in another namespace": (
        offline.explain_and_run,
        Case(
            (
                Thing("Blueprint", "owner"),
                Thing("Namespace", "b", owners=("owner",)),
                Thing("Gizmo", "inside", "b"),
                Thing("Release", "app", "a", PAST, deletes=("owner",)),
            ),
            _HELM,
        ),
    ),
    "explain names the Service whose Endpoints Kubernetes made": (
        offline.explain_and_run,
        Case((Thing("Service", "web", "a", PAST, ("selects",)),)),
    ),
}
SIMULATED = {
    "a circle stays whole if one member is kept while the pass is busy with others": Case(
        (
            Thing("Gizmo", "first", "a", PAST, uses=("second",)),
            Thing("Gizmo", "second", "a", PAST, uses=("first",)),
        ),
        {"references": [{"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}]},
        limits={"wait": 120},
        changes=(Change("second", 5, KEEP),),
        weather=3,
    ),
    "Flux does not get to uninstall a claim that a release in another namespace has adopted": Case(
        (
            Thing("Release", "old", "b", deletes=("data",)),
            Thing("HelmRelease", "flux", "b", PAST, deletes=("old",)),
            Thing("PersistentVolumeClaim", "data", "a"),
            Thing("Release", "new", "a", deletes=("data",)),
        )
    ),
    "the volume is kept of a claim that Helm leaves, but whose owner it deletes": Case(
        (
            _OWNERS[0],
            Thing("PersistentVolumeClaim", "data", "a", traits=("policy-other",), owners=("first",)),
            Thing("Release", "app", "a", PAST, deletes=("data", "first")),
        ),
        _HELM,
    ),
    "a claim with a backup of its own is not restored while Flux would delete it again": Case(
        (
            Thing("PersistentVolumeClaim", "data", "a", PAST),
            Thing("Kustomization", "app", "b", PAST, ("slow",), deletes=("data",)),
        ),
        sequel=("restore",),
    ),
    "extend promises nothing for a volume that Argo CD is about to delete": Case(
        (Thing("PersistentVolume", "shared"), Thing("Application", "app", "a", PAST, ("slow",), deletes=("shared",))),
        {"protect": {"except": ["persistentvolumes"]}},
        sequel=("extend what GitOps deletes",),
    ),
    "a warning does not renew a TTL that a pass put back after a rollback": Case(
        (_APP,), _HELM | {"minNotice": "1h"}, history=(Act("helm upgrade", "app", SHORT), Act("helm rollback", "app"))
    ),
    "an uninstall that keeps the history does not hide a rollback": Case(
        (_APP,),
        _HELM,
        history=(
            Act("helm upgrade", "app", "null"),
            *_history("app", "helm rollback", "helm uninstall --keep-history"),
        ),
    ),
    "a member with its release's TTL stays while that is extended": Case(
        (Thing("Release", "app", "a", SHORT, deletes=("web",)), Thing("Deployment", "web", "a", SHORT)),
        history=_history("app", "sweeper extend"),
    ),
    "a restore leaves a hook that has taken an object's name": Case(
        (Thing("Release", "app", "a", PAST, uses=("first",)), _OWNERS[0]), _HELM
    ),
    "an owner that waits for a failed teardown names it": Case(
        (_OWNERS[0], Thing("ConditionalTTL", "ttl", "a", owners=("first",))), role=Role(read_only=("conditionalttls",))
    ),
    "an extension by hand holds a namespaced owner": Case(
        (Thing("Gizmo", "owner", "a", PAST), Thing("Deployment", "web", "a", None, ("extended",), ("owner",)))
    ),
    "a list that ignores its selector gives a teardown no further target": Case(
        (Thing("ConditionalTTL", "ttl", "a", PAST, ("selects-records",)), _SECRET), weather=1
    ),
    "a warning does not stand in for the lost time of a TTL": Case(
        (_SECRET,),
        {"warnBefore": "4h"},
        history=(
            Act("kubectl edit", "secret", LONG),
            Act("kubectl apply with a change", "secret", SHORT),
            *_history("secret", "kubectl apply --server-side", "sweep"),
        ),
    ),
    "no backup has to hold what a person has deleted": Case(
        (
            Thing("Gizmo", "shared", "a"),
            Thing("Release", "marked", "a", traits=("marked",), deletes=("shared",)),
            Thing("Release", "adopter", "b", deletes=("shared",)),
        ),
        _HELM | _rules({"resources": ["helm"]}) | {"references": [_PEERS | {"finalizer": True}]},
        history=_history("adopter", "sweep", "helm uninstall --keep-history"),
    ),
    "without compat, a janitor annotation does not stop a rule from orphaning": Case(
        (
            Thing("ConfigMap", "owner", "a", None, ("janitor",)),
            Thing("Secret", "kept", "a", None, ("keep",), ("owner",)),
        ),
        _rules({"name": ORPHANING_RULE, "resources": ["configmaps"], "propagationPolicy": "Orphan"}),
    ),
    "a rollout does not make a Deployment the newest": Case(
        (Thing("Deployment", "first", "a"), Thing("Deployment", "second", "a")),
        _rules({"resources": ["deployments"]} | _NEWEST),
        history=_history("first", "kubectl set image"),
        raises_ttls=True,
    ),
    "the targets of a teardown that waits in vain are not due": Case(
        (
            Thing("Blueprint", "user", ttl=PAST, uses=("used",)),
            Thing("Namespace", "b", owners=("user",)),
            Thing("ConfigMap", "used", "b"),
            Thing("Kustomization", "flux", "a", deletes=("b",)),
            Thing("ConditionalTTL", "ttl", "a", deletes=("flux",)),
        ),
        limits={"wait": 120},
        role=Role(forbidden=("gizmos",)),
        allows_unchecked=True,
    ),
    "a rollback does not hand a release with a long TTL to a rule": Case(
        (Thing("Release", "app", "a"),),
        _HELM | _rules({"resources": ["helm"]}),
        history=(Act("helm upgrade", "app", LONG), *_history("app", *["helm rollback"] * 3, "sweep", "helm upgrade")),
    ),
    "consent covers what goes with a Namespace that may not be read": Case(
        (
            Thing("Blueprint", "owner", ttl=PAST),
            Thing("Namespace", "b", owners=("owner",)),
            Thing("Pod", "pod", "b"),
            Thing("ConfigMap", "kept", "b", traits=("keep",), owners=("owner", "pod")),
        ),
        role=Role(forbidden=("namespaces",)),
        allows_unchecked=True,
    ),
    "a rollback does not bring back a TTL": Case(
        (_APP,), _HELM, history=(Act("helm upgrade", "app", "null"), *_history("app", "helm rollback", "helm upgrade"))
    ),
    "an extension outlasts an upgrade and a rollback": Case(
        (_APP,), _HELM, history=_history("app", "helm upgrade", "sweeper extend", "helm rollback", "helm upgrade")
    ),
    "helm test does not restart a notice": Case(
        (_APP,), _HELM | {"minNotice": "1h"}, routine=_history("app", "helm test")
    ),
    "a date that was set by hand outlasts rollout undo": Case(
        (Thing("Deployment", "web", "a", PAST),),
        history=_history("web", "kubectl set image", "annotate keep-until", "kubectl rollout undo"),
    ),
    "passes stop writing after rollout undo": Case(
        (Thing("Deployment", "web", "a"),),
        _rules({"resources": ["replicasets"], "when": SCALED_DOWN, "minNotice": "1h", "warnBefore": "4h"}),
        history=_history("web", "kubectl set image", "sweep", "kubectl rollout undo"),
    ),
    "a rule without notices keeps to the date in another rule's warning": Case(
        (_SECRET,),
        _rules({"resources": ["secrets"], "from": LAST_WRITE, "ttl": "4h", "minNotice": "1h", "warnBefore": "4h"}),
        history=(Act("sweep"), Act(TAKEOVER)),
    ),
    "a renamed rule warns again": Case(
        (_SECRET,),
        _rules({"resources": ["secrets"], "from": LAST_WRITE, "ttl": "1h", "minNotice": "1h"}),
        history=(Act("sweep"), Act(RENAMING)),
    ),
    "a copy is marked afresh": Case(
        (_SECRET,), _rules({"resources": ["secrets"]}), history=_history("secret", "sweep", "copy")
    ),
    "a rule does not see an extension": Case(
        (_SECRET,),
        _rules({"resources": ["secrets"], "when": UNANNOTATED}),
        history=_history("secret", "sweeper extend"),
    ),
    "what another rule deletes takes no place among the newest": Case(
        (Thing("Secret", "run-1", "a"), Thing("Secret", "run-2", "a", traits=("failed",))),
        _rules({"resources": ["secrets"], "selector": "result=failed"}, {"resources": ["secrets"]} | _NEWEST),
    ),
    "an uninstalled release takes no place among the newest": Case(
        (Thing("Release", "app-1", "a"), Thing("Release", "app-2", "a")),
        _HELM | _rules({"resources": ["helm"]} | _NEWEST),
        history=_history("app-2", "helm uninstall --keep-history"),
    ),
    "two objects that name each other do not keep their Namespace terminating": Case(
        (
            Thing("Namespace", "a", ttl=SHORT),
            Thing("Gizmo", "one", "a", uses=("two",)),
            Thing("Gizmo", "two", "a", uses=("one",)),
        ),
        {"references": [_PEERS | {"finalizer": True}]},
    ),
    "a circle stays whole if one delete is refused": Case(
        (
            Thing("Gizmo", "one", "a", PAST, uses=("two",)),
            Thing("Gizmo", "two", "a", PAST, ("undeletable",), uses=("one",)),
        ),
        {"references": [_PEERS]},
        limits={"wait": 120},
    ),
    "a shared dependent is kept during a slow pass": Case(
        (*_OWNERS, Thing("Gizmo", "shared", "a", owners=("first", "second"))),
        changes=(Change("shared", 5, KEEP),),
        weather=1,
    ),
    "the slower of two passes does not overwrite a whole backup": Case(
        (_OWNERS[0], Thing("ConfigMap", "dependent", "a", owners=("first",))), weather=24
    ),
    "the slower of two passes does not overwrite the backup of an uninstall that failed half way": Case(
        (Thing("ConfigMap", "configmap-1", "b"), Thing("Release", "release-3", "a", PAST, deletes=("configmap-1",))),
        {"compat": ["kube-janitor"], "helmReleases": True},
        weather=28,
    ),
    "nor does it if the release has the Namespace of the object that went": Case(
        (
            Thing("Release", "release-2", "b", PAST, deletes=("secret-8", "a")),
            Thing("Namespace", "a"),
            Thing("Secret", "secret-8", "a"),
        ),
        _HELM,
        weather=26,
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
    "a kept object loses its own mark, though its controller's has the same date": Case(
        (_SECRET, Thing("Secret", "child", "a", traits=("controlled",), owners=("secret",))),
        _rules({"resources": ["secrets"], "ttl": LONG}),
        history=_history("child", "sweep", "keep the owner"),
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
    "a circle's last member goes although the collector has just changed it": Case(
        (
            Thing("Gizmo", "first", "b", PAST, uses=("last",)),
            Thing("Gizmo", "dependent", "b", owners=("first",)),
            Thing("RoleBinding", "between", "b", owners=("dependent",)),
            Thing("Namespace", "a"),
            Thing("Gizmo", "last", "b", PAST, owners=("a", "between"), uses=("dependent",)),
        ),
        {"references": [{"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}]},
        limits={"wait": 120},
    ),
    "a pass that gives up does not hide the backup of another's failed uninstall": Case(
        (Thing("ConfigMap", "configmap-0", "a"), Thing("Release", "release-2", "a", PAST, deletes=("configmap-0",))),
        _HELM,
        weather=38,
    ),
    "a Namespace waits for the hook of an uninstall that a person began": Case(
        (Thing("Namespace", "a", ttl=PAST), Thing("Release", "app", "a", traits=("slow-hook",))),
        history=_history("app", "helm uninstall that is interrupted"),
    ),
    "the status uninstalling is no way round a notice": Case(
        (_APP,), _HELM | {"minNotice": "1h"}, history=_history("app", "helm uninstall that is interrupted")
    ),
    "the slower of two passes does not cut the other's notice short": Case(
        (Thing("ConfigMap", "old", "a", PAST),), {"minNotice": "1h"}, weather=31
    ),
    "an object with a policy set by hand is not restored into its uninstall": Case(
        (
            Thing("ConfigMap", "c", "a"),
            Thing("Secret", "s", "a", traits=("policy-by-hand",), owners=("c",)),
            Thing("Release", "r8", "a", PAST, deletes=("s",)),
            Thing("Release", "r9", "a", PAST, deletes=("c",)),
        ),
        _HELM,
        sequel=("restore into uninstalls",),
    ),
    "a restore does not take a failed list of Applications for an empty one": Case(
        (
            Thing("ConfigMap", "configmap-4", "a"),
            Thing("Release", "release-6", "b", PAST, deletes=("configmap-4",)),
            Thing("Application", "application-8", "b", traits=("slow",), deletes=("configmap-4",)),
            Thing("Release", "release-11", "a", PAST, deletes=("application-8",)),
        ),
        _HELM,
        sequel=("restore",),
        weather=71,
    ),
    "a finalizer does not wait for a circle that the object's own dependent closes": Case(
        (
            Thing("Gizmo", "owner", "a", SHORT),
            Thing("Gizmo", "peer", "a", SHORT, uses=("owner",)),
            Thing("Gizmo", "dependent", "a", owners=("owner",), uses=("peer",)),
        ),
        {"references": [{"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"], "finalizer": True}]},
        limits={"wait": 120},
    ),
    "the rest of a circle goes after the garbage collector has changed it, and has taken its referrer": Case(
        (
            Thing("Secret", "owner", "a", SHORT),
            Thing("Gizmo", "dependent", "a", owners=("owner",), uses=("peer",)),
            Thing("Namespace", "b"),
            Thing("Gizmo", "peer", "a", PAST, owners=("b", "owner"), uses=("dependent",)),
        ),
        {"references": [{"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}]},
        limits={"wait": 120},
    ),
    "a hook's release in another namespace is extended with it, whatever else tracks the hook": Case(
        (
            Thing("ConfigMap", "hook", "a"),
            Thing("Kustomization", "tracker", "a", deletes=("hook",)),
            Thing("Release", "far", "b", mentions=("hook",)),
        ),
        sequel=("extend and replace the hooks",),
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
