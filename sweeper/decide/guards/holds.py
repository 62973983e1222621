"""The guards for the entries of the config's `holds`."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from sweeper.config.expression import NAMESPACE_OBJECT, ExpressionError, text_of_expressions
from sweeper.config.selection import Hold
from sweeper.decide import rollbacks
from sweeper.decide.cascade.dependents import Filter, Search
from sweeper.decide.cascade.tree import Cascade, CascadeNode
from sweeper.decide.expressions import all_namespaces, is_true
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.guards.guard import ANY_ROLE, Guard, Parent, each_node, nothing_more
from sweeper.decide.selecting import in_selected_namespace, kinds_of, selector_of
from sweeper.decide.world import World, cached
from sweeper.model.lookup import NOTHING, Failure, Found, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.report import RuleError
from sweeper.model.resources import NAMESPACES, Resource
from sweeper.model.text import quoted
from sweeper.model.verdict import Finding

NAME = "Hold"


def _hold(node: CascadeNode, world: World) -> Finding | None:
    if not world.config.holds:
        return None
    # An entry with only `when` could match any object, and finding all of a cascade is too expensive. So such an entry
    # looks only at the objects that have an item in the report.
    has_item = node.role in ("expired", "release", "target") or not node.parent
    entries = [
        entry
        for entry in world.config.holds
        if has_item or entry.named or entry.selector.text or entry.namespace_selector.text
    ]

    def selects(entry: Hold) -> bool:
        return selector_of(world, entry).matches(node.obj.labels) and _covers(entry, node.obj, world)

    if hold := _first_match(entries, lambda entry: selects(entry) and is_true(entry.when, node.obj, world)):
        return hold
    return rollbacks.doubt_about_hold(node.obj, text_of_expressions([*filter(selects, entries)]), world)


def on_data_of(claim: Object, world: World) -> Finding | None:
    """The hold on a kept volume by an entry that selects the Namespace of its deleted claim, if that still exists.

    The claim's labels and fields are gone with it. So an entry that looks at those is taken to match.
    """
    entries = [
        entry
        for entry in world.config.holds
        if entry.namespace_selector.text or (entry.when.uses(NAMESPACE_OBJECT) and not entry.when.uses("object"))
    ]
    if not entries or world.ask(Query(world.catalog.named(NAMESPACES), name=claim.namespace)) in ([], ()):
        return None

    def matches(entry: Hold) -> bool:
        return _covers(entry, claim, world) and (entry.when.uses("object") or is_true(entry.when, claim, world))

    return _first_match(entries, matches)


def _first_match(entries: Iterable[Hold], matches: Callable[[Hold], bool]) -> Finding | None:
    for entry in entries:
        try:
            if matches(entry):
                why = f": {entry.message}" if entry.message else ""
                return Finding("held", NAME, f"the hold {quoted(entry.name)} matches{why}")
        except ExpressionError as error:
            return Finding.of_rule_error(RuleError("hold", entry.name, str(error)))
    return None


def _covers(entry: Hold, obj: Object, world: World) -> bool:
    return (not entry.named or obj.resource in _kinds(world, entry)) and in_selected_namespace(entry, obj, world)


def _unreadable(nodes: Sequence[CascadeNode], cascade: Cascade, world: World) -> Finding | None:
    """Hold the removal if a kind that an entry names could not be searched, since one of its objects might match."""
    for entry in world.config.holds:
        failures = (failure for failure in cascade.failures if failure.resource in _kinds(world, entry))
        if hold := hold_for(world, Purpose.CONTENTS, failures, "what it would take along is unknown"):
            return Finding.of_rule_error(RuleError("hold", entry.name, hold.message))
    return None


@cached
def _kinds(world: World, entry: Hold) -> frozenset[Resource]:
    return frozenset(kinds_of(world, entry))


def _possible_matches(parent: Parent, world: World) -> Search | None:
    if not world.config.holds:
        return None
    search = _by_kind_or_label(world)
    if world.config.protect.along == "none":
        return search
    held = _held_namespaces(world)
    if parent.resource.namespaced:
        return replace(search, namespaces=(parent.home,)) if parent.home in held.objects else search
    contents = (Filter(),) if parent.home in held.objects else search.contents
    return replace(search, contents=contents, namespaces=tuple(held.objects), failures=held.failures)


@cached
def _by_kind_or_label(world: World) -> Search:
    filters = tuple(
        Filter(_kinds(world, entry)) if entry.named else Filter(selector=entry.selector)
        for entry in world.config.holds
        if entry.named or entry.selector.text
    )
    return Search(dependents=filters, contents=filters)


@cached
def _held_namespaces(world: World) -> Found[str]:
    """The namespaces that an entry selects without naming a kind or a label."""
    entries = [
        entry
        for entry in world.config.holds
        if entry.namespace_selector.text and not (entry.named or entry.selector.text)
    ]
    if not entries:
        return NOTHING
    failures: frozenset[Failure] = frozenset()
    if isinstance(every := all_namespaces(world), Unknown):
        failures = frozenset([Failure(world.catalog.named(NAMESPACES), every)])
        # The role may still be able to get those that -n names.
        named = {name: world.readable_namespace(name, full=True) for name in world.scope.namespaces or ()}
        every = {name: namespace for name, namespace in named.items() if namespace}
    return Found(
        [name for name, found in every.items() if any(in_selected_namespace(entry, found, world) for entry in entries)],
        failures,
    )


GUARD = Guard(
    name=NAME,
    hold=each_node(_hold),
    applies_to=ANY_ROLE,
    looks_for=_possible_matches,
    stops_begun_teardown=False,
    advice={NAME: "It goes in the first pass in which that entry of `holds` does not match."},
)
UNREADABLE = Guard(
    name=NAME,
    hold=_unreadable,
    applies_to=ANY_ROLE,
    looks_for=nothing_more,
    needs_whole_cascade=True,
    stops_begun_teardown=False,
    advice={},
)
