"""The guards for what an owner has asked to keep, with the label sweeper/keep or the annotation sweeper/keep-until."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from sweeper.decide import rollbacks
from sweeper.decide.cascade import deployers
from sweeper.decide.cascade.dependents import Filter, Search, contents, every_kind, kinds
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.expiry import STAY_KEYS, kept_until, own_ttl, require_well_placed
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards.guard import ANY_ROLE, NAMED, Guard, Parent, each_node, each_object, nothing_more
from sweeper.decide.ownership import namespace_from_chart
from sweeper.decide.rollbacks import charts
from sweeper.decide.selecting import kinds_of, selector_of
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.helm import RELEASE_NAME
from sweeper.model.lookup import Found, Projection, Query, Unknown
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import CLAIMS, CONDITIONAL_TTLS, CONFIG_MAPS, CRDS, NAMESPACES, PODS, SECRETS
from sweeper.model.selector import Requirement, Selector
from sweeper.model.text import some
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Extended, Finding

NAME = "Keep"
KEPT = Selector([Requirement(keys.KEEP), Requirement(keys.KEEP, "NotIn", ("false",))])
CONTAINERS = (NAMESPACES, CRDS)
_NEVER = datetime.max.replace(tzinfo=UTC)
_REVISIONS = "controllerrevisions.apps"


def hold(obj: Object, world: World) -> Finding | None:
    """Hold an object if it, its Namespace or one of its contents has the label. `unreadable` covers failed lookups."""
    if obj.is_kept:
        return Finding("held", NAME, f"it is labelled {keys.KEEP}")
    if obj.namespace and namespace_is_kept(world, obj.namespace) is True:
        return Finding("held", NAME, f"its Namespace is labelled {keys.KEEP}")
    if not obj.namespace and (kept := kept_contents(obj, world).objects):
        return Finding("held", NAME, f"it contains {some(sorted(map(str, kept)))}, labelled {keys.KEEP}", naming=kept)
    return None


def kept_contents(obj: Object, world: World) -> Found[Object]:
    return contents(obj, Filter(world.catalog.sweepable_set, KEPT), world, optional=False)


@cached
def namespace_is_kept(world: World, name: str) -> bool | Unknown:
    namespaces = world.catalog.named(NAMESPACES)
    # A Role can grant `get` on its own Namespace, but never `list`.
    by_name = world.scope.namespaces is not None and is_path_segment(name)
    answer = world.ask(Query(namespaces, name=name) if by_name else Query(namespaces, selector=KEPT))
    return answer if isinstance(answer, Unknown) else any(found.name == name and found.is_kept for found in answer)


def request_to_stay(obj: Object, now: datetime) -> Finding | None:
    """How the object, short of the keep label, asks not to be deleted with something else. It may be unreadable."""
    # A StatefulSet or DaemonSet copies its annotations to each new revision, where no one would think to remove them.
    if obj.resource.name == _REVISIONS and obj.controlled and keys.EXTENDED not in obj.labels:
        return None
    if obj.annotations.get(keys.KEEP, "false") != "false":
        return Finding("held", NAME, f"it has {keys.KEEP} as an annotation, which should be a label")
    try:
        if keys.KEEP_UNTIL in obj.labels:
            require_well_placed(obj)
        until = kept_until(obj)
    except Finding as unreadable:
        return unreadable
    return Extended(f"its {keys.KEEP_UNTIL} is {rfc3339(until)}", until) if until and now < until else None


def _if_it_may_ask_to_stay(obj: Object) -> Object | None:
    is_marked = not (STAY_KEYS.isdisjoint(obj.annotations) and STAY_KEYS.isdisjoint(obj.labels))
    return obj if is_marked or deployers.may_have_any(obj) or rollbacks.may_have_lost_annotations(obj) else None


MAY_ASK_TO_STAY = Projection("may ask to stay", _if_it_may_ask_to_stay)


def _extended(node: CascadeNode, world: World) -> Finding | None:
    if node.role == "target" and (misplaced := _misplaced(node.obj, world)):
        return misplaced
    # On the expired object itself, the annotation moves the deadline, and a misplaced marker makes the item invalid.
    if node.role != "expired" and (request := _request_with_copies(node.obj, world)):
        return request if node.role in NAMED else _as_hold(request)
    return _extended_contents(node, world) if node.obj.resource.name in CONTAINERS else None


def _request_with_copies(obj: Object, world: World) -> Finding | None:
    if request := request_to_stay(obj, world.now):
        return request
    copies = rollbacks.copies_of(obj, world)
    for replica_set, key, time in rollbacks.later_copies(obj, copies.objects, world):
        if key == keys.KEEP_UNTIL and world.now < time:
            return Extended(f"the copy of its {key} on {replica_set} is {rfc3339(time)}", time)
    return rollbacks.hold_for_unread(copies, world) or rollbacks.doubt_about_extension(obj, world)


def _extended_contents(node: CascadeNode, world: World) -> Finding | None:
    """This reads the metadata of all that is in a Namespace, which costs the cluster far less than deleting it."""
    found = contents(node.obj, Filter(only=MAY_ASK_TO_STAY), world, optional=False)
    # A Deployment's ReplicaSets are among the contents, so their copies need no lookup.
    requests = {str(obj): request for obj in found.objects if (request := request_to_stay(obj, world.now))}
    if requests:
        longest = max(sorted(requests), key=lambda name: _end_of(requests[name]))
        among = f" (one of {len(requests)} that ask to stay)" if len(requests) > 1 else ""
        return _as_hold(requests[longest]).prefixed(f"it contains {longest}{among}:", found.objects)
    unread = hold_for(world, Purpose.CONTENTS if node.role in NAMED else Purpose.DEPENDENTS, found.failures)
    return unread or _first_on_contents(node.obj, rollbacks.doubt_about_extension, world)


def _rolled_back_by_helm(node: CascadeNode, world: World) -> Finding | None:
    if node.role == "release" and (on_release := charts.hold_on_release(node.obj, world)):
        return on_release
    if RELEASE_NAME in node.obj.annotations and (on_itself := charts.hold(node.obj, world)):
        return on_itself
    if node.obj.namespace and (namespace := namespace_from_chart(node.obj, world)):
        is_under_a_rule = not node.parent and not own_ttl(node.obj, world)
        if around := charts.hold_inside(namespace, world, is_under_a_rule=is_under_a_rule):
            return around
    return _first_on_contents(node.obj, charts.hold, world)


def _first_on_contents(
    container: Object, hold_on: Callable[[Object, World], Finding | None], world: World
) -> Finding | None:
    return next(iter(on_contents(container, lambda obj: filter(None, [hold_on(obj, world)]), world)), None)


def on_contents(container: Object, holds_on: Callable[[Object], Iterable[Finding]], world: World) -> list[Finding]:
    """The holds on the objects that `MAY_ASK_TO_STAY` picks in a Namespace or CRD, as holds on that container.

    The guard `KEEP_UNTIL` makes the same lists, and holds the removal if one fails.
    """
    if container.resource.name not in CONTAINERS:
        return []
    inside = contents(container, Filter(only=MAY_ASK_TO_STAY), world, optional=False).objects
    found = zip(inside, gather(lambda obj: list(holds_on(obj)), inside), strict=True)
    return [hold.prefixed(f"it contains {obj}:", [obj]) for obj, holds in found for hold in holds]


def extensions(below: Sequence[CascadeNode], cascade: Cascade, world: World) -> list[datetime]:
    """For a forecast: when today's extensions end, among these nodes and the contents of the cascade's Namespaces."""
    inside = (
        contents(node.obj, Filter(only=MAY_ASK_TO_STAY), world, optional=False) for node in cascade.namespaces.values()
    )
    objects = [*(node.obj for node in below), *(obj for found in inside for obj in found.objects)]
    requests = (request_to_stay(obj, world.today) for obj in objects)
    return [request.until for request in requests if isinstance(request, Extended)]


def _end_of(request: Finding) -> datetime:
    return request.until if isinstance(request, Extended) else _NEVER


_KEPT_DEPENDENTS = Search(dependents=(Filter(selector=KEPT),))


def _kept_dependents(parent: Parent, world: World) -> Search:
    """A Namespace's contents need no search, because `hold` lists them."""
    return _KEPT_DEPENDENTS if parent.resource.namespaced else _in_kept_namespaces_too(world)


@cached
def _in_kept_namespaces_too(world: World) -> Search:
    kept = world.read_all([Query(world.catalog.named(NAMESPACES), selector=KEPT, optional=True)])
    names = tuple(namespace.name for namespace in kept.objects)
    return Search(_KEPT_DEPENDENTS.dependents, namespaces=names, failures=kept.failures)


def _asking_to_stay(parent: Parent, world: World) -> Search:
    return _annotated(world, parent.resource.namespaced, parent.resource.name in (CONFIG_MAPS, SECRETS))


@cached
def _annotated(world: World, is_namespaced: bool, seldom_owns: bool) -> Search:
    """No list can select by annotation, so this reads the metadata of all that is in the owner's namespace.

    That would be too much for a cluster-scoped owner, and for the numerous kinds below a ConfigMap or a Secret. There
    it looks only where sweeper/keep-until is likely: on what `extend` has labelled, and on what has a deadline.
    """
    every = every_kind(world)
    if world.config.compat or (is_namespaced and not seldom_owns):  # With `compat`, any object may have a deadline.
        return Search(dependents=(Filter(only=MAY_ASK_TO_STAY),))
    numerous = (
        kinds(world, CONFIG_MAPS, SECRETS, PODS) if is_namespaced else every - kinds(world, CLAIMS, CONDITIONAL_TTLS)
    )
    labels = (keys.EXTENDED, keys.TTL, keys.EXPIRES)
    labelled = (Filter(numerous, Selector([Requirement(label)]), MAY_ASK_TO_STAY) for label in labels)
    # What a rule matches has a deadline without a label, with `from` or before its mark.
    matched = (
        Filter(numerous.intersection(kinds_of(world, rule)), selector_of(world, rule), MAY_ASK_TO_STAY)
        for rule in world.config.rules
        if not rule.report_only
    )
    return Search((*labelled, *matched, Filter(every - numerous, only=MAY_ASK_TO_STAY)))


def _as_hold(request: Finding) -> Finding:
    """A mistake in an object that is merely taken along holds the removal, but does not make it invalid."""
    return Finding("held", NAME, request.message) if request.state == "invalid" else request


def _misplaced(obj: Object, world: World) -> Finding | None:
    try:
        require_well_placed(obj)
    except Finding as misplaced:
        return misplaced
    return None


LABEL = Guard(
    name=NAME,
    hold=each_object(hold),
    applies_to=ANY_ROLE,
    looks_for=_kept_dependents,
    lasting=True,
    advice={
        NAME: f"It goes once the {keys.KEEP} above is removed, or the extension ends or is undone (extend --undo)."
    },
)
KEEP_UNTIL = Guard(
    name=NAME,
    hold=each_node(_extended),
    applies_to=ANY_ROLE,
    looks_for=_asking_to_stay,
    advice={},
)
MISPLACED = Guard(name=NAME, hold=each_object(_misplaced), applies_to=NAMED - {"expired", "resumed"}, advice={})
ROLLED_BACK = Guard(
    name=NAME, hold=each_object(rollbacks.doubt_about_propagation), applies_to=frozenset(["target"]), advice={}
)
ROLLED_BACK_BY_HELM = Guard(
    name=NAME,
    hold=each_node(_rolled_back_by_helm),
    applies_to=ANY_ROLE - {"resumed"},
    looks_for=nothing_more,
    advice={},
)
