"""Asks a person before a pass writes anything."""

import signal
import sys
from types import FrameType

from sweeper.cli import output
from sweeper.cli.flags import Flags
from sweeper.model.errors import Stopped
from sweeper.model.report import Report
from sweeper.model.text import counted, printable
from sweeper.report.table import table
from sweeper.report.terminal import bold, wrapped


def confirm(plan: Report, deletions: int, flags: Flags) -> bool:
    changes = sum(change.state == "planned" for change in plan.changes)
    output.echo(table(plan, output.width(), flags.verbose) + "\n", err=True)
    if deletions:
        note = "Nothing is saved; --backup-dir would keep a copy of each object."
        if flags.backup_dir:
            note = f"Each object is saved in {flags.backup_dir} first. Volume data and Helm releases are not saved."
        output.echo("\n".join(wrapped(note, output.width())), err=True)
    actions = [f"delete {counted(deletions, 'object')}"] * bool(deletions) + [
        f"make {counted(changes, 'change')}"
    ] * bool(changes)
    output.echo(bold(printable(f"In {plan.cluster}:")), err=True)
    return _ask(f"{' and '.join(actions).capitalize()}? [y/N] ").strip().lower() in ("y", "yes")


def _ask(question: str) -> str:
    def stop(number: int, _: FrameType | None) -> None:
        raise Stopped("stopped at the prompt; nothing was changed")

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        print(question, end="", file=sys.stderr, flush=True)
        return sys.stdin.buffer.readline().decode(errors="replace")
    except Stopped:
        print(file=sys.stderr)
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
