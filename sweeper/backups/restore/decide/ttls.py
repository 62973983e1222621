"""The deadlines of a restored object. It loses its TTLs, so that no pass deletes it or its Pods, but no extension."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeper.config.schema import Config
from sweeper.decide.expiry import kept_until, labelled_time, postponed
from sweeper.decide.sources import compat, label
from sweeper.decide.world import Settings, World
from sweeper.model import keys, record_labels
from sweeper.model.allowances import Allowances
from sweeper.model.helm import RECORDS
from sweeper.model.objects import Json, Object, field, walk
from sweeper.model.resources import Catalog
from sweeper.model.times import label_time, rfc3339
from sweeper.model.verdict import Finding

BINDINGS = ("RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io")
RESPITE = timedelta(days=1)
"""How long a ConditionalTTL waits after a restore of itself or of a target. Its `spec.ttl` cannot be dropped."""
_WITH_EVERY_PEER = Settings(Catalog([]), Config(compat=("kube-janitor", "k8s-ttl-controller")))
_TTL_ANNOTATIONS = [key for annotations in keys.COMPAT_TTLS.values() for key in annotations]
_SELECTOR = re.compile(r"selector|^match", re.IGNORECASE)
# Custom workloads, such as Argo's Rollouts and KEDA's ScaledJobs, keep their templates in these places too.
_TEMPLATES = {
    "template": "Pod",
    "spec.template": "Pod",
    "spec.jobTemplate": "Job",
    "spec.jobTemplate.spec.template": "Pod",
    "spec.jobTargetRef.template": "Pod",
    "spec.volumeClaimTemplates": "claim",
}


class DroppedTtls(NamedTuple):
    phrases: list[str]
    """One for each TTL that was dropped, such as "its TTL 3d"."""
    warning: str = ""
    """What the owner must know if the TTL was in a selector or a claim template."""


def has_expired(obj: Object, now: datetime) -> bool:
    """Whether a TTL of the object's own has run out, or the deadline that a rule had marked on it."""
    world = World(
        _WITH_EVERY_PEER,
        now,
        {},
        {},
        allowances=Allowances(),
        unchecked=set(),
        holding_reads=set(),
        today=now,
        time_read_at=0,
    )
    with suppress(Finding):  # With an unreadable time, no pass would have deleted it.
        expiries = filter(None, (label.expiry(obj, world), compat.expiry(obj, world)))
        deadlines = filter(None, (*(expiry.deadline for expiry in expiries), labelled_time(obj, keys.EXPIRES)))
        return any((postponed(obj, world, deadline) or deadline) <= now for deadline in deadlines)
    return False


def own_ttls(obj: Object) -> Json:
    """The metadata that gives the object a TTL of its own."""
    return {
        "labels": {keys.TTL: obj.labels[keys.TTL]} if keys.TTL in obj.labels else {},
        "annotations": {key: obj.annotations[key] for key in _TTL_ANNOTATIONS if key in obj.annotations},
    }


def extension(until: datetime) -> Json:
    """The metadata that `sweeper extend` writes."""
    return {"annotations": {keys.KEEP_UNTIL: rfc3339(until)}, "labels": {keys.EXTENDED: label_time(until)}}


def extended_until(obj: Object, now: datetime) -> datetime | None:
    """The end of an extension that still runs. On a Helm record, or after a rollback, only the label may show it."""
    with suppress(Finding):
        if (until := kept_until(obj)) and until > now:
            return until
    return None


def drop_ttls(body: Json) -> DroppedTtls:
    """Change `body` in place, and say what was dropped."""
    labels = body["metadata"].get("labels") or {}
    # The next upgrade puts this TTL back on the release's objects. They must then still count as having the release's.
    if keys.TTL in labels and RECORDS.matches(labels):
        labels[keys.FORMER_TTL] = record_labels.as_former_ttls(record_labels.ttls_of(labels))
    own = {key: value for part in ("labels", "annotations") for key, value in _ttls_in(body["metadata"], part).items()}
    phrases = [f"its {ttl}" for ttl in _drop_from(body["metadata"])]
    selector, warning = _pod_selector(body), ""
    if selector.keys() == {keys.TTL}:  # The selector must match the template, and must not be empty.
        warning = f"it selects its Pods by the label {keys.TTL} alone, so they keep that TTL, and passes delete them"
        return DroppedTtls(phrases, warning)
    if selector.pop(keys.TTL, None):
        warning = f"its Pods no longer have the label {keys.TTL}: change any policy or budget that selects them by it"
    from_templates = [
        (kind, ttl)
        for path, kind in _TEMPLATES.items()
        for metadata in walk(body, f"{path}.metadata")
        if isinstance(metadata, dict)
        for ttl in _drop_from(metadata)
    ]
    phrases += [f"the {ttl} of its {kind} template" for kind, ttl in from_templates]
    if own and _drop_copies(body.get("spec"), own):
        phrases.append("its copies in the spec")
    if any(kind == "claim" for kind, _ in from_templates):
        fixed = "its claim template cannot be changed: take the TTL out of that in its source too, or a redeploy fails"
        warning = "; ".join(filter(None, (warning, fixed)))
    return DroppedTtls(phrases, warning)


def _drop_copies(spec: object, own: Json) -> bool:
    """An operator puts labels from any place in a spec on what it makes. What a selector asks for must stay."""
    has_dropped = False
    for value in (values := [spec]):
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            for key in [key for key in own if value.get(key) == own[key]]:
                has_dropped = value.pop(key) is not None
            values += (below for key, below in value.items() if not _SELECTOR.search(key))
    return has_dropped


def _ttls_in(metadata: Json, part: str) -> Json:
    values = metadata.get(part) or {}
    return {key: values[key] for key in (keys.TTL, *_TTL_ANNOTATIONS) if key in values}


def _drop_from(metadata: Json) -> list[str]:
    dropped = []
    for part, key in (("labels", keys.TTL), *(("annotations", key) for key in _TTL_ANNOTATIONS)):
        if isinstance(values := metadata.get(part), dict) and key in values:
            value = values.pop(key)
            dropped.append(f"TTL {value}" if key == keys.TTL else f"TTL {key}={value}")
    return dropped


def _pod_selector(body: Json) -> Json:
    """The labels by which a workload or a Service finds its Pods. Kustomize's commonLabels put a TTL there too."""
    labels = None
    if body["apiVersion"] == "v1" and body["kind"] in ("Service", "ReplicationController"):
        labels = field(body, "spec.selector")
    elif field(body, "spec.template"):
        labels = field(body, "spec.selector.matchLabels")
    return labels if isinstance(labels, dict) else {}
