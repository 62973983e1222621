"""The lists of other objects that a rule's `related` gives to its `when`."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

from sweeper.config.expression import HEAD, ExpressionError, document, unless_failed
from sweeper.config.rules import Related
from sweeper.config.section import Unserved
from sweeper.config.selection import ALL_KINDS
from sweeper.decide.expressions import evaluate
from sweeper.decide.selecting import namespaced_kinds
from sweeper.decide.usage.origins import made_by_kubernetes
from sweeper.decide.world import MANY_NAMESPACES, World, cached
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Json, Object
from sweeper.model.resources import Resource


class _Neighbour(NamedTuple):
    namespace: str
    labels: dict[str, str]
    made_by_kubernetes: bool
    fields: Json
    """Only those that some `when` reads."""


def related_to(obj: Object, entry: Related, world: World) -> list[Json]:
    wanted: Any = evaluate(entry.labels, obj, world) if entry.labels else {}
    if not isinstance(wanted, dict) or not all(isinstance(it, str) for it in (*wanted, *wanted.values())):
        raise ExpressionError(f"the `labels` of {entry.name} must give a map of strings")
    label_keys = tuple(sorted(wanted))
    index = unless_failed(_by_labels(world, entry, obj.home, label_keys))
    return index.get(tuple(wanted[key] for key in label_keys), [])


@cached
def kinds_in(world: World, entry: Related) -> list[Resource]:
    if entry.resource.name == ALL_KINDS:
        return namespaced_kinds(world)
    return [] if isinstance(entry.resource, Unserved) else [entry.resource]


@cached
def _by_labels(
    world: World, entry: Related, namespace: str, label_keys: tuple[str, ...]
) -> dict[tuple[str | None, ...], list[Json]] | ExpressionError:
    """One namespace's objects by their values for these keys, so that no object has to go through all the others."""
    everything = entry.resource.name == ALL_KINDS
    queries = [_query(world, resource, namespace) for resource in kinds_in(world, entry)]
    index = defaultdict(list)
    for query, answer in zip(queries, world.ask_all(queries), strict=True):
        if not isinstance(answer, Unknown):
            for it in answer:
                if not (everything and it.made_by_kubernetes):
                    index[tuple(map(it.labels.get, label_keys))].append(it.fields)
        elif not (everything and world.config.protect.ignores(query.resource)):
            return ExpressionError(answer.message)
    return index


def _query(world: World, resource: Resource, namespace: str) -> Query[_Neighbour]:
    fields = _fields_read(world)[resource.name]
    full = fields is None or not fields <= HEAD
    head = not full and "metadata" in (fields or ())
    alike: dict[Hashable, _Neighbour] = {}

    def keep(obj: Object) -> _Neighbour:
        read = document(obj) if fields is None else {key: it for key, it in document(obj).items() if key in fields}
        kept = _Neighbour(obj.namespace, obj.labels, made_by_kubernetes(obj), read)
        if full or head:
            return kept
        # Where objects are only counted, one copy serves for all that have the same labels.
        return alike.setdefault((obj.namespace, kept.made_by_kubernetes, *obj.labels.items()), kept)

    return Query(
        resource, namespace, full=full, head=head, projection=Projection("related", keep), widen_at=MANY_NAMESPACES
    )


@cached
def _fields_read(world: World) -> dict[str, frozenset[str] | None]:
    """For each kind, what all the rules together read of it, so that it is listed once. None is all of it."""
    fields: dict[str, frozenset[str] | None] = {}
    for rule in world.config.rules:
        for entry in rule.related:
            read = rule.when.program.reads_of_items(entry.name) if rule.when.program else None
            for resource in kinds_in(world, entry):
                before = fields.get(resource.name, frozenset())
                fields[resource.name] = None if read is None or before is None else read | before
    return fields
