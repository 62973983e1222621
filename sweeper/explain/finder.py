"""Finds the objects that a person names, or selects by their labels."""

import logging
from collections.abc import Sequence

from sweeper.decide.helm import releases
from sweeper.model.errors import ClusterError, UsageError
from sweeper.model.helm import records_of
from sweeper.model.lookup import Query, Reader, Unknown
from sweeper.model.objects import Object, describe
from sweeper.model.resources import SECRETS, Resource
from sweeper.model.selector import Selector
from sweeper.model.targets import HELM, command
from sweeper.model.text import some

log = logging.getLogger(__name__)


class Finder:
    def __init__(self, reader: Reader, namespace: str | None, *, in_files: bool = False) -> None:
        """`namespace` is None to look in all of them."""
        self._reader, self._namespace, self._in_files = reader, namespace, in_files
        self.catalog = reader.catalog

    def named(self, resource: Resource, name: str, *, unread_will_do: bool = False) -> Object:
        """With `unread_will_do`, an object that may not be read is given by its name alone."""
        query = Query(resource, self._place(resource), name, full=True)
        found = self._reader.read_one(query)
        if unread_will_do and isinstance(found, Unknown) and found.reason == "Forbidden":
            return Object(resource, query.namespace or "", name)
        return self._present(found, query, describe(resource.kind, query.namespace, name), f"{resource.name}/{name}")[0]

    def release(self, name: str) -> Object:
        """The Secret of its newest revision, which stands for it."""
        query = Query(self.catalog.named(SECRETS), self._namespace, selector=records_of(name))
        what = describe("Helm release", self._namespace, name)
        return releases.newest(self._present(self._reader.read_one(query), query, what, HELM + name))

    def matching(self, resources: Sequence[Resource], selector: Selector) -> list[Object]:
        """Without `resources`, among all the kinds that can be listed."""
        kinds = resources or [it for it in self.catalog.sweepable if it.namespaced or self._namespace is None]
        queries = [Query(it, self._place(it), selector=selector, full=it.has_own_ttl) for it in kinds]
        found: list[Object] = []
        unread = []
        for query, reading in zip(queries, self._reader.read(queries), strict=True):
            if not isinstance(reading.answer, Unknown):
                found += reading.answer
            elif resources:
                raise ClusterError(reading.answer.message)
            else:
                unread.append(query.resource.name)
        if unread:
            log.warning("%s could not be listed, and so are left out", some(sorted(unread)))
        return sorted(found, key=lambda it: (it.namespace, str(it)))

    def _place(self, resource: Resource) -> str | None:
        return self._namespace if resource.namespaced else None

    def _present(self, found: Sequence[Object] | Unknown, query: Query, what: str, target: str) -> Sequence[Object]:
        if isinstance(found, Unknown):
            raise ClusterError(f"cannot read {what}: {found.message}")
        if not found and self._in_files:
            raise UsageError(f"there is no {what} in the files")
        if not found:
            history = command("sweeper", "history", "BACKUPS", target, namespace=query.namespace)
            raise UsageError(
                f"there is no {what}: check the name, -n and --context. If it was deleted with --backup-dir BACKUPS, "
                f"this says when and why: {history}"
            )
        if len(places := sorted({it.namespace for it in found})) > 1:
            raise UsageError(f"there is a {what} in each of the namespaces {some(places)}: choose one with -n")
        return found
