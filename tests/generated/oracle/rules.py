"""The oracle's model of rules. It knows the few expressions that the generator writes, and no other CEL."""

import re
from datetime import datetime, timedelta

from tests.generated.case import LONG, ROOT_CA, SHORT
from tests.generated.oracle import gitops, usage
from tests.generated.oracle.objects import JANITOR
from tests.harness.kube import TTL

UNLABELLED = "!has(object.metadata.labels)"
UNANNOTATED = "!has(object.metadata.annotations)"
LAST_WRITE = "object.metadata.managedFields.map(entry, timestamp(entry.time)).max()"
CREATION = "timestamp(object.metadata.creationTimestamp)"
SCALED_DOWN = "object.spec.replicas == 0 && has(object.metadata.ownerReferences)"
BY_OWNER = "object.metadata.ownerReferences[0].uid"
PIN, DEPLOYED_AT = "pin", "deployed-at"
PINNED = f"has(object.metadata.annotations) && '{PIN}' in object.metadata.annotations"
DEPLOYED = f"has(object.metadata.annotations) && '{DEPLOYED_AT}' in object.metadata.annotations"
LAST_DEPLOY = f"timestamp(object.metadata.annotations['{DEPLOYED_AT}'])"
ON_LEGAL_HOLD = "has(object.metadata.labels) && 'legal-hold' in object.metadata.labels"
FAILED = "has(object.metadata.labels) && 'result' in object.metadata.labels"
IN_FROZEN_NAMESPACE = "has(namespaceObject.metadata.labels) && 'frozen' in namespaceObject.metadata.labels"
_AS_SELECTORS = {
    ON_LEGAL_HOLD: {"selector": "legal-hold"},
    FAILED: {"selector": "result=failed"},
    IN_FROZEN_NAMESPACE: {"namespaceSelector": "frozen"},
}
_ANNOTATION_ASKED_FOR = {PINNED: PIN, DEPLOYED: DEPLOYED_AT}
DURATIONS = {SHORT: timedelta(hours=2), LONG: timedelta(days=1000), "1h": timedelta(hours=1), "4h": timedelta(hours=4)}
MARK = "sweeper/expires"


def with_selectors(entry):
    """Return the rule or hold with the selector that its `when` amounts to, if there is one."""
    return entry | _AS_SELECTORS.get(entry.get("when"), {})


def selects(dump, entry, obj):
    """Whether the object is of a kind, and has the labels and annotations, that a rule or a hold asks for."""
    entry, namespace = with_selectors(entry), dump.namespace_of(obj)
    annotation = _ANNOTATION_ASKED_FOR.get(entry.get("when"))
    return (
        obj.plural in entry.get("resources", [obj.plural])
        and (not annotation or annotation in obj.annotations)
        and ("selector" not in entry or obj.has_label(entry["selector"]))
        and ("namespaceSelector" not in entry or bool(namespace and namespace.has_label(entry["namespaceSelector"])))
    )


def own_ttl(obj, config):
    return obj.labels.get(TTL) or (obj.annotations.get(JANITOR) if "compat" in config else None)


def has_own_ttl(obj, config):
    return bool(own_ttl(obj, config))


def may_match(dump, rule, obj, config, can_read):
    if not _passes_plain_keys(dump, rule, obj):
        return False
    if "keepNewest" in rule and len(_newer(dump, rule, obj, config)) < rule["keepNewest"]["count"]:
        return False
    return not (rule.get("unused") and usage.is_surely_used(dump, obj, config, can_read))


def surely_matches(dump, rule, obj, config):
    # "*" leaves out what has a controller, and what Kubernetes made.
    if rule["resources"] == ["*"] and (obj.owner_uids or obj.is_token or obj.kind == "Endpoints"):
        return False
    if obj.name == ROOT_CA or _sees_only_ours(rule, obj):
        return False
    writers = {entry["manager"] for entry in obj.metadata.get("managedFields", ())} - {"sweeper"}
    if rule.get("from") == LAST_WRITE and not writers:  # The expression fails on it.
        return False
    if "keepNewest" in rule:
        others = [other for other in config["rules"] if other is not rule]
        stay = [one for one in _newer(dump, rule, obj, config) if _surely_takes_a_place(dump, one, others)]
        if len(stay) < rule["keepNewest"]["count"]:
            return False
    return may_match(dump, rule, obj, config, lambda other: True) and (
        not rule.get("unused") or usage.is_surely_unused(dump, obj)
    )


def deadline(dump, rule, obj):
    """Return the earliest time at which the rule may delete the object, or None if it has yet to mark it."""
    ttl = DURATIONS[rule["ttl"]]
    if rule.get("from") == CREATION:
        return obj.created + ttl
    if rule.get("from") == LAST_DEPLOY:
        return datetime.fromisoformat(obj.annotations[DEPLOYED_AT]) + ttl
    if "from" in rule:
        writes = [entry["time"] for entry in obj.metadata.get("managedFields", ()) if entry["manager"] != "sweeper"]
        return datetime.fromisoformat(max(writes, default=obj.metadata["creationTimestamp"])) + ttl
    if obj.is_release and _has_history(dump, obj):  # Helm drops annotations, and a mark outlasts a rollback.
        marks = [_mark_on(record) for record in dump.revisions(obj) if MARK in record.labels]
        return min(marks, default=None)
    if MARK not in obj.labels or obj.annotations.get("sweeper/rule") != rule["name"]:
        return None
    mark = _mark_on(obj)
    is_from_an_earlier_version = mark == obj.created  # as the generator writes it
    return mark if is_from_an_earlier_version else max(mark, obj.created + ttl)


def _mark_on(obj):
    return datetime.strptime(obj.labels[MARK], "%Y-%m-%dT%H%M%S%z")


def _has_history(dump, record):
    return len(dump.revisions(record)) > 1 or "sweeper/rule" not in record.annotations


def _passes_plain_keys(dump, rule, obj):
    if obj.is_release:
        if rule["resources"] != ["helm"] or obj != dump.release(*obj.identity):
            return False
        rule = rule | {"resources": ["secrets"]}
    if rule["resources"] == ["*"] and obj.namespace and obj.kind != "ConditionalTTL":
        rule = rule | {"resources": [obj.plural]}
    # Rules do not see the sweeper's bookkeeping, so a selector that asks for no mark matches everything.
    if rule.get("selector") == f"!{MARK}":
        rule = {key: value for key, value in rule.items() if key != "selector"}
    if rule.get("when") == SCALED_DOWN:
        return selects(dump, rule, obj) and obj.spec["replicas"] == 0 and bool(obj.owner_uids)
    # Exception: labels that `backfill` writes. Rules see those as they see any other label.
    return selects(dump, rule, obj) and all(key.startswith("sweeper/") for key in _keys_seen(rule, obj))


def _keys_seen(rule, obj):
    return {UNLABELLED: obj.labels, UNANNOTATED: obj.annotations}.get(rule.get("when"), {})


def _sees_only_ours(rule, obj):
    """Whether the match rests on a key that a person may have written as well as the sweeper."""
    return any(key.startswith(("sweeper/keep", "sweeper/renewed")) for key in _keys_seen(rule, obj))


def age(obj):
    """Return what `keepNewest` ranks by: the first creation time, and within one second the name."""
    first_created = re.search(r"\d{4}-\d\d-\d\dT[\d:]+Z", obj.annotations.get("sweeper/created-at", ""))
    return first_created[0] if first_created else obj.metadata["creationTimestamp"], obj.name


def _newer(dump, rule, obj, config):
    """Return the newer objects that may take a place under `keepNewest`. One that is sure to go takes none."""
    rivals = [other for other in dump if other.namespace == obj.namespace and _passes_plain_keys(dump, rule, other)]
    if "by" in rule["keepNewest"]:
        rivals = [other for other in rivals if other.owner_uids == obj.owner_uids and not _is_current(dump, other)]
    return [other for other in rivals if _is_newer(dump, other, obj) and not _is_sure_to_go(dump, other, obj, config)]


def _is_newer(dump, one, other):
    """The manual allows a release to rank by its first revision or its last, and a ReplicaSet by age or number."""
    if one.is_release:
        return one != other and (age(one) > age(other) or age(dump.revisions(one)[0]) > age(dump.revisions(other)[0]))
    return age(one) > age(other) or (one.kind == "ReplicaSet" and one.revision > other.revision)


def _is_current(dump, replica_set):
    return any(owner.revision == replica_set.revision for owner in dump.having(replica_set.owner_uids))


def _is_sure_to_go(dump, obj, older, config):
    """If another rule takes the `older` object as well, then it makes no difference which of the two has a place."""
    plain = [one for one in config["rules"] if one.keys() <= {"name", "resources", "selector", "ttl"}]
    is_taken = any(_passes_plain_keys(dump, one, obj) and not _passes_plain_keys(dump, one, older) for one in plain)
    return (
        obj.is_terminating
        or obj.name == ROOT_CA
        or (obj.is_release and not obj.is_installed)
        or has_own_ttl(obj, config)
        or (is_taken and not obj.labels.keys() & {"sweeper/keep", "legal-hold"})
    )


def _surely_takes_a_place(dump, obj, other_rules):
    has_plain_rank = obj.kind != "ReplicaSet" and not (obj.is_release and len(dump.revisions(obj)) > 1)
    goes_with_another = obj.owner_uids or "meta.helm.sh/release-name" in obj.annotations
    is_listed = any(obj in gitops.listed(dump, manager) for manager in dump.managers)
    return (
        has_plain_rank
        and not (goes_with_another or is_listed or obj.is_token or obj.kind == "Endpoints")
        and not any(_passes_plain_keys(dump, rule, obj) for rule in other_rules)
    )
