"""The lists of other objects that a rule's `related` gives to its `when`."""

import pickle
from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

from sweeper.config.expression import HEAD, ExpressionError, RefusedLookup, document, unless_failed
from sweeper.config.rules import Related
from sweeper.config.section import Unserved
from sweeper.config.selection import ALL_KINDS
from sweeper.decide.expressions import evaluate_for_rule
from sweeper.decide.extension import is_extension
from sweeper.decide.failed_reads import Purpose, blocking_failures
from sweeper.decide.selecting import namespaced_kinds
from sweeper.decide.usage import made_by_kubernetes
from sweeper.decide.world import World, cached
from sweeper.model.bookkeeping import is_our_event, labels_for_rules, without_bookkeeping
from sweeper.model.lookup import Projection, Query, View
from sweeper.model.objects import Json, Object
from sweeper.model.resources import ENDPOINTS, Resource


class _Neighbour(NamedTuple):
    namespace: str
    labels: dict[str, str]
    made_by_kubernetes: bool
    fields: bytes
    """The object's top-level fields that some `when` reads. They are pickled, which takes a tenth of the memory."""


class _Group:
    """The related objects that have the same values for some labels."""

    def __init__(self) -> None:
        self.members: list[bytes] = []


def related_to(obj: Object, entry: Related, world: World) -> list[Json]:
    wanted: Any = evaluate_for_rule(entry.labels, obj, world) if entry.labels else {}
    if not isinstance(wanted, dict) or not all(isinstance(text, str) for text in (*wanted, *wanted.values())):
        raise ExpressionError(f"the `labels` of {entry.name} must give a map of strings")
    label_keys = tuple(sorted(wanted))
    index = unless_failed(_by_labels(world, entry, obj.home if entry.resource.namespaced else None, label_keys))
    group = index.get(tuple(wanted[key] for key in label_keys))
    return _unpickled(group) if group else []


@lru_cache(maxsize=32)  # Objects are judged one namespace after another, so few groups are in use at a time.
def _unpickled(group: _Group) -> list[Json]:
    documents = {fields: pickle.loads(fields) for fields in set(group.members)}
    return [documents[fields] for fields in group.members]


@cached
def kinds_in(world: World, entry: Related) -> list[Resource]:
    if entry.resource.name == ALL_KINDS:
        return namespaced_kinds(world)
    return [] if isinstance(entry.resource, Unserved) else [entry.resource]


@cached
def _by_labels(
    world: World, entry: Related, namespace: str | None, label_keys: tuple[str, ...]
) -> dict[tuple[str | None, ...], _Group] | ExpressionError:
    """The related objects, indexed by their values for these label keys, so that finding some of them is quick."""
    if entry.resource.name == ALL_KINDS:
        neighbours, failures = world.find(_every_kind(world), namespace or "")
        neighbours = [neighbour for neighbour in neighbours if not neighbour.made_by_kubernetes]
        blocking = blocking_failures(world, Purpose.EVIDENCE, failures)
    else:
        neighbours, failures = world.read_all([_query(world, kind, namespace) for kind in kinds_in(world, entry)])
        blocking = blocking_failures(world, Purpose.ESSENTIAL, failures)
    if blocking:
        error = RefusedLookup if all(failure.is_refusal for failure in blocking) else ExpressionError
        return error(blocking[0].cause.message)
    index: dict[tuple[str | None, ...], _Group] = defaultdict(_Group)
    for neighbour in neighbours:
        index[tuple(map(neighbour.labels.get, label_keys))].members.append(neighbour.fields)
    return index


@cached
def _every_kind(world: World) -> View[_Neighbour]:
    return View(tuple(_query(world, kind, None) for kind in namespaced_kinds(world)))


def _query(world: World, resource: Resource, namespace: str | None) -> Query[_Neighbour]:
    fields = _fields_read(world)[resource.name]
    full = fields is None or not fields <= HEAD
    head = not full and "metadata" in (fields or ())
    alike: dict[Hashable, _Neighbour] = {}

    def keep(obj: Object) -> _Neighbour | None:
        # The sweeper made these. They would keep an empty Namespace from being empty, or a quiet one from being quiet.
        if is_extension(obj) or is_our_event(obj):
            return None
        whole, labels = document(without_bookkeeping(obj)), labels_for_rules(obj)
        wanted = whole if fields is None else {key: value for key, value in whole.items() if key in fields}
        # Endpoints can be a person's. Those that Kubernetes made have a Service beside them, which counts anyway.
        is_built_in = made_by_kubernetes(obj) and obj.resource.name != ENDPOINTS
        kept = _Neighbour(obj.namespace, labels, is_built_in, pickle.dumps(wanted))
        if full or head:
            return kept
        # Where objects are only counted, one copy serves for all that have the same labels.
        return alike.setdefault((obj.namespace, kept.made_by_kubernetes, *labels.items()), kept)

    return Query(resource, namespace, full=full, head=head, projection=Projection("related", keep))


@cached
def _fields_read(world: World) -> dict[str, frozenset[str] | None]:
    """For each kind, the fields that any rule reads of it, so that one list serves them all. None means every field."""
    fields: dict[str, frozenset[str] | None] = {}
    for rule in world.config.rules:
        for entry in rule.related:
            read = rule.when.program.reads_of_items(entry.name) if rule.when.program else None
            for resource in kinds_in(world, entry):
                before = fields.get(resource.name, frozenset())
                fields[resource.name] = None if read is None or before is None else read | before
    return fields
