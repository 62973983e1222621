"""Asks the cluster which resources it serves."""

from collections.abc import Iterator

from sweeper.kube.api import Api
from sweeper.model.errors import ClusterError
from sweeper.model.objects import Json
from sweeper.model.resources import Catalog, Resource

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


def discover(api: Api) -> Catalog:
    roots = api.workers.each(lambda path: _root(api, path), ["/api", "/apis"])
    try:
        read = [_aggregated(root) if root["kind"] == "APIGroupDiscoveryList" else _legacy(api, root) for root in roots]
        return Catalog(resource for resources in read for resource in resources)
    except (KeyError, TypeError):
        raise ClusterError(
            f"{api.context.server} does not answer as a Kubernetes API server: check the kubeconfig"
        ) from None


def _root(api: Api, path: str) -> Json:
    reply = api.request("GET", path, accept=_AGGREGATED)
    if not reply.ok:
        raise ClusterError(
            f"cannot reach the cluster at {api.context.server}: {reply.message}; check the context and network"
        )
    return reply.body


def _aggregated(root: Json) -> Iterator[Resource]:
    for group in root["items"] or ():
        for version in group.get("versions") or ():
            # The group and version in a resource's own responseKind can be empty.
            api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
            stale = version.get("freshness") == "Stale"
            if stale and not version.get("resources"):
                yield _unknown_group(api_version)
            for entry in version.get("resources") or ():
                yield Resource(
                    api_version,
                    entry["resource"],
                    (entry.get("responseKind") or {}).get("kind", ""),
                    namespaced=entry["scope"] == "Namespaced",
                    aliases=(entry.get("singularResource", ""), *(entry.get("shortNames") or ())),
                    verbs=entry.get("verbs") or (),
                    has_status=any(sub["subresource"] == "status" for sub in entry.get("subresources") or ()),
                    stale=stale,
                )


def _legacy(api: Api, root: Json) -> Iterator[Resource]:
    """Before Kubernetes 1.30, each group version takes a request of its own."""
    versions = root["versions"] if root["kind"] == "APIVersions" else []
    for group in root.get("groups") or ():
        versions.extend(
            dict.fromkeys(version["groupVersion"] for version in (group["preferredVersion"], *group["versions"]))
        )
    paths = [f"/apis/{version}" if "/" in version else f"/api/{version}" for version in versions]
    replies = api.workers.each(lambda path: api.request("GET", path, attempts=3), paths)
    for api_version, reply in zip(versions, replies, strict=True):
        if not reply.ok and "/" not in api_version:
            raise ClusterError(f"cannot discover the core resources at {api.context.server}: {reply.message}")
        if not reply.ok:
            yield _unknown_group(api_version)
        listed = {entry["name"]: entry for entry in reply.body.get("resources") or ()}
        for name, entry in listed.items():
            if "/" not in name:
                yield Resource(
                    api_version,
                    name,
                    entry["kind"],
                    namespaced=entry["namespaced"],
                    aliases=(entry.get("singularName", ""), *(entry.get("shortNames") or ())),
                    verbs=entry.get("verbs") or (),
                    has_status=f"{name}/status" in listed,
                )


def _unknown_group(api_version: str) -> Resource:
    """Stands for whatever kinds a group serves while its API is down."""
    return Resource(api_version, "", "", stale=True)
