"""Creates the objects of a case, on the simulated server or on a real one."""

import base64

from tests.generated import helm
from tests.generated.case import GITOPS_FINALIZERS, KINDS, LONG, PAST, ROOT_CA, SHORT, Thing
from tests.generated.oracle.collector import ORPHANING_RULE
from tests.generated.oracle.gitops import ARGO_TRACKING_ID, FLUX, FLUX_HELM
from tests.generated.oracle.objects import DISK, HOOK, JANITOR, OPERATOR, PROPAGATION, RESOURCE_POLICY, Object
from tests.generated.oracle.rules import DEPLOYED_AT
from tests.harness import objects
from tests.harness.kube import TTL

UNDELETABLE = "undeletable"
"""The harness refuses the sweeper's deletes of an object with this label, as an admission policy might."""
SLOW = "slow"
"""Argo CD and Flux do not finish the deletion of an object while it has this label."""
_ON_EACH_DEPLOY = "post-install,post-upgrade"
LABELS = {
    "slow": {SLOW: "yes"},
    "undeletable": {UNDELETABLE: "yes"},
    "keep": objects.KEEP,
    "kept-release": objects.KEEP,
    "legal-hold": {"legal-hold": "yes"},
    "frozen": {"frozen": "yes"},
    "preview": {"env": "preview"},
    "selected": {"selected": "yes"},
    "dashboard": {"grafana_dashboard": "1"},
    "failed": {"result": "failed"},
    "shop": {"team": "shop"},
}
"""The traits that are labels."""
SECRET_DATA = base64.b64encode(b"hush").decode()
_RECORDS_OF_DATA = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
)
_ANNOTATIONS = {
    "data-recorded": dict.fromkeys(_RECORDS_OF_DATA, f'{{"data": {{"key": "{SECRET_DATA}"}}}}'),
    "extended": {"sweeper/keep-until": "2999-01-01T00:00:00Z"},
    "orphans": {PROPAGATION: "Orphan"},
    "foreground": {PROPAGATION: "Foreground"},
    "keep-annotation": objects.KEEP,
    "not-pruned": {"argocd.argoproj.io/sync-options": "Delete=false", f"{FLUX}/prune": "disabled"},
    "janitor": {JANITOR: PAST},
    "deployed": {DEPLOYED_AT: f"{PAST}T00:00:00Z"},
    "policy-keep": {RESOURCE_POLICY: "keep"},
    "policy-other": {RESOURCE_POLICY: "delete"},
}
_LATER_ANNOTATIONS = {"policy-by-hand": {RESOURCE_POLICY: "keep"}}
"""Only the live object has these, and no release's manifest."""
FOREIGN_FINALIZER = "example.com/wait"
REPLICA = {"role": "replica"}
"""Every generated Pod has this label, and every budget selects it."""
_CLAIM_TEMPLATES = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": objects.CLAIM}]}
_REFERENCE_KEYS = {
    "ConfigMap": "configMapRef",
    "Secret": "secretRef",
    "PersistentVolumeClaim": "claimRef",
    "ServiceAccount": "serviceAccountRef",
    "Gizmo": "peer",
}


def definition(name):
    """Return the CRD of a custom kind. It takes any fields, and only its description says what `bootData` names."""
    kind, anything = KINDS[name], {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    group, _, version = kind.api_version.partition("/")
    boot_data = {
        "type": "object",
        "description": "A reference to a Secret.",
        "properties": {"name": {"type": "string"}},
    }
    schema = anything | {"properties": {"spec": anything | {"properties": {"bootData": boot_data}}}}
    spec = {
        "group": group,
        "names": {"kind": name, "plural": kind.plural},
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "versions": [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return header | {"metadata": {"name": f"{kind.plural}.{group}"}, "spec": spec}


class Builder:
    def __init__(self, case, kube, sink_url, *, has_nodes=False):
        """With `has_nodes`, each claim gets a volume with the policy Delete, and a delete hook may be a Pod."""
        self._has_nodes = has_nodes
        self._case, self.kube, self._sink_url = case, kube, sink_url
        self.things = {thing.name: thing for thing in case.things}
        self.role = case.role
        self.created = {}
        """The body of each object as it was created, by the name of its thing."""

    def build(self):
        things = sorted(self._case.things, key=lambda thing: list(KINDS).index(thing.stored_kind))
        needed = {thing.namespace for thing in things} | {self._case.role.namespace}
        for namespace in sorted(needed - {"", None} - self.things.keys()):
            self.kube.create("Namespace", namespace)
        if any("by-description" in thing.traits for thing in things):  # A real control plane has it already.
            self.kube.request("POST", self.kube.path("CustomResourceDefinition"), definition("Gizmo"))
        for thing in things:
            self._create(thing)
        for thing in things:
            self._finish(thing)
        owners = {name for thing in things for name in thing.owners}
        for thing in (thing for thing in things if "former" in thing.traits and thing.name not in owners):
            self.kube.request("DELETE", self._path(thing))
        return self

    def apply(self, change):
        """Make the change, unless the sweeper has deleted its object by now."""
        if not (obj := self.live(change.name)):
            return
        if change.labels:
            path = self.kube.path(obj.kind, obj.name, obj.namespace)
            self.kube.request("PATCH", f"{path}?fieldManager=kubectl-label", {"metadata": {"labels": change.labels}})
        if change.new:
            self.add(change.new)

    def add(self, thing, metadata=None):
        """Create one more thing and return its object, unless its Namespace is going."""
        if thing.namespace and not self.kube.alive("Namespace", thing.namespace):
            return None
        self.things[thing.name] = thing
        self._create(thing, metadata or {})
        self._finish(thing)
        return Object(self.created[thing.name])

    def live(self, name):
        """Return the thing's object as it is now, or None once it is deleted. A release is its newest record."""
        thing = self.things[name]
        if thing.kind == "Release":
            release = helm.Release(self.kube, thing.namespace, name)
            found = release.revisions()[-1] if release.is_installed() else None
        else:
            body = self.kube.within(thing.namespace).get(thing.stored_kind, self._stored_name(thing))
            found = body and Object(body)
        return found if found and not found.is_terminating else None

    def _path(self, thing):
        return self.kube.path(thing.stored_kind, self._stored_name(thing), thing.namespace)

    def _create(self, thing, metadata=()):
        name, body = self._stored_name(thing), self._fields(thing) | dict(metadata)
        body["labels"] = body.get("labels", {}) | _merged(LABELS, thing.traits)
        body["annotations"] = body.get("annotations", {}) | _merged(_ANNOTATIONS | _LATER_ANNOTATIONS, thing.traits)
        # If two releases list an object, the later one has adopted it.
        for release in self.things.values():
            if release.kind == "Release" and thing.name in release.deletes and "replaced" not in thing.traits:
                for part, values in helm.ownership(release.name, self._installed_in(release)).items():
                    body[part] |= values
            if release.kind == "Release" and thing.name in release.mentions:
                body["annotations"][HOOK] = _ON_EACH_DEPLOY
        for manager in self.things.values():
            if manager.kind == "Kustomization" and thing.name in manager.deletes:
                body["labels"] |= {f"{FLUX}/name": manager.name, f"{FLUX}/namespace": manager.namespace}
            if manager.kind == "HelmRelease" and any(thing.name in self.things[one].deletes for one in manager.deletes):
                body["labels"] |= {f"{FLUX_HELM}/name": manager.name, f"{FLUX_HELM}/namespace": manager.namespace}
            if manager.kind == "Application" and thing.name in manager.deletes:
                tracked = "{group}/{kind}:{namespace}/{name}".format(**self._address(thing))
                body["annotations"][ARGO_TRACKING_ID] = f"{manager.name}:{tracked}"
        if thing.kind in GITOPS_FINALIZERS and "no-finalizer" not in thing.traits:
            body["metadata"] = {"finalizers": [GITOPS_FINALIZERS[thing.kind]]}
        if "stuck" in thing.traits:
            body["metadata"] = {"finalizers": [FOREIGN_FINALIZER]}
        if "made-by-hand" in thing.traits:
            body["manager"] = "kubectl-create"
        if "by-operator" in thing.traits:
            body["manager"] = OPERATOR
        ttl = None if thing.kind == "ConditionalTTL" else thing.ttl
        self.created[thing.name] = self.kube.within(thing.namespace).create(thing.stored_kind, name, ttl, **body)

    def _finish(self, thing):
        """Add what needs the server's answers: the UIDs of owners, and a mark that ran out at creation."""
        metadata = {}
        for number, owner in enumerate(thing.owners):
            [reference] = objects.owned_by(self.created[owner])["ownerReferences"]
            reference |= {"controller": number == 0 and "controlled" in thing.traits, "blockOwnerDeletion": True}
            metadata.setdefault("ownerReferences", []).append(reference)
        resource = "helm" if thing.kind == "Release" else KINDS[thing.stored_kind].plural
        rules = [rule["name"] for rule in self._case.config.get("rules", ()) if resource in rule["resources"]]
        if "janitor" in thing.traits and "compat" in self._case.config:
            # The oracle's collector sees no config, so it could not tell that this deadline overrides the mark.
            rules = [name for name in rules if name != ORPHANING_RULE]
        if "marked" in thing.traits and rules:
            created = self.created[thing.name]["metadata"]["creationTimestamp"]
            metadata["labels"] = {"sweeper/expires": created.replace(":", "")}
            metadata["annotations"] = {"sweeper/rule": rules[0]}
        if metadata:
            manager = f"?fieldManager={OPERATOR}" * ("by-operator" in thing.traits)
            self.kube.request("PATCH", self._path(thing) + manager, {"metadata": metadata})
        if thing.kind == "PersistentVolumeClaim" and self._has_nodes:
            spec = {"persistentVolumeReclaimPolicy": "Delete", "capacity": {"storage": "1Gi"}}
            spec["claimRef"] = {"namespace": thing.namespace, "name": thing.name}
            self.kube.create("PersistentVolume", thing.name + DISK, spec=spec)
        if "reads" in thing.traits:
            self._let_read(thing)
        if thing.kind == "Pod":
            running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            status = {"phase": "Succeeded"} if "finished" in thing.traits else running
            self.kube.request("PATCH", self._path(thing) + "/status", {"status": status})
        if thing.kind == "Release" and self._installed_in(thing) != thing.namespace:
            self._add_namesakes(thing)

    def _installed_in(self, release):
        """Flux can store a release's records in another namespace than its objects."""
        homes = [self.things[name].namespace for name in release.deletes if "stored-apart" in release.traits]
        return next((home for home in homes if home not in ("", release.namespace)), release.namespace)

    def _add_namesakes(self, release):
        """Beside the records, create unrelated ConfigMaps with the names of the release's own."""
        kube = self.kube.within(release.namespace)
        for member in (self.things[name] for name in release.deletes):
            if member.kind == "ConfigMap" and not kube.get("ConfigMap", member.name):
                kube.create("ConfigMap", member.name)

    def _let_read(self, deployment):
        """Let the Deployment's account list the ConfigMaps and Secrets of its namespace, as an operator's may."""
        kube, name = self.kube.within(deployment.namespace), f"{deployment.name}-reader"
        account = self.created[deployment.name]["spec"]["template"]["spec"].get("serviceAccountName", "default")
        kube.create(
            "Role", name, rules=[{"apiGroups": [""], "verbs": ["list"], "resources": ["configmaps", "secrets"]}]
        )
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": deployment.namespace}]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
        kube.create("RoleBinding", name, subjects=subjects, roleRef=role)

    def _stored_name(self, thing):
        if thing.kind == "Release":
            return helm.record_name(thing.name)
        if thing.kind == "RootCA":
            return ROOT_CA
        return thing.uses[0] if thing.kind == "Endpoints" else thing.name

    def _fields(self, thing):
        used, mentioned, deleted = (
            [self.things[name] for name in names] for names in (thing.uses, thing.mentions, thing.deletes)
        )
        match thing.kind:
            case "ConfigMap" | "RootCA":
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
            case "RoleBinding":
                return {"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "nothing"}}
            case "Service":
                selector = {"selector": REPLICA} if "selects" in thing.traits else {}
                return {"spec": {"clusterIP": "None", **selector}}
            case "Pod":
                return {"labels": dict(REPLICA), "spec": _pod_spec(thing, used, mentioned)}
            case "Deployment":
                return {"spec": self._deployment_spec(thing, used, mentioned)}
            case "StatefulSet":  # With no replicas, it needs no controller.
                spec = {key: self._deployment_spec(thing, (), ())[key] for key in ("selector", "template")}
                return {"spec": spec | {"replicas": 0} | _CLAIM_TEMPLATES}
            case "PodDisruptionBudget":
                return {"spec": {"minAvailable": 1, "selector": {"matchLabels": REPLICA}}}
            case "Gizmo" | "Blueprint":
                status = {"status": {"finishedAt": "2020-01-01T00:00:00Z"}} if "finished" in thing.traits else {}
                return {"spec": _custom_spec(thing, used, mentioned), **status}
            case "Release":
                home = self._installed_in(thing)
                hooks = [helm.hook(self._manifest(one, home)) for one in used]
                hooks += [helm.hook(self._manifest(one, home), _ON_EACH_DEPLOY) for one in mentioned]
                if "slow-hook" in thing.traits and self._has_nodes:
                    hooks.append(helm.hook(self._manifest(Thing("Pod", f"{thing.name}-hook"), home)))
                members = [helm.labelled(self._manifest(one, home), one.ttl and {TTL: one.ttl}) for one in deleted]
                return helm.first_record(thing.name, home, members, hooks)
            case "Application":
                resources = [{key: value for key, value in self._address(one).items() if value} for one in deleted]
                spec = {"destination": {"server": "https://kubernetes.default.svc"}}
                return {"spec": spec, "status": {"resources": resources}}
            case "Kustomization":
                ids = ["{namespace}_{name}_{group}_{kind}".format(**self._address(one)) for one in deleted]
                spec = {"prune": "no-prune" not in thing.traits, "suspend": "suspended" in thing.traits}
                return {"spec": spec, "status": {"inventory": {"entries": [{"id": one} for one in ids]}}}
            case "HelmRelease":
                release = deleted[0].name if deleted else thing.name
                return {"spec": {"releaseName": release, "suspend": "suspended" in thing.traits}}
            case "ConditionalTTL":
                return {"spec": self._teardown_spec(thing, deleted)}
        return {}

    def _deployment_spec(self, thing, used, mentioned):
        selector = {"app": thing.name}
        labels = self.kube.labels | selector | ({TTL: PAST} if "template-ttl" in thing.traits else {})
        template = {"metadata": {"labels": labels}, "spec": _pod_spec(thing, used, mentioned)}
        strategy = {"type": "Recreate"}  # A rolling update would wait for a Pod to become ready, and none ever does.
        return {"replicas": 1, "selector": {"matchLabels": selector}, "strategy": strategy, "template": template}

    def _manifest(self, member, home):
        metadata = {"name": self._stored_name(member), "annotations": _merged(_ANNOTATIONS, member.traits)}
        metadata |= {"namespace": member.namespace} if member.namespace not in ("", home) else {}
        api_version = KINDS[member.stored_kind].api_version + "beta1" * ("old-api" in member.traits)
        spec = {"spec": _CLAIM_TEMPLATES} if member.kind == "StatefulSet" else {}
        return {"apiVersion": api_version, "kind": member.stored_kind, "metadata": metadata} | spec

    def _address(self, thing):
        group, name = KINDS[thing.stored_kind].api_version.rpartition("/")[0], self._stored_name(thing)
        return {"group": group, "kind": thing.stored_kind, "namespace": thing.namespace, "name": name}

    def _teardown_spec(self, thing, deleted):
        ttl = {PAST: "0s", SHORT: "2h", LONG: "24000h"}.get(thing.ttl, "0s")
        spec = {"ttl": ttl, "cloudEventSink": self._sink_url, "targets": []}
        spec["conditions"] = ["false" if "unmet" in thing.traits else "true"]
        for number, target in enumerate(deleted):
            if target.kind == "Release":
                spec["helm"] = {"release": target.name, "delete": True}
            else:
                kind, name = target.stored_kind, self._stored_name(target)
                keys = {"include": "sends-targets" in thing.traits, "api_version": KINDS[kind].api_version}
                spec["targets"].append(objects.target(f"t{number}", kind, name=name, **keys))
        if "selects-records" in thing.traits:
            spec["targets"].append(objects.target("records", "Secret", labels={"owner": "helm"}))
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
        loader = {"name": "loader", "image": "pause", "args": [f"--load={_mention(thing, one)}" for one in mentioned]}
        spec.setdefault("initContainers" if "in-init" in thing.traits else "containers", []).append(loader)
    return spec


def _custom_spec(thing, used, mentioned):
    """No add-on file knows these kinds, so the sweeper must infer the references from their keys."""
    parts, described = [], {}
    for target in used:
        elsewhere = {"namespace": target.namespace} if target.namespace != thing.namespace else {}
        reference = {"name": target.name, **elsewhere}
        if "by-kind" in thing.traits and target.kind != "Gizmo":
            parts.append({"source": reference | {"kind": target.stored_kind}})
        elif "by-cert-name" in thing.traits and target.kind == "Secret":
            parts.append({"clientCertName": target.name})
        elif "by-description" in thing.traits and target.kind == "Secret":
            described["bootData"] = {"name": target.name}
        elif "by-path" in thing.traits and target.kind == "Secret":
            parts.append({"passwordSecret": f"{target.name}/key"})
        else:
            parts.append({_REFERENCE_KEYS[target.stored_kind]: reference})
    notes = [_mention(thing, target) for target in mentioned]
    return {"parts": parts, "notes": notes, "operated": "operated" in thing.traits} | described


def _mention(referrer, target):
    return target.name if target.namespace == referrer.namespace else f"{target.namespace}/{target.name}"


def _merged(table, traits):
    return {key: value for trait in traits for key, value in table.get(trait, {}).items()}
