"""Sources of deadlines and editors, and the pipeline that a command makes of them."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec

from sweeper.decide.expiry import Expiry
from sweeper.decide.world import World
from sweeper.model.lookup import Need, Query
from sweeper.model.objects import Object
from sweeper.model.verdict import Edit, Verdict


class Source(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """Gives objects a deadline."""

    expiry: Callable[[Object, World], Expiry | None]
    """None leaves the object to the next source. A bad value goes into the expiry's `finding`, and is not raised."""
    marks: tuple[str, ...]
    """The labels, annotations and finalizers that carry its deadline. A restore drops them."""
    advice: Mapping[str, str]
    """For `explain`: for each reason with which this source holds an object, what would let it be deleted."""
    searches: Callable[[World], Iterable[Need]] = lambda world: ()
    """The lists that find its candidates."""
    near_miss: Callable[[Object, World], str | None] = lambda obj, world: None
    """For `explain`: why an object that seems meant to have a deadline from this source has none."""
    deleters: Callable[[Object, World], Iterable[Object]] = lambda obj, world: ()
    """For `explain`: this source's candidates that delete the object by name, as a ConditionalTTL does its targets."""


class Editor(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """Changes objects that stay."""

    edits: Callable[[Verdict, World], Iterable[Edit]]
    marks: tuple[str, ...] = ()
    """The labels and annotations that it writes, unless a source declares them. A restore drops them."""
    searches: Callable[[World], Iterable[Query]] = lambda world: ()


class Pipeline(NamedTuple):
    """What a command does with the objects in scope."""

    sources: tuple[Source, ...] = ()
    editors: tuple[Editor, ...] = ()
    reaching_editors: tuple[Editor, ...] = ()
    """These also change an object outside the scope, if an object in the scope points at it."""
    gives_notice: bool = False
    """`minNotice` applies to its deadlines."""
    lists_every_match: bool = False
    """Its plan also has what a rule matches in a protected namespace, so that a policy's test can expect that."""
    is_for_reading: bool = False
    """A person reads its result, and no pass carries it out. Its items get details that `run` does not pay for."""

    @property
    def parts(self) -> list[Source | Editor]:
        return [*self.sources, *self.editors, *self.reaching_editors]

    @property
    def marks(self) -> frozenset[str]:
        return frozenset(mark for part in self.parts for mark in part.marks)
