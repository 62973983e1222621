"""Puts `sweeper/keep` on a Helm release that needs it after a rollback, before Helm prunes the evidence.

The label also holds the release's Namespace and its teardown, so this does not depend on `helmReleases`.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sweeper.decide.parts import Editor
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.helm import RECORD_PREFIX, RECORDS, revision_number
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS
from sweeper.model.selector import Requirement, Selector
from sweeper.model.verdict import Edit, Finding, Verdict

_EARLIER = RECORDS & Selector([Requirement("status", "NotIn", ("deployed",))])


def searches(world: World) -> list[Query]:
    """The newest records that need the label. Without a TTL, no other search finds them."""
    return [Query.for_object(newest) for newest, _ in _dropped(world).values()]


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    record = verdict.obj
    if world.config.helm_releases or not record.name.startswith(RECORD_PREFIX):
        return  # With `helmReleases`, the editor `helm_history` writes it with its other repairs.
    if record.labels.get("status") not in ("deployed", "failed") or record.is_kept or record.terminating_since:
        return
    if dropped := _dropped(world).get(record.key):
        from sweeper.decide.helm.history import why_kept

        _, labels = dropped
        yield Edit("label", why_kept(labels[keys.KEEP] or ""), labels, calls_off=True)


@cached
def _dropped(world: World) -> dict[str, tuple[Object, dict[str, str | None]]]:
    """By key, each newest record that lacks the label, with the labels that it must get."""
    if not (earlier := world.read_all(world.candidate_queries(world.catalog.named(SECRETS), _suspects(world))).objects):
        return {}
    from sweeper.decide.helm import history, releases  # Most passes start faster without them.

    def missing_label(revisions: Sequence[Object]) -> history.Labels:
        with suppress(Finding):  # An old revision holds the release meanwhile.
            return history.keep_label(revisions, world)
        return {}

    one_of_each = {(record.namespace, record.labels.get("name")): record for record in earlier}.values()
    histories = gather(
        lambda one: sorted([one, *releases.other_revisions(one, world)], key=revision_number), one_of_each
    )
    labels = zip(histories, gather(missing_label, histories), strict=True)
    return {revisions[-1].key: (revisions[-1], value) for revisions, value in labels if value}


def _suspects(world: World) -> Selector:
    """The earlier revisions that may have had what a rollback has taken. A rule finds its own releases."""
    if world.config.holds:
        from sweeper.decide.helm.policy_labels import holds_read_labels

        if holds_read_labels(world):
            return _EARLIER
    return _EARLIER & Selector([Requirement(keys.KEEP)])


EDITOR = Editor(edits=edits, searches=searches)
