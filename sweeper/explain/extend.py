"""Moves one object's deadline later, or takes that back."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sweeper.decide.cascade.lineage import going_with
from sweeper.decide.expiry import labelled_time
from sweeper.decide.extension import config_map_of
from sweeper.decide.helm.releases import is_being_tested, is_in_progress
from sweeper.decide.world import World
from sweeper.explain import copies
from sweeper.explain.new_deadline import extended_deadline, latest_extension
from sweeper.explain.replacers import replacers_of
from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Reader
from sweeper.model.objects import Json, Object
from sweeper.model.times import label_time, rfc3339
from sweeper.model.verdict import Finding
from sweeper.plan.planner import Planner
from sweeper.writes.endings import TRIES, Changed, Deferred
from sweeper.writes.gate import Gate

_NewDeadline = Callable[[Object, World], datetime]


class Extension(NamedTuple):
    until: datetime
    written_on: Object
    """The object itself, or the ConfigMap that extends a Namespace."""


class Extender:
    def __init__(self, reader: Reader, planner: Planner, gate: Gate) -> None:
        self._reader, self._planner, self._gate = reader, planner, gate

    def extend(self, obj: Object, by: timedelta) -> Extension:
        """Raises WriteFailed. A Namespace that the user may not read (it has no UID) or patch gets a ConfigMap."""
        try:
            if obj.uid:
                return Extension(self._extend(obj, lambda fresh, world: extended_deadline(fresh, by, world)), obj)
        except WriteFailed as error:
            if not (obj.is_namespace and error.reason == "Forbidden"):
                raise
        config_map = config_map_of(obj, self._reader.catalog)
        try:
            return Extension(self._annotate_inside(obj, config_map, by), config_map)
        except WriteFailed as error:
            problem = f"you may not patch it, and writing {config_map} instead failed too: {error}"
            raise WriteFailed(error.reason, problem) from None

    def extend_replacers(self, obj: Object, until: datetime) -> list[Object]:
        """Extend the deployers that would replace the object, and its extension with it. Raises WriteFailed."""
        try:
            found = self._planner.settle(partial(replacers_of, obj))
        except Finding as unread:
            raise WriteFailed(unread.reason, unread.message) from None
        if found.failures and not found.objects:
            raise WriteFailed("Unreadable", min(failure.cause.message for failure in found.failures))

        def no_earlier(replacer: Object, world: World) -> datetime:
            return max(until, latest_extension(replacer, world) or until)

        for replacer in found.objects:
            self._extend(replacer, no_earlier)
        return list(found.objects)

    def undo(self, obj: Object) -> list[Object]:
        """Remove the extension with all its copies, and return the objects that had one. Raises WriteFailed."""

        def extended() -> list[Object]:
            # The object itself is first, since a Deployment's controller would copy its annotation again.
            itself = copies.read(Query.for_object(obj), self._reader) if obj.uid else []
            return list(filter(_is_extended, [*itself, *copies.copies_of(obj, self._reader)]))

        removal = {"annotations": {keys.KEEP_UNTIL: None}, "labels": {keys.EXTENDED: None}}
        return self._patch_all(extended, removal)

    def _extend(self, obj: Object, new_deadline: _NewDeadline) -> datetime:
        self._require_helm_to_be_idle(obj)
        until = self._annotate(obj, new_deadline)
        self._label_other_revisions(obj, until)
        self._require_helm_to_be_idle(obj)
        self._require_to_stay(obj)
        return until

    def _require_helm_to_be_idle(self, obj: Object) -> None:
        """When Helm ends an operation, it writes the records with the labels that they had when it began."""
        revisions, now = copies.revisions_of(obj, self._reader), self._reader.now()
        states = [revision.labels["status"] for revision in revisions if is_in_progress(revision, now)]
        is_tested = self._planner.settle(partial(is_being_tested, obj))
        if states or is_tested:
            state = states[0] if states else "being tested"
            problem = f"the release is {state}, and Helm would overwrite an extension: try again when it has ended"
            raise WriteFailed("HelmBusy", problem)

    def _require_to_stay(self, obj: Object) -> None:
        """Checked after the write, so that the extension is there if someone stops that deletion by other means."""
        # A kept volume outlasts the Namespace of its claim.
        if not obj.has_reclaim_label and (above := self._planner.settle(partial(going_with, obj))):
            raise WriteFailed("Terminating", f"it goes with {above}, which is already being deleted")

    def _label_other_revisions(self, obj: Object, until: datetime) -> None:
        """`helm rollback` copies the labels of an old revision, and may then prune the one that was extended."""

        def unlabelled() -> list[Object]:
            revisions = copies.other_revisions(obj, self._reader)
            return [revision for revision in revisions if not _is_labelled_until(revision, until)]

        try:
            self._patch_all(unlabelled, {"labels": {keys.EXTENDED: label_time(until)}})
        except WriteFailed as error:
            problem = f"only its newest revision is kept until {rfc3339(until)}, which a rollback may undo: {error}"
            raise WriteFailed(error.reason, problem) from None

    def _patch_all(self, find: Callable[[], list[Object]], metadata: Json) -> list[Object]:
        """Patch what `find` returns, until it returns nothing. Returns those objects."""
        patched: dict[str, Object] = {}
        for _ in range(TRIES):
            if not (found := find()):
                return list(patched.values())
            for obj in found:
                patched[obj.key] = obj
                self._patch(obj, metadata)
        raise _keeps_changing()

    def _annotate(self, obj: Object, new_deadline: _NewDeadline) -> datetime:
        for _ in range(TRIES):
            if obj.terminating_since:
                raise WriteFailed("Terminating", "it is already being deleted, which cannot be undone")
            if self._write(obj, until := self._planner.settle(partial(new_deadline, obj))):
                return until
            if not (fresh := self._read(obj)):
                raise WriteFailed("Gone", "it was deleted just now")
            if _shows(obj := fresh, until):
                return until
        raise _keeps_changing()

    def _annotate_inside(self, namespace: Object, named: Object, by: timedelta) -> datetime:
        until = None
        for _ in range(TRIES):
            config_map = self._read(named)
            if config_map and until and _shows(config_map, until):
                return until
            self._planner.forget([Query.for_object(named)], None)  # Someone else may have extended it meanwhile.
            until = self._planner.settle(partial(extended_deadline, namespace, by))
            if self._write(config_map or named, until):
                return until
        raise _keeps_changing()

    def _read(self, obj: Object) -> Object | None:
        found = copies.read(Query.for_object(obj, full=obj.body is not None), self._reader)
        return found[0] if found else None

    def _write(self, obj: Object, until: datetime) -> bool:
        """Patches the object, or creates it if it has no UID. Returns False after a conflict or a lost reply."""
        # The guards find an extended dependent by the label, which also outlasts `rollout undo` and `helm test`.
        metadata = {"annotations": {keys.KEEP_UNTIL: rfc3339(until)}, "labels": {keys.EXTENDED: label_time(until)}}
        if obj.uid:
            return self._patch(obj, metadata)
        kind = {"apiVersion": obj.resource.api_version, "kind": obj.resource.kind}
        reply = self._gate.create(obj.resource, obj.namespace, kind | {"metadata": {"name": obj.name} | metadata})
        if not reply.ok and reply.status != 409:
            raise WriteFailed("CreateFailed", reply.message)
        return reply.ok

    def _patch(self, obj: Object, metadata: Json) -> bool:
        """Returns False after a conflict or a lost reply."""
        try:
            self._gate.patch(obj, {"metadata": metadata})
        except Changed:
            return False
        except Deferred as error:
            raise WriteFailed("PatchFailed", str(error.unfinished or error)) from None
        return True


def _is_extended(obj: Object) -> bool:
    return keys.KEEP_UNTIL in obj.annotations or keys.EXTENDED in obj.labels


def _is_labelled_until(obj: Object, until: datetime) -> bool:
    """Whether its label says that time or a later one, which must not be shortened."""
    with suppress(Finding):
        return (time := labelled_time(obj, keys.EXTENDED)) is not None and time >= until
    return False


def _shows(obj: Object, until: datetime) -> bool:
    return obj.annotations.get(keys.KEEP_UNTIL) == rfc3339(until)


def _keeps_changing() -> WriteFailed:
    return WriteFailed("Conflict", "it keeps changing: try again")
