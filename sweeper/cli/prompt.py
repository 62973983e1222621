"""Asks a person before a pass writes anything."""

import signal
import sys
from contextlib import suppress
from types import FrameType

from sweeper.cli import output
from sweeper.cli.flags import Flags
from sweeper.model.errors import Stopped
from sweeper.model.report import Report
from sweeper.model.text import counted, printable
from sweeper.report import totals
from sweeper.report.terminal import bold, wrapped

_CHOICES = " [y/N] "
_STOPPED = "stopped at the prompt; nothing was changed"


def confirm(plan: Report, deletions: int, flags: Flags) -> bool:
    output.echo(output.as_table(plan, flags) + "\n", err=True)
    if deletions:
        note = "Nothing is saved; --backup-dir would keep a copy of each object."
        if flags.backup_dir:
            note = (
                f"Each object is saved in {flags.backup_dir} first, with what it takes along. Volume data is not saved."
            )
        output.echo("\n".join(wrapped(note, output.width())), err=True)
    output.echo(bold(printable(f"In {plan.cluster}:")), err=True)
    lines = wrapped(question(plan, deletions), output.width() - len(_CHOICES))
    return _ask("\n".join(lines) + _CHOICES).strip().lower() in ("y", "yes")


def question(plan: Report, deletions: int) -> str:
    due = [item for item in plan.items if item.state == "due"]
    actions = []
    if 0 < deletions < len(due):
        actions.append(f"delete {deletions} of the {len(due)} objects that are due")
    elif deletions:
        final = totals.final(due, with_names=False)
        actions.append(f"delete {counted(deletions, 'object')}" + (f" (including {', '.join(final)})" if final else ""))
    if changes := sum(change.state == "planned" for change in plan.changes):
        actions.append(f"make {counted(changes, 'change')}")
    text = " and ".join(actions)
    return f"{text[:1].upper()}{text[1:]}?"


def _ask(question: str) -> str:
    def stop(number: int, _: FrameType | None) -> None:
        raise Stopped(_STOPPED)

    heeded = [it for it in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(it) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, stop) for number in heeded}
    try:
        print(question, end="", file=sys.stderr, flush=True)
        return sys.stdin.buffer.readline().decode(errors="replace")
    except OSError:  # A terminal that hangs up fails the read, perhaps before its SIGHUP arrives.
        raise Stopped(_STOPPED) from None
    except Stopped:
        with suppress(OSError):
            print(file=sys.stderr)
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
