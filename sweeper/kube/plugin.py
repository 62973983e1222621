"""Runs a kubeconfig's login plugin (its `exec` entry) the way kubectl does.

The Kubernetes client builds the command and its environment. We run the process ourselves, because the client would
hide a plugin's prompt, ignore `interactiveMode`, and leave the plugin running when the pass stops.
"""

import atexit
import base64
import json
import logging
import os
import subprocess
from collections.abc import Callable
from datetime import datetime
from threading import Event, Lock
from typing import Annotated, Literal

import msgspec

from sweeper.kube.transport import pem
from sweeper.model import documents
from sweeper.model.objects import Json
from sweeper.model.text import clip, quoted
from sweeper.system.portability import end_process, find_program, terminal_restored

log = logging.getLogger(__name__)

_GROUP = "client.authentication.k8s.io"
_VERSIONS = (f"{_GROUP}/v1", f"{_GROUP}/v1beta1", f"{_GROUP}/v1alpha1")
_CLUSTER_KEYS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
_MAX_OUTPUT = 1024**2
_SECONDS_TO_END = 1

TERMINAL = Lock()
"""Locked while a plugin runs. The progress bar takes this lock too, or it could erase the plugin's prompt."""
_exiting = Event()


class PluginFailed(Exception):
    """The plugin gave no credentials. The text never quotes its output, which may contain a token."""


class _Variable(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    value: str | None = None


class _Entry(msgspec.Struct, rename="camel"):
    command: Annotated[str, msgspec.Meta(min_length=1)]
    api_version: str
    args: list[str | None] = []
    env: list[_Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"

    def __post_init__(self) -> None:
        """kubectl reads null as empty text."""
        self.args = [argument or "" for argument in self.args]
        self.env = [_Variable(variable.name, variable.value or "") for variable in self.env]


class ExecStatus(msgspec.Struct, rename="camel"):
    """What a plugin gives: a token, a certificate with its key, or both."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _Credential(msgspec.Struct, rename="camel"):
    api_version: str
    status: ExecStatus
    kind: Literal["ExecCredential"] = "ExecCredential"


def run_plugin(settings: Json, cluster: Json, check_allowed: Callable[[str, str | None], None]) -> ExecStatus:
    """Raises ValueError if the kubeconfig's entry is wrong, and PluginFailed if the plugin is.

    `check_allowed` gets the command and the PATH on which it will be looked up, and raises if it may not run.
    """
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

    entry = _checked(settings)
    interactive = entry.interactive_mode != "Never" and os.isatty(0)
    if entry.interactive_mode == "Always" and not interactive:
        raise PluginFailed("it has interactiveMode: Always, but standard input is not a terminal; run this on one")
    spec = {"interactive": interactive} | ({"cluster": _cluster_info(cluster)} if entry.provide_cluster_info else {})
    request = json.dumps({"kind": "ExecCredential", "apiVersion": entry.api_version, "spec": spec})
    provider = ExecProvider(ConfigNode("exec", msgspec.to_builtins(entry)), cwd=None)
    check_allowed(entry.command, provider.env.get("PATH"))
    try:
        output = _output_of(provider.args, provider.env | {"KUBERNETES_EXEC_INFO": request}, interactive)
    except OSError as error:
        advice = clip(" ".join(entry.install_hint.split()), 2000) or "install it, or correct the kubeconfig's command"
        raise PluginFailed(f"cannot run {entry.command} ({error.strerror}): {advice}") from None
    return _status(output, entry.api_version)


def _checked(settings: Json) -> _Entry:
    try:
        entry = msgspec.convert(settings, _Entry)
    except msgspec.ValidationError as error:
        raise ValueError(f"its login plugin's entry is wrong: {str(error).replace('`$', '`exec')}") from None
    if entry.api_version not in _VERSIONS:
        raise ValueError(f"its login plugin's apiVersion is {quoted(entry.api_version)}, not {' or '.join(_VERSIONS)}")
    return entry


def _cluster_info(cluster: Json) -> Json:
    """What `provideClusterInfo` tells the plugin. The authority is data, even where the kubeconfig has a path."""
    info = {key: cluster[key] for key in _CLUSTER_KEYS if cluster.get(key)}
    if authority := pem(cluster, "certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.get("extensions", ())}
    return info | {"config": extensions.get(f"{_GROUP}/exec")}


def _status(output: bytes, api_version: str) -> ExecStatus:
    try:
        [document] = documents.parse(documents.decode(output))
        credential = msgspec.convert(document.value, _Credential)
    except ValueError as error:
        detail = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
        raise PluginFailed(f"its output is not an ExecCredential{detail}; messages belong on its stderr") from None
    status = credential.status
    if credential.api_version != api_version:
        raise PluginFailed(
            f"it answered in {quoted(credential.api_version)}, but the kubeconfig asks for {api_version}"
        )
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise PluginFailed("it gave only one of a certificate and its key")
    if not (status.token or status.client_certificate_data):
        raise PluginFailed("it gave neither a token nor a certificate")
    return status


def _output_of(command: list[str], environment: dict[str, str], interactive: bool) -> bytes:
    """Runs the plugin and returns its stdout. It shares our stderr, so the user sees its prompts and errors at once.

    The plugin stays in our process group, since only that group may read the terminal.
    """
    stdin = None if interactive else subprocess.DEVNULL
    command_line = [find_program(command[0], environment.get("PATH")), *command[1:]]
    with TERMINAL, terminal_restored():
        _check_not_exiting()
        with subprocess.Popen(command_line, env=environment, stdin=stdin, stdout=subprocess.PIPE) as process:
            try:
                output = _wait_for(process)
            finally:
                _end(process)
    if code := process.returncode:
        ending = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
        raise PluginFailed(f"{command[0]} {ending}")
    return output


def _wait_for(process: subprocess.Popen[bytes]) -> bytes:
    while True:
        _check_not_exiting()
        try:
            return process.communicate(timeout=0.05)[0]
        except subprocess.TimeoutExpired as unfinished:
            if len(unfinished.output or b"") > _MAX_OUTPUT:
                raise PluginFailed("it keeps printing, past 1 MiB") from None


def _check_not_exiting() -> None:
    if _exiting.is_set():
        raise PluginFailed("the pass has stopped")


@atexit.register
def _end_running_plugin() -> None:
    """At exit, tells the login thread to end its plugin, and waits for that. A stopped pass abandons that thread."""
    _exiting.set()
    TERMINAL.acquire(timeout=5 * _SECONDS_TO_END)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ends a plugin that still runs, and what it started: many plugins are scripts around another program."""
    if process.poll() is not None:
        return
    log.warning("the login plugin has not finished, so it is being stopped")
    end_process(process, grace=_SECONDS_TO_END)
