"""Finds the objects that refer to an object. Their kinds are listed only when something asks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sweeper.decide.failed_reads import Purpose, blocking_failures, names_for_config
from sweeper.decide.usage import built_in
from sweeper.decide.usage.referrer_kinds import Question, ReferrerKind, enabled_origins, referable_kinds, referrer_kinds
from sweeper.decide.usage.summary import Summary, summaries
from sweeper.decide.usage.use import ANY_NAMESPACE, Origin
from sweeper.decide.usage.well_known import is_custom
from sweeper.decide.world import World, cached, gather
from sweeper.model.lookup import Failure, Projection, Query, Unknown, View
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import CRDS, Resource
from sweeper.model.text import some

if TYPE_CHECKING:
    from sweeper.decide.usage.loose_names import LooseIndex, LooseName


class Referrer(NamedTuple):
    obj: Object
    """The referring object, cut down by `outline`."""
    field: str = ""
    """Where the reference stands, if it is only inferred."""

    def __str__(self) -> str:
        return f"{self.obj} ({self.field})" if self.field else str(self.obj)


class Doubt(NamedTuple):
    """Why an object may have more referrers than were found."""

    purpose: Purpose
    origin: Origin
    failures: frozenset[Failure]


class Usage(NamedTuple):
    referrers: Sequence[Referrer]
    doubts: Sequence[Doubt]


class OutsideUsage(NamedTuple):
    used: Sequence[tuple[Object, Sequence[Referrer]]]
    doubts: Sequence[Doubt]


class _FailedOn(NamedTuple):
    """A referrer on which an entry of `references` failed."""

    namespace: str
    local: bool
    """The entry can only name objects in that namespace."""
    doubt: Doubt


class _References(NamedTuple):
    """The references to one kind that some lists show."""

    referrers: dict[str, dict[str, list[Referrer]]]
    """By the target's namespace, and then by its name."""
    doubts: list[Doubt]
    failed_on: list[_FailedOn]
    loose: list["LooseIndex"]
    """The values that only a CRD can show to be references."""


_NOTHING = _References({}, [], [], [])


class _Referring(NamedTuple):
    """Some kinds of referrer, and the view that shows their objects."""

    kinds: list[ReferrerKind]
    view: View[Summary]


def usage_of(obj: Object, world: World, *, indirect: bool = False) -> Usage:
    """The object's referrers, by the references that the config leaves on. For `indirect`, see `Question`."""
    return search_for(obj, Question(enabled_origins(world), indirect), world)


def search_for(obj: Object, question: Question, world: World) -> Usage:
    by_names, loose, doubts = _into_namespace(world, obj.resource, obj.namespace, question)
    if not (by_names or loose):
        return Usage([], doubts)
    found = [referrer for by_name in by_names for name in built_in.names_for(obj) for referrer in by_name.get(name, ())]
    if matches := [
        each for index in loose for place in (obj.namespace, ANY_NAMESPACE) for each in index.named(place, obj.name)
    ]:
        described, unread = _described(matches, {obj.name: found}, obj.resource, world)
        found, doubts = [*found, *described.get(obj.name, ())], [*doubts, *unread]
    return Usage([referrer for referrer in _once_each(found) if referrer.obj.key != obj.key], doubts)


def none_is_used(resource: Resource, namespace: str, world: World) -> bool:
    """Whether `usage_of` would certainly find neither a referrer nor a doubt for any such object in a cascade."""
    return not any(_into_namespace(world, resource, namespace, Question(enabled_origins(world), indirect=True)))


def usage_from_outside(namespace: str, world: World, *, indirect: bool = False) -> OutsideUsage:
    """What exists in a namespace and is referred to from elsewhere. Unless `indirect`, only by the config's entries."""
    referrers: dict[Query, list[Referrer]] = {}
    doubts = []
    for target, index in _across_namespaces(world, indirect):
        doubts += index.doubts
        doubts += [failed.doubt for failed in index.failed_on if not failed.local and failed.namespace != namespace][:1]
        known = index.referrers.get(namespace, {})
        matches = [each for loose in index.loose for each in loose.from_outside(namespace)]
        described, unread = _described(matches, known, target, world)
        doubts += unread
        for name in known | described:
            found = (*known.get(name, ()), *described.get(name, ()))
            outsiders = [referrer for referrer in found if referrer.obj.namespace != namespace]
            if outsiders and is_path_segment(name):
                referrers[Query(target, namespace, name, optional=indirect)] = _once_each(outsiders)
    used = [
        (Object(query.resource, namespace, query.name or ""), referrers[query])
        for query, answer in zip(referrers, world.ask_all(referrers), strict=True)
        if isinstance(answer, Unknown) or answer  # A target that cannot be read may exist.
    ]
    return OutsideUsage(used, doubts)


def first_blocking(doubts: Iterable[Doubt], world: World) -> str | None:
    """Describe the first failure that holds the object, if one does. The report lists the unchecked ones."""
    for doubt, failures in [(doubt, blocking_failures(world, doubt.purpose, doubt.failures)) for doubt in doubts]:
        if failures:
            failures = sorted(failures, key=lambda failure: bool(failure.resource.group))  # Pods are the best example.
            return "; ".join(filter(None, (failures[0].cause.message, _advice(doubt, failures))))
    return None


def _advice(doubt: Doubt, failures: list[Failure]) -> str:
    kinds = some([name for failure in failures for name in names_for_config([failure])])
    if doubt.origin == "inferred":
        return f"make {kinds} readable, list them in protect.ignoreUnreadable, or set inferReferences: false"
    if doubt.purpose is not Purpose.ESSENTIAL_REFERRERS:
        return f"make {kinds} readable, or list them in protect.ignoreUnreadable"
    if not failures[0].is_refusal:
        return ""
    other = "drop it from `references`" if doubt.origin == "config" else "set builtinReferences: false"
    return f"grant list on {kinds}, or {other}"


def _described(
    matches: Iterable[tuple[Object, "LooseName"]],
    known: Mapping[str, Sequence[Referrer]],
    target: Resource,
    world: World,
) -> tuple[dict[str, list[Referrer]], list[Doubt]]:
    """By the target's name, the loose names that their CRD shows to be references. No CRD is read for a `known` one."""
    explained = {(referrer.obj.key, name) for name, referrers in known.items() for referrer in referrers}
    open_matches = [
        (obj, loose)
        for obj, loose in matches
        if (obj.key, loose.name) not in explained
        and not any((owner.kind, owner.name) == (target.kind, loose.name) for owner in obj.owners)
    ]
    if not open_matches or not (crds := world.catalog.get(CRDS)):
        return {}, []
    from sweeper.decide.usage.descriptions import described_fields  # Few passes get here, and it is slow to load.
    from sweeper.decide.usage.inference import field_name

    projection = Projection("described fields", described_fields)
    kinds = sorted({obj.resource.name for obj, _ in open_matches})
    queries = [Query(crds, name=kind, full=True, projection=projection, optional=True) for kind in kinds]
    answers = dict(zip(kinds, world.ask_all(queries), strict=True))
    found: dict[str, list[Referrer]] = {}
    for obj, loose in open_matches:
        for fields in () if isinstance(answer := answers[obj.resource.name], Unknown) else answer:
            if target.name in fields.kinds_named_at(obj.resource.version, loose.path):
                found.setdefault(loose.name, []).append(Referrer(obj, field_name(loose.path)))
    failures = frozenset(
        Failure(crds, replace(answer, message=f"the CRD {kind} is needed: {answer.message}"))
        for kind, answer in answers.items()
        if isinstance(answer, Unknown)
    )
    return found, [Doubt(Purpose.REFERRERS, "inferred", failures)] if failures else []


def _once_each(referrers: list[Referrer]) -> list[Referrer]:
    """One entry for each referring object. A known reference, which has no field, goes before an inferred one."""
    best: dict[str, Referrer] = {}
    for referrer in sorted(referrers, key=lambda referrer: referrer.field):
        best.setdefault(referrer.obj.key, referrer)
    return list(best.values())


@cached
def _into_namespace(
    world: World, target: Resource, namespace: str, question: Question
) -> tuple[Sequence[dict[str, list[Referrer]]], Sequence["LooseIndex"], Sequence[Doubt]]:
    """For a namespace's objects of one kind: their referrers, in several tables by name, loose names, and doubts."""
    everywhere, nearby = _cluster_wide(world, target, question)
    indexes = (everywhere, _index(world, target, question, nearby, namespace))
    if indexes[0] is indexes[1] is _NOTHING:
        return (), (), ()
    places = (namespace, ANY_NAMESPACE)
    failed_on = (failed for index in indexes for failed in index.failed_on)
    return (
        tuple(index.referrers[place] for index in indexes for place in places if place in index.referrers),
        tuple(loose for index in indexes for loose in index.loose if not loose.namespaces.isdisjoint(places)),
        (
            *(doubt for index in indexes for doubt in index.doubts),
            *[failed.doubt for failed in failed_on if not failed.local or failed.namespace == namespace][:1],
        ),
    )


@cached
def _cluster_wide(world: World, target: Resource, question: Question) -> tuple[_References, _Referring]:
    """The references that can come from any namespace, and the kinds to look at in the target's own."""
    kinds = referrer_kinds(world, target, question)
    distant = [kind for kind in kinds if not kind.local]
    index = _index(world, target, question, _referring(world, distant), None)
    # Someone who may not list a kind everywhere may still list it in the target's namespace.
    unread = {failure.resource for doubt in index.doubts for failure in doubt.failures} if target.namespaced else set()
    return index, _referring(world, [kind for kind in kinds if kind.local or kind.referrer in unread])


@cached
def _across_namespaces(world: World, indirect: bool) -> list[tuple[Resource, _References]]:
    """For each namespaced target, the references that can come from another namespace."""
    question = Question(enabled_origins(world) if indirect else frozenset(["config"]), indirect)

    def index_of(target: Resource) -> tuple[Resource, _References]:
        kinds = [kind for kind in referrer_kinds(world, target, question) if not kind.local]
        return target, _index(world, target, question, _referring(world, kinds), None)

    return gather(
        index_of, sorted((kind for kind in referable_kinds(world) if kind.namespaced), key=lambda kind: kind.name)
    )


def _referring(world: World, kinds: list[ReferrerKind]) -> _Referring:
    required = frozenset(kind.referrer for kind in kinds if kind.purpose is Purpose.ESSENTIAL_REFERRERS)
    return _Referring(kinds, summaries(world, frozenset(kind.referrer for kind in kinds), required, False))


def _index(
    world: World, target: Resource, question: Question, referring: _Referring, namespace: str | None
) -> _References:
    """Index the references to the target's kind that some kinds make, in one namespace or in all."""
    found = world.find(referring.view, namespace)
    if not (found.objects or found.failures):
        return _NOTHING
    index = _References({}, _doubts(referring.kinds, found.failures), [], [])
    for summary in found.objects:
        _add(summary, target, question, index)
    if inferred := frozenset(kind.referrer for kind in referring.kinds if kind.origin == "inferred"):
        loose = _loose_index(world, summaries(world, inferred, frozenset(), False), namespace)
        index.loose.extend([loose] if loose.namespaces else [])
    return index if any(index) else _NOTHING


def _doubts(kinds: Iterable[ReferrerKind], failures: frozenset[Failure]) -> list[Doubt]:
    unread = {failure.resource: failure for failure in failures}
    by_meaning: dict[tuple[Purpose, Origin], set[Failure]] = defaultdict(set)
    for kind in kinds if unread else ():
        if failure := unread.get(kind.referrer):
            # `ignoreUnreadable` is for missing rights and broken add-ons, not for an outage of Kubernetes' own kinds.
            is_essential = not (failure.is_refusal or is_custom(kind.referrer))
            by_meaning[Purpose.ESSENTIAL_REFERRERS if is_essential else kind.purpose, kind.origin].add(failure)
    return [Doubt(purpose, origin, frozenset(found)) for (purpose, origin), found in by_meaning.items()]


@cached
def _loose_index(world: World, view: View[Summary], namespace: str | None) -> "LooseIndex":
    """One index serves every kind of target."""
    from sweeper.decide.usage.loose_names import LooseIndex

    return LooseIndex(summary.loose for summary in world.find(view, namespace).objects if summary.loose)


def _add(summary: Summary, target: Resource, question: Question, index: _References) -> None:
    for use in summary.uses:
        if use.resource == target.name and use.origin in question.origins:
            by_name = index.referrers.setdefault(use.namespace, {})
            by_name.setdefault(use.name, []).append(Referrer(summary.obj, use.field))
    for reference, origin, error in summary.failed:
        if reference.target == target and origin in question.origins:
            cause = Unknown("Unevaluated", f"the reference to {target.name} fails on {summary.obj}: {error}")
            doubt = Doubt(Purpose.ESSENTIAL_REFERRERS, origin, frozenset([Failure(summary.obj.resource, cause)]))
            index.failed_on.append(_FailedOn(summary.namespace, reference.is_local, doubt))
