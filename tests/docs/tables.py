"""The manual's tables of flags and config keys, made from the code. `make generate` writes them into their pages."""

import ast
import inspect
import re
from collections import defaultdict
from itertools import pairwise

import click
import msgspec

from sweeper.cli.commands import sweeper
from sweeper.config.schema import Config
from sweeper.config.section import Section
from sweeper.model.durations import Duration
from tests.harness.cli import ROOT

EXPLAINED_IN = {
    "#scope": "--namespace --all-namespaces --exclude-namespace --exclude-resource --resource --selector --shard",
    "#config": "--config",
    "#dry-runs": "--dry-run",
    "#output": "--output --fail-on",
    "#reviewing-a-plan-before-it-runs": "--plan",
    "#backfill": "backfill",
    "#protect": "protect",
    "#references": "references",
    "backups.md": "--backup-dir",
    "backups.md#encrypting-secrets": "--backup-recipient --identity",
    "backups.md#removing-old-backups": "--backup-keep",
    "backups.md#restoring": "--backup-group",
    "backups.md#s3": "--backup-plaintext",
    "backups.md#totals": "--by",
    "conditional-ttl.md#limits-on-tenants": "conditionalTTL",
    "conditional-ttl.md#status": "--ignore-retry",
    "connecting.md": "--kubeconfig --context --as",
    "guards.md#what-cannot-be-read": "--allow-unchecked",
    "guards.md#when-the-users-are-due-too": "--wait",
    "helm.md": "helmReleases helmTimeout",
    "in-use.md#references": "builtinReferences inferReferences",
    "manifests.md#conditions": "--evaluate",
    "manifests.md#the-forecast": "--at",
    "manifests.md#what-a-change-does": "--compare",
    "manifests.md#without-a-cluster": "--filename",
    "metrics.md": "--log-format --metrics-file --metrics-job --pushgateway",
    "notices.md": "notify warnBefore",
    "notices.md#guaranteeing-a-warning": "minNotice",
    "other-cleaners.md": "compat",
    "passes.md#limits-on-deletions": "--batch --max-deletions --max-deletions-per-namespace",
    "passes.md#when-the-time-runs-out": "--timeout",
    "reports.md#one-teams-objects": "--owner",
    "reports.md#owners": "ownerFrom",
    "reports.md#what-last-month-saved": "--since --until",
    "rules.md": "rules",
    "rules.md#holds": "holds",
    "scan.md": "--older-than",
    "ttl.md#moving-a-deadline": "renewFrom",
    "ttl.md#rollbacks-and-taking-an-extension-back": "--undo",
    "volumes.md": "--keep-volumes",
}
LINKS = {name: link for link, names in EXPLAINED_IN.items() for name in names.split()}


def flag_table():
    """One row for each flag, or several if its meaning or its values depend on the command."""
    commands = defaultdict(list)
    for command in sweeper.commands.values():
        for option in command.params:
            if isinstance(option, click.Option):
                commands[option.opts[-1], _usage(option, command), _help(option)].append(command.name)
    rows = [
        (_linked(usage, name), meaning, _some_commands(names))
        for (name, usage, meaning), names in sorted(commands.items(), key=lambda row: row[0][0])
    ]
    return _table(("Flag", "Meaning", "Commands"), rows)


def _usage(option, command):
    value = "" if option.is_flag else option.make_metavar(click.Context(command))
    return (", ".join(option.opts) + ("" if value.startswith("[=") else " ") + value).strip()


def _help(option):
    text = re.sub(r"(?<![\w-])--?[A-Za-z][-a-z]*", r"`\g<0>`", option.help)
    return re.sub(r"\[(.*)\]$", lambda note: f"{note[1][0].upper()}{note[1][1:]}.", text)


def _some_commands(names):
    with_flags = [it.name for it in sweeper.commands.values() if any(isinstance(p, click.Option) for p in it.params)]
    others = [name for name in with_flags if name not in names]
    if len(others) > 3:
        return ", ".join(names)
    return f"all but {', '.join(others)}" if others else "all"


def key_table():
    """Each key's meaning is the docstring below its field."""
    body = ast.parse(inspect.getsource(Config)).body[0].body
    meanings = {
        field.target.id: " ".join(below.value.value.split())
        for field, below in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    rows = [
        (_linked(field.encode_name, field.encode_name), _default(getattr(Config(), field.name)), meanings[field.name])
        for field in msgspec.structs.fields(Config)
    ]
    return _table(("Key", "Default", "Meaning"), rows)


def _default(value):
    if isinstance(value, Section):
        return "see its keys"
    if isinstance(value, bool):
        return f"`{value}`".lower()
    if isinstance(value, Duration):
        return f"`{value.text}`"
    return f"`[{', '.join(value)}]`" if value else "none"


def _linked(code, name):
    return f"[`{code}`]({LINKS[name]})" if name in LINKS else f"`{code}`"


def _table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def pages():
    """Each page that has a generated table, with the text that it should have."""
    tables = {ROOT / "docs/reference/cli.md": flag_table(), ROOT / "docs/reference/config.md": key_table()}
    made = {}
    for path, table in tables.items():
        before, after = re.split(r"(?<=-->\n).*(?=<!-- end -->)", path.read_text(), maxsplit=1, flags=re.DOTALL)
        made[path] = f"{before}\n{table}\n\n{after}"
    return made
