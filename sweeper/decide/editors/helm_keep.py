"""Puts `sweeper/keep` on a Helm release that needs it after a rollback, before Helm prunes the evidence.

The label also holds the release's Namespace and its teardown, so this does not depend on `helmReleases`.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sweeper.decide.parts import Editor
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.helm import RECORD_PREFIX, RECORDS, is_at_rest, revision_number
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS
from sweeper.model.selector import Requirement, Selector
from sweeper.model.verdict import Edit, Finding, Verdict

_EARLIER = RECORDS & Selector([Requirement("status", "NotIn", ("deployed",))])


class _Unkept(NamedTuple):
    """A release's newest record, and the edit that keeps it."""

    record: Object
    edit: Edit


def searches(world: World) -> list[Query]:
    """The newest records that need the label. Without a TTL, no other search finds them."""
    return [Query.for_object(unkept.record) for unkept in _unkept(world).values()]


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    record = verdict.obj
    if world.config.helm_releases or not record.name.startswith(RECORD_PREFIX):
        return  # With `helmReleases`, the editor `helm_history` writes it with its other repairs.
    if is_at_rest(record) and not record.is_kept and (unkept := _unkept(world).get(record.key)):
        yield unkept.edit


@cached
def _unkept(world: World) -> dict[str, _Unkept]:
    """The releases that need the keep label, by the key of their newest record."""
    earlier = world.read_all(world.candidate_queries(world.catalog.named(SECRETS), _suspects(world))).objects
    if not earlier:
        return {}
    from sweeper.decide.helm import history, releases  # Most passes start faster without them.

    def if_unkept(one: Object) -> _Unkept | None:
        revisions = sorted([one, *releases.other_revisions(one, world)], key=revision_number)
        with suppress(Finding):  # An old revision holds the release meanwhile.
            labels = history.keep_label(revisions, world)
            if value := labels.get(keys.KEEP):
                return _Unkept(revisions[-1], Edit("label", history.why_kept(value), labels, calls_off=True))
        return None

    one_of_each = {(record.namespace, record.labels.get("name")): record for record in earlier}.values()
    return {unkept.record.key: unkept for unkept in gather(if_unkept, one_of_each) if unkept}


def _suspects(world: World) -> Selector:
    """Selects the older revisions that may have a label that a rollback dropped. Rules list their own releases."""
    if world.config.holds:
        from sweeper.decide.helm.policy_labels import holds_read_labels

        if holds_read_labels(world):
            return _EARLIER
    return _EARLIER & Selector([Requirement(keys.KEEP)])


EDITOR = Editor(edits=edits, searches=searches)
