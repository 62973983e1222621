"""Turns a context into credentials and a connection pool, with the Kubernetes client."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import urllib3
from kubernetes import client, config
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode

from sweeper import __version__
from sweeper.model.errors import ClusterError, UsageError
from sweeper.model.objects import Json
from sweeper.model.text import clip, quoted
from sweeper.model.times import parse_rfc3339
from sweeper.outside.kubeconfig import Context

USER_AGENT = f"sweeper/{__version__}"
Headers = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Session:
    pool: urllib3.PoolManager
    headers: Headers
    renew_at: datetime | None
    authority_file: str | None

    def authority(self) -> str | None:
        """A fingerprint of the cluster's certificate authority."""
        file = self.authority_file
        return file and hashlib.sha256(b"".join(Path(file).read_bytes().split())).hexdigest()


def log_in(context: Context, connections: int) -> Session:
    user, renew_at = dict(context.user), None
    if (plugin := user.pop("exec", None)) and not user.keys() & {"token", "tokenFile"}:
        renew_at = _run_plugin(plugin, context, user)
    settings = client.Configuration(retries=False)
    settings.connection_pool_maxsize = connections
    try:
        config.load_kube_config_from_dict(
            context.as_kubeconfig(user), client_configuration=settings, persist_config=False
        )
        pool = client.ApiClient(settings).rest_client.pool_manager
    except Exception as error:  # The library lets any error through from a misshapen entry.
        raise UsageError(f"cannot use the context {quoted(context.name)}: {clip(str(error), 300)}") from None
    token = settings.api_key.get("BearerToken", "").strip()
    if not token.isascii() or not token.isprintable():
        raise UsageError(f"the token of context {quoted(context.name)} is not one line of ASCII text")
    if user.keys() & {"token", "tokenFile", "auth-provider", "username"} and token in ("", "Bearer"):
        raise ClusterError(f"the login of context {quoted(context.name)} gave no token: log in again")
    headers = [("User-Agent", USER_AGENT), *([("Authorization", token)] if token else [])]
    return Session(pool, headers, renew_at, settings.ssl_ca_cert)


def impersonation(context: Context, tenant: str | None) -> Headers:
    """The client library ignores a kubeconfig's `as`, which would leave requests with the user's full rights."""
    user = context.user
    if not (name := tenant or context.impersonate or user.get("as")):
        return []
    headers = [("Impersonate-User", name)]
    if not tenant:
        headers += [("Impersonate-Uid", user["as-uid"])] if "as-uid" in user else []
        headers += [("Impersonate-Group", group) for group in user.get("as-groups", ())]
        extra = user.get("as-user-extra", {}).items()
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", it) for key, values in extra for it in values]
    if not all(str(value).isprintable() for _, value in headers):
        raise UsageError("a user or group to impersonate holds a control character")
    return [(key, str(value).encode().decode("latin-1")) for key, value in headers]


def _run_plugin(plugin: Json, context: Context, user: Json) -> datetime | None:
    """Adds the plugin's credentials to `user`. The library would only log a failure, and go on anonymous."""
    try:
        status = ExecProvider(ConfigNode("exec", plugin), None, ConfigNode("cluster", context.cluster)).run()
        if status.get("clientCertificateData") and status.get("clientKeyData"):
            user["client-certificate-data"] = base64.b64encode(status["clientCertificateData"].encode()).decode()
            user["client-key-data"] = base64.b64encode(status["clientKeyData"].encode()).decode()
        elif not status.get("token"):
            raise ValueError("it gave neither a token nor a certificate")
        if status.get("token"):
            user["token"] = status["token"]
        expiry = status.get("expirationTimestamp")
        # However short its life, a credential serves for a second: the plugin must not run for every request.
        return expiry and max(parse_rfc3339(expiry), datetime.now(UTC) + timedelta(seconds=1))
    except Exception as error:
        problem = clip(
            " ".join(f"{error} {plugin.get('installHint', '') if isinstance(error, OSError) else ''}".split()), 400
        )
        raise ClusterError(f"the login plugin of context {quoted(context.name)} failed: {problem}") from None
