"""Remembers the lists of metadata that were read whole, so that further lookups in them need no request.

- A cluster has hundreds of kinds, and most have few objects or none. One short unfiltered list, a *sample*, shows all
  of such a kind. Without it, each guard would list them all again.
- A list by label, such as that of the candidates, answers later lookups with the same selector.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from sweeper.model.lookup import Projection, Query, Reader, Reading, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import Resource

_SAMPLE = 50  # objects
_BUILT_IN_SAMPLE = 500  # in the whole cluster. Few built-in kinds are in use, so their samples may be longer.

_Place = tuple[Resource, str | None]
"""A kind in one namespace, or in all of them."""
_Readings = dict[Query[Any], Reading[Any]]


class WholeLists:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._whole: dict[_Place, Reading[Object]] = {}
        """The metadata of every object there."""
        self._selected: dict[tuple[Resource, str | None, str], Reading[Object]] = {}
        """The metadata of every object there that a selector matches."""
        self._large: set[_Place] = set()
        self._lists: Counter[_Place] = Counter()
        """How many lists of metadata have been asked for there."""

    def read(self, queries: Sequence[Query[Any]], check: Callable[[], None]) -> _Readings:
        """Answer the queries from what is known, and ask the cluster for the rest. `check` raises to stop this.

        The result also has what a projection's `beside` has found on the way.
        """
        readings: _Readings = {}
        unknown = [query for query in queries if not self.can_answer(query)]
        self._lists.update(_place(query) for query in unknown if self._may_sample(query))
        self._ask(unknown, readings)
        readings |= {
            query: self._answer(query, check) for query in queries if query not in readings and self.can_answer(query)
        }
        # These were sampled just now, and turned out not to be small.
        self._ask([query for query in queries if query not in readings], readings)
        return readings

    def can_answer(self, query: Query[Any]) -> bool:
        """Whether the query needs no request."""
        # An impersonated user's own rights must apply, and a named object is always read afresh.
        if query.user or query.name or not (known := self._whole_of(query)):
            return False
        return not ((query.full or query.head) and _matches(query, known))

    def forget(self, resource: Resource, namespace: str | None) -> None:
        self._whole.pop((resource, namespace), None)
        self._selected.clear()

    def forget_before(self, oldest: float) -> None:
        self._whole = {place: reading for place, reading in self._whole.items() if reading.ended > oldest}
        self._selected = {key: reading for key, reading in self._selected.items() if reading.ended > oldest}

    def _whole_of(self, query: Query[Any]) -> Reading[Object] | None:
        known = self._whole.get((query.resource, None)) or self._whole.get(_place(query))
        return known or self._selected.get((*_place(query), query.selector.text))

    def _answer(self, query: Query[Any], check: Callable[[], None]) -> Reading[Any]:
        known = self._whole_of(query)
        assert known
        is_selected = known is self._selected.get((*_place(query), query.selector.text))
        if not (found := known.answer if is_selected else _matches(query, known)) or isinstance(found, Unknown):
            return replace(known, answer=()) if known.answer else known
        kept = map(query.projection.reduce, _checking(found, check)) if query.projection else found
        return replace(known, answer=[value for value in kept if value is not None])

    def _ask(self, queries: Sequence[Query[Any]], readings: _Readings) -> None:
        """Send each query, or a sample of its kind in its place. Add the answers that this gives to `readings`."""
        sampled = {query: _sample_for(query) for query in queries if self._wants_sample(query)}
        taps = {query: _Tap(query.projection) for query in queries if query.projection and query not in sampled}
        tapped = {query: tap.attached_to(query) for query, tap in taps.items()}
        sent = list(dict.fromkeys(sampled.get(query) or tapped.get(query, query) for query in queries))
        answers = dict(zip(sent, self._reader.read(sent) if sent else (), strict=True))
        for query in queries:
            place, reading = _place(query), answers[sampled.get(query, query)]
            if query not in sampled:
                readings[query] = reading
                readings |= self._learn_from(query, reading, taps.get(query))
            elif not isinstance(reading.answer, Unknown):
                self._whole[place] = reading
            elif reading.answer.reason == "TooLong":
                self._large.add(place)
            else:
                readings[query] = reading

    def _learn_from(self, query: Query[Any], reading: Reading[Any], tap: "_Tap | None") -> _Readings:
        """Keep the list if it is whole, and is empty or has a selector. Return the answer for its `beside`, if any."""
        if query.name or query.user or isinstance(reading.answer, Unknown):
            return {}
        if len(reading.answer) > _sample_size(query):
            self._large.add(_place(query))
        if not (tap and tap.has_narrowed):
            if not query.selector.text and not reading.answer:
                self._whole[_place(query)] = reading
            elif query.selector.text and not (query.full or query.head):
                self._selected[(*_place(query), query.selector.text)] = reading
        if not (tap and query.projection and (beside := query.projection.beside)):
            return {}
        second = Query(query.resource, query.namespace, selector=query.selector, projection=beside)
        return {second: replace(reading, answer=tap.beside)}

    def _may_sample(self, query: Query[Any]) -> bool:
        is_large = _place(query) in self._large or (query.resource, None) in self._large
        return not (is_large or query.name or query.user or query.full or query.head)

    def _wants_sample(self, query: Query[Any]) -> bool:
        """A custom kind is probably small. For a built-in one, a sample is worth trying once a second list is due."""
        return self._may_sample(query) and (not query.resource.built_in or self._lists[_place(query)] > 1)


def _checking(objects: Sequence[Object], check: Callable[[], None]) -> Iterator[Object]:
    """A projection may evaluate expressions, which can take seconds for each object."""
    for obj in objects:
        check()
        yield obj


def _place(query: Query[Any]) -> _Place:
    return query.resource, query.namespace


def _matches(query: Query[Any], whole: Reading[Object]) -> list[Object]:
    objects = () if isinstance(whole.answer, Unknown) else whole.answer
    return [obj for obj in objects if query.namespace in (None, obj.namespace) and query.selector.matches(obj.labels)]


def _sample_size(query: Query[Any]) -> int:
    return _BUILT_IN_SAMPLE if query.resource.built_in and query.namespace is None else _SAMPLE


def _sample_for(query: Query[Any]) -> Query:
    return Query(query.resource, query.namespace, at_most=_sample_size(query))


class _Tap:
    """Watches the objects of a list pass through its projection."""

    def __init__(self, projection: Projection[Any]) -> None:
        self._projection = projection
        self.has_narrowed = False
        """Whether the projection has dropped or changed an object."""
        self.beside: list[Object] = []
        """The metadata of what the projection's `beside` keeps."""

    def attached_to(self, query: Query[Any]) -> Query[Any]:
        """An equal query, whose objects come through here."""
        return replace(query, projection=dataclasses.replace(self._projection, reduce=self._reduce))

    def _reduce(self, obj: Object) -> Any:
        if (beside := self._projection.beside) and (wanted := beside.reduce(obj)):
            self.beside.append(replace(wanted, body=None, head=None, results=None))
        if (kept := self._projection.reduce(obj)) is not obj:
            self.has_narrowed = True
        return kept
