"""Helm releases, as their storage Secrets show them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from sweeper.decide import guards
from sweeper.decide.cascade.helm_record import Record, record_of, require_readable, running_test_of
from sweeper.decide.cascade.removals import initial_cascade
from sweeper.decide.cascade.uninstall import addresses_of, contents_of, deleted_by_uninstall
from sweeper.decide.failed_reads import ask_essential
from sweeper.decide.guards import holds, hooks
from sweeper.decide.guards.helm_objections import objections
from sweeper.decide.helm.leftovers import left_behind
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.helm import RECORD_PREFIX, RECORDS, records_of, revision_number
from sweeper.model.lookup import Query, Seen, Unknown
from sweeper.model.objects import Object, address
from sweeper.model.report import Item
from sweeper.model.resources import SECRETS
from sweeper.model.stamps import stamped_notice, stamped_time
from sweeper.model.text import some
from sweeper.model.verdict import Finding, Uninstall

_NAMES_SHOWN = 10

_LONGEST_TEST = timedelta(minutes=30)  # A test that was interrupted stays Running. Helm's own timeout is 5 minutes.


def release_of(obj: Object) -> str | None:
    """The release that this object stores a revision of."""
    name = obj.name.rpartition(".v")[0]
    return name.removeprefix(RECORD_PREFIX) if name.startswith(RECORD_PREFIX) and obj.resource.name == SECRETS else None


def revisions_query(world: World, namespace: str, release: str | None = None, user: str | None = None) -> Query:
    """The storage Secrets of one release, or of all in the namespace."""
    secrets = world.catalog.named(SECRETS)
    if release:
        return Query(secrets, namespace, selector=records_of(release), user=user, optional=True)
    return Query(secrets, namespace, selector=RECORDS)


def newest(revisions: Sequence[Object]) -> Object:
    return max(revisions, key=revision_number)


def installed_at(revisions: Sequence[Object], world: World, user: str | None) -> datetime:
    """When the release was installed: by the server's clock, or by Helm's note once revision 1 is pruned.

    A restore counts as a new install, although its records have the old note.
    """
    oldest = min(revisions, key=revision_number)
    is_dated = revision_number(oldest) == 1 or any(stamped_time(revision, keys.CREATED_AT) for revision in revisions)
    noted = None if is_dated else record_of(newest(revisions), world, user).first_deployed
    return min(filter(None, (oldest.created, noted)), default=world.now)


def is_in_progress(revision: Object, now: datetime) -> bool:
    """Whether Helm is installing, upgrading or rolling back to this revision. After a day, that counts as abandoned."""
    return revision.labels.get("status", "").startswith("pending") and now - (revision.created or now) < hooks.PATIENCE


def is_being_tested(obj: Object, world: World) -> bool:
    """False also if the object is no record, or if that cannot be told."""
    with suppress(Finding):
        started = running_test_of(obj, world) if release_of(obj) else None
        return bool(started and world.now - started < _LONGEST_TEST)
    return False


def uninstall(
    release: str, revisions: Sequence[Object], item: Item, world: World, evaluated_at: datetime | None = None
) -> Uninstall:
    """Plans the release's uninstall, or raises the Finding that holds it. `evaluated_at` is when its teardown began."""
    secret = newest(revisions)
    home, written = secret.namespace, secret.created or world.now
    user = world.config.tenants.user(home)
    if (status := secret.labels.get("status", "")).startswith("pending"):
        if is_in_progress(secret, world.now):
            raise Finding("held", "HelmBusy", f"the Helm release {release} is {status}, so it is left for a later pass")
        item = item.noting(f"it has been {status} for over a day, so that counts as abandoned")
    contents = contents_of(release, revisions, world, user)
    record = contents.record
    planned = Uninstall(
        secret,
        item,
        release,
        Seen.of(revisions_query(world, home, release, user), revisions),
        user,
        members=contents.members,
        left_behind=contents.kept,
        probably_left=contents.probably_left,
        timeout=world.config.helm_timeout.delta.total_seconds(),
    )
    # A release that stays anyway must not be reported as failed because of its hooks.
    if hold := guards.hold_on_named(initial_cascade(planned), world, guards.LASTING):
        is_in_teardown = item.source == "helm" and item.parent
        raise hold.prefixed(f"it would uninstall {item}:", [secret]) if is_in_teardown else hold
    if objection := next(objections(release, contents, world), None):
        raise objection
    require_readable((older for older in revisions if older is not secret), world, user)
    # What a hook did before the release was last written, or before it became due, is out of date.
    notice = stamped_notice(secret)
    times = (item.expires_at, notice and notice.ends, evaluated_at)
    since = max([written, *(time for time in times if time and time <= world.now)])
    remark = _why_hooks_are_done(release, record, since, user, world)
    item, skips_hooks = item.noting(remark) if remark else item, bool(remark)
    if staying := left_behind(release, contents, world, skips_hooks=skips_hooks):
        item = item.noting(f"it leaves behind {some(staying, _NAMES_SHOWN)}")
    named = addresses_of((*(record.members or ()), *record.hook_members), home, world)
    return replace(
        planned,
        item=item,
        absent=named.difference(map(address, contents.members)),
        hook_names=addresses_of(() if skips_hooks else record.hook_members, home, world),
        limits_hooks=world.config.tenants.limits_hooks,
        has_hooks=not skips_hooks and any(map(hooks.is_awaited, record.hooks)),
        skips_hooks=skips_hooks,
        stop_helm_first=not skips_hooks and hooks.is_harmed_by_a_timeout(record.hooks),
    )


def require_not_kept_since(planned: Uninstall, world: World, *, in_teardown: bool) -> None:
    """Raises a Finding if someone has kept or extended a part of the release while Helm waited for a delete hook.

    New referrers are ignored, because a hook's Job often mounts the release's Secrets. In a teardown, the config's
    `holds` are ignored too, as they are once any teardown has begun.
    """
    asked = tuple(
        guard for guard in guards.ALL if guard.stops_begun_teardown or (guard is holds.GUARD and not in_teardown)
    )
    if contents := deleted_by_uninstall(planned.release, planned.obj.namespace, world, planned.user):
        guards.cleared(replace(planned, obj=newest(contents.revisions), members=contents.members), world, asked)


def _why_hooks_are_done(release: str, record: Record, since: datetime, user: str | None, world: World) -> str | None:
    """A remark, if an earlier try got through the delete hooks. Raises a Finding if they must not be run now."""
    runs = hooks.live_runs(record.hooks, record.namespace, user, world)
    hooks.require_none_running(runs, release, world.now)
    runs = hooks.without_outdated(runs, world.now)
    if hooks.have_succeeded(record.hooks, runs, since):
        return "its delete hooks have succeeded, and are not run again"
    if failed := hooks.failed_after_deletion(runs):
        return f"its post-delete hook {failed.name} has failed, and is not run again"
    hooks.require_time_to_repeat(runs, release, since, world.config.helm_timeout.delta)
    return None


def other_revisions(obj: Object, world: World) -> list[Object]:
    """The other records of the same release. There are none if they cannot be listed, or the object is no record."""
    if not (release := release_of(obj)) or isinstance(stored := revisions_in(world, obj.namespace), Unknown):
        return []
    return [other for other in stored.get(release, ()) if other.key != obj.key]


@cached
def revisions_in(world: World, namespace: str) -> dict[str, list[Object]] | Unknown:
    """The namespace's storage Secrets, by release."""
    if isinstance(stored := ask_essential(world, revisions_query(world, namespace)), Unknown):
        return stored
    by_release = defaultdict(list)
    for secret in stored:
        by_release[secret.labels.get("name", "")].append(secret)
    return by_release
