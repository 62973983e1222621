"""Asks the cluster which resources it serves."""

from collections.abc import Iterator

from sweeper.kube.api import Api
from sweeper.model.errors import ClusterError
from sweeper.model.objects import Json
from sweeper.model.resources import Catalog, Resource
from sweeper.model.text import some

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
_STILL_STARTING = (b"[-]poststarthook/", b"[-]informer-sync")
"""How /readyz names the checks that fail until the start is over. A server can serve well while others fail."""


def discover(api: Api) -> Catalog:
    # One after the other: the second needs no handshake, so its reply shows `Api.readers` how near the server is.
    roots = api.workers._replace(threads=1).each(lambda path: _root(api, path), ["/api", "/apis"])
    try:
        read = [_aggregated(root) if root["kind"] == "APIGroupDiscoveryList" else _legacy(api, root) for root in roots]
        return Catalog(resource for resources in read for resource in resources)
    except (KeyError, TypeError):
        raise ClusterError(
            f"{api.context.server} does not answer as a Kubernetes API server: check the kubeconfig"
        ) from None


def doubt_about_discovery(api: Api, catalog: Catalog) -> str | None:
    """Says why the catalog may lack kinds that the cluster has, or returns None.

    A server that is starting answers discovery before it has loaded its CRDs. A plan without their kinds sees no custom
    resource, so it would delete the Secrets that they use.
    """
    way_forward = "nothing was written, so run the pass again"
    # A gateway in front of the server may not pass /readyz on. Then the second discovery has to do.
    readiness = api.request("GET", "/readyz", attempts=1)
    if any(check in readiness.data for check in _STILL_STARTING):
        return f"the API server is still starting, and may not list all its kinds yet; {way_forward}"
    if new := sorted(discover(api).api_versions - catalog.api_versions):
        return f"the cluster now serves {some(new)}, which it did not list when the plan was made; {way_forward}"
    return None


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
