"""Our errors. The text of each is the one sentence that the user sees."""


class UsageError(Exception):
    """A flag, file or config that the user must mend."""


class ClusterError(Exception):
    """The cluster cannot be reached, or does not accept the login."""


class Stopped(Exception):
    """The timeout passed, or a signal arrived."""


class WriteFailed(Exception):
    """One write failed. It is reported on its object, and the pass goes on."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class TimedOut(WriteFailed):
    """A write failed after a long wait, so others like it would too."""


def as_sentence(error: Exception) -> str:
    """Why a pass ended early."""
    return str(error) if isinstance(error, Stopped | ClusterError) else unforeseen(error)


def unforeseen(error: Exception) -> str:
    """Says where a bug is, but not the error's text, which could quote a Secret."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" in {trace.tb_frame.f_globals['__name__']}, line {trace.tb_lineno}" if trace else ""
    return f"the sweeper met something that it did not foresee ({type(error).__name__}{place}): please report it"


def lacking_extra(feature: str, extra: str) -> UsageError:
    """No package is published, so `pip install sweeper[…]` would fetch someone else's."""
    commands = f"pip install '.[{extra}]', or pipx install --force '.[s3,apprise]'"
    return UsageError(f"{feature} needs the extra `{extra}`: in the sweeper's checkout, run {commands}")
