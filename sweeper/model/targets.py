"""How a command line names one object: TYPE/NAME, or helm/NAME for a Helm release."""

import shlex

from sweeper.model.errors import UsageError
from sweeper.model.helm import is_release_name
from sweeper.model.report import Item
from sweeper.model.text import quoted

HELM = "helm/"


def release_named(target: str) -> str | None:
    """The NAME of helm/NAME. None for any other target."""
    if not target.lower().startswith(HELM):
        return None
    if not is_release_name(name := target[len(HELM) :]):
        raise UsageError(f"{quoted(target)} is not helm/NAME, with a name from `helm list`; give the namespace with -n")
    return name


def target_of(item: Item) -> str:
    return HELM + item.release if item.release else item.type_and_name


def command(*words: str, namespace: str | None) -> str:
    """A command about one object, ready to paste into a shell."""
    return shlex.join([*words, *(["-n", namespace] if namespace else [])])


def extend_command(item: Item) -> str:
    return command("sweeper", "extend", target_of(item), "1d", namespace=item.namespace)


def restore_command(item: Item) -> str | None:
    """What brings back a deleted item and all that it took along, if it was saved."""
    return command_to_restore(item.backup) if item.backup else None


def command_to_restore(path: str, *choice: str) -> str:
    return shlex.join(["sweeper", "restore", f"./{path}" if path.startswith("-") else path, *choice])
