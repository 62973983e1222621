"""Commands, flags, prompts and exit codes. Until a command runs, this imports little more than click."""

import gc
import io
import sys

from sweeper.cli.arguments import as_kubectl_reads
from sweeper.cli.commands import sweeper
from sweeper.model.errors import ClusterError, Stopped, UsageError, WriteFailed, unforeseen

_EXIT_CODES = {UsageError: 2, ClusterError: 1, Stopped: 1, WriteFailed: 4}


def main() -> None:
    # A pass keeps most of what it allocates until it exits. At the default rate, collecting takes a fifth of start-up.
    gc.set_threshold(200_000, 20, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sweeper(as_kubectl_reads(sys.argv[1:], sweeper))
    except Exception as error:
        from sweeper.cli.logs import log

        log.error(str(error) if type(error) in _EXIT_CODES else unforeseen(error))
        sys.exit(_EXIT_CODES.get(type(error), 1))
    finally:
        gc.freeze()  # spares Python a last collection at exit
