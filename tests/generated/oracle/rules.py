"""The oracle's model of rules. It knows the few expressions that the generator writes, and no other CEL."""

import re
from datetime import datetime, timedelta

from tests.generated.case import LONG, SHORT
from tests.generated.oracle import usage
from tests.harness.kube import TTL

UNLABELLED = "!has(object.metadata.labels)"
UNANNOTATED = "!has(object.metadata.annotations)"
LAST_WRITE = "object.metadata.managedFields.map(entry, timestamp(entry.time)).max()"
DURATIONS = {SHORT: timedelta(hours=2), LONG: timedelta(days=1000), "1h": timedelta(hours=1)}
MARK = "sweeper/expires"
_BOOKKEEPING = {f"sweeper/{key}" for key in ("expires", "rule", "marked-at", "warned", "warned-to", "warned-at")}


def selects(dump, entry, obj):
    """Whether the object passes the `resources`, `selector` and `namespaceSelector` of a rule or a hold."""
    namespace = dump.namespace_of(obj)
    return (
        obj.plural in entry.get("resources", [obj.plural])
        and ("selector" not in entry or obj.has_label(entry["selector"]))
        and ("namespaceSelector" not in entry or bool(namespace and namespace.has_label(entry["namespaceSelector"])))
    )


def has_own_ttl(obj, config):
    return TTL in obj.labels or ("compat" in config and "janitor/expires" in obj.annotations)


def may_match(dump, rule, obj, config, can_read):
    if not _passes_plain_keys(dump, rule, obj) or ("keepNewest" in rule and _is_among_newest(dump, rule, obj, config)):
        return False
    return not (rule.get("unused") and usage.is_surely_used(dump, obj, config, can_read))


def surely_matches(dump, rule, obj, config):
    # "*" leaves out what has a controller, and what Kubernetes made.
    if rule["resources"] == ["*"] and (obj.owner_uids or obj.is_token or obj.kind == "Endpoints"):
        return False
    return may_match(dump, rule, obj, config, lambda other: True) and (
        not rule.get("unused") or usage.is_surely_unused(dump, obj)
    )


def deadline(rule, obj):
    """Return the earliest time at which the rule may delete the object, or None if it has yet to mark it."""
    ttl = DURATIONS[rule["ttl"]]
    if "from" in rule:
        writes = [entry["time"] for entry in obj.metadata.get("managedFields", ()) if entry["manager"] != "sweeper"]
        return datetime.fromisoformat(max(writes, default=obj.metadata["creationTimestamp"])) + ttl
    if MARK not in obj.labels or obj.annotations.get("sweeper/rule") != rule["name"]:
        return None
    mark = datetime.strptime(obj.labels[MARK], "%Y-%m-%dT%H%M%S%z")
    is_from_an_earlier_version = mark == obj.created  # as the generator writes it
    return mark if is_from_an_earlier_version else max(mark, obj.created + ttl)


def _passes_plain_keys(dump, rule, obj):
    if obj.is_release:
        if rule["resources"] != ["helm"]:
            return False
        rule = rule | {"resources": ["secrets"]}
    if rule["resources"] == ["*"] and obj.namespace and obj.kind != "ConditionalTTL":
        rule = rule | {"resources": [obj.plural]}
    # Rules do not see the sweeper's bookkeeping, so a selector that asks for no mark matches everything.
    if rule.get("selector") == f"!{MARK}":
        rule = {key: value for key, value in rule.items() if key != "selector"}
    # Exception: labels that `backfill` writes. Rules see those as they see any other label.
    keys_seen = {None: {}, UNLABELLED: obj.labels, UNANNOTATED: obj.annotations}[rule.get("when")]
    return selects(dump, rule, obj) and not keys_seen.keys() - _BOOKKEEPING


def age(obj):
    """Return what `keepNewest` ranks by: the first creation time, and within one second the name."""
    first_created = re.search(r"\d{4}-\d\d-\d\dT[\d:]+Z", obj.annotations.get("sweeper/created-at", ""))
    return first_created[0] if first_created else obj.metadata["creationTimestamp"], obj.name


def _is_among_newest(dump, rule, obj, config):
    rivals = [other for other in dump if other.namespace == obj.namespace and _passes_plain_keys(dump, rule, other)]
    rivals = [other for other in rivals if not other.is_terminating and not has_own_ttl(other, config)]
    return sum(age(other) > age(obj) for other in rivals) < rule["keepNewest"]["count"]
