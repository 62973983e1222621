"""All that a decision may know: the settings, the time, and the answers to the lookups made so far."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

from sweeper.config.schema import Config
from sweeper.model.lookup import Answer, Digest, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES, Catalog, Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, Selector

T = TypeVar("T")
P = ParamSpec("P")

MANY_NAMESPACES = 6


class Missing(Exception):
    """The decision needs these lookups. Whoever fetches them asks for the decision again."""

    def __init__(self, queries: Iterable[Query]) -> None:
        self.queries = frozenset(queries)


@dataclass(frozen=True)
class Settings:
    catalog: Catalog
    config: Config = field(default_factory=Config)
    scope: Scope = field(default_factory=Scope)
    offline: bool = False
    evaluate: bool = True
    rationed: bool = False
    """Conditions get few steps, since others in their namespace have been slow."""
    ignore_retry: bool = False


class World:
    def __init__(self, settings: Settings, now: datetime, answers: Mapping[Query, Answer]) -> None:
        self.settings = settings
        self.catalog, self.config, self.scope = settings.catalog, settings.config, settings.scope
        self.now = now
        self._answers = answers
        self.memo: dict[Hashable, Any] = {}

    def ask(self, query: Query) -> Answer:
        return self.ask_all([query])[0]

    def ask_all(self, queries: Iterable[Query]) -> list[Answer]:
        """Asking together lets the lookups run together."""
        queries = list(queries)
        if missing := [query for query in queries if query not in self._answers]:
            raise Missing(missing)
        return [self._answers[query] for query in queries]

    def readable_namespace(self, name: str, *, full: bool = False) -> Object | None:
        """None if it is absent or unreadable, so this is not for guards."""
        found = self.ask(Query(self.catalog.named(NAMESPACES), name=name, full=full, optional=True))
        return None if isinstance(found, Unknown) or not found else found[0]

    def search(
        self,
        resource: Resource,
        selector: Selector = EVERYTHING,
        *,
        full: bool = False,
        only: Digest | None = None,
    ) -> list[Query]:
        """The lists that find a resource's candidates. `only` is a test for what the server cannot filter."""
        scope = self.scope

        def keep(obj: Object) -> Object | None:
            return obj if scope.covers(obj) and (only is None or only.reduce(obj)) else None

        digest = Digest(("candidates", only), keep)
        selector &= scope.selector
        return [Query(resource, place, selector=selector, full=full, digest=digest) for place in scope.places(resource)]


def remembered(function: Callable[Concatenate[World, P], T]) -> Callable[Concatenate[World, P], T]:
    """Work a thing out once per World, however many objects need it."""

    def recall(world: World, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, args)
        if key not in world.memo:
            try:
                world.memo[key] = function(world, *args, **kwargs)
            except Missing as missing:
                world.memo[key] = missing.with_traceback(None)
        if type(result := world.memo[key]) is Missing:
            raise Missing(result.queries)
        return result  # type: ignore[no-any-return]

    return recall
