"""Turns a context into the identity with which requests are sent.

The Kubernetes client is imported only for a plugin, an auth provider or a password.
"""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import msgspec

from sweeper.kube.kubeconfig import Context, single_context
from sweeper.kube.transport import Transport, pem, proxy_of, transport_to
from sweeper.model.errors import ClusterError, UsageError
from sweeper.model.objects import Json
from sweeper.model.text import clip, quoted
from sweeper.system.files import MAX_SETTINGS_BYTES, read_bytes
from sweeper.system.proxies import USER_AGENT, UnusableProxy, is_loopback

Headers = list[tuple[str, str]]
_CERTIFICATE_KEYS = ("client-certificate", "client-certificate-data", "client-key", "client-key-data")


class Credentials(NamedTuple):
    user: Json
    """A kubeconfig's user entry that needs no plugin or provider, and impersonates no one."""
    expiry: datetime | None = None


@dataclass(frozen=True, eq=False)
class Session:
    """One login: the connections and the headers with which requests are sent until it expires."""

    transport: Transport
    headers: Headers = field(repr=False)
    renew_at: datetime | None
    authority_pem: bytes | None

    def authority(self) -> str | None:
        """A fingerprint of the cluster's certificate authority."""
        return hashlib.sha256(b"".join(self.authority_pem.split())).hexdigest() if self.authority_pem else None


def log_in(context: Context, connections: int) -> Session:
    name = quoted(context.name)
    try:
        credentials = _credentials(context)
        authorization = _authorization(context, credentials.user)
        transport = transport_to(context.cluster, credentials.user, connections)
        authority = pem(context.cluster, "certificate-authority")
    except UnusableProxy as error:
        raise UsageError(f"cannot use the context {name}: {error}") from None
    except ClusterError:
        raise
    except Exception as error:  # A misshapen entry can raise anything, in our code and in the libraries.
        raise UsageError(f"cannot use the context {name}: {clip(str(error), 300)}; check the kubeconfig") from None
    headers = [("User-Agent", USER_AGENT)]
    if transport.compressed:
        headers.append(("Accept-Encoding", "gzip"))
    if authorization is not None:
        if not re.fullmatch(r"\w+ [!-~]+", authorization):
            raise ClusterError(f"the login of context {name} gave no usable token: log in again")
        headers.append(("Authorization", authorization))
    return Session(transport, headers, credentials.expiry, authority)


def _chosen_login(context: Context) -> Json:
    """The keys of the kubeconfig's user to log in with. As in kubectl, a plugin runs only if there is nothing else."""
    user = context.user
    if not (context.server.startswith("https://") or _is_on_this_machine(context)):
        return {}  # Like kubectl, we send no credentials without TLS.
    certificate = {key: user[key] for key in _CERTIFICATE_KEYS if key in user}
    for keys in (("tokenFile",), ("token",), ("auth-provider",), ("username", "password")):
        if found := {key: user[key] for key in keys if key in user}:
            return certificate | found
    return {"exec": user["exec"]} if "exec" in user and not certificate else certificate


def _is_on_this_machine(context: Context) -> bool:
    return is_loopback(urlsplit(context.server).hostname or "") and not proxy_of(context.cluster)


def _credentials(context: Context) -> Credentials:
    user = _chosen_login(context)
    if "exec" in user:
        return _from_plugin(context, user["exec"])
    if (provider := user.pop("auth-provider", None)) is None:
        return Credentials(user)
    if provider.get("name") == "oidc":
        token, expiry = _id_token(context, provider.get("config") or {})
        return Credentials(user | {"token": token}, expiry)
    if command := (provider.get("config") or {}).get("cmd-path"):
        _check_kuberc(context, command)
    header = _header_from_client(context, {"auth-provider": provider})
    return Credentials(user | {"token": header.removeprefix("Bearer ")})


def _from_plugin(context: Context, settings: Json) -> Credentials:
    from sweeper.kube.plugin import PluginFailed, run_plugin

    try:
        status = run_plugin(settings, context.cluster, partial(_check_kuberc, context))
    except PluginFailed as error:
        raise ClusterError(f"the login plugin of context {quoted(context.name)} failed: {error}") from None
    pems = {"client-certificate-data": status.client_certificate_data, "client-key-data": status.client_key_data}
    user = {key: base64.b64encode(text.encode()).decode() for key, text in pems.items() if text}
    if status.token:
        user["token"] = status.token
    expiry = status.expiration_timestamp
    if not expiry or expiry.year == 1:  # The year 1 is how Go writes "no time".
        return Credentials(user)
    # A credential is used for at least a second, even if it has expired, so the plugin does not run for every request.
    return Credentials(user, max(expiry, datetime.now(UTC) + timedelta(seconds=1)))


def _check_kuberc(context: Context, command: str, search_path: str | None = None) -> None:
    from sweeper.kube.kuberc import objection_to

    if objection := objection_to(command, search_path):
        raise ClusterError(f"the login plugin of context {quoted(context.name)} may not run: {objection}")


def _id_token(context: Context, settings: Json) -> tuple[str, datetime | None]:
    """The `oidc` provider's token and its expiry. It is never refreshed here.

    A refresh token often works only once, and we do not write the kubeconfig, so using it would log kubectl out.
    """
    token = str(settings.get("id-token", ""))
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        expiry = datetime.fromtimestamp(claims["exp"], UTC) if "exp" in claims else None
        if not expiry or expiry > datetime.now(UTC):
            return token, expiry
        problem = "has expired"
    except (IndexError, ValueError):
        problem = "is missing or malformed"
    raise ClusterError(
        f"the id-token of context {quoted(context.name)} {problem}: "
        "run kubectl once with that context, such as `kubectl version`, to renew it"
    )


def _authorization(context: Context, user: Json) -> str | None:
    """The Authorization header, or None if the user has no token or password."""
    if "tokenFile" in user:
        return f"Bearer {read_bytes(Path(user['tokenFile']), MAX_SETTINGS_BYTES).decode().strip()}"
    if "token" in user:
        return f"Bearer {str(user['token']).strip()}"
    password: Json = {key: user[key] for key in ("username", "password") if key in user}
    return _header_from_client(context, password) if password else None


def _header_from_client(context: Context, user: Json) -> str:
    from kubernetes import client, config

    settings = client.Configuration()
    kubeconfig = single_context(context.cluster, user)
    config.load_kube_config_from_dict(kubeconfig, client_configuration=settings, persist_config=False)
    return str(settings.api_key.get("BearerToken", ""))


class _Impersonated(msgspec.Struct):
    """Whom to act as, under the keys of a kubeconfig's user."""

    name: str = msgspec.field(name="as", default="")
    uid: str = msgspec.field(name="as-uid", default="")
    groups: list[str] = msgspec.field(name="as-groups", default_factory=list)
    extra: dict[str, list[str]] = msgspec.field(name="as-user-extra", default_factory=dict)


def _impersonated(context: Context, tenant: str | None) -> _Impersonated:
    """A tenant's account replaces every `as` key. As in kubectl, --as replaces only `as`, so the groups stay."""
    if tenant:
        return _Impersonated(tenant)
    problem = f"cannot use the context {quoted(context.name)}"
    try:
        who = msgspec.convert(context.user, _Impersonated)
    except msgspec.ValidationError as error:
        raise UsageError(f"{problem}: {str(error).replace('`$', '`user')}; check the kubeconfig") from None
    who.name = context.impersonate or who.name
    if who != _Impersonated() and not who.name.strip():  # Going on would use the login's own, wider, rights.
        raise UsageError(f"{problem}: it impersonates without naming a user; set `as` in the kubeconfig, or pass --as")
    return who


def impersonation(context: Context, tenant: str | None) -> Headers:
    """The headers with which a request acts as `tenant`, or else as --as and the kubeconfig say."""
    who = _impersonated(context, tenant)
    headers = [(f"Impersonate-{key}", value) for key, value in (("User", who.name), ("Uid", who.uid)) if value]
    headers += [("Impersonate-Group", group) for group in who.groups]
    headers += [
        (f"Impersonate-Extra-{quote(key, safe='')}", value) for key, values in who.extra.items() for value in values
    ]
    if not all(value.isprintable() for _, value in headers):
        raise UsageError("a user or group to impersonate contains a control character")
    return [(key, value.encode().decode("latin-1")) for key, value in headers]
