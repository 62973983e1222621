"""What the config, the flags and the labels ask for: which objects may go, which must go, and which must stay."""

import zlib
from datetime import datetime, timedelta
from fnmatch import fnmatch

from tests.generated.case import INVALID, PAST, Role
from tests.generated.oracle import collector, copies, deployers, gitops, releases, rules, usage
from tests.generated.oracle.objects import FORMER_TTL, HOOK, JANITOR, RESOURCE_POLICY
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
        for hold in map(rules.with_selectors, self._config.get("holds", ())):
            if rules.selects(self.dump, hold, obj) and (namespace_is_readable or "namespaceSelector" not in hold):
                return "held"
        if obj.home == self.case.scope.get("exclude_namespace"):
            return "excluded"
        if namespace_is_readable and "sweeper/keep" in namespace.labels:
            return "in a kept Namespace"
        if obj.home and any(fnmatch(obj.home, glob) for glob in self._protect.get("namespaces", ())):
            return "in a protected Namespace"
        return None

    def asks_to_stay(self, obj):
        """Whether it has an annotation that holds whatever would delete it: a date to come, or a misplaced keep."""
        return "sweeper/keep" in obj.annotations or self._is_extended(obj)

    def _is_extended(self, obj):
        # The day of grace that a restore gives can end within a trial.
        has_label = obj.labels.get("sweeper/extended", "") > f"{self.dump.now:%Y-%m-%dT%H%M%SZ}"
        return has_label or obj.annotations.get("sweeper/keep-until", "") > self.dump.now.isoformat()

    def referrers(self, obj):
        return {other for other in self.dump if obj in self._referenced_by(other)}

    def _referenced_by(self, referrer):
        may_read_definitions = self.case.role.allows("customresourcedefinitions", "", "")
        return usage.referenced_by(self.dump, referrer, self._config, with_descriptions=may_read_definitions)

    def adopter(self, release, member):
        """Return the other installed release that has taken this member over, if there is one."""
        owner = self.dump.release(*releases.claimed_by(member))
        return owner if owner and owner.identity != release.identity and owner.is_installed else None

    def may_be_expired(self, obj):
        """Whether anything could give the sweeper a reason to delete this object itself."""
        is_expired = self._is_expired(obj, self._rules_that_may_match(obj))
        return is_expired and not copies.surely_has_one(self.dump, obj, self.can_read)

    def must_go(self, obj):
        """Whether the object is expired beyond doubt, and no guard has any ground to hold it."""
        rule = self._only_rule(obj)
        return self._is_expired(obj, [rule] if rule else []) and self._has_plain_past(obj) and self._is_free_to_go(obj)

    def stays_with_a_deployer(self, obj):
        """Whether a deployer holds it though it has expired. Only a TTL that differs from the deployer's is its own."""
        ttl = rules.own_ttl(obj, self._config)
        heeded = self._sure_deployers(obj) if ttl or deployers.has_own_marks(self.dump, obj) else ()
        return any(self._must_wait_for(one, ttl) or self._may_have_given_its_ttl(one, obj) for one in heeded)

    def staying_deployer(self, obj):
        """Return a deployer that is kept or extended, so that nothing may take the object along."""
        sets = [one for one in usage.stateful_sets_of(self.dump, obj) if not one.is_controlled]
        marked = (one for one in (obj, *sets) if self.can_read(one) and deployers.has_own_marks(self.dump, one))
        heeded = (deployer for one in marked for deployer in self._sure_deployers(one))
        return min((deployer for deployer in heeded if self._must_wait_for(deployer, None)), key=str, default=None)

    def orphans_with_a_copy(self, owner, roots):
        """Return the dependents that its delete would leave with a TTL that then looks like their own."""
        if not collector.is_orphaning(self.dump, owner, roots):
            return set()
        left = (one for one in self.dump if one.owner_uids == [owner.uid] and "sweeper/keep" not in one.labels)
        return {one for one in filter(self.can_read, left) if copies.surely_has_one(self.dump, one, self.can_read)}

    def _sure_deployers(self, obj):
        # Exception: unreadable kinds. Argo CD and Flux deploy across namespaces, so their objects are listed in all.
        return deployers.sure(
            self.dump, obj, lambda one: self.can_read(one) and (one.is_release or not self.case.role.namespace)
        )

    def _must_wait_for(self, deployer, ttl):
        """`ttl` is the one by which the object would be deleted, if there is one."""
        theirs = self._ttls_of(deployer)
        if ttl and ttl not in theirs and rules.has_own_ttl(deployer, self._config):
            return False
        if any("sweeper/keep" in one.labels or self._is_extended(one) for one in self._versions(deployer)):
            return True
        if ttl and deployer.is_release:
            return "helmReleases" in self._config and (ttl in theirs or self._was_installed_with(deployer, ttl))
        return ttl in theirs

    def _may_have_given_its_ttl(self, deployer, obj):
        """Only a release keeps a trace of its earlier TTLs, so any other deployer counts once it is relabelled."""
        return TTL in obj.labels and not deployer.is_release and copies.is_relabelled_since(deployer, obj)

    def _may_wait_for(self, deployer, obj, ttl):
        theirs = self._ttls_of(deployer)
        if ttl and theirs and not deployer.is_release:
            return ttl in theirs or copies.may_be_relabelled_since(deployer, obj)
        if ttl in theirs and "helmReleases" in self._config:
            return True
        if ttl and ttl not in theirs and TTL in deployer.labels:
            return False
        is_kept = any("sweeper/keep" in one.labels or self.asks_to_stay(one) for one in self._versions(deployer))
        return is_kept or self._was_postponed(deployer)

    def _may_wait_for_a_deployer(self, obj, ttl):
        is_heeded = ttl or obj.stateful_set or HOOK in obj.annotations or not obj.is_controlled
        is_heeded = is_heeded or deployers.adopted_from(self.dump, obj)
        return is_heeded and any(self._may_wait_for(one, obj, ttl) for one in deployers.possible(self.dump, obj))

    def _versions(self, deployer):
        return self.dump.revisions(deployer) if deployer.is_release else [deployer]

    def _ttls_of(self, deployer):
        if not deployer.is_release:
            return {rules.own_ttl(deployer, self._config)} - {None}
        texts = (record.labels.get(key) for record in self.dump.revisions(deployer) for key in (TTL, FORMER_TTL))
        return {ttl for text in filter(None, texts) for ttl in text.split("_")}

    def _was_installed_with(self, release, ttl):
        """A restore drops the TTL from the records, but the chart still has it."""
        name = release.labels["name"]
        is_changed = any(change.name == name for change in self.case.changes)
        is_changed |= any((act.what, act.name) == ("relabel the release", name) for act in self.case.history)
        return not is_changed and any((thing.name, thing.ttl) == (name, ttl) for thing in self.case.things)

    def must_lose_its_mark(self, obj):
        """Whether the mark has run out, and the object's deployer is kept."""
        deployer, rule = self.staying_deployer(obj), self._only_rule(obj)
        is_kept = deployer and "sweeper/keep" in deployer.labels and not rules.has_own_ttl(obj, self._config)
        return bool(is_kept and rule and self._is_expired(obj, [rule]) and self._has_plain_past(obj))

    def must_be_marked(self, obj):
        rule = self._only_rule(obj)
        has_own_deadline = TTL in obj.labels or JANITOR in obj.annotations
        is_unmarked = bool(rule) and not has_own_deadline and not rules.deadline(self.dump, rule, obj)
        return is_unmarked and self._has_plain_past(obj) and self._is_free_to_go(obj)

    def _has_plain_past(self, obj):
        """Whether no earlier revision, copy or renewal has a say in its deadline. Patience checks those that do."""
        if obj.is_release:
            history = self.dump.revisions(obj)
            descriptions = {record.release["info"]["description"] for record in history}
            is_upgraded = obj == history[-1] and descriptions <= {"Install complete", "Upgrade complete"}
            return is_upgraded and (TTL in obj.labels or len(history) == 1) and not self._was_postponed(obj)
        return not self._was_postponed(obj)

    def _was_postponed(self, obj):
        name = obj.labels["name"] if obj.is_release else obj.name.removesuffix("-copy")
        return any(act.name == name and act.what.startswith(("annotate", "sweeper")) for act in self.case.history)

    def _is_expired(self, obj, matching_rules):
        if self.asks_to_stay(obj):
            return False
        if obj.kind == "ConditionalTTL":
            ttl = timedelta(hours=int(obj.spec["ttl"][:-1]))
            return obj.created + ttl <= self.dump.now and obj.spec["conditions"] == ["true"]
        if obj.is_release:
            if not self._config.get("helmReleases") or obj != self.dump.release(*obj.identity):
                return False
            # A rollback may leave the TTL as it was, whatever label it copies.
            is_rolled_back = any("Rollback" in one.release["info"]["description"] for one in self.dump.revisions(obj))
            if is_rolled_back and any(map(self._label_has_expired, self.dump.revisions(obj))):
                return True
        if TTL in obj.labels:
            return self._label_has_expired(obj)
        if JANITOR in obj.annotations and "compat" in self._config and not obj.is_release:
            return obj.annotations[JANITOR] == PAST
        deadlines = (rules.deadline(self.dump, rule, obj) for rule in matching_rules)
        return any(deadline and deadline <= self.dump.now for deadline in deadlines)

    def _label_has_expired(self, obj):
        if (ttl := obj.labels.get(TTL)) in rules.DURATIONS:
            start = start_of(obj, rules.DURATIONS[ttl])
            return bool(start) and start + rules.DURATIONS[ttl] <= self.dump.now
        return ttl not in (None, INVALID)  # Every date that the tests use is in the past.

    def _rules_that_may_match(self, obj):
        deleting = [rule for rule in self._config.get("rules", ()) if not rule.get("reportOnly")]
        return [rule for rule in deleting if rules.may_match(self.dump, rule, obj, self._config, self.can_read)]

    def _only_rule(self, obj):
        """Return the rule that surely matches the object, if no other rule may."""
        match self._rules_that_may_match(obj):
            case [rule] if rules.surely_matches(self.dump, rule, obj, self._config):
                return rule
        return None

    def _is_free_to_go(self, obj):
        dump = self.dump
        # Exception: unreadable kinds. What the sweeper cannot read, it may hold.
        if self.case.role != Role() or obj.is_terminating or not self.is_in_scope(obj):
            return False
        if obj.kind == "ConditionalTTL" and not all(collector.targets(dump, obj)):
            return False
        roots = collector.with_targets(dump, {obj})
        records = [root for root in roots if root.is_release]
        parts = roots.union(*(releases.at_stake(dump, record) for record in records))
        if any(copies.may_have_one(dump, root) for root in roots) or any(map(self._stops_the_whole, parts)):
            return False
        if not all(releases.is_ordinary(dump, record) for record in records):
            return False
        # A ConditionalTTL may select the records of its own release, and of no other.
        own = obj.namespace, obj.spec.get("helm", {}).get("release")
        if obj.kind == "ConditionalTTL" and any(record.identity != own for record in records):
            return False
        # A dependent is at stake if its other owners may go too.
        expired = collector.with_targets(dump, {other for other in dump if self.may_be_expired(other)}) | parts
        expired = expired.union(*(releases.at_stake(dump, other) for other in expired if other.is_release))
        at_stake = collector.reachable(dump, roots) & collector.collected(dump, expired)
        if any(part.has_slow_hook and dump.namespace_of(part) in at_stake for part in at_stake):
            return False
        if any(self._is_in_doubt(manager) for manager in at_stake.intersection(dump.managers)):
            return False
        above = {one for part in at_stake for one in (dump.namespace_of(part), *deployers.possible(dump, part)) if one}
        if any(releases.has_rolled_back_labels(dump, one) for one in at_stake | above):
            return False
        if any(map(self._may_have_lost_a_pin, at_stake)):
            return False
        # An orphan with a copied TTL would go next, so it may hold its owner.
        if any(copies.may_have_one(dump, one) for one in dump if self._may_be_orphaned(one, roots)):
            return False
        if self._may_wait_for_a_deployer(obj, rules.own_ttl(obj, self._config)):
            return False
        # A release is held by a kept HelmRelease as its objects are, whatever its TTL.
        if any(self._may_wait_for_a_deployer(part, None) for part in at_stake if part != obj or obj.is_release):
            return False
        going = collector.collected(dump, roots) & collector.reachable(dump, roots)
        # A member with a resource policy must stay, so it holds the release if another member would delete it.
        left = {part for part in parts - roots if RESOURCE_POLICY in part.annotations}
        if any(left & collector.reachable(dump, {other}) - {other} for other in at_stake - roots):
            return False
        return not any(
            self.reason_to_stay(part) or self.asks_to_stay(part) or self.referrers(part) - going for part in at_stake
        )

    def _may_be_orphaned(self, obj, roots):
        by_a_rule = any(rule.get("propagationPolicy") == "Orphan" for rule in self._config.get("rules", ()))
        owners = (root for root in roots if root.uid in obj.owner_uids)
        return rules.has_own_ttl(obj, self._config) and any(
            by_a_rule or "Orphan" in one.annotations.values() for one in owners
        )

    def _may_have_lost_a_pin(self, obj):
        """Whether a rollback may have taken from a Deployment the annotation that a hold asks for."""
        return any(obj.uid in one.owner_uids and rules.PIN in one.annotations for one in self.dump)

    def _is_in_doubt(self, manager):
        """Whether the guards may look at more than Argo CD or Flux would delete."""
        return manager.kind == "HelmRelease" or gitops.listed(self.dump, manager) != gitops.pruned(self.dump, manager)

    def _stops_the_whole(self, part):
        """Whether this object, which the sweeper or Helm would delete by name, may stop the whole removal."""
        has_budget = any(
            other.kind == "PodDisruptionBudget" and other.namespace == part.namespace for other in self.dump
        )
        return (
            self._was_postponed(part)
            or part.plural == self.case.scope.get("exclude_resource")
            or (part.phase == "Running" and has_budget)
        )


def start_of(obj, duration):
    """Return when a duration starts: at the object's creation, or when someone added the label later.

    Return None if the server has lost that time.
    """
    entries = obj.metadata.get("managedFields", ())
    was_made_by_hand = any(entry["manager"] == "kubectl-create" for entry in entries)
    for entry in entries:
        if f"f:{TTL}" in entry["fieldsV1"].get("f:metadata", {}).get("f:labels", ()):
            if "time" not in entry:
                return None
            written = datetime.fromisoformat(entry["time"])
            # A manager that owns more than metadata may only have redeployed the object.
            is_edit = entry["fieldsV1"].keys() == {"f:metadata"} or entry["manager"] in (
                "kubectl-label",
                "kubectl-edit",
            )
            if is_edit or was_made_by_hand or obj.created + duration <= written:
                return written
    return obj.created
