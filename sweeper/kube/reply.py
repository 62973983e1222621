"""What the API server answered, and what that says about the request."""

from typing import NamedTuple

import msgspec

from sweeper.model.objects import Json, field, walk
from sweeper.model.text import clip

_TOO_LARGE = (b"request is too large", b"ResourceExhausted")


class Reply(NamedTuple):
    status: int
    """0 if no reply came, and then `data` says why."""
    data: bytes
    repeated: bool = False
    """Whether an earlier attempt at the same write may have taken effect."""
    retry_after: int = 0
    date: str | None = None
    timed_out: bool = False
    """Whether the request ran out of time, so that sending it again in this pass would probably take as long."""
    cut_off: bool = False
    """Whether the body was larger than the caller's `most_bytes`. If so, `data` is empty."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def in_doubt(self) -> bool:
        """Whether the request may have taken effect, although the reply is not a success."""
        return not self.ok and (self.repeated or (self.transient and self.status != 429))

    @property
    def transient(self) -> bool:
        """Whether the same request could succeed if it is sent again."""
        if self.refused_by_budget or (self.status == 500 and any(phrase in self.data for phrase in _TOO_LARGE)):
            return False
        return self.status in (0, 429) or self.status >= 500

    @property
    def refused_by_budget(self) -> bool:
        """Whether a PodDisruptionBudget refused an eviction. A Pod that two budgets select gets a 500 with no cause."""
        if self.status == 429:
            return "DisruptionBudget" in walk(self.body, "details.causes.reason")
        return self.status == 500 and b"more than one PodDisruptionBudget" in self.data

    @property
    def body(self) -> Json:
        """The decoded body. It is empty if the body is not JSON, as with some errors."""
        try:
            return msgspec.json.decode(self.data, type=Json)
        except (msgspec.DecodeError, UnicodeError):
            return {}

    @property
    def gone(self) -> bool:
        """Whether the object does not exist. A wrong resource, version or group gives 404 too, but names no object."""
        return self.status == 404 and bool(field(self.body, "details.name"))

    @property
    def message(self) -> str:
        text = " ".join(str(self.body.get("message") or self.data.decode(errors="replace")).split())
        return clip(f"{text} (HTTP {self.status})".lstrip() if self.status else text, 500)
