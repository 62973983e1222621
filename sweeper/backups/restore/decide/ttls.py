"""Takes the TTLs off a saved object and its templates, so that no pass deletes the restored object or its Pods."""

from typing import NamedTuple

from sweeper.model import keys
from sweeper.model.objects import Json, field, walk

_TTL_ANNOTATIONS = [key for annotations in keys.COMPAT_TTLS.values() for key in annotations]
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
    """What the owner must know if a selector used the TTL label."""


def drop_ttls(body: Json) -> DroppedTtls:
    """Change `body` in place, and say what was dropped."""
    phrases = [f"its {ttl}" for ttl in _drop_from(body["metadata"])]
    selector, warning = _pod_selector(body), ""
    if selector.keys() == {keys.TTL}:  # The selector must match the template, and must not be empty.
        warning = f"it selects its Pods by the label {keys.TTL} alone, so they keep that TTL, and passes delete them"
        return DroppedTtls(phrases, warning)
    if selector.pop(keys.TTL, None):
        warning = f"its Pods no longer have the label {keys.TTL}: change any policy or budget that selects them by it"
    for path, kind in _TEMPLATES.items():
        for metadata in walk(body, f"{path}.metadata"):
            if isinstance(metadata, dict):
                phrases += [f"the {ttl} of its {kind} template" for ttl in _drop_from(metadata)]
    return DroppedTtls(phrases, warning)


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
