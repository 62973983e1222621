"""Commands, flags, prompts and exit codes. Until a command runs, this imports little more than click."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

from sweeper.cli import streams
from sweeper.cli.arguments import as_kubectl_reads
from sweeper.cli.commands import sweeper
from sweeper.model.errors import ClusterError, Stopped, UsageError, WriteFailed, unforeseen

_EXIT_CODES = {UsageError: 2, ClusterError: 1, Stopped: 1, WriteFailed: 4}


def main() -> None:
    # A pass keeps most of what it allocates until it exits. At the default rate, collecting takes a fifth of start-up.
    gc.set_threshold(200_000, 20, 100)
    try:
        streams.prepare()
        sweeper(as_kubectl_reads(sys.argv[1:], sweeper))
    except SystemExit as ending:
        _exit(ending.code if isinstance(ending.code, int) else int(bool(ending.code)))
    except Exception as error:
        code = next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), None)
        _log_error(str(error) if code else unforeseen(error))
        _exit(code or 1)


def _exit(code: int) -> NoReturn:
    """Python's own exit would first free every object and module, which takes a tenth of a short pass."""
    if problem := streams.lost_output():
        _log_error(problem)
        code = code if code in (2, 3) else 1
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)


def _log_error(message: str) -> None:
    from sweeper.cli.logs import log

    log.error(message)
