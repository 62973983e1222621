"""Turns a context into credentials. The Kubernetes client is imported only to run a plugin or a provider."""

import base64
import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from sweeper import __version__
from sweeper.model.errors import ClusterError, UsageError
from sweeper.model.objects import Json
from sweeper.model.text import clip, quoted
from sweeper.model.times import parse_rfc3339
from sweeper.outside.kubeconfig import Context
from sweeper.outside.transport import Route, pem, route_to

USER_AGENT = f"sweeper/{__version__}"
Headers = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Session:
    route: Route
    headers: Headers
    renew_at: datetime | None
    authority_pem: bytes | None

    def authority(self) -> str | None:
        """A fingerprint of the cluster's certificate authority."""
        return hashlib.sha256(b"".join(self.authority_pem.split())).hexdigest() if self.authority_pem else None


def log_in(context: Context, connections: int) -> Session:
    user, renew_at, name = dict(context.user), None, quoted(context.name)
    if "exec" in user and not user.keys() & {"token", "tokenFile"}:
        renew_at = _run_plugin(user["exec"], context, user)
    try:
        authorization = _authorization(context, user)
        route, authority = route_to(context.cluster, user, connections), pem(context.cluster, "certificate-authority")
    except Exception as error:  # A misshapen entry can raise anything, in our code and in the libraries.
        raise UsageError(f"cannot use the context {name}: {clip(str(error), 300)}; check the kubeconfig") from None
    if authorization is None:
        return Session(route, [("User-Agent", USER_AGENT)], renew_at, authority)
    if not re.fullmatch(r"\w+ [!-~]+", authorization):
        raise ClusterError(f"the login of context {name} gave no usable token: log in again")
    return Session(route, [("User-Agent", USER_AGENT), ("Authorization", authorization)], renew_at, authority)


def _authorization(context: Context, user: Json) -> str | None:
    """None if the user is not meant to have a token."""
    if "tokenFile" in user:
        return f"Bearer {Path(user['tokenFile']).read_text().strip()}"
    if "token" in user:
        return f"Bearer {str(user['token']).strip()}"
    legacy: Json = {key: user[key] for key in ("auth-provider", "username", "password") if key in user}
    if not legacy:
        return None
    from kubernetes import client, config

    settings = client.Configuration()
    config.load_kube_config_from_dict(
        context.as_kubeconfig(legacy), client_configuration=settings, persist_config=False
    )
    return str(settings.api_key.get("BearerToken", ""))


def impersonation(context: Context, tenant: str | None) -> Headers:
    """A tenant's account wins over --as, and that over the kubeconfig's `as`."""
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
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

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
