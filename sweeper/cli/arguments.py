"""kubectl's habits on the command line, put into the form that click reads."""

import re
from collections import Counter

import click


class Command(click.Command):
    """Notices a flag that takes one value but is given several, of which click silently keeps the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        ctx.meta[__name__] = [
            f"{max(option.opts, key=len)} is given {times} times, and only the last counts"
            for option, times in given.items()
            if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        ]
        return super().parse_args(ctx, args)


def repeated_flags() -> list[str]:
    """A warning for each that the running command has noticed."""
    return list(click.get_current_context().meta.get(__name__, ()))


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
