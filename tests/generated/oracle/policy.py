"""What the config, the flags and the labels ask for: which objects may go, which must go, and which must stay."""

import zlib
from datetime import timedelta
from fnmatch import fnmatch

from tests.generated.case import INVALID, Role
from tests.generated.oracle import collector, rules, usage
from tests.harness.kube import TTL


class Policy:
    def __init__(self, dump, case):
        self.dump, self.case, self._config = dump, case, case.config
        self._protect = case.config.get("protect", {})

    def can_read(self, obj):
        return self.case.role.allows(obj.plural, obj.namespace, obj.name)

    def is_in_scope(self, obj):
        scope = self.case.scope
        index, shards = scope.get("shard", (0, 1))
        return (
            scope.get("namespace", obj.namespace) == obj.namespace
            and scope.get("resource", obj.plural) == obj.plural
            and scope.get("exclude_resource") != obj.plural
            and scope.get("exclude_namespace") != obj.home
            and ("selector" not in scope or obj.has_label(scope["selector"]))
            and (zlib.crc32(obj.home.encode()) % shards if obj.home else 0) == index
        )

    def reason_to_stay(self, obj):
        """Say why nothing may delete this object, or return None."""
        namespace = self.dump.namespace_of(obj)
        namespace_is_readable = bool(namespace) and self.can_read(namespace)
        protected = {"persistentvolumes"} - {*self._protect.get("except", ())} | {*self._protect.get("resources", ())}
        if "sweeper/keep" in obj.labels:
            return "kept"
        if obj.plural in protected or (obj.kind, obj.name) == ("Namespace", "default"):
            return "protected"
        for hold in self._config.get("holds", ()):
            if rules.selects(self.dump, hold, obj) and (namespace_is_readable or "namespaceSelector" not in hold):
                return "held"
        if obj.home == self.case.scope.get("exclude_namespace"):
            return "excluded"
        if namespace_is_readable and "sweeper/keep" in namespace.labels:
            return "in a kept Namespace"
        if obj.home and any(fnmatch(obj.home, glob) for glob in self._protect.get("namespaces", ())):
            return "in a protected Namespace"
        return None

    def referrers(self, obj):
        return {other for other in self.dump if obj in usage.referenced_by(self.dump, other, self._config)}

    def adopter(self, release, member):
        """Return the other installed release that has taken this member over, if there is one."""
        names = (member.annotations.get(f"meta.helm.sh/release-{key}") for key in ("namespace", "name"))
        owner = self.dump.release(*names)
        return owner if owner and owner != release else None

    def may_be_expired(self, obj):
        """Whether anything could give the sweeper a reason to delete this object itself."""
        return self._is_expired(obj, self._rules_that_may_match(obj)) and not self._has_copied_ttl(obj)

    def must_go(self, obj):
        """Whether the object is expired beyond doubt, and no guard has any ground to hold it."""
        rule = self._only_rule(obj)
        return self._is_expired(obj, [rule] if rule else []) and self._is_free_to_go(obj)

    def must_be_marked(self, obj):
        rule = self._only_rule(obj)
        has_own_deadline = TTL in obj.labels or "janitor/expires" in obj.annotations
        return bool(rule) and not has_own_deadline and not rules.deadline(rule, obj) and self._is_free_to_go(obj)

    def _is_expired(self, obj, matching_rules):
        if (
            "sweeper/keep-until" in obj.annotations
            and obj.annotations["sweeper/keep-until"] > self.dump.now.isoformat()
        ):
            return False
        if obj.kind == "ConditionalTTL":
            ttl = timedelta(hours=int(obj.spec["ttl"][:-1]))
            return obj.created + ttl <= self.dump.now and obj.spec["conditions"] == ["true"]
        if obj.is_release and not self._config.get("helmReleases"):
            return False
        if ttl := obj.labels.get(TTL):
            if ttl in rules.DURATIONS:
                return obj.created + rules.DURATIONS[ttl] <= self.dump.now
            return ttl != INVALID  # Every date that the tests use is in the past.
        if "janitor/expires" in obj.annotations and "compat" in self._config and not obj.is_release:
            return True
        deadlines = (rules.deadline(rule, obj) for rule in matching_rules)
        return any(deadline and deadline <= self.dump.now for deadline in deadlines)

    def _rules_that_may_match(self, obj):
        deleting = [rule for rule in self._config.get("rules", ()) if not rule.get("reportOnly")]
        return [rule for rule in deleting if rules.may_match(self.dump, rule, obj, self._config, self.can_read)]

    def _only_rule(self, obj):
        """Return the rule that surely matches the object, if no other rule may."""
        match self._rules_that_may_match(obj):
            case [rule] if rules.surely_matches(self.dump, rule, obj, self._config):
                return rule
        return None

    def _has_copied_ttl(self, obj):
        controllers = self.dump.controllers_of(obj)
        if not all(self.can_read(above) and not above.is_terminating for above in controllers):
            return False
        originals = controllers[-1:] if obj.kind == "Pod" else controllers[:1]
        return TTL in obj.labels and any(original.labels.get(TTL) == obj.labels[TTL] for original in originals)

    def _may_have_copied_ttl(self, obj):
        def marks(one):
            return one.labels.get(TTL) or one.annotations.get("janitor/expires") or rules.MARK in one.labels

        controllers = self.dump.controllers_of(obj)
        return obj.kind in ("Endpoints", "ReplicaSet") or any(marks(above) == marks(obj) for above in controllers)

    def _is_free_to_go(self, obj):
        dump = self.dump
        # Exception: unreadable kinds. What the sweeper cannot read, it may hold.
        if self.case.role != Role() or obj.is_terminating or not self.is_in_scope(obj):
            return False
        if obj.kind == "ConditionalTTL" and not all(collector.targets(dump, obj)):
            return False
        roots = collector.with_targets(dump, {obj})
        releases = [root for root in roots if root.is_release]
        parts = roots.union(*(collector.members(dump, release) for release in releases))
        if any(map(self._may_have_copied_ttl, roots)) or any(map(self._stops_the_whole, parts)):
            return False
        if any(self.adopter(release, part) for release in releases for part in parts):
            return False
        # A dependent is at stake if its other owners may go too.
        expired = collector.with_targets(dump, {other for other in dump if self.may_be_expired(other)}) | parts
        expired = expired.union(*(collector.members(dump, other) for other in expired if other.is_release))
        at_stake = collector.reachable(dump, roots) & collector.collected(dump, expired)
        going = collector.collected(dump, roots) & collector.reachable(dump, roots)
        # A member with a resource policy must stay, so it holds the release if another member would delete it.
        left = {part for part in parts - roots if collector.RESOURCE_POLICY in part.annotations}
        if any(left & collector.reachable(dump, {other}) - {other} for other in at_stake - roots):
            return False
        return not any(self.reason_to_stay(part) or self.referrers(part) - going for part in at_stake)

    def _stops_the_whole(self, part):
        """Whether this object, which the sweeper or Helm would delete by name, may stop the whole removal."""
        has_budget = any(
            other.kind == "PodDisruptionBudget" and other.namespace == part.namespace for other in self.dump
        )
        return (
            "sweeper/keep-until" in part.annotations
            or part.plural == self.case.scope.get("exclude_resource")
            or (part.phase == "Running" and has_budget)
        )
