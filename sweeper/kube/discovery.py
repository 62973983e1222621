"""Which resources the cluster serves."""

from collections.abc import Iterator

from sweeper.kube.api import Api
from sweeper.model.errors import ClusterError
from sweeper.model.objects import Json
from sweeper.model.resources import Catalog, Resource

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


def discover(api: Api) -> Catalog:
    roots = api.workers.each(lambda path: _root(api, path), ["/api", "/apis"])
    try:
        read = [_aggregated(it) if it["kind"] == "APIGroupDiscoveryList" else _legacy(api, it) for it in roots]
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
            # A resource's own responseKind can lack both.
            api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
            stale = version.get("freshness") == "Stale"
            if stale and not version.get("resources"):
                yield _unknown_group(api_version)
            for it in version.get("resources") or ():
                yield Resource(
                    api_version,
                    it["resource"],
                    (it.get("responseKind") or {}).get("kind", ""),
                    namespaced=it["scope"] == "Namespaced",
                    aliases=(it.get("singularResource", ""), *(it.get("shortNames") or ())),
                    verbs=it.get("verbs") or (),
                    has_status=any(sub["subresource"] == "status" for sub in it.get("subresources") or ()),
                    stale=stale,
                )


def _legacy(api: Api, root: Json) -> Iterator[Resource]:
    """Before Kubernetes 1.30, each group version takes a request of its own."""
    versions = root["versions"] if root["kind"] == "APIVersions" else []
    for group in root.get("groups") or ():
        versions.extend(dict.fromkeys(it["groupVersion"] for it in (group["preferredVersion"], *group["versions"])))
    paths = [f"/apis/{version}" if "/" in version else f"/api/{version}" for version in versions]
    replies = api.workers.each(lambda path: api.request("GET", path, attempts=3), paths)
    for api_version, reply in zip(versions, replies, strict=True):
        if not reply.ok and "/" not in api_version:
            raise ClusterError(f"cannot discover the core resources at {api.context.server}: {reply.message}")
        if not reply.ok:
            yield _unknown_group(api_version)
        listed = {it["name"]: it for it in reply.body.get("resources") or ()}
        for name, it in listed.items():
            if "/" not in name:
                yield Resource(
                    api_version,
                    name,
                    it["kind"],
                    namespaced=it["namespaced"],
                    aliases=(it.get("singularName", ""), *(it.get("shortNames") or ())),
                    verbs=it.get("verbs") or (),
                    has_status=f"{name}/status" in listed,
                )


def _unknown_group(api_version: str) -> Resource:
    return Resource(api_version, "", "", stale=True)
