"""Moves one object's deadline later."""

from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sweeper.decide.expiry import extended_label
from sweeper.decide.extension import config_map_of
from sweeper.explain.new_deadline import extended_deadline
from sweeper.model import keys
from sweeper.model.errors import WriteFailed
from sweeper.model.lookup import Query, Reader, Unknown
from sweeper.model.objects import Object
from sweeper.model.times import rfc3339
from sweeper.plan.planner import Planner
from sweeper.writes.endings import TRIES, Changed, Deferred
from sweeper.writes.gate import Gate


class Extension(NamedTuple):
    until: datetime
    written_on: Object
    """The object itself, or the ConfigMap that extends a Namespace."""


class Extender:
    def __init__(self, by: timedelta, reader: Reader, planner: Planner, gate: Gate) -> None:
        self._by, self._reader, self._planner, self._gate = by, reader, planner, gate

    def extend(self, obj: Object) -> Extension:
        """Raises WriteFailed. A Namespace that the user may not read (it has no UID) or patch gets a ConfigMap."""
        try:
            if obj.uid:
                return Extension(self._annotate(obj), obj)
        except WriteFailed as error:
            if not (obj.is_namespace and error.reason == "Forbidden"):
                raise
        config_map = config_map_of(obj, self._reader.catalog)
        try:
            return Extension(self._annotate_inside(obj, config_map), config_map)
        except WriteFailed as error:
            problem = f"you may not patch it, and writing {config_map} instead failed too: {error}"
            raise WriteFailed(error.reason, problem) from None

    def _annotate(self, obj: Object) -> datetime:
        for _ in range(TRIES):
            if obj.terminating_since:
                raise WriteFailed("Terminating", "it is already being deleted, which cannot be undone")
            if self._write(obj, until := self._new_deadline(obj)):
                return until
            if not (fresh := self._read(obj)):
                raise WriteFailed("Gone", "it was deleted just now")
            if _shows(obj := fresh, until):
                return until
        raise _keeps_changing()

    def _annotate_inside(self, namespace: Object, named: Object) -> datetime:
        until = None
        for _ in range(TRIES):
            config_map = self._read(named)
            if config_map and until and _shows(config_map, until):
                return until
            self._planner.forget([Query.for_object(named)], None)  # Someone else may have extended it meanwhile.
            if self._write(config_map or named, until := self._new_deadline(namespace)):
                return until
        raise _keeps_changing()

    def _new_deadline(self, obj: Object) -> datetime:
        return self._planner.settle(partial(extended_deadline, obj, self._by))

    def _read(self, obj: Object) -> Object | None:
        found = self._reader.read_one(Query.for_object(obj, full=obj.body is not None))
        if isinstance(found, Unknown):
            raise WriteFailed(found.reason, found.message)
        return found[0] if found else None

    def _write(self, obj: Object, until: datetime) -> bool:
        """Patches the object, or creates it if it has no UID. Returns False after a conflict or a lost reply."""
        metadata = {"annotations": {keys.KEEP_UNTIL: rfc3339(until)}}
        if label := extended_label(obj, until):
            metadata["labels"] = {keys.EXTENDED: label}
        try:
            if obj.uid:
                self._gate.patch(obj, {"metadata": metadata})
                return True
            kind = {"apiVersion": obj.resource.api_version, "kind": obj.resource.kind}
            reply = self._gate.create(obj.resource, obj.namespace, kind | {"metadata": {"name": obj.name} | metadata})
        except Changed:
            return False
        except Deferred as error:
            raise WriteFailed("PatchFailed", str(error.unfinished or error)) from None
        if not reply.ok and reply.status != 409:
            raise WriteFailed("CreateFailed", reply.message)
        return reply.ok


def _shows(obj: Object, until: datetime) -> bool:
    return obj.annotations.get(keys.KEEP_UNTIL) == rfc3339(until)


def _keeps_changing() -> WriteFailed:
    return WriteFailed("Conflict", "it keeps changing: try again")
