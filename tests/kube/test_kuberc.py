"""Whether a login plugin may run, and with what. A login sends no request, so these need no cluster."""

import json
import os

import pytest

from sweeper.kube.kubeconfig import Context
from sweeper.kube.login import log_in
from sweeper.model.errors import ClusterError

V1 = "client.authentication.k8s.io/v1"
CLUSTER = {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": True}
DENY = "kind: Preference\ncredentialPluginPolicy: DenyAll"
ALLOW = "kind: Preference\ncredentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [%s]"


@pytest.fixture
def token(tmp_path, monkeypatch):
    """Logs in with `cloud`, which is in bin/ on PATH and in other/. Its token shows its variable X and its argument."""
    answer = json.dumps({"apiVersion": V1, "status": {"token": "t(%s)(%s)"}})
    for folder in ("bin", "other", ".kube"):
        (tmp_path / folder).mkdir()
    for plugin in (tmp_path / "bin/cloud", tmp_path / "other/cloud"):
        plugin.write_text(f'#!/bin/sh\n: > {tmp_path}/ran\nprintf \'{answer}\' "${{X-unset}}" "${{1-unset}}"')
        plugin.chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.defpath}")
    for name in ("KUBERC", "KUBECTL_KUBERC", "X"):
        monkeypatch.delenv(name, raising=False)

    def logged_in(kuberc="", **entry):
        (tmp_path / ".kube/kuberc").write_text(kuberc.replace("HOME", str(tmp_path)))
        user = {"exec": {"apiVersion": V1, "command": "cloud", "interactiveMode": "Never"} | entry}
        return dict(log_in(Context("c", "default", CLUSTER, user), 1).headers)["Authorization"].removeprefix("Bearer ")

    return logged_in


def test_null_is_empty_text_as_in_kubectl(token):
    assert token(env=[{"name": "X", "value": None}], args=[None]) == "t()()"


@pytest.mark.parametrize(
    "kuberc", ["kind: Preference", ALLOW % "{name: cloud}", ALLOW % "{command: a}, {command: HOME/bin/cloud}"]
)
def test_an_allowed_plugin_runs(token, kuberc):
    assert token(kuberc) == "t(unset)(unset)"


@pytest.mark.parametrize(
    ("kuberc", "cause"),
    [
        (DENY, "credentialPluginPolicy: DenyAll"),
        (ALLOW % "{command: HOME/other/cloud}", 'bin/cloud" is not in the credentialPluginAllowlist'),
        (ALLOW % "", "at least one entry"),
        (ALLOW % "{comand: cloud}", "needs one `command`"),
        (DENY.replace("DenyAll", "denyall"), "denyall"),
        ("kind: Preference\ncredentialPluginAllowlist: [{name: cloud}]", "needs credentialPluginPolicy"),
    ],
)
def test_a_refused_plugin_does_not_run(token, tmp_path, kuberc, cause):
    with pytest.raises(ClusterError, match=cause):
        token(kuberc)
    assert not (tmp_path / "ran").exists()


def test_the_kubeconfigs_own_path_does_not_make_another_program_allowed(token, tmp_path):
    with pytest.raises(ClusterError, match="other/cloud"):
        token(ALLOW % "{name: cloud}", env=[{"name": "PATH", "value": f"{tmp_path}/other"}])


@pytest.mark.parametrize(("name", "value"), [("KUBERC", "off"), ("KUBECTL_KUBERC", "false"), ("KUBERC", os.devnull)])
def test_variables_choose_the_kuberc(token, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert token(DENY) == "t(unset)(unset)"


def test_a_named_kuberc_must_be_readable(token, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBERC", str(tmp_path / "missing"))
    with pytest.raises(ClusterError, match="KUBERC: cannot read"):
        token()
