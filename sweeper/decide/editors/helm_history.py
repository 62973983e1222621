"""Writes into a release's labels what Helm would otherwise lose: see `decide.helm.history`."""

from collections.abc import Iterator

from sweeper.decide.helm import history
from sweeper.decide.helm.releases import release_of
from sweeper.decide.parts import Editor
from sweeper.decide.rules import listing
from sweeper.decide.world import World
from sweeper.model import keys, record_labels
from sweeper.model.objects import Object
from sweeper.model.verdict import Edit, Verdict

_POSTPONEMENTS = (keys.TTL, keys.KEEP, keys.EXTENDED, keys.RENEWED, keys.ROLLED_BACK)


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    record = verdict.obj
    if not (world.config.helm_releases and release_of(record)) or verdict.removal or record.terminating_since:
        return
    revisions = history.revisions_beside(record, world)
    if revisions[-1].labels.get("status", "").startswith("pending"):
        return  # An operation that is under way ends by writing the labels with which it began.
    if repair := history.repair_of(record, world):
        yield from _repairing({} if repair.doubt else repair.labels, verdict)
    elif history.last_with_copies(revisions) is record and not _is_a_candidate(revisions[-1], world):
        # No pass looks at the newest revision now. If it gets a deadline later, the old mark must not count for it.
        labels = record_labels.as_labels(dict.fromkeys(record_labels.own_copies(record), ""), record)
        yield Edit("label", "its mark and notice ended: the release has no deadline", {**labels}, calls_off=True)


def _repairing(labels: history.Labels, verdict: Verdict) -> Iterator[Edit]:
    if any(keys.RULE in edit.annotations for edit in verdict.edits):  # A new mark replaces the old one.
        labels = {key: value for key, value in labels.items() if key in _POSTPONEMENTS}
    elif verdict.edits:
        labels = {key: value for key, value in labels.items() if key != keys.EXPIRES}
    if not labels:
        return
    shown = [f"{key}={labels[key]}" if labels[key] else f"{key} removed" for key in _POSTPONEMENTS if key in labels]
    if labels.keys() <= {keys.KEEP, keys.ROLLED_BACK} and (value := labels.get(keys.KEEP)):
        message = history.why_kept(value)
    elif keys.TTL in labels:
        message = f"{', '.join(shown)}: a rollback does not bring back an earlier TTL"
    elif shown:
        message = f"{', '.join(shown)}, so that it outlasts Helm's upgrades, rollbacks and tests"
    else:
        message = "copies of its mark and notice updated, since Helm drops a record's annotations"
    yield Edit("label", message, labels, calls_off=True)


def _is_a_candidate(record: Object, world: World) -> bool:
    """Whether this pass decides about the record. If a list failed, it may."""
    if keys.TTL in record.labels:
        return True
    kind, namespace = record.resource, record.namespace
    lists = [listing.matches_in(rule, kind, namespace, world) for rule in listing.rules_on(kind, world)]
    found = world.read_all([*lists, listing.marked_in(kind, namespace, world)] if lists else [])
    return bool(found.failures) or any(obj.key == record.key for obj in found.objects)


EDITOR = Editor(edits=edits, marks=record_labels.KEYS)
