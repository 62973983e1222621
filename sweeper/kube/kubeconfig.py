"""Finds the context that kubectl would use.

The client library merges files differently: it takes the last current-context and refuses an empty file.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from sweeper.model import documents
from sweeper.model.errors import UsageError
from sweeper.model.objects import Json
from sweeper.model.text import quoted, suggestion
from sweeper.system.files import MAX_SETTINGS_BYTES, read_bytes

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Context(NamedTuple):
    name: str
    namespace: str
    cluster: Json
    user: Json
    impersonate: str | None = None
    """The value of --as."""
    in_pod: bool = False

    @property
    def shown_name(self) -> str:
        """The name for reports and notices. A Pod's context has none that would tell one cluster from another."""
        return "" if self.in_pod else self.name

    @property
    def server(self) -> str:
        return str(self.cluster["server"]).rstrip("/")


def single_context(cluster: Json, user: Json) -> Json:
    """A kubeconfig with only this cluster and this user."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "context",
        "contexts": [{"name": "context", "context": {"cluster": "cluster", "user": "user"}}],
        "clusters": [{"name": "cluster", "cluster": cluster}],
        "users": [{"name": "user", "user": user}],
    }


def find_context(kubeconfig: Path | None, name: str | None, impersonate: str | None) -> Context:
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    files = (kubeconfig,) if kubeconfig else tuple(map(Path, filter(os.path.exists, listed.split(os.pathsep))))
    merged = _merge(files)
    where = ", ".join(map(str, files))
    if not merged["contexts"] and not (kubeconfig or name) and (in_pod := _in_pod(impersonate)):
        return in_pod
    if not files:
        raise UsageError(f"there is no kubeconfig at {listed}: pass --kubeconfig, or check files with plan -f")
    if not (name := name or merged.get("current-context")):
        raise UsageError(f"{where} sets no current-context: pass --context")

    def entry(section: str, wanted: Any) -> Json:
        if str(wanted) not in merged[section]:
            raise UsageError(
                f"{where} has no {section[:-1]} {quoted(str(wanted))}{suggestion(str(wanted), merged[section])}"
            )
        return dict(merged[section][str(wanted)])

    context = entry("contexts", name)
    cluster = entry("clusters", context.get("cluster", ""))
    if not str(cluster.get("server")).startswith(("https://", "http://")):
        raise UsageError(f"{where}: the cluster of context {quoted(name)} needs a server such as https://host:6443")
    user = entry("users", context["user"]) if context.get("user") else {}
    return Context(name, str(context.get("namespace") or "default"), cluster, user, impersonate)


def _merge(files: tuple[Path, ...]) -> Json:
    """Merges kubeconfigs as kubectl does: the first file to set a name, or the current-context, wins."""
    merged: Json = {"contexts": {}, "clusters": {}, "users": {}}
    for path in files:
        try:
            for document in documents.parse(documents.decode(read_bytes(path, MAX_SETTINGS_BYTES)))[:1]:
                if current := document.value.get("current-context"):
                    merged.setdefault("current-context", str(current))
                for section in ("contexts", "clusters", "users"):
                    for named in document.value.get(section) or ():
                        merged[section].setdefault(str(named["name"]), _normalised(named.get(section[:-1]) or {}, path))
        except UsageError as error:
            raise UsageError(f"kubeconfig: {error}") from None
        except documents.DocumentError as error:
            raise UsageError(f"cannot read the kubeconfig {path}:{error.line}: {error}") from None
        except (AttributeError, KeyError, TypeError):
            raise UsageError(
                f"{path} is not a kubeconfig: it needs lists of named contexts, clusters and users"
            ) from None
    return merged


def _normalised(entry: Json, file: Path) -> Json:
    """Drops an entry's empty values, and makes its paths absolute. They are relative to the kubeconfig `file`."""
    folder = file.absolute().parent
    entry = {key: str(folder / value) if key in _PATH_KEYS else value for key, value in _filled(entry).items()}
    if "exec" in entry:
        entry["exec"] = plugin = _filled(entry["exec"])
        if os.sep in plugin.get("command", ""):
            plugin["command"] = os.path.normpath(folder / plugin["command"])
    return entry


def _filled(entry: Json) -> Json:
    return {key: value for key, value in entry.items() if value not in (None, "")}


def _in_pod(impersonate: str | None) -> Context | None:
    """The context of the Pod's service account, if this runs in a Pod."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (SERVICE_ACCOUNT / "token").exists()):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    own = SERVICE_ACCOUNT / "namespace"
    namespace = os.environ.get("POD_NAMESPACE") or (own.read_text().strip() if own.exists() else "default")
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    user = {"tokenFile": str(SERVICE_ACCOUNT / "token")}
    return Context("in-cluster", namespace, cluster, user, impersonate, in_pod=True)
