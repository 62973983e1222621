"""The log on stderr, as text or as one JSON object a line."""

import logging
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import msgspec

from sweeper.cli.flags import Flags
from sweeper.model import errors
from sweeper.model.text import clip, printable, printable_json, without_ci_commands

log = logging.getLogger("sweeper")

_LONGEST = 4000  # characters
# For each level: how many lines may stand above a table on the same terminal, and the line that replaces the rest.
_LIMITS = {
    logging.DEBUG: (0, "To see each request, send the log elsewhere, as with 2>sweeper.log."),
    logging.INFO: (20, "… and more, which the table lists."),
}


class _Handler(logging.Handler):
    """Writes a record as one line. A record may carry `fields` for the JSON log, and the `traceback` of a bug."""

    def __init__(self) -> None:
        super().__init__()
        self.as_json = False
        self.table_follows = False
        self._lines_above_the_table: Counter[int] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if self.table_follows and record.levelno in _LIMITS:
            limit, replacement = _LIMITS[record.levelno]
            earlier = self._lines_above_the_table[record.levelno]
            self._lines_above_the_table[record.levelno] += 1
            if earlier > limit:
                return
            if earlier == limit:
                message = replacement
        level, message = record.levelname.lower(), printable(clip(message, _LONGEST))
        trace: list[str] = getattr(record, "traceback", [])
        if self.as_json:
            fields = msgspec.to_builtins(getattr(record, "fields", {})) | ({"traceback": trace} if trace else {})
            head = {"time": datetime.fromtimestamp(record.created, UTC), "level": level}
            text = printable_json(msgspec.json.encode(head | fields | {"message": message}).decode())
        else:
            text = "\n".join([f"{level}: {message}" if record.levelno >= logging.WARNING else message, *trace])
        with suppress(OSError):  # A closed log must not turn a deletion that happened into a failure.
            # sys.stderr is looked up each time, because the progress bar replaces it to print above itself.
            sys.stderr.write(without_ci_commands(text) + "\n")


_handler = _Handler()
logging.getLogger().addHandler(logging.NullHandler())  # Libraries' own lines can quote a webhook's URL.
logging.captureWarnings(True)
# No line names its file, thread or process, and finding those out is most of a line's cost.
logging._srcfile, logging.logThreads, logging.logProcesses, logging.logMultiprocessing = None, False, False, False
log.addHandler(_handler)


def configure(flags: Flags) -> None:
    _handler.as_json = flags.log_format == "json"
    log.setLevel(logging.DEBUG if flags.verbose else logging.INFO)
    logged: set[tuple[str, ...]] = set()

    def log_traceback(error: Exception) -> None:
        if (lines := tuple(_traceback_of(error))) not in logged:  # One bug can strike thousands of objects.
            logged.add(lines)
            log.error("a bug in the sweeper raised %s", type(error).__name__, extra={"traceback": lines})

    errors.bug_listeners[:] = [log_traceback] if flags.verbose else []


def _traceback_of(error: BaseException) -> Iterator[str]:
    """Python's traceback, with the error's causes, but without any error's text: that could quote a Secret."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for link in reversed(chain):
        yield "Traceback (most recent call last):"
        yield from map(printable, "".join(traceback.format_tb(link.__traceback__)).splitlines())
        yield f"{type(link).__name__} (its text is left out, because it could quote a Secret)"


@contextmanager
def leaving_room_for_a_table(flags: Flags) -> Iterator[None]:
    """Limits routine lines while a table is to follow on the same terminal. A log in a file or a Pod stays whole."""
    shares_terminal = sys.stdout.isatty() and sys.stderr.isatty()
    _handler.table_follows = flags.output == "table" and not _handler.as_json and shares_terminal
    try:
        yield
    finally:
        _handler.table_follows = False
