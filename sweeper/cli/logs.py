"""The log on stderr, as text or as one JSON object a line."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import msgspec

from sweeper.cli.flags import Flags
from sweeper.model.text import clip, printable, printable_json, without_ci_commands

log = logging.getLogger("sweeper")

_LONGEST = 4000  # characters
# For each level, how many lines may stand above a table, and what is said in place of the rest.
_RATIONS = {
    logging.DEBUG: (0, "To see each request, send the log elsewhere, as with 2>sweeper.log."),
    logging.INFO: (20, "… and more, which the table lists."),
}


class _Handler(logging.Handler):
    as_json = False
    rationed: Counter[int] | None = None
    """While a table is to follow on the same screen: how many lines have come at each level."""

    def emit(self, record: logging.LogRecord) -> None:
        if self.rationed is not None and record.levelno in _RATIONS:
            ration, instead = _RATIONS[record.levelno]
            self.rationed[record.levelno] += 1
            if self.rationed[record.levelno] > ration + 1:
                return
            if self.rationed[record.levelno] > ration:
                record.msg, record.args = instead, None
        level, message = record.levelname.lower(), printable(clip(record.getMessage(), _LONGEST))
        if self.as_json:
            fields = msgspec.to_builtins(getattr(record, "fields", {}))
            head = {"time": datetime.fromtimestamp(record.created, UTC), "level": level}
            line = printable_json(msgspec.json.encode(head | fields | {"message": message}).decode())
        else:
            line = f"{level}: {message}" if record.levelno >= logging.WARNING else message
        with suppress(OSError):  # A closed log must not turn a deletion that happened into a failure.
            # Looked up each time: the progress bar swaps it to print above itself.
            sys.stderr.write(without_ci_commands(line) + "\n")


_handler = _Handler()
_lines_above_the_table: Counter[int] = Counter()
logging.getLogger().addHandler(logging.NullHandler())  # Libraries' own lines can quote a webhook's URL.
logging.captureWarnings(True)
# No line names its file, thread or process, and finding those out is most of a line's cost.
logging._srcfile, logging.logThreads, logging.logProcesses, logging.logMultiprocessing = None, False, False, False
log.addHandler(_handler)


def configure(flags: Flags) -> None:
    _handler.as_json = flags.log_format == "json"
    log.setLevel(logging.DEBUG if flags.verbose else logging.INFO)


@contextmanager
def leaving_room_for_a_table(flags: Flags) -> Iterator[None]:
    """Keeps routine lines from drowning a table on the same terminal. Any other log stays whole."""
    if flags.output == "table" and not _handler.as_json and sys.stdout.isatty() and sys.stderr.isatty():
        _handler.rationed = _lines_above_the_table
    try:
        yield
    finally:
        _handler.rationed = None
