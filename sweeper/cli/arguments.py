"""kubectl's habits on the command line, put into the form that click reads."""

import re

import click


def as_kubectl_reads(args: list[str], group: click.Group) -> list[str]:
    params = [param for command in group.commands.values() for param in command.params]
    takes_value = {flag for it in params if isinstance(it, click.Option) and not it.is_flag for flag in it.opts}
    words: list[str] = []
    command: list[str] = []
    pending = list(args)
    while pending:
        word = pending.pop(0)
        if word == "--dry-run" and pending[:1] not in (["client"], ["server"]):  # must not swallow the next word
            words.append("--dry-run=client")
        elif word in takes_value:
            words += [word, *pending[:1]]
            del pending[:1]
        elif re.match(r"-[a-z]=", word):  # -o=json
            words += word.split("=", 1)
        elif word in group.commands and not command:  # Flags may stand before the command.
            command = [word]
        else:
            words.append(word)
    return command + words
