"""Logins, with real plugin processes. Where a test runs both, the real kubectl says what is right."""

import base64
import fcntl
import json
import os
import pty
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest

from sweeper.kube.kubeconfig import find_context
from tests.harness.kube import eventually
from tests.harness.servers import before, refuse

V1, BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
COMMANDS = {"kubectl": ["kubectl", "get", "leases"], "sweeper": ["sweeper", "plan", "-r", "leases"]}
each_program = pytest.mark.parametrize("program", COMMANDS)


def credential(api_version=V1, **status):
    return json.dumps({"apiVersion": api_version, "kind": "ExecCredential", "status": status})


class Login:
    """One kubeconfig, for kubectl and the sweeper alike. It lies in a folder that is not their working directory."""

    def __init__(self, plane, kube, proxy, folder):
        self._plane, self._proxy, self.folder, self.path = plane, proxy, folder, folder / "kube/config"
        self.path.parent.mkdir()
        self.environment = plane.environment(self.path) | {"HOME": str(folder), "TERM": "xterm"}
        self._namespace = kube.namespace

    def user(self, user, **cluster):
        self._plane.write_kubeconfig(self.path, user, self._proxy.url, self._namespace)
        config = json.loads(self.path.read_text())
        config["clusters"][0]["cluster"] |= cluster
        self.path.write_text(json.dumps(config))

    def plugin(self, script="", output=None, cluster=None, user=None, **settings):
        """A shell script that runs `script` and then prints `output`, by default a good token."""
        output = credential(settings.get("apiVersion", V1), token=self._plane.token) if output is None else output
        (file := self.path.with_name("plugin")).write_text(f"#!/bin/sh\n{script}\ncat <<'END'\n{output}\nEND\n")
        file.chmod(0o755)
        entry = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable"} | settings
        self.user({"exec": entry} | (user or {}), **cluster or {})

    def start(self, program, *flags, **streams):
        self._proxy.requests.clear()
        return subprocess.Popen([*COMMANDS[program], *flags], env=self.environment, cwd=self.folder, **streams)

    def run(self, program, *flags):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(program, *flags, text=True, **pipes) as process:
            out, err = process.communicate("meant for the program\n", timeout=120)
        assert "Traceback" not in err and "did not foresee" not in err, err
        return subprocess.CompletedProcess(program, process.returncode, out, err)

    def sent(self, *prefixes):
        """These headers of the latest list of Leases."""
        headers = self._proxy.seen("GET", "/leases")[-1].headers
        return {name.lower(): headers.getlist(name) for name in headers if name.startswith(prefixes)}

    def written(self, name):
        return (self.folder / name).read_text()

    def context(self, impersonate=None):
        return find_context(self.path, None, impersonate)


@pytest.fixture
def login(plane, kube, proxy, tmp_path):
    return Login(plane, kube, proxy, tmp_path)


class Terminal:
    """A program in the foreground of a terminal of its own. With `stdout`, its output is redirected."""

    def __init__(self, login, program, stdout=None):
        self.screen, line = pty.openpty()
        self.text = ""
        self.process = login.start(
            program,
            stdin=line,
            stdout=stdout or line,
            stderr=line,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self._line = line  # Held open, so that the terminal's settings outlast the program.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._line)
        os.close(self.screen)

    def shows(self, text=""):
        while select.select([self.screen], [], [], 0)[0]:
            self.text += os.read(self.screen, 65536).decode(errors="replace")
        return text in self.text

    def type(self, keys, after):
        eventually(lambda: self.shows(after))
        os.write(self.screen, keys.encode())

    def finish(self):
        eventually(lambda: self.shows() and self.process.poll() is not None)
        self.shows()
        return self.process.returncode

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._line)[3] & termios.ECHO)


def alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@each_program
def test_a_device_code_shows_while_the_plugin_waits_in_a_pipe(login, program):
    login.plugin("echo 'enter ABCD-1234' >&2; until [ -e entered ]; do sleep 0.05; done")
    with open(login.folder / "out", "w") as out, open(login.folder / "err", "w") as err:
        process = login.start(program, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
    try:
        eventually(lambda: "enter ABCD-1234" in login.written("err"))
    finally:
        (login.folder / "entered").touch()
    assert process.wait(120) == 0 and "ABCD" not in login.written("out")


@each_program
@pytest.mark.parametrize(("mode", "source"), [("Always", "&0"), ("Never", "/dev/tty")])
def test_a_plugin_asks_on_the_terminal_even_if_stdout_is_a_file(plane, login, program, mode, source):
    ask = f"[ -e token ] || {{ printf 'Token: ' >&2; head -n 1 <{source} >token; }}"
    login.plugin(f"{ask}; printf '{credential(token='%s')}' $(cat token); exit", interactiveMode=mode)
    with open(login.folder / "out", "w") as out, Terminal(login, program, stdout=out) as terminal:
        terminal.type(f"{plane.token}\n", after="Token: ")
        assert terminal.finish() == 0, terminal.text


@each_program
def test_a_plugins_error_shows_in_a_pipe_and_on_a_terminal(login, proxy, program):
    login.plugin("echo 'your session has ended' >&2; exit 7")
    piped = login.run(program)
    with Terminal(login, program) as terminal:
        assert terminal.finish() == piped.returncode == 1
    for text in (piped.stderr, terminal.text):
        assert "your session has ended" in text and "code 7" in text
    assert not proxy.requests


@each_program
@pytest.mark.parametrize(
    ("settings", "on_terminal", "interactive"),
    [
        ({"interactiveMode": "IfAvailable"}, True, True),
        ({"interactiveMode": "IfAvailable"}, False, False),
        ({"interactiveMode": "Never"}, True, False),
        ({"interactiveMode": None, "apiVersion": BETA, "args": None, "env": None}, True, True),
    ],
)
def test_only_an_interactive_plugin_gets_stdin(login, program, settings, on_terminal, interactive):
    login.plugin('echo "$KUBERNETES_EXEC_INFO" >info; if [ -t 0 ]; then echo terminal; else cat; fi >stdin', **settings)
    if on_terminal:
        with Terminal(login, program) as terminal:
            assert terminal.finish() == 0, terminal.text
    else:
        assert login.run(program).returncode == 0
    assert json.loads(login.written("info"))["spec"] == {"interactive": interactive}
    assert login.written("stdin") == ("terminal\n" if interactive else "")


@pytest.mark.parametrize(
    "cluster",
    [
        {},
        {
            "tls-server-name": "localhost",
            "disable-compression": True,
            "insecure-skip-tls-verify": False,
            "extensions": [
                {"name": "other", "extension": {"private": True}},
                {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a", "ports": [1]}},
            ],
        },
    ],
)
def test_a_plugin_is_told_what_kubectl_tells_it(login, cluster):
    login.environment |= {"KEPT": "outer", "REPLACED": "outer"}
    login.plugin(
        'echo "$KUBERNETES_EXEC_INFO" >info; printf "%s|" "$@" "$KEPT" "$REPLACED" "$EMPTY" "$PWD" >told',
        cluster=cluster,
        provideClusterInfo=True,
        args=["two words", "$KEPT", ""],
        env=[{"name": "REPLACED", "value": "inner"}, {"name": "EMPTY", "value": ""}],
    )
    told = {}
    for program in COMMANDS:
        assert login.run(program).returncode == 0
        told[program] = json.loads(login.written("info")), login.written("told")
        (login.folder / "info").unlink()
    assert told["sweeper"] == told["kubectl"]
    assert told["sweeper"][1].startswith("two words|$KEPT||outer|inner||")


@pytest.mark.parametrize(
    ("plugin", "code", "cause"),
    [
        ({"interactiveMode": "Always"}, 1, "standard input is not a terminal"),
        ({"interactiveMode": "Sometimes"}, 2, "exec.interactiveMode"),
        ({"apiVersion": "client.authentication.k8s.io/v2"}, 2, "v2"),
        ({"args": ["--port", 8000]}, 2, "exec.args[1]"),
        ({"command": "no-such-plugin", "installHint": "Get it\nfrom the wiki."}, 1, "Get it from the wiki."),
        ({"output": credential(BETA, token="s3cret")}, 1, f"the kubeconfig asks for {V1}"),
        ({"output": credential(token="s3cret").replace("ExecCredential", "Other")}, 1, "not an ExecCredential"),
        ({"output": f"Welcome!\n{credential(token='s3cret')}"}, 1, "not an ExecCredential"),
        ({"output": credential(token="s3cret", expirationTimestamp="soon")}, 1, "expirationTimestamp"),
        ({"output": credential(token="s3cret", clientKeyData="s3cret")}, 1, "only one of a certificate and its key"),
    ],
)
def test_a_plugin_that_kubectl_refuses_is_refused_in_one_sentence(login, proxy, plugin, code, cause):
    login.plugin(**plugin)
    assert login.run("kubectl").returncode == 1 and not proxy.requests
    result = login.run("sweeper")
    [line] = result.stderr.splitlines()
    assert result.returncode == code and cause in line and "s3cret" not in line and not proxy.requests


def test_an_unreadable_certificate_is_named_as_the_cause(login):
    login.plugin(output=credential(clientCertificateData="not", clientKeyData="PEM"))
    assert "certificate and key are not a matching pair" in login.run("sweeper").stderr


def test_a_plugin_that_prints_without_end_is_stopped(login):
    login.plugin("yes")
    assert "past 1 MiB" in login.run("sweeper").stderr


@each_program
@pytest.mark.parametrize("other", ["token", "certificate"])
def test_a_plugin_does_not_run_beside_other_credentials(plane, login, program, other):
    issued = plane.authority.issue_cert("someone", common_name="someone", organization_name="sweepers")
    issued.cert_chain_pems[0].write_to_path(login.path.with_name("crt"))
    issued.private_key_pem.write_to_path(login.path.with_name("key"))
    user = {"token": plane.token} if other == "token" else {"client-certificate": "crt", "client-key": "key"}
    login.plugin("touch ran", user=user, cluster={"server": plane.server})
    assert login.run(program).returncode == 0 and not (login.folder / "ran").exists()


@each_program
def test_no_token_leaves_this_machine_without_tls(login, sink, program):
    login.user({"token": "s3cret"}, server="http://cluster.invalid", **{"proxy-url": sink.url})
    login.run(program)
    assert sink.requests and not any("Authorization" in request.headers for request in sink.requests)


def test_a_server_on_loopback_gets_the_token_without_tls(login, sink):
    login.user({"token": "s3cret"}, server=sink.url)
    login.run("sweeper")
    assert {request.headers["Authorization"] for request in sink.requests} == {"Bearer s3cret"}


def test_a_plugin_of_the_oldest_version_still_works(login):
    login.plugin(apiVersion="client.authentication.k8s.io/v1alpha1")
    assert login.run("sweeper").returncode == 0


@pytest.mark.parametrize("stop", ["SIGTERM", "Ctrl-C"])
def test_a_stopped_pass_leaves_no_plugin_and_a_working_terminal(login, stop):
    login.plugin("trap '' TERM INT; stty -echo; sleep 600 & echo $$ $! >pids; echo Password: >&2; wait")
    with Terminal(login, "sweeper") as terminal:
        terminal.type("\x03" if stop == "Ctrl-C" else "", after="Password:")
        pids = login.written("pids").split()
        if stop == "SIGTERM":
            terminal.process.send_signal(signal.SIGTERM)
        assert terminal.finish() == 1 and stop in terminal.text and terminal.echoes
        assert eventually(lambda: not any(map(alive, pids)), 10)


def test_a_signal_ends_a_pass_whose_plugin_waits_at_a_renewal(login, proxy):
    login.plugin("if [ -e ran ]; then echo $$ >pid; echo Code: >&2; sleep 600; fi; touch ran")
    proxy.on("GET", "", refuse(401))
    with Terminal(login, "sweeper") as terminal:
        eventually(lambda: terminal.shows("Code:"))
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.finish() == 1 and not alive(login.written("pid").strip())


def test_the_progress_bar_leaves_a_renewals_prompt_alone(login, proxy):
    login.plugin("if [ -e ran ]; then printf 'Code: ' >&2; sleep 1; printf 'waited' >&2; fi; touch ran")
    with Terminal(login, "sweeper") as terminal:
        bar_shows = before(lambda: eventually(lambda: "Reading" in terminal.text))
        proxy.on("GET", "/leases", lambda request, _: bar_shows(request, lambda: refuse(401)(request, None)))
        assert terminal.finish() == 0 and "Code: waited" in terminal.text


def test_the_client_is_imported_only_for_a_plugin_and_never_its_asynchronous_half(plane, login):
    def imported():
        return {line.rpartition("|")[2].strip() for line in login.run("sweeper").stderr.splitlines()}

    login.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    login.user({"token": plane.token})
    assert "kubernetes" not in imported()
    login.plugin()
    assert imported() & {"kubernetes", "kubernetes.aio", "aiohttp"} == {"kubernetes"}


def oidc(issuer, seconds_left):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds_left}).encode()).decode()
    token = f"e30.{claims.rstrip('=')}.c2ln"
    config = {"idp-issuer-url": issuer, "client-id": "c", "client-secret": "s", "refresh-token": "once"}
    return token, {"auth-provider": {"name": "oidc", "config": config | {"id-token": token}}}


@each_program
def test_an_id_token_is_used_to_its_last_minutes(login, proxy, sink, program):
    token, user = oidc(sink.url, 200)
    login.user(user)
    login.run(program)
    assert proxy.requests[-1].headers["Authorization"] == f"Bearer {token}" and not sink.requests


def test_an_expired_id_token_spends_no_refresh_token(login, proxy, sink):
    login.user(oidc(sink.url, -1)[1])
    result = login.run("sweeper")
    assert result.returncode == 1 and "has expired: run kubectl once" in result.stderr
    assert not sink.requests and not proxy.requests


IMPERSONATING = {
    "as": "zoë",
    "as-uid": "7",
    "as-groups": ["others", "sweepers"],
    "as-user-extra": {"example.com/team": ["a", "b"]},
}


@pytest.mark.parametrize(
    ("user", "flags"),
    [(IMPERSONATING, ()), (IMPERSONATING, ("--as", "bob")), ({"as-groups": ["sweepers"]}, ("--as", "bob"))],
)
def test_impersonation_is_kubectls(plane, login, user, flags):
    login.user({"token": plane.token} | user)
    sent = {}
    for program in COMMANDS:
        assert login.run(program, *flags).returncode == 0
        sent[program] = login.sent("Impersonate")
    assert sent["sweeper"] == sent["kubectl"] and "sweepers" in sent["sweeper"]["impersonate-group"]


@each_program
def test_groups_without_a_user_never_fall_back_on_the_logins_own_rights(plane, login, proxy, program):
    login.user({"token": plane.token, "as-groups": ["readers"]})
    result = login.run(program)
    assert result.returncode and "without" in result.stderr and not proxy.requests
