"""The log on stderr, as text or as one JSON object a line."""

import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from sweeper.cli.flags import Flags
from sweeper.model.text import clip, printable, printable_json, without_ci_commands

log = logging.getLogger("sweeper")

_LONGEST = 4000  # characters


class _Handler(logging.Handler):
    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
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
logging.getLogger().addHandler(logging.NullHandler())  # Libraries' own lines can quote a webhook's URL.
logging.captureWarnings(True)
log.addHandler(_handler)


def configure(flags: Flags) -> None:
    _handler.as_json = flags.log_format == "json"
    log.setLevel(logging.DEBUG if flags.verbose else logging.INFO)
