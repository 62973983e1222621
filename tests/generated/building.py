"""Creates the objects of a case, on the simulated server or on a real one."""

import base64
import gzip
import json

from tests.generated.case import KINDS, LONG, PAST, SHORT
from tests.harness import objects
from tests.harness.kube import TTL

UNDELETABLE = "undeletable"
"""The harness refuses the sweeper's deletes of an object with this label, as an admission policy might."""
LABELS = {
    "undeletable": {UNDELETABLE: "yes"},
    "keep": objects.KEEP,
    "legal-hold": {"legal-hold": "yes"},
    "frozen": {"frozen": "yes"},
    "preview": {"env": "preview"},
    "selected": {"selected": "yes"},
    "dashboard": {"grafana_dashboard": "1"},
}
"""The traits that are labels."""
_ANNOTATIONS = {
    "extended": {"sweeper/keep-until": "2999-01-01T00:00:00Z"},
    "orphans": {"cleanup.kyverno.io/propagation-policy": "Orphan"},
    "janitor": {"janitor/expires": PAST},
    "policy-keep": {"helm.sh/resource-policy": "keep"},
    "policy-other": {"helm.sh/resource-policy": "delete"},
}
FOREIGN_FINALIZER = "example.com/wait"
REPLICA = {"role": "replica"}
"""Every generated Pod has this label, and every budget selects it."""
SECRET_DATA = base64.b64encode(b"hush").decode()
_REFERENCE_KEYS = {
    "ConfigMap": "configMapRef",
    "Secret": "secretRef",
    "PersistentVolumeClaim": "claimRef",
    "ServiceAccount": "serviceAccountRef",
    "Gizmo": "peer",
}


def helm_record(name, namespace, manifests, hooks=()):
    """Return the name and the fields of the Secret in which Helm stores a deployed release."""
    record = {
        "name": name,
        "namespace": namespace,
        "version": 1,
        "info": {"status": "deployed", "first_deployed": "2020-01-01T00:00:00Z"},
        "chart": {"metadata": {"name": "app", "version": "1.0.0", "apiVersion": "v2"}},
        "manifest": "\n---\n".join(map(json.dumps, manifests)),
        "hooks": list(hooks),
    }
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()
    labels = {"owner": "helm", "name": name, "version": "1", "status": "deployed"}
    return f"sh.helm.release.v1.{name}.v1", {
        "labels": labels,
        "data": {"release": packed},
        "type": "helm.sh/release.v1",
    }


class Builder:
    def __init__(self, case, kube, sink_url):
        self._case, self._kube, self._sink_url = case, kube, sink_url
        self._things = {thing.name: thing for thing in case.things}
        self.created = {}
        """The body of each object as it was created, by the name of its thing."""

    def build(self):
        things = sorted(self._case.things, key=lambda thing: list(KINDS).index(thing.stored_kind))
        needed = {thing.namespace for thing in things} | {self._case.role.namespace}
        for namespace in sorted(needed - {"", None} - self._things.keys()):
            self._kube.create("Namespace", namespace)
        for thing in things:
            self._create(thing)
        for thing in things:
            self._finish(thing)
        return self

    def apply(self, change):
        """Make the change, unless the sweeper has deleted its object by now."""
        reply = self._kube.request("GET", self.path(change.name))
        if reply.status != 200 or "deletionTimestamp" in reply.json()["metadata"]:
            return
        if change.labels:
            self._kube.request("PATCH", self.path(change.name), {"metadata": {"labels": change.labels}})
        if change.new and (not change.new.namespace or self._kube.alive("Namespace", change.new.namespace)):
            self._things[change.new.name] = change.new
            self._create(change.new)
            self._finish(change.new)

    def path(self, name):
        body = self.created[name]
        return self._kube.path(body["kind"], body["metadata"]["name"], body["metadata"].get("namespace"))

    def _create(self, thing):
        name, body = self._stored_name(thing), self._fields(thing)
        body["labels"] = body.get("labels", {}) | _merged(LABELS, thing.traits)
        body["annotations"] = body.get("annotations", {}) | _merged(_ANNOTATIONS, thing.traits)
        # If two releases list an object, the later one has adopted it.
        for release in self._things.values():
            if release.kind == "Release" and thing.name in release.deletes:
                body["labels"]["app.kubernetes.io/managed-by"] = "Helm"
                body["annotations"]["meta.helm.sh/release-name"] = release.name
                body["annotations"]["meta.helm.sh/release-namespace"] = release.namespace
        if "stuck" in thing.traits:
            body["metadata"] = {"finalizers": [FOREIGN_FINALIZER]}
        ttl = None if thing.kind == "ConditionalTTL" else thing.ttl
        self.created[thing.name] = self._kube.within(thing.namespace).create(thing.stored_kind, name, ttl, **body)

    def _finish(self, thing):
        """Add what needs the server's answers: the UIDs of owners, and a mark that ran out at creation."""
        metadata = {}
        for number, owner in enumerate(thing.owners):
            [reference] = objects.owned_by(self.created[owner])["ownerReferences"]
            reference["controller"] = number == 0 and "controlled" in thing.traits
            metadata.setdefault("ownerReferences", []).append(reference)
        resource = "helm" if thing.kind == "Release" else KINDS[thing.stored_kind].plural
        rules = [rule["name"] for rule in self._case.config.get("rules", ()) if resource in rule["resources"]]
        if "marked" in thing.traits and rules:
            created = self.created[thing.name]["metadata"]["creationTimestamp"]
            metadata["labels"] = {"sweeper/expires": created.replace(":", "")}
            metadata["annotations"] = {"sweeper/rule": rules[0]}
        if metadata:
            self._kube.request("PATCH", self.path(thing.name), {"metadata": metadata})
        if "reads" in thing.traits:
            self._let_read(thing)
        if thing.kind == "Pod":
            running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            status = {"phase": "Succeeded"} if "finished" in thing.traits else running
            self._kube.request("PATCH", self.path(thing.name) + "/status", {"status": status})

    def _let_read(self, deployment):
        """Let the Deployment's account list the ConfigMaps and Secrets of its namespace, as an operator's may."""
        kube, name = self._kube.within(deployment.namespace), f"{deployment.name}-reader"
        account = self.created[deployment.name]["spec"]["template"]["spec"].get("serviceAccountName", "default")
        kube.create(
            "Role", name, rules=[{"apiGroups": [""], "verbs": ["list"], "resources": ["configmaps", "secrets"]}]
        )
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": deployment.namespace}]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
        kube.create("RoleBinding", name, subjects=subjects, roleRef=role)

    def _stored_name(self, thing):
        if thing.kind == "Release":
            return f"sh.helm.release.v1.{thing.name}.v1"
        return thing.uses[0] if thing.kind == "Endpoints" else thing.name

    def _fields(self, thing):
        used, mentioned, deleted = (
            [self._things[name] for name in names] for names in (thing.uses, thing.mentions, thing.deletes)
        )
        match thing.kind:
            case "ConfigMap":
                return {"data": {"team": "shop"}}
            case "Secret":
                return {"data": {"key": SECRET_DATA}}
            case "Token":
                account = self.created[thing.uses[0]]["metadata"]
                annotations = {f"kubernetes.io/service-account.{key}": account[key] for key in ("name", "uid")}
                return {"type": "kubernetes.io/service-account-token", "annotations": annotations}
            case "PersistentVolumeClaim":
                return {"spec": objects.CLAIM}
            case "PersistentVolume":
                size = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadOnlyMany"]}
                return {"spec": size | {"csi": {"driver": "example.com", "volumeHandle": thing.name}}}
            case "Service":
                selector = {"selector": REPLICA} if "selects" in thing.traits else {}
                return {"spec": {"clusterIP": "None", **selector}}
            case "Pod":
                return {"labels": dict(REPLICA), "spec": _pod_spec(thing, used, mentioned)}
            case "Deployment":
                return {"spec": self._deployment_spec(thing, used, mentioned)}
            case "PodDisruptionBudget":
                return {"spec": {"minAvailable": 1, "selector": {"matchLabels": REPLICA}}}
            case "Gizmo" | "Blueprint":
                status = {"status": {"finishedAt": "2020-01-01T00:00:00Z"}} if "finished" in thing.traits else {}
                return {"spec": _custom_spec(thing, used, mentioned), **status}
            case "Release":
                return helm_record(thing.name, thing.namespace, map(self._manifest, deleted))[1]
            case "ConditionalTTL":
                return {"spec": self._teardown_spec(thing, deleted)}
        return {}

    def _deployment_spec(self, thing, used, mentioned):
        selector = {"app": thing.name}
        labels = self._kube.labels | selector | ({TTL: PAST} if "template-ttl" in thing.traits else {})
        template = {"metadata": {"labels": labels}, "spec": _pod_spec(thing, used, mentioned)}
        return {"replicas": 1, "selector": {"matchLabels": selector}, "template": template}

    def _manifest(self, member):
        metadata = {"name": self._stored_name(member), "annotations": _merged(_ANNOTATIONS, member.traits)}
        metadata |= {"namespace": member.namespace} if member.namespace else {}
        return {"apiVersion": KINDS[member.stored_kind].api_version, "kind": member.stored_kind, "metadata": metadata}

    def _teardown_spec(self, thing, deleted):
        ttl = {PAST: "0s", SHORT: "2h", LONG: "24000h"}.get(thing.ttl, "0s")
        spec = {"ttl": ttl, "cloudEventSink": self._sink_url, "targets": []}
        spec["conditions"] = ["false" if "unmet" in thing.traits else "true"]
        for number, target in enumerate(deleted):
            if target.kind == "Release":
                spec["helm"] = {"release": target.name, "delete": True}
            else:
                kind, name = target.stored_kind, self._stored_name(target)
                spec["targets"].append(
                    objects.target(f"t{number}", kind, name=name, api_version=KINDS[kind].api_version)
                )
        return spec


def _pod_spec(thing, used, mentioned):
    spec = objects.pod(automountServiceAccountToken=False)
    for number, target in enumerate(used):
        if target.kind == "ServiceAccount":
            spec["serviceAccountName"] = target.name
            continue
        if target.stored_kind == "Secret" and "by-flag" in thing.traits:
            spec["containers"][0].setdefault("args", []).append(f"--tls-secret={target.name}")
            continue
        source = {
            "ConfigMap": {"configMap": {"name": target.name}},
            "Secret": {"secret": {"secretName": target.name}},
            "PersistentVolumeClaim": {"persistentVolumeClaim": {"claimName": target.name}},
        }[target.stored_kind]
        spec.setdefault("volumes", []).append({"name": f"v{number}", **source})
    if mentioned:
        loader = {"name": "loader", "image": "pause", "args": [f"--load={_address(thing, one)}" for one in mentioned]}
        spec.setdefault("initContainers" if "in-init" in thing.traits else "containers", []).append(loader)
    return spec


def _custom_spec(thing, used, mentioned):
    """No add-on file knows these kinds, so the sweeper must infer the references from their keys."""
    parts = []
    for target in used:
        elsewhere = {"namespace": target.namespace} if target.namespace != thing.namespace else {}
        reference = {"name": target.name, **elsewhere}
        if "by-kind" in thing.traits and target.kind != "Gizmo":
            parts.append({"source": reference | {"kind": target.stored_kind}})
        else:
            parts.append({_REFERENCE_KEYS[target.stored_kind]: reference})
    notes = [_address(thing, target) for target in mentioned]
    return {"parts": parts, "notes": notes, "operated": "operated" in thing.traits}


def _address(referrer, target):
    return target.name if target.namespace == referrer.namespace else f"{target.namespace}/{target.name}"


def _merged(table, traits):
    return {key: value for trait in traits for key, value in table.get(trait, {}).items()}
