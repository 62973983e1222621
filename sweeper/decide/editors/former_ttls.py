"""Notes on a release's newest record which TTLs the release has had, before Helm prunes them or a person relabels it.

The objects that still have such a TTL must go on waiting for the release: see `guards.release_ttl`.
"""

from collections.abc import Iterator, Sequence

from sweeper.decide.helm.history import revisions_beside
from sweeper.decide.helm.releases import release_of
from sweeper.decide.parts import Editor
from sweeper.decide.sources import label
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys, record_labels
from sweeper.model.helm import release_named_by
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS
from sweeper.model.selector import Requirement, Selector
from sweeper.model.verdict import Edit, Verdict


def searches(world: World) -> list[Query]:
    """The newest records that lack the note and have no TTL, so that the search for the TTL label misses them."""
    lists = world.candidate_queries(world.catalog.named(SECRETS), Selector([Requirement(keys.TTL)]))
    found = world.read_all(lists).objects
    earlier = [obj for obj in found if release_of(obj) and obj.labels.get("status") != "deployed"]
    one_of_each = {(obj.namespace, release_of(obj)): obj for obj in earlier}.values()
    return [
        Query.for_object(revisions[-1])
        for revisions in gather(lambda record: revisions_beside(record, world), one_of_each)
        if keys.TTL not in revisions[-1].labels and _missing_note(revisions, world)
    ]


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    record = verdict.obj
    if not release_of(record) or record.labels.get("status") not in ("deployed", "failed"):
        return  # An operation that is under way ends by writing the labels with which it began.
    if verdict.removal or record.terminating_since:
        return
    if (revisions := revisions_beside(record, world))[-1] is record and (note := _missing_note(revisions, world)):
        message = f"{keys.FORMER_TTL}={note}, so that its objects with such a TTL stay with it"
        yield Edit("label", message, {keys.FORMER_TTL: note}, calls_off=True)


def _missing_note(revisions: Sequence[Object], world: World) -> str | None:
    newest = revisions[-1]
    present, noted = newest.labels.get(keys.TTL), newest.labels.get(keys.FORMER_TTL, "")
    ttls = [ttl for revision in revisions for ttl in record_labels.ttls_of(revision.labels)]
    # Most charts put no TTL on their objects, and their releases need no write.
    if (
        present
        and present not in noted.split("_")
        and (newest.namespace, release_of(newest), present) not in _ttls_of_members(world)
    ):
        ttls = [ttl for ttl in ttls if ttl != present]
    note = record_labels.as_former_ttls(ttls)
    return note if note and note != noted else None


@cached
def _ttls_of_members(world: World) -> set[tuple[str, str | None, str | None]]:
    """The namespace and name of a release with each TTL that its objects have, by the pass's search for the label."""
    found = (obj for obj in world.read_all(list(label.searches(world))).objects if isinstance(obj, Object))
    return {(*release, obj.labels.get(keys.TTL)) for obj in found if (release := release_named_by(obj))}


EDITOR = Editor(edits=edits, searches=searches)
