"""What people do to a case's objects before and between its passes, with kubectl, Helm and `sweeper extend`."""

from dataclasses import replace
from datetime import timedelta

from tests.generated import helm
from tests.generated.case import LONG, LONG_NOTICE
from tests.generated.oracle.objects import JANITOR, OPERATOR, PROPAGATION, RENEWED_AT, REVISION, Object
from tests.generated.oracle.rules import DEPLOYED_AT, PIN
from tests.harness.kube import TTL
from tests.harness.objects import KEEP

FAR_OFF = "2999-01-01T00:00:00Z"
_SECONDS = {"wait": 5400, "sweep": 5400, LONG_NOTICE: 5400}
"""These take most of a short TTL, so that one falls inside it and two outlast it."""
_WRITERS = {
    "kubectl apply with a change": "kubectl-client-side-apply",
    "kubectl edit": "kubectl-edit",
    "kubectl label, and a change under its name": "kubectl-label",
}
"""The steps that set the label and another field in one write, each with its field manager."""
_RELABELLINGS = {
    "helm upgrade that keeps it": KEEP,
    "helm upgrade that holds it": {"legal-hold": "yes"},
    "helm upgrade that clears its result": {"result": None},
}
_CHARTS = {
    "helm upgrade that keeps its objects": KEEP,
    "helm upgrade that gives its objects longer": {TTL: LONG},
}
"""The upgrades to a chart with other labels on its objects."""
ANNOTATIONS = {
    "annotate keep-until": {"sweeper/keep-until": FAR_OFF},
    "annotate the Deployment with a pin": {PIN: "yes"},
    "annotate the Deployment with Orphan": {PROPAGATION: "Orphan"},
    "annotate the Deployment with a later expiry": {JANITOR: FAR_OFF},
    "annotate the release with a renewal": {RENEWED_AT: FAR_OFF},
    "annotate the Deployment with a renewal": {RENEWED_AT: FAR_OFF},
    "annotate the Deployment with a later deploy": {DEPLOYED_AT: FAR_OFF},
}
"""The steps that only set an annotation."""


def seconds_for(act):
    """Return how much time goes by after the act."""
    return _SECONDS.get(act.what, 60)


def perform(act, builder, run_sweeper, now):
    """Carry out the act, unless its object is gone. Return the object that it acted on or made, if it succeeded.

    `run_sweeper` takes the words of a command, and returns its exit code.
    """
    if not act.name or not (obj := builder.live(act.name)):
        return None
    kube = builder.kube.within(obj.namespace)
    release = helm.Release(kube, obj.namespace, act.name)
    labels = {TTL: None if act.ttl == "null" else act.ttl} if act.ttl else {}
    match act.what:
        case "helm upgrade" | "failed helm upgrade":
            release.upgrade(labels, fails=act.what.startswith("failed"))
        case what if what in _RELABELLINGS:
            release.upgrade(labels | _RELABELLINGS[what])
        case what if what in _CHARTS:
            release.upgrade({}, of_members=_CHARTS[what])
        case "helm rollback" | "failed helm rollback":
            release.rollback(fails=act.what.startswith("failed"))
        case "helm test":
            release.test()
        case "helm uninstall --keep-history":
            _uninstall_by_hand(release, kube)
        case "helm uninstall that is interrupted":
            release.begin_uninstall()
        case "relabel the release":
            for record in release.revisions():
                patch(kube, record, "kubectl-label", {"metadata": {"labels": labels}})
        case "let the operator write":
            _reconcile_as_operator(builder)
        case "kubectl label" | "relabel the owner" | "label the deployer with a later expiry":
            patch(kube, obj, "kubectl-label", {"metadata": {"labels": labels}})
        case "kubectl apply":  # The manager that created the object brings the label, and still owns all else.
            kube.label(obj.kind, obj.name, labels)
        case what if what in _WRITERS:
            field = {"data": {"changed": "eWVz"}} if "data" in obj.body else {"spec": {"minReadySeconds": 1}}
            patch(kube, obj, _WRITERS[what], {"metadata": {"labels": labels}, **field})
        case "kubectl apply --server-side":
            _apply_on_the_server(kube, obj)
        case what if what in ANNOTATIONS:
            patch(kube, obj, "kubectl-annotate", {"metadata": {"annotations": ANNOTATIONS[what]}})
        case "annotate keep-until, for an hour":
            until = max(f"{now + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}", obj.annotations.get("sweeper/keep-until", ""))
            extension = {"sweeper/keep-until": until}
            patch(kube, obj, "kubectl-annotate", {"metadata": {"annotations": extension}})
        case "keep the release" | "keep the owner":
            patch(kube, obj, "kubectl-label", {"metadata": {"labels": KEEP}})
        case "change its result":  # Another rule may then match it.
            kube.label(obj.kind, obj.name, {"result": None if "result" in obj.labels else "failed"})
        case "annotate renewed-at":
            renewal = {RENEWED_AT: f"{now:%Y-%m-%dT%H:%M:%SZ}"}
            patch(kube, obj, "kubectl-annotate", {"metadata": {"annotations": renewal}})
        case "kubectl set image":
            pod = obj.spec["template"]["spec"]
            first, *others = pod["containers"]
            containers = [first | {"image": f"{first['image']}x"}, *others]
            patch(kube, obj, "kubectl-set", {"spec": {"template": {"spec": {"containers": containers}}}})
        case "kubectl rollout undo":
            undo_rollout(kube, obj)
        case "kubectl scale to zero":
            patch(kube, obj, "kubectl", {"spec": {"replicas": 0}})
        case "copy":
            return _copy(builder, act.name, obj)
        case "sweeper extend" | "sweeper extend --undo":
            return _extend(act, obj, builder.role, run_sweeper)
        case "sweeper extend during helm upgrade" | "sweeper extend during helm test":
            with release.testing(now) if act.what.endswith("test") else release.upgrading(labels):
                return _extend(act, obj, builder.role, run_sweeper)
        case _:
            raise ValueError(act)
    return obj


def named(obj):
    """Return the words that name the object to `explain` and `extend`."""
    target = f"helm/{obj.labels['name']}" if obj.is_release else f"{obj.plural}/{obj.name}"
    return target, "--namespace", obj.namespace or "default"


def undo_rollout(kube, deployment):
    """Do what `kubectl rollout undo` does: the Deployment gets the template and annotations of its last ReplicaSet."""
    replica_sets = [Object(body | {"kind": "ReplicaSet"}) for body in kube.list("ReplicaSet")]
    history = sorted((one for one in replica_sets if deployment.uid in one.owner_uids), key=lambda one: one.revision)
    for previous in history[-2:-1]:
        wanted = dict.fromkeys(deployment.annotations) | previous.annotations
        annotations = {key: value for key, value in wanted.items() if not key.startswith(REVISION.partition("/")[0])}
        template = {"spec": previous.spec["template"]["spec"]}
        patch(kube, deployment, "kubectl", {"metadata": {"annotations": annotations}, "spec": {"template": template}})


def _extend(act, obj, role, run_sweeper):
    words = ("--undo", *named(obj)) if "undo" in act.what else (*named(obj), LONG)
    may_ask = role.allows(obj.plural, obj.namespace, obj.name)
    return obj if may_ask and run_sweeper("extend", *words) == 0 else None


def _apply_on_the_server(kube, obj):
    """With nothing to change, kubectl only takes over the fields of a client-side apply, in an entry with no time."""
    entries = [
        {key: value for key, value in entry.items() if key != "time"} | {"manager": "kubectl", "operation": "Apply"}
        if entry["manager"] == "kubectl-client-side-apply"
        else entry
        for entry in obj.metadata.get("managedFields", ())
    ]
    patch(kube, obj, "kubectl", {"metadata": {"managedFields": entries}})


def _uninstall_by_hand(release, kube):
    release.begin_uninstall()
    try:
        release.finish_uninstall(kube.request, keep_history=True)
    except helm.UninstallError:
        return  # The release stays `uninstalling`, which is one more state that a pass must cope with.


def _reconcile_as_operator(builder):
    """Any write moves the time at which the operator seems to have set the TTL."""
    for thing in builder.things.values():
        if "by-operator" in thing.traits and (obj := builder.live(thing.name)):
            seen = {"metadata": {"annotations": {"example.com/seen": obj.metadata["resourceVersion"]}}}
            patch(builder.kube.within(obj.namespace), obj, OPERATOR, seen)


def _copy(builder, name, original):
    """As after `kubectl get -o yaml`, an edit of the name, and `kubectl create`."""
    thing = builder.things[name]
    if f"{name}-copy" in builder.things:
        return None
    copy = replace(thing, name=f"{name}-copy", ttl=None, traits=(), owners=())
    return builder.add(copy, {"labels": original.labels, "annotations": original.annotations})


def patch(kube, obj, manager, body):
    kube.call("PATCH", f"{kube.path(obj.kind, obj.name)}?fieldManager={manager}", body)
