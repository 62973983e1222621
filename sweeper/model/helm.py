"""What deciding about an uninstall and running it have to agree on."""

import msgspec


class Uninstalled(msgspec.Struct, frozen=True):
    """Helm has removed the release."""

    remark: str = ""
    """What it says that it skipped."""


def hook_wait(timeout: float) -> float:
    """How many of an uninstall's seconds Helm may spend waiting for hooks. It needs the rest to start and to report."""
    return timeout - min(5, timeout / 3)
