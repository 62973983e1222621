"""Builds the URL path of an object or a list. A name such as ".." is refused, since it would address something else."""

from functools import lru_cache
from urllib.parse import quote

from sweeper.model.objects import is_path_segment
from sweeper.model.resources import Resource
from sweeper.model.text import quoted


def path_of(resource: Resource, namespace: str | None = None, name: str | None = None) -> str:
    return _collection(resource, resource.version, namespace) + ("" if name is None else _segment(name))


def path_of_version(resource: Resource) -> str:
    """Where discovery lists the kinds of the resource's API version."""
    return path_of(resource).rpartition("/")[0]


@lru_cache(maxsize=4096)
def _collection(resource: Resource, version: str, namespace: str | None) -> str:
    """The version is an argument because two versions of a resource are equal, and would share a cache entry."""
    root = ("apis", resource.group) if resource.group else ("api",)
    place = ("namespaces", namespace) if resource.namespaced and namespace is not None else ()
    return "".join(map(_segment, (*root, version, *place, resource.plural)))


def _segment(text: str) -> str:
    if not is_path_segment(text):
        raise ValueError(f"{quoted(text)} cannot be part of a request's path")
    return f"/{quote(text, safe='')}"
