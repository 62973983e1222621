"""With `helmReleases`, the TTL label on a release's newest revision uninstalls it."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from sweeper.decide.expiry import NO_ITEM, Expiry
from sweeper.decide.guards import helm_objections
from sweeper.decide.helm import history, releases
from sweeper.decide.helm.releases import revisions_in
from sweeper.decide.parts import Source
from sweeper.decide.sources import label
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Unknown
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.verdict import Finding, Removal


def expiry(obj: Object, world: World) -> Expiry | None:
    if not world.config.helm_releases or not (release := releases.release_of(obj)):
        return None
    if obj.labels.get("name") != release or not (labelled := label.expiry(obj, world)):
        return None
    return for_release(replace(labelled, source="helm"), release, obj, world)


def for_release(given: Expiry, release: str, obj: Object, world: World) -> Expiry:
    """Turns the expiry of a revision's Secret into the release's. Only the newest revision's expiry counts."""
    given = replace(given, release=release, origin=f"{given.origin} on its newest revision")
    stored = revisions_in(world, obj.namespace)
    if isinstance(stored, Unknown):
        doubt = Finding("held", "HelmRecord", f"there may be a newer revision: {stored.message}")
        return replace(given, finding=doubt)
    others = [secret for secret in stored.get(release, ()) if secret.key != obj.key]
    if releases.newest([*others, obj]) is not obj:
        return NO_ITEM
    if (repair := history.repair_of(obj, world)) and repair.doubt:
        return replace(given, finding=repair.doubt)
    return replace(given, remove=partial(_uninstall, release, [*others, obj]))


def _uninstall(release: str, revisions: Sequence[Object], obj: Object, item: Item, world: World) -> Removal:
    if item.source == "helm":
        history.require_known_ttl(revisions, world)
    if world.settings.unknown_policy:
        item = item.noting("a CronJob uninstalls it only if its config has helmReleases: true")
    return releases.uninstall(release, revisions, item, world)


def near_miss(obj: Object, world: World) -> str | None:
    if not releases.release_of(obj) or keys.TTL not in obj.labels:
        return None
    if keys.TTL not in history.present(obj, world).labels:
        return f"a rollback brought back its label {keys.TTL}, which does not count: the release had no TTL before"
    return "a newer revision of this Helm release decides for it"


# This source needs no search of its own, since the search for the TTL label also finds Helm's Secrets.
SOURCE = Source(
    expiry=expiry,
    marks=(keys.TTL, keys.EXTENDED),
    advice={
        "HelmBusy": "It goes once Helm's operation or the delete hook ends, unless that renews it.",
        helm_objections.REASON: "It is uninstalled once the cause above is gone.",
    },
    near_miss=near_miss,
)
