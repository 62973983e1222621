"""The errors that the sweeper raises. The text of each is the sentence that the user sees."""

from collections.abc import Callable


class UsageError(Exception):
    """A flag, file or config is wrong, and the user must correct it."""


class ClusterError(Exception):
    """The cluster cannot be reached, or does not accept the login."""


class Stopped(Exception):
    """The timeout passed, or a signal arrived."""


class WriteFailed(Exception):
    """One write failed. The report shows that on the object, and the pass goes on."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class NotBegun(WriteFailed):
    """An uninstall failed before Helm had written anything, so the release is whole."""


class TimedOut(WriteFailed):
    """A write failed after a long wait, so similar writes would probably take as long to fail."""


bug_listeners: list[Callable[[Exception], None]] = []
"""Each is called with every error that `unforeseen` describes. This is how -v gets to log their tracebacks."""


def as_sentence(error: Exception) -> str:
    """Says why a pass ended early."""
    return str(error) if isinstance(error, Stopped | ClusterError) else unforeseen(error)


def unforeseen(error: Exception) -> str:
    """Describes a bug by its type and place. The error's own text is left out, because it could quote a Secret."""
    if isinstance(error, MemoryError):
        return "the sweeper ran out of memory: raise its limit, or give it less to read at once"
    for listener in bug_listeners:
        listener(error)
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" in {trace.tb_frame.f_globals['__name__']}, line {trace.tb_lineno}" if trace else ""
    return (
        f"the sweeper met something that it did not foresee ({type(error).__name__}{place}). "
        "That is a bug; -v logs its traceback"
    )


def lacking_extra(feature: str, extra: str) -> UsageError:
    """The error for a feature whose optional dependencies are not installed."""
    # No package is published, so `pip install sweeper[…]` would fetch someone else's.
    commands = f"pip install '.[{extra}]', or pipx install --force '.[s3,apprise,age]'"
    return UsageError(f"{feature} needs the extra `{extra}`: in the sweeper's checkout, run {commands}")
