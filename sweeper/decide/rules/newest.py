"""A rule's `keepNewest`: whether enough newer objects stay for this one to be deleted.

Only an object that will stay takes a place among the newest. Otherwise two failed runs that another rule deletes would
push out the last two good ones. So the objects are ranked twice: first by age alone, which needs no further lookup and
settles most of them, and then by what else would delete each.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import datetime
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from sweeper.config.expression import ExpressionError, RefusedLookup, as_time, unless_failed
from sweeper.config.rules import Rule
from sweeper.decide.cascade import gitops
from sweeper.decide.cascade.controllers import parents_of
from sweeper.decide.cascade.lineage import releases_deleting
from sweeper.decide.cascade.managers import all_inventories, managers_of
from sweeper.decide.cascade.owners import live_owner, owner_or_doubt
from sweeper.decide.expiry import counted_from_renewal, own_ttl
from sweeper.decide.expressions import evaluate_for_rule
from sweeper.decide.extension import is_extension
from sweeper.decide.failed_reads import Purpose, ask_essential, blocking_failures
from sweeper.decide.helm import releases
from sweeper.decide.rules import listing, marks
from sweeper.decide.usage import is_made_again
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.bookkeeping import is_our_event
from sweeper.model.helm import is_record
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES, Resource
from sweeper.model.stamps import stamped_notice, stamped_time
from sweeper.model.text import quoted

Passes = Callable[[Rule, Object, World], bool]
"""Whether an object passes all of a rule's keys but `keepNewest`. Raises ExpressionError on a doubt."""
_Age = tuple[float, int, str]
"""A time, a ReplicaSet's revision and a name. The greater is the newer."""


class _Ranking(NamedTuple):
    """One namespace's objects of one kind that may take a place. Each list begins with the oldest."""

    groups: dict[Hashable, list[Object]]
    """The objects that pass the rule's other keys, for each value of `by`."""
    ages: dict[str, _Age]
    """By key."""
    doubtful: list[tuple[_Age, ExpressionError]]
    """The objects on which the rule fails, each with its error."""

    def age(self, obj: Object) -> _Age:
        return self.ages.get(obj.key) or _own_age(obj)

    def newer_than(self, obj: Object, among: Sequence[Object]) -> int:
        return len(among) - bisect_right(among, self.age(obj), key=self.age)


class _Deleter(NamedTuple):
    """Something other than this rule that would delete an object."""

    is_rule: bool
    name: str
    """Objects that have an equal deleter share their fate. One that is named by the object's key is never shared."""
    doubt: str = ""
    """The error, if it is only unknown whether this would delete the object."""
    is_refused: bool = False
    """That error is a right that this user lacks."""

    @classmethod
    def in_doubt(cls, name: str, error: ExpressionError) -> "_Deleter":
        return cls(False, name, str(error), isinstance(error, RefusedLookup))

    @property
    def error(self) -> ExpressionError:
        return (RefusedLookup if self.is_refused else ExpressionError)(self.doubt)


def _after(words: str, error: ExpressionError) -> ExpressionError:
    """A refusal stays one, so that an owner who lacks a right still sees the date of a mark."""
    return (RefusedLookup if isinstance(error, RefusedLookup) else ExpressionError)(f"{words} {error}")


def _error_for(failed: Unknown) -> ExpressionError:
    return (RefusedLookup if failed.reason == "Forbidden" else ExpressionError)(failed.message)


def why_spared(passes: Passes, rule: Rule, obj: Object, world: World) -> str | None:
    """Why `keepNewest` spares the object, or None if it does not. Raises ExpressionError on a doubt."""
    assert rule.keep_newest
    count, spared = rule.keep_newest.count, f"it is among the newest {rule.keep_newest.count}"
    ranking, group = _ranking_for(passes, rule, obj, world), _group(rule, obj, world)
    if (newer := ranking.newer_than(obj, ranking.groups.get(group, ()))) < count:
        # An error on another object must not take this one's mark or notice off, which would reset its clock.
        notice = stamped_notice(obj)
        is_counting = rule.name in (obj.annotations.get(keys.RULE), notice.rule if notice else None)
        if is_counting and newer + sum(age > ranking.age(obj) for age, _ in ranking.doubtful[-count:]) >= count:
            raise _after("its rank is unknown, because of", ranking.doubtful[-1][1])
        return spared
    if is_made_again(obj):
        return "it would be made again at once"
    rivals = _rivals(world, passes, rule, obj.resource, obj.namespace, group)
    # What would delete this object too is no reason to pass over a newer one, as when a TTL rule covers them all.
    shared = rivals.deleters.get(obj.key, frozenset())
    lists = (
        objects
        for first in (None, *shared)
        for deleters, objects in rivals.by_deleters.get(first, {}).items()
        if deleters <= shared
    )
    if sum(ranking.newer_than(obj, objects) for objects in lists) >= count:
        return None
    if rivals.doubt and rivals.doubt[0] > ranking.age(obj):
        raise _after("its rank is unknown, because of", rivals.doubt[1])
    return f"{spared} that will stay"


def _ranking_for(passes: Passes, rule: Rule, obj: Object, world: World) -> _Ranking:
    return unless_failed(_ranking(world, passes, rule, obj.resource, obj.namespace))


@cached
def _ranking(
    world: World, passes: Passes, rule: Rule, resource: Resource, namespace: str
) -> _Ranking | ExpressionError:
    if isinstance(listed := _listed(world, rule, resource, namespace), ExpressionError):
        return listed
    ranking = _Ranking(defaultdict(list), _ages(list(listed.values())), [])

    def rank(peer: Object) -> None:
        try:
            if passes(rule, peer, world):
                ranking.groups[_group(rule, peer, world)].append(peer)
        except ExpressionError as error:
            ranking.doubtful.append((ranking.age(peer), _after(f"{peer}:", error)))

    gather(rank, sorted((peer for peer in listed.values() if _may_take_a_place(peer, world)), key=ranking.age))
    return ranking


@cached
def _listed(world: World, rule: Rule, resource: Resource, namespace: str) -> dict[str, Object] | ExpressionError:
    """By key, the namespace's objects of this kind that the rule may match."""
    found = ask_essential(world, listing.matches_in(rule, resource, namespace if resource.namespaced else None, world))
    return _error_for(found) if isinstance(found, Unknown) else {obj.key: obj for obj in found}


def _may_take_a_place(peer: Object, world: World) -> bool:
    """False for what the object itself shows to be going or gone, and for what the sweeper made.

    A restored object would push out one that was safe until then, and a restore must bring no deadline forward.
    """
    return not (
        peer.terminating_since
        or stamped_time(peer, keys.CREATED_AT)
        or own_ttl(peer, world)
        or (is_record(peer) and peer.labels.get("status") in ("uninstalling", "uninstalled"))
        or is_extension(peer)
        or is_our_event(peer)
    )


def _group(rule: Rule, obj: Object, world: World) -> Hashable:
    return (
        repr(evaluate_for_rule(rule.keep_newest.by, obj, world)) if rule.keep_newest and rule.keep_newest.by else None
    )


def _own_age(obj: Object) -> _Age:
    """Sorts by creation, and within one second by name. A restored object ranks by its first creation."""
    created = stamped_time(obj, keys.CREATED_AT) or obj.created
    return created.timestamp() if created else 0, _revision(obj), obj.name


def _ages(objects: Sequence[Object]) -> dict[str, _Age]:
    """A rollback gives an old ReplicaSet the next revision. So each counts as no older than the revisions before it."""
    ages = {obj.key: _own_age(obj) for obj in objects}
    latest: dict[Hashable, float] = {}
    for replica_set in sorted(filter(_revision, objects), key=_revision):
        time, revision, name = ages[replica_set.key]
        latest[replica_set.controller] = time = max(time, latest.get(replica_set.controller, time))
        ages[replica_set.key] = time, revision, name
    return ages


class _Rivals(NamedTuple):
    """One group of a ranking, with what else would delete each of its objects."""

    deleters: dict[str, frozenset[_Deleter]]
    """By the object's key."""
    by_deleters: dict[_Deleter | None, dict[frozenset[_Deleter], list[Object]]]
    """The objects that have the same deleters, under the first of those, so that subsets are quick to find."""
    doubt: tuple[_Age, ExpressionError] | None
    """The newest object of which it is unknown whether it stays, and the error."""


@cached
def _rivals(world: World, passes: Passes, rule: Rule, resource: Resource, namespace: str, group: Hashable) -> _Rivals:
    ranking = unless_failed(_ranking(world, passes, rule, resource, namespace))

    def deleters_of(peer: Object) -> frozenset[_Deleter]:
        others = [other for other in listing.rules_on(resource, world) if other is not rule]
        return frozenset([*_rules_that_delete(passes, others, peer, world), *_deleters_above(passes, peer, world)])

    peers = [peer for peer in ranking.groups[group] if not is_made_again(peer)]
    # A Deployment's current ReplicaSet is no revision to roll back to, even if it is scaled to zero.
    peers = list(compress(peers, gather(lambda peer: not _is_current_revision(peer, world), peers)))
    rivals = _Rivals({}, defaultdict(dict), None)
    for peer, deleters in zip(peers, gather(deleters_of, peers), strict=True):
        rivals.deleters[peer.key] = deleters
        rivals.by_deleters[min(deleters, default=None)].setdefault(deleters, []).append(peer)
        if doubtful := max(filter(attrgetter("doubt"), deleters), key=attrgetter("doubt"), default=None):
            rivals = rivals._replace(doubt=(ranking.age(peer), _after(f"{peer}:", doubtful.error)))
    return rivals


def _rules_that_delete(passes: Passes, rules: Sequence[Rule], obj: Object, world: World) -> Iterator[_Deleter]:
    for rule in rules:
        try:
            if not passes(rule, obj, world):
                continue
            if rule.keep_newest:  # Two limits cannot each wait for the other's answer, so this goes by age alone.
                ranking = _ranking_for(passes, rule, obj, world)
                if ranking.newer_than(obj, ranking.groups.get(_group(rule, obj, world), ())) >= rule.keep_newest.count:
                    yield _Deleter(False, obj.key)
            elif _has_run_out(rule, obj, world):
                yield from (_Deleter(True, rule.name), _Deleter(False, f"{rule.name} has run out"))
            else:
                yield _Deleter(True, rule.name)
        except ExpressionError as error:
            yield _Deleter.in_doubt(obj.key, _after(f"in the rule {quoted(rule.name)},", error))


def _has_run_out(rule: Rule, obj: Object, world: World) -> bool:
    if rule.start:
        start = as_time(evaluate_for_rule(rule.start, obj, world))
        return counted_from_renewal(obj, world, rule.ttl.delta, start) <= world.now
    mark = marks.mark_on(obj)
    return bool(mark and mark.rule == rule.name and isinstance(mark.deadline, datetime) and mark.deadline <= world.now)


def _deleters_above(passes: Passes, obj: Object, world: World) -> Iterator[_Deleter]:
    """The object's owners and all else that deletes it, however far up, if they are gone or have a deadline."""
    line, seen = [obj], {obj.key}
    for below in line:
        for name, above in _directly_above(below, obj.namespace, world):
            if isinstance(above, Unknown):
                yield _Deleter.in_doubt(name, _error_for(above))
            elif above is None:
                yield _Deleter(False, name)
            elif above.key not in seen:
                seen.add(above.key)
                line.append(above)
                try:
                    if _has_deadline(passes, above, world):
                        yield _Deleter(False, name)
                except ExpressionError as error:
                    yield _Deleter.in_doubt(name, _after(f"{above}:", error))


def _directly_above(obj: Object, home: str, world: World) -> Iterator[tuple[str, Object | Unknown | None]]:
    """A name for each thing that deletes the object, with what a lookup finds of it. All share the Namespace `home`."""
    for owner in obj.owners:
        # Files often lack the owners of what they contain.
        if (found := owner_or_doubt(owner, obj.namespace, world)) or not world.settings.offline:
            yield f"{owner.kind} {owner.name}", found
    place = Query(world.catalog.named(NAMESPACES), name=obj.namespace, optional=True)
    elsewhere = world.read_all([] if obj.namespace in ("", home) else [place])
    for failure in blocking_failures(world, Purpose.DEPENDENTS, all_inventories(world).failures | elsewhere.failures):
        yield failure.resource.name, failure.cause
    for container in (*managers_of(obj, world), *parents_of(obj, world), *elsewhere.objects):
        yield str(container), container
    can_uninstall = world.config.helm_releases or world.catalog.get(gitops.HELM_RELEASES)
    for namespace, name in releases_deleting(obj, world) if can_uninstall else ():
        if isinstance(stored := releases.revisions_in(world, namespace), Unknown):
            yield f"release {namespace}/{name}", stored
        elif name in stored:
            yield f"release {namespace}/{name}", releases.newest(stored[name])


def _has_deadline(passes: Passes, above: Object, world: World) -> bool:
    if own_ttl(above, world) or keys.EXPIRES in above.labels or above.terminating_since:
        return True
    for rule in listing.rules_on(above.resource, world):
        whole = unless_failed(_listed(world, rule, above.resource, above.namespace)).get(above.key)
        for deleter in _rules_that_delete(passes, [rule], whole, world) if whole else ():
            if deleter.doubt:
                raise deleter.error
            return True
    return False


def _is_current_revision(obj: Object, world: World) -> bool:
    deployment = _revision(obj) and obj.controller and live_owner(obj.controller, obj.namespace, world)
    return isinstance(deployment, Object) and obj.revision >= deployment.revision > 0


def _revision(obj: Object) -> int:
    """The revision of a Deployment's ReplicaSet. It is zero for any other object."""
    return obj.revision if obj.resource.kind == "ReplicaSet" and obj.controlled else 0
