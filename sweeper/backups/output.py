"""The history and the results of a restore, for a person at a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sweeper.backups.records import History, Restored
from sweeper.model.text import counted, printable
from sweeper.model.times import rfc3339
from sweeper.report.terminal import bold, coloured, wrapped

_REPEATED = 20  # objects whose remarks the summary repeats
_INDENT = 12


def restored_lines(it: Restored, width: int) -> Iterator[str]:
    yield coloured(it.result, 10) + printable(str(it.obj))
    yield from wrapped(it.message, width, _INDENT)
    for text, command in it.remarks:
        yield from wrapped(text + ":" * bool(command), width, _INDENT)
        if command:  # On one line, so that it can be pasted.
            yield " " * (_INDENT + 2) + printable(command)


def restore_summary(results: Sequence[Restored], gaps: Sequence[str], dry_run: bool, width: int) -> Iterator[str]:
    """`gaps` say what is missing that has no line of its own."""
    remarked = sorted((it for it in results if it.remarks), key=lambda it: it.result != "failed")
    if gaps or (remarked and len(results) > 1):
        yield "\n" + bold("To check or finish:")
        for it in remarked[:_REPEATED]:
            yield from restored_lines(it._replace(message=""), width)
        if len(remarked) > _REPEATED:
            yield f"… and {len(remarked) - _REPEATED} more, above"
        for gap in gaps:
            yield from wrapped(gap, width)
    totals = ", ".join(f"{count} {result}" for result, count in Counter(it.result for it in results).items())
    attention = f" {counted(len(remarked), 'object')} to check or finish." if remarked else ""
    yield f"\n{totals or 'Nothing restored'}{' (dry run: nothing was created)' if dry_run else ''}.{attention}"


def history_lines(history: History, width: int) -> Iterator[str]:
    several_clusters = len({it.server for it in history.items}) > 1
    for it in history.items:
        yield f"{rfc3339(it.time)}  {bold(printable(str(it)))}"
        facts = (
            it.message,
            it.took_along and f"{counted(it.took_along, 'object')} saved with it",
            it.by and f"by {it.by}",
            several_clusters and f"on {it.server}",
        )
        yield from wrapped("; ".join(fact for fact in facts if isinstance(fact, str) and fact), width, 2)
        yield f"  {printable(it.restore)}\n"
    yield f"{counted(len(history.items), 'deletion')}." if history.items else "No backup shows such a deletion."
