"""An object's deleters: whatever has a deadline, and would delete the object along with itself."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.decide import notices
from sweeper.decide.cascade.lineage import all_containers, lineage_of
from sweeper.decide.cascade.managers import trackers_of
from sweeper.decide.deletion import gitops_tool
from sweeper.decide.expiry import postponed
from sweeper.decide.extension import extended_until
from sweeper.decide.guards import protected
from sweeper.decide.helm import history, releases
from sweeper.decide.judge import expiry_of
from sweeper.decide.pipelines import FOR_OWNERS
from sweeper.decide.world import World, gather
from sweeper.model.helm import is_record
from sweeper.model.lineage import Lineage, by_key
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, describe
from sweeper.model.report import Entry, identity
from sweeper.model.resources import NAMESPACES
from sweeper.model.targets import HELM, command
from sweeper.model.times import relative, rfc3339
from sweeper.model.verdict import Finding

_MOST_NAMED = 10


class Deleter(NamedTuple):
    obj: Object
    role: str
    """What it is to the object, or to something above that: "owner", "Helm release", "teardown", or else its kind."""
    expires_at: datetime
    deadline: datetime
    """When it deletes the object. That is later than `expires_at` if it has to wait for `partners`."""
    is_direct: bool
    """It deletes the object by name."""
    partners: tuple[Object, ...] = ()
    """The object has several owners, and is deleted only once these are gone too."""

    @property
    def is_past_holding(self) -> bool:
        """It is already being deleted, and no extension stops that. A teardown still heeds one."""
        return bool(self.obj.terminating_since) and not self.obj.resource.has_own_ttl


def deleters(obj: Object, world: World) -> list[Deleter]:
    """The object's deleters that have a deadline, the soonest first."""
    lineage = lineage_of(obj, world, _containers)
    above = {key: _whole(found, world) for key, found in list(lineage.objects.items())[1:]}
    deadlines = {key: deadline for key, found in above.items() if (deadline := deadline_of(found, world))}
    policies = {key: _policy_of(above[key], world) for key in deadlines}
    as_things_are = lineage.fate(by_key({}))

    def are_enough(keys: Sequence[str]) -> bool:
        return lineage.fate(by_key({key: policies[key] for key in keys})) > as_things_are

    def deleter(key: str, deadline: datetime, partners: Sequence[str] = ()) -> Deleter:
        role = _role(key, lineage)
        by_name = role in ("Helm release", "teardown") and key in lineage.containers.get(obj.key, ())
        others = tuple(above[other] for other in partners if other != key)
        return Deleter(above[key], role, deadlines[key], max(deadline, deadlines[key]), by_name, others)

    alone = [key for key in deadlines if are_enough([key])]
    found = [deleter(key, deadlines[key]) for key in alone]
    rest = sorted((key for key in deadlines if key not in alone), key=deadlines.__getitem__)
    needed = bisect_left(range(len(rest) + 1), True, key=lambda count: are_enough(rest[:count]))
    if needed <= len(rest):
        found += [deleter(key, deadlines[rest[needed - 1]], rest[:needed]) for key in rest]
    return sorted(found, key=lambda entry: (entry.deadline, entry.deadline - entry.expires_at))


def unreadable_tool_of(obj: Object, world: World) -> str | None:
    """Argo CD or Flux, if it has deployed the object and this user cannot see the Application or the like."""
    if not (tool := gitops_tool(obj)):
        return None
    managers = trackers_of(obj, world)
    return tool if managers.failures and not managers.objects else None


def _containers(obj: Object, world: World) -> Iterator[Object]:
    whole = _whole(obj, world)
    yield from (teardown for source in FOR_OWNERS.sources for teardown in source.deleters(whole, world))
    yield from all_containers(whole, world)


def _role(key: str, lineage: Lineage) -> str:
    above = lineage.objects[key]
    if not any(key in containers for containers in lineage.containers.values()):
        return "owner"
    return "Helm release" if is_record(above) else "teardown" if above.resource.has_own_ttl else above.resource.kind


def _policy_of(obj: Object, world: World) -> str:
    """The propagation policy with which a pass would delete it, which may come from its rule."""
    expiry = expiry_of(obj, FOR_OWNERS, world)
    return replace(obj, default_propagation=expiry.propagation).propagation if expiry else obj.propagation


def deadline_of(obj: Object, world: World) -> datetime | None:
    """The `expiresAt` that a plan shows for the object. None if it has no deadline, or an unreadable one."""
    obj = history.present(obj, world)
    with suppress(Finding):
        if (expiry := expiry_of(obj, FOR_OWNERS, world)) and (deadline := postponed(obj, world, expiry.deadline)):
            deadline = max(deadline, extended_until(obj, world) or deadline)
            min_notice = notices.periods(world, expiry.parent).min_notice
            return notices.with_notice(obj, deadline, min_notice, world, expiry.applies_since)
    return None


def name_of(obj: Object) -> str:
    """Its name for people. A revision's Secret goes by the name of its release."""
    return describe("Helm release", obj.namespace, release) if (release := releases.release_of(obj)) else str(obj)


def as_target(obj: Object) -> str:
    """What to call it on the sweeper's command line."""
    return HELM + release if (release := releases.release_of(obj)) else Entry(*identity(obj)).type_and_name


def about_namespaces(world: World) -> list[str]:
    """For `plan -n`, which has no item for the Namespaces themselves: when each expires, or that it is missing."""
    names = world.scope.namespaces or ()
    return list(chain.from_iterable(gather(lambda name: _about_namespace(name, world), names)))


def _about_namespace(name: str, world: World) -> list[str]:
    found = world.ask(Query(world.catalog.named(NAMESPACES), name=name, full=True, optional=True))
    if isinstance(found, Unknown):
        return []
    if not found:
        return [f"There is no namespace {name}: check -n and --context."]
    if (namespace := found[0]).terminating_since:
        return [f"The Namespace {name} is being deleted, with everything in it."]
    if namespace.is_kept or protected.protects_namespace(world, name):
        return []
    if not (deadline := deadline_of(namespace, world)):
        return []
    when = _expires(deadline, min(world.now, world.today))  # A forecast's reader counts from today.
    return [
        f"The Namespace {name} itself {when}, and everything in it goes with it, unless a guard holds it.",
        f"To postpone: sweeper extend namespace/{name} 1d",  # A line of its own is not wrapped.
    ]


def about_restored(objects: Sequence[Object], until: datetime, world: World) -> list[str]:
    """For a restore: what has a deadline before `until`, among these objects and all that would delete them again."""

    def with_deadlines(saved: Object) -> list[tuple[Object, datetime | None]]:
        if not (resource := world.catalog.of_kind(saved.resource.api_version, saved.resource.kind)):
            return []
        live = _whole(replace(saved, resource=resource, body=None), world)
        own = deadline_of(live, world) if live.body else None  # After a dry run, it may not be there.
        return [(live, own), *((deleter.obj, deleter.deadline) for deleter in deleters(live, world))]

    early = {
        obj.key: (deadline, obj)
        for obj, deadline in chain.from_iterable(gather(with_deadlines, objects))
        if deadline and deadline < until
        if not (obj.is_kept or obj.terminating_since or protected.protects_namespace(world, obj.home))
    }
    lines = []
    for deadline, obj in sorted(early.values(), key=itemgetter(0))[:_MOST_NAMED]:
        extend = command("sweeper", "extend", as_target(obj), "1d", namespace=obj.namespace)
        lines += [
            f"{name_of(obj)} {_expires(deadline, world.now)}, so a pass may undo this restore.",
            f"To postpone: {extend}",
        ]
    if len(early) > _MOST_NAMED:
        lines.append(f"{len(early) - _MOST_NAMED} more expire within a day: `sweeper plan --at +1d` lists them.")
    return lines


def _expires(deadline: datetime, now: datetime) -> str:
    return f"{'expires' if now < deadline else 'expired'} {relative(deadline, now)} ({rfc3339(deadline)})"


def _whole(obj: Object, world: World) -> Object:
    """The object read again with its body, which rules may look at."""
    if obj.body or not obj.resource.plural:
        return obj
    found = world.ask(replace(Query.for_object(obj, full=True), optional=True))
    return obj if isinstance(found, Unknown) or not found else found[0]
