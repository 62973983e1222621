"""Which objects the scope flags let a pass delete or change. The guards also read objects outside the scope."""

import zlib
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from sweeper.model.objects import Object
from sweeper.model.resources import CLAIMS, NAMESPACES, VOLUMES, Resource
from sweeper.model.selector import EVERYTHING, Selector


@dataclass(frozen=True)
class Scope:
    namespaces: tuple[str, ...] | None = None
    """None means all of them, and cluster-scoped objects too."""
    excluded_namespaces: tuple[str, ...] = ()
    resources: frozenset[str] | None = None
    excluded_resources: frozenset[str] = frozenset()
    selector: Selector = EVERYTHING
    shard: tuple[int, int] = (0, 1)

    @property
    def is_sharded(self) -> bool:
        return self.shard[1] > 1

    @property
    def unsharded(self) -> "Scope":
        """The scope of all shards together."""
        return replace(self, shard=(0, 1))

    def places(self, resource: Resource) -> list[str | None]:
        """Where to list a resource's candidates: in some namespaces, everywhere (None), or nowhere."""
        if not self._takes_resource(resource):
            return []
        if self.namespaces is None:
            return [None] if resource.namespaced or resource.name == NAMESPACES or self.in_shard("") else []
        return [name for name in self.namespaces if resource.namespaced and self.takes_namespace(name)]

    def covers(self, obj: Object) -> bool:
        if obj.has_reclaim_label:
            return self._covers_kept_volume(obj)
        return (
            (self.namespaces is None or obj.namespace in self.namespaces)
            and self._takes_resource(obj.resource)
            and (self._takes_every_namespace or self.takes_namespace(obj.home))
            and (self.selector is EVERYTHING or self.selector.matches(obj.labels))
        )

    def covers_all_of(self, resource: Resource) -> bool:
        """Whether `covers` is true for every object of this kind. For a kept volume, that depends on its deleters."""
        is_everywhere = self.namespaces is None and self._takes_every_namespace
        takes_kind = resource.name != VOLUMES and self._takes_resource(resource)
        return is_everywhere and takes_kind and self.selector is EVERYTHING

    @property
    def may_free_volumes(self) -> bool:
        return self.namespaces is None and self.in_shard("") and VOLUMES not in self.excluded_resources

    def _covers_kept_volume(self, volume: Object) -> bool:
        """-r and -l also take the volumes that such a pass has kept, or a narrowed CronJob would never free its own."""
        from sweeper.model.kept_volumes import deleters_of

        deleters = deleters_of(volume)
        kinds = {VOLUMES, CLAIMS, *(each.resource for each in deleters)}
        return (
            self.may_free_volumes
            and not self.excluded_namespace_of(volume)
            and (self.resources is None or not kinds.isdisjoint(self.resources))
            and (self.selector.matches(volume.labels) or any(each.selector == self.selector.text for each in deleters))
        )

    def excluded_namespace_of(self, obj: Object) -> str | None:
        """The object's namespace, if that is excluded. A kept volume has those of what was deleted with its claim."""
        homes = [obj.home]
        if obj.has_reclaim_label:
            from sweeper.model.kept_volumes import deleters_of

            homes = [each.name if each.resource == NAMESPACES else each.namespace for each in deleters_of(obj)]
        return next(filter(self.excludes_namespace, homes), None)

    def excludes(self, obj: Object) -> bool:
        return obj.resource.name in self.excluded_resources or self.excludes_namespace(obj.home)

    def reaches(self, obj: Object) -> bool:
        """Whether backfill may label this object because an object in scope points at it. -r and -l do not count."""
        return (self.namespaces is None or obj.namespace in self.namespaces) and not self.excludes(obj)

    def _takes_resource(self, resource: Resource) -> bool:
        wanted = self.resources is None or resource.name in self.resources
        return wanted and resource.name not in self.excluded_resources and not resource.is_mirror

    @cached_property
    def _takes_every_namespace(self) -> bool:
        return not (self.is_sharded or self.excluded_namespaces)

    def takes_namespace(self, namespace: str) -> bool:
        return self.in_shard(namespace) and not self.excludes_namespace(namespace)

    def excludes_namespace(self, namespace: str) -> bool:
        globs = self.excluded_namespaces
        return bool(globs and namespace) and any(fnmatchcase(namespace, glob) for glob in globs)

    def in_shard(self, namespace: str) -> bool:
        # The checksum of no namespace is 0, which puts cluster-scoped objects in shard 0.
        index, count = self.shard
        return zlib.crc32(namespace.encode()) % count == index
