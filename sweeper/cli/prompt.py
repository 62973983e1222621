"""Asks the person at the terminal before anything is written."""

import math
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

from sweeper.cli import output
from sweeper.cli.flags import Flags
from sweeper.model.errors import Stopped
from sweeper.model.permit import in_order_of_interest
from sweeper.model.report import Report
from sweeper.model.text import counted, printable
from sweeper.report import totals
from sweeper.report.terminal import bold, wrapped
from sweeper.system.deadline import Deadline
from sweeper.system.parallel import within
from sweeper.system.portability import stop_signals

_CHOICES = " [y/N] "
_STOPPED = "stopped at the prompt; nothing was changed"


def on_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def agrees(question: str) -> bool:
    """Asks on stderr. Any answer but yes means no, and a signal raises Stopped."""
    lines = wrapped(question, output.width() - len(_CHOICES))
    return _read_answer("\n".join(lines) + _CHOICES).strip().lower() in ("y", "yes")


def confirm(plan: Report, deletions: int, unchecked: Collection[str], flags: Flags) -> bool:
    """Shows the plan, and asks whether to carry it out. A limit can make `deletions` fewer than what is due.

    `unchecked` has the kinds that the checks were not allowed to read. A yes is also the consent to go without them.
    """
    output.echo(output.as_table(plan, flags) + "\n", err=True)
    if deletions:
        note = "Nothing is saved; --backup-dir would keep a copy of each object."
        if flags.backup_dir:
            note = f"Each object is saved in {flags.backup_dir} first, with its dependents. "
            note += totals.about_data([item for item in plan.items if item.state == "due"])
        output.echo("\n".join(wrapped(note, output.width())), err=True)
    if unchecked:
        kinds = ", ".join(in_order_of_interest(unchecked))
        note = f"You may not read these kinds, so the sweeper cannot tell if a delete would harm such objects: {kinds}."
        output.echo("\n".join(wrapped(note, output.width())), err=True)
    output.echo(bold(printable(f"In {plan.cluster}:")), err=True)
    return agrees(question(plan, deletions, bool(unchecked)))


def question(plan: Report, deletions: int, is_unchecked: bool = False) -> str:
    due = [item for item in plan.items if item.state == "due"]
    actions = []
    if 0 < deletions < len(due):
        actions.append(f"delete {deletions} of the {len(due)} objects that are due")
    elif deletions:
        losses = ", ".join(totals.losses(due, with_names=False))
        actions.append(f"delete {counted(deletions, 'object')}" + (f" (including {losses})" if losses else ""))
    if changes := sum(change.state == "planned" for change in plan.changes):
        actions.append(f"make {counted(changes, 'change')}")
    text = " and ".join(actions) + (", without those checks" if is_unchecked else "")
    return f"{text[:1].upper()}{text[1:]}?"


def _read_answer(prompt: str) -> str:
    """The line that the person types. A stop signal, or a terminal that hangs up, raises Stopped."""
    waiting = Deadline(math.inf)
    handlers = {number: signal.signal(number, lambda *_: waiting.interrupt(_STOPPED)) for number in stop_signals()}
    try:
        print(prompt, end="", file=sys.stderr, flush=True)
        # A read in this thread would miss a signal that arrives just before it, or that another thread receives.
        answer = within(waiting, _read_line)
    except (OSError, Stopped):  # A terminal that hangs up fails the read, perhaps before its SIGHUP arrives.
        answer = None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if answer is None or waiting.interruption:
        with suppress(OSError):
            print(file=sys.stderr)
        raise Stopped(_STOPPED)
    return answer


def _read_line() -> str:
    # Not through stdin's buffer: Python aborts at exit if a thread is still reading from that.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        return terminal.readline().decode(errors="replace")
