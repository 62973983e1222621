"""Records each delivery of a warning on its object, so that no receiver gets the warning twice."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from threading import Lock

from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Answer, Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.stamps import Notice, stamp_notice, stamped_notice
from sweeper.model.times import rfc3339
from sweeper.model.verdict import Edit, Verdict
from sweeper.writes.endings import TRIES, Changed, Deferred, Gone
from sweeper.writes.gate import Gate
from sweeper.writes.outcomes import Outcomes, change

log = logging.getLogger(__name__)


class OwedWarning:
    """One object's warning. The receivers' threads share it."""

    def __init__(
        self,
        verdict: Verdict,
        edit: Edit,
        audience: frozenset[str],
        gate: Gate,
        outcomes: Outcomes,
        now: Callable[[], datetime],
        read: Callable[[Query], Answer[Object]],
    ) -> None:
        """`audience` names the receivers that want the warning. `now` gives the cluster's time."""
        assert edit.warning
        self.obj, self.warning = verdict.obj, edit.warning
        self._verdict, self._edit, self._audience, self._gate, self._outcomes = verdict, edit, audience, gate, outcomes
        self._now, self._read, self._told = now, read, edit.warning.told
        self._latest = verdict.obj
        """The newest version of the object that is known here."""
        self._started: datetime | None = None
        self._lock, self._is_recording = Lock(), False

    @property
    def lacking(self) -> frozenset[str]:
        """The receivers that lacked the warning when this pass began."""
        return self._audience - self.warning.told

    def delivered_to(self, receiver: str) -> None:
        with self._lock:
            self._told |= {receiver}
        self.record()

    def failed(self, problem: str) -> None:
        self._outcomes.add_edit(self.obj, self._edit, "failed", problem)

    def record(self) -> None:
        """Writes who has been told onto the object. One thread writes for all, so that none undoes another's write."""
        with self._lock:
            if self._is_recording:
                return
            self._is_recording, self._started = True, self._started or self._now()
        while self._is_recording:
            self._write(told := self._told)
            with self._lock:
                if told == self._told:
                    self._is_recording = False
                    return

    def _write(self, told: frozenset[str]) -> None:
        complete = told >= self._audience
        annotations = self._edit.annotations | {keys.WARNED_TO: None}
        if not complete:
            annotations[keys.WARNED] = None  # An earlier record must not pass for this one's completion.
            annotations[keys.WARNED_TO] = " ".join([rfc3339(self.warning.deadline), *sorted(told)])
        try:
            with self._outcomes.awaiting(change(self.obj, self._edit, "planned")):
                if self.warning.starts_notice and self._started:
                    self._write_notice(self.warning.notice_from(self._started), annotations)
                else:
                    self._gate.record_warning(self._verdict, self._edit, annotations)
                if complete and not self._gate.dry_run:
                    self._outcomes.add_edit(self.obj, self._edit, "applied")
                    log.info(
                        "changed %s: annotate %s", self.obj, self._edit.message, extra={"fields": {"uid": self.obj.uid}}
                    )
        except Changed:
            self._outcomes.add_edit(self.obj, self._edit, "planned", "the object is gone")
        except (WriteFailed, Deferred) as error:
            self.failed(f"it could not be recorded, so it may be sent again: {error}")

    def _write_notice(self, notice: Notice, annotations: dict[str, str | None]) -> None:
        """Records the warning with its notice, and keeps any later date that another pass has recorded meanwhile.

        The patch has a resourceVersion as its precondition, so the other pass's write shows as a conflict.
        """

        def write(version: str | None) -> None:
            stamped = annotations | {keys.WARNED_AT: stamp_notice(self.obj, self._no_shorter_than_latest(notice))}
            self._latest = self._gate.record_warning(self._verdict, self._edit, stamped, version)

        for _ in range(TRIES):
            with suppress(Changed):
                return write(self._latest.resource_version)
            if isinstance(found := self._read(Query.for_object(self.obj)), Unknown):
                break
            if not found or found[0].uid != self.obj.uid:
                raise Gone
            self._latest = found[0]
        return write(None)  # Without a record, each pass would warn again about an object that keeps changing.

    def _no_shorter_than_latest(self, notice: Notice) -> Notice:
        """The notice, extended to the end of one that was recorded after this pass read the object."""
        newer = stamped_notice(self._latest)
        if not newer or newer == stamped_notice(self.obj):
            return notice
        return notice._replace(ends=max(notice.ends, newer.ends))
