"""`--set-file config=sweeper.yaml`: one file serves the command line and the chart."""

import pytest
import yaml

from tests.chart.support import CHART, render, template

pytestmark = pytest.mark.cluster  # Helm is fetched.

FILE = """\
# The platform team's policy.
---
protect:
  namespaces: ["*-prod"]
  resources:
  ignoreUnreadable:
builtinReferences:
compat: [kube-janitor]
rules:
  - name: idle
    resource: deploy
    when: |
      object.spec.replicas == 0 && !object.metadata.name.contains("{{ a }}")
    keepNewest: {count: 2000000}
    ttl: 7d
notify:
  - {format: slack, urlFromEnv: SLACK_URL}
"""
VALUES = {"dryRun": False, "resources": ["deploy", "cm"], "notifySecret": "hooks", "admissionPolicy": {"enabled": True}}


def saved(folder, text, encoding="utf-8", newline="\n"):
    """The flag that passes this text to Helm as a file."""
    (folder / "sweeper.yaml").write_text(text, encoding, newline=newline)
    return f"--set-file=config={folder / 'sweeper.yaml'}"


@pytest.mark.parametrize(("major", "encoding", "newline"), [(4, "utf-8", "\n"), (3, "utf-8-sig", "\r\n")])
def test_a_file_renders_as_the_same_config_in_the_values_does(tmp_path, major, encoding, newline):
    config = yaml.safe_load(FILE)
    del config["builtinReferences"]
    from_values = render(tmp_path, VALUES | {"config": config | {"protect": {"namespaces": ["*-prod"]}}})
    from_file = render(tmp_path, VALUES, saved(tmp_path, FILE, encoding, newline), major=major)

    config["protect"]["namespaces"].append("ops")
    assert yaml.safe_load(from_file.pop("ConfigMap")["data"]["config.yaml"]) == config
    del from_values["ConfigMap"]
    assert from_file == from_values


def test_a_file_of_comments_is_an_empty_config(tmp_path):
    made = render(tmp_path, {}, saved(tmp_path, "# Nothing yet.\n"))
    assert yaml.safe_load(made["ConfigMap"]["data"]["config.yaml"]) == {"protect": {"namespaces": ["ops"]}}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("sweeper.yaml", "--set-file config=FILE"),
        ("rules: [", "not a YAML map"),
        ("warnBefore: 4h\n---\nprotect: {namespaces: [prod]}\n", "one YAML document"),
        ("protect: {namespaces: [prod]}\nprotect: {along: strict}\n", 'the key "protect" twice'),
        ("protect: {namespace: [prod]}", "config.protect.namespace: unknown key"),
        ("protect: {namespaces: prod}", "config.protect.namespaces: expected array, got string"),
        ("rules: [{resource: jobs, ttl: 1d}]", 'config.rules[0] needs the key "name"'),
        ("rules:\n-\n", "config.rules[0]: expected object, got null"),
        ("compat: [janitor]", "config.compat[0]: unknown value"),
        ("warnBefore: 4h".encode("utf-16").decode("latin-1"), "save the file as UTF-8"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, text, complaint):
    done = template(tmp_path, {}, saved(tmp_path, text, "latin-1"))
    assert done.returncode == 1 and complaint in done.stderr


@pytest.mark.parametrize("major", [3, 4])
def test_an_upgrade_keeps_the_file_and_cannot_drop_it_by_setting_one_key(release, tmp_path, major):
    def upgrade(*flags, **options):
        return release.helm("upgrade", "sweeper", CHART, "--reuse-values", *flags, major=major, **options)

    def config():
        return yaml.safe_load(release.kube.get("ConfigMap", "sweeper")["data"]["config.yaml"])

    release.install(major=major, config={"warnBefore": "1h"})
    upgrade(saved(tmp_path, "protect: {namespaces: [prod]}"))
    upgrade("--set=batch=5")
    assert "--set-file config=FILE" in upgrade("--set=config.helmTimeout=3m", check=False).stderr
    assert config() == {"protect": {"namespaces": ["prod", release.namespace]}}

    release.kube.annotate("ConfigMap", "sweeper", {"sweeper/config-from": None})
    upgrade("--set=config.helmTimeout=3m")
    assert config()["helmTimeout"] == "3m"
