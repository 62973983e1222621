"""Lets people type a command line as they would for kubectl, where click would read it differently."""

import re
from collections import Counter

import click


class Command(click.Command):
    """Notices when a flag that takes one value is given several times. click would silently keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        ctx.meta[__name__] = [
            f"{max(option.opts, key=len)} is given {times} times, and only the last counts"
            for option, times in given.items()
            if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        ]
        return super().parse_args(ctx, args)


def repeated_flags() -> list[str]:
    """A warning for each repeated flag of the running command."""
    return list(click.get_current_context().meta.get(__name__, ()))


def as_kubectl_reads(args: list[str], group: click.Group) -> list[str]:
    """Rewrites the arguments: the command comes first, `-o=json` is split, and optional values are filled in."""
    params = [param for command in group.commands.values() for param in command.params]
    options = [param for param in params if isinstance(param, click.Option)]
    takes_value = {flag for option in options if not option.is_flag for flag in option.opts}
    words: list[str] = []
    command: list[str] = []
    pending = list(args)
    while pending:
        word = pending.pop(0)
        if word == "--dry-run" and pending[:1] not in (["client"], ["server"]):
            words.append("--dry-run=client")
        elif word == "--wait" and not "".join(pending[:1])[:1].isdigit():
            words.append("--wait=2m")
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
