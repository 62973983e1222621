"""With `helmReleases`, the TTL label on a release's newest revision uninstalls it."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from sweeper.decide import releases
from sweeper.decide.claim import NO_ITEM, Claim
from sweeper.decide.sources import label
from sweeper.decide.world import World
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.plan import Finding, Removal
from sweeper.model.report import Item


def searches(world: World) -> Iterable[Query]:
    return ()  # The label's search finds the storage Secrets.


def claim(obj: Object, world: World) -> Claim | None:
    if not world.config.helm_releases or not (release := releases.release_of(obj)):
        return None
    if obj.labels.get("name") != release or not (labelled := label.claim(obj, world)):
        return None
    labelled = replace(labelled, source="helm", release=release, origin=f"{labelled.origin} on its newest revision")
    stored = world.ask(releases.revisions_query(world, obj.namespace))
    if isinstance(stored, Unknown):
        doubt = Finding("held", "HelmRecord", f"there may be a newer revision: {stored.message}")
        return replace(labelled, finding=doubt)
    others = [secret for secret in stored if secret.labels.get("name") == release and secret.key != obj.key]
    if releases.newest([*others, obj]) is not obj:
        return NO_ITEM
    return replace(labelled, remove=partial(_uninstall, release, [*others, obj]))


def _uninstall(release: str, revisions: Sequence[Object], obj: Object, item: Item, world: World) -> Removal:
    return releases.uninstall(release, revisions, item, world)
