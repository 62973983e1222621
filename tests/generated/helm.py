"""A model of Helm: the records that each command writes, and what an uninstall deletes.

It works on the simulated server and on a real one. tests/faults/test_models.py compares it with real Helm 3 and 4.
"""

import base64
import gzip
import json
from contextlib import contextmanager

from tests.generated.case import KINDS
from tests.generated.oracle.objects import HOOK, RESOURCE_POLICY, Object
from tests.generated.oracle.releases import claimed_by

_SYSTEM_LABELS = ("owner", "name", "version", "status")
_AS_HELM = "?fieldManager=Helm"


class UninstallError(Exception):
    """Helm would exit with 1, and leave the release `uninstalling`."""


def record_name(release, revision=1):
    return f"sh.helm.release.v1.{release}.v{revision}"


def ownership(release, namespace):
    """Return the labels and annotations that Helm puts on each object of a manifest."""
    annotations = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations}


def hook(manifest, event="pre-delete"):
    metadata = manifest["metadata"] | {"annotations": {HOOK: event}}
    text = json.dumps(manifest | {"metadata": metadata})
    return {"name": metadata["name"], "kind": manifest["kind"], "events": event.split(","), "manifest": text}


def labelled(manifest, labels):
    """A ConditionalTTL stays as it is, since its TTL is no label."""
    if not labels or manifest["kind"] == "ConditionalTTL":
        return manifest
    return manifest | {"metadata": manifest["metadata"] | {"labels": manifest["metadata"].get("labels", {}) | labels}}


def first_record(release, namespace, manifests, hooks=()):
    """Return the fields of the Secret that `helm install` writes. `namespace` is the one that the record names."""
    stored = {
        "name": release,
        "namespace": namespace,
        "version": 1,
        "info": {"status": "deployed", "description": "Install complete", "first_deployed": "2020-01-01T00:00:00Z"},
        "chart": {"metadata": {"name": "app", "version": "1.0.0", "apiVersion": "v2"}},
        "manifest": joined(manifests),
        "hooks": list(hooks),
    }
    return _secret(stored, {})


class Release:
    """Helm's commands on one release. `labels` is as for --labels, where None removes a label."""

    def __init__(self, kube, namespace, name):
        self._kube, self._name = kube.within(namespace), name

    def revisions(self):
        """Return the records, the oldest first."""
        path = f"{self._kube.path('Secret')}?labelSelector=owner=helm,name={self._name}"
        records = [Object(body | {"kind": "Secret"}) for body in self._kube.call("GET", path)["items"]]
        return sorted(records, key=lambda record: record.revision)

    def is_installed(self):
        return any(not record.labels["status"].startswith("uninstall") for record in self.revisions()[-1:])

    def upgrade(self, labels, *, fails=False, of_members=None):
        """An upgrade that fails has also dropped the first object from the chart, but does not get to delete it.

        The new chart gives its objects the labels `of_members`.
        """
        with self.upgrading(labels, fails=fails, of_members=of_members):
            pass

    @contextmanager
    def upgrading(self, labels, *, fails=False, of_members=None):
        """In the end, Helm writes the records as it had them at the start."""
        last = self.revisions()[-1]
        working = [last, *self._working()][-1]
        current = [*self._deployed(), last][0]
        labels = {key: value for key, value in (last.labels | labels).items() if value is not None}
        manifests = [
            labelled(one, of_members) if of_members and self._owns(one) else one for one in working.manifests[fails:]
        ]
        new = self._add(working, labels, "pending-upgrade", "Preparing upgrade", manifests)
        yield
        if fails:
            self._update(new, status="failed", description=f'Upgrade "{self._name}" failed: refused')
            self._update(current)
        else:
            self._relabel(working.manifests, manifests)
            self._update(new, status="deployed", description="Upgrade complete")
            self._update(current, status="superseded")

    def rollback(self, *, fails=False):
        """Return to the latest earlier revision that did not fail, if there is one. Its labels come back with it."""
        last = self.revisions()[-1]
        for target in [record for record in self._working() if record != last][-1:]:
            if not fails:
                self._relabel(self._working()[-1].manifests, target.manifests)
            for replaced in [last] if fails else self._deployed():
                self._update(replaced, status="superseded")
            if fails:
                self._add(target, target.labels, "failed", f'Rollback "{self._name}" failed: refused', target.manifests)
            else:
                self._add(target, target.labels, "deployed", f"Rollback to {target.revision}", target.manifests)

    def prune(self):
        """Do what the smallest --history-max does, which spares the deployed revision."""
        for record in set(self.revisions()[:-1]) - set(self._deployed()):
            self._delete(record.body, self._kube.request)

    def test(self):
        self._update(self.revisions()[-1])

    @contextmanager
    def testing(self, now):
        """While a test runs, only its hook in the record shows that."""
        last, run = self.revisions()[-1], {"phase": "Running", "started_at": f"{now:%Y-%m-%dT%H:%M:%SZ}"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}}}
        self._update(
            last, [{"name": "test", "kind": "Pod", "events": ["test"], "manifest": json.dumps(pod), "last_run": run}]
        )
        yield
        self._update(last)

    def begin_uninstall(self):
        if (last := self.revisions()[-1]).labels["status"] != "uninstalled":
            self._update(last, status="uninstalling")

    def finish_uninstall(self, request, *, keep_history=False):
        """`request` sends a request with the rights of whoever runs Helm."""
        if not (revisions := self.revisions()):
            return
        if (last := revisions[-1]).labels["status"] != "uninstalled":
            for hook in last.delete_hooks:
                self._delete(hook, request)
                if hook["kind"] == "ConfigMap":  # A Pod would never end, so the caller only lets its time go by.
                    request("POST", self._path(hook).rpartition("/")[0], hook)
            deleted = [one for one in last.manifests if RESOURCE_POLICY not in one["metadata"].get("annotations", ())]
            if any(manifest["apiVersion"] != KINDS[manifest["kind"]].api_version for manifest in deleted):
                raise UninstallError("unable to build kubernetes objects for delete: no matches for kind")
            for manifest in deleted:
                self._delete(manifest, request)
        if keep_history:
            self._update(last, status="uninstalled", description="Uninstallation complete")
        for record in () if keep_history else revisions:
            self._delete(record.body, request)

    def _owns(self, manifest):
        """Helm refuses to upgrade an object that is another release's, so the model's new charts leave those alone."""
        reply = self._kube.request("GET", self._path(manifest))
        return reply.status == 200 and claimed_by(Object(reply.json())) == (self._kube.namespace, self._name)

    def _relabel(self, old_manifests, new_manifests):
        """Give the live objects the labels in which the two manifests differ."""
        had = {self._path(manifest): manifest["metadata"].get("labels", {}) for manifest in old_manifests}
        for manifest in new_manifests:
            path, new = self._path(manifest), manifest["metadata"].get("labels", {})
            if changes := {key: new.get(key) for key, _ in had.get(path, new).items() ^ new.items()}:
                chart = {"helm.sh/chart": f"app-{len(self.revisions())}"}  # Helm never ends up owning no field.
                self._kube.request("PATCH", path + _AS_HELM, {"metadata": {"labels": changes | chart}})

    def _deployed(self):
        return [record for record in self.revisions()[::-1] if record.labels["status"] == "deployed"]

    def _working(self):
        return [record for record in self.revisions() if "failed" not in record.release["info"]["description"]]

    def _add(self, source, labels, status, description, manifests):
        revision = self.revisions()[-1].revision + 1
        info = source.release["info"] | {"status": status, "description": description}
        fields = _secret(source.release | {"version": revision, "info": info, "manifest": joined(manifests)}, labels)
        metadata = {"name": record_name(self._name, revision), "labels": fields.pop("labels")}
        body = self._kube.call("POST", self._kube.path("Secret") + _AS_HELM, {"metadata": metadata, **fields})
        return Object(body)

    def _update(self, record, more_hooks=(), **info):
        """Helm writes the whole Secret anew, with the labels that it has read, and with no annotations."""
        stored, present = record.release, self._kube.get("Secret", record.name) or record.body
        fields = _secret(
            stored | {"info": stored["info"] | info, "hooks": [*stored.get("hooks", ()), *more_hooks]}, record.labels
        )
        metadata = {"labels": dict.fromkeys(present["metadata"]["labels"]) | fields.pop("labels"), "annotations": None}
        self._kube.request("PATCH", self._path(record.body) + _AS_HELM, {"metadata": metadata, **fields})

    def _delete(self, manifest, request):
        if request("DELETE", self._path(manifest)).status not in (200, 202, 404):
            raise UninstallError(f"failed to delete release: {self._name} (Forbidden)")

    def _path(self, manifest):
        """An object without a namespace is taken to be beside the records, whichever namespace they name."""
        return self._kube.path(manifest["kind"], manifest["metadata"]["name"], manifest["metadata"].get("namespace"))


def joined(manifests):
    return "\n---\n".join(map(json.dumps, manifests))


def _secret(stored, labels):
    system = "helm", stored["name"], str(stored["version"]), stored["info"]["status"]
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(stored).encode(), mtime=0))).decode()
    labels = labels | dict(zip(_SYSTEM_LABELS, system, strict=True))
    return {"labels": labels, "data": {"release": packed}, "type": "helm.sh/release.v1"}
