"""Notes on a release's newest record which TTLs the release has had, before Helm prunes them or a person relabels it.

The objects that still have such a TTL must go on waiting for the release: see `guards.release_ttl`.
"""

from collections.abc import Iterator, Sequence

from sweeper.decide.helm.history import revisions_beside
from sweeper.decide.helm.releases import release_of
from sweeper.decide.parts import Editor
from sweeper.decide.world import World, gather
from sweeper.model import keys, record_labels
from sweeper.model.helm import is_at_rest
from sweeper.model.lookup import Query
from sweeper.model.objects import Object
from sweeper.model.resources import SECRETS
from sweeper.model.selector import Requirement, Selector
from sweeper.model.verdict import Edit, Verdict


def searches(world: World) -> list[Query]:
    """The newest records that lack the note and have no TTL, so that the search for the TTL label misses them."""
    selectors = (Selector([Requirement(key)]) for key in (keys.TTL, keys.FORMER_TTL))
    lists = [query for each in selectors for query in world.candidate_queries(world.catalog.named(SECRETS), each)]
    found = world.read_all(lists).objects
    earlier = [obj for obj in found if release_of(obj) and obj.labels.get("status") != "deployed"]
    one_of_each = {(obj.namespace, release_of(obj)): obj for obj in earlier}.values()
    return [
        Query.for_object(revisions[-1])
        for revisions in gather(lambda record: revisions_beside(record, world), one_of_each)
        if keys.TTL not in revisions[-1].labels and _missing_note(revisions)
    ]


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    record = verdict.obj
    if verdict.removal or not (release_of(record) and is_at_rest(record)):
        return
    if (revisions := revisions_beside(record, world))[-1] is record and (note := _missing_note(revisions)):
        message = f"{keys.FORMER_TTL}={note}, so that its objects with such a TTL stay with it"
        yield Edit("label", message, {keys.FORMER_TTL: note}, calls_off=True)


def _missing_note(revisions: Sequence[Object]) -> str | None:
    ttls = [ttl for revision in revisions for ttl in record_labels.ttls_of(revision.labels)]
    note = record_labels.as_former_ttls(ttls)
    return note if note and note != revisions[-1].labels.get(keys.FORMER_TTL) else None


EDITOR = Editor(edits=edits, searches=searches)
