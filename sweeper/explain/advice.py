"""What happens next to an object, and the commands with which its owner can change that. The answer comes first."""

from collections.abc import Iterator
from datetime import timedelta

from sweeper.decide import guards
from sweeper.decide.expiry import Expiry
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import World
from sweeper.explain.deleted_by import Deleter, as_target, name_of
from sweeper.explain.rights import Rights
from sweeper.model import keys
from sweeper.model.objects import Object, field
from sweeper.model.report import Item
from sweeper.model.resources import ACCOUNTS
from sweeper.model.stamps import stamp
from sweeper.model.targets import command, extend_command
from sweeper.model.times import after, label_time, rfc3339
from sweeper.model.verdict import Extended, Finding, Verdict

_WAYS_TO_RELEASE = {
    **{reason: text for source in SWEEP.sources for reason, text in source.advice.items()},
    **{reason: text for guard in guards.ALL for reason, text in guard.advice.items()},
}


def is_unchecked(reason: str, world: World) -> bool:
    """Whether a hold may come from a failed read, and so say more about the user's rights than about the object."""
    return reason in ("KeepUnknown", "ReferencesUnknown") and bool(world.unchecked or world.holding_reads)


def advice(
    verdict: Verdict, item: Item | None, expiry: Expiry | None, hold: Finding | None, rights: Rights, world: World
) -> list[str]:
    """`hold` is what would hold the object if it were due now."""
    obj = verdict.obj
    if not item:
        return [] if _is_left_out(obj, world) or not rights.may_label(obj) else [_way_to_give_a_ttl(obj, world)]
    lines = _what_the_cron_job_does(obj, item, world) or list(_next_steps(verdict, item, expiry, world))
    ends_in_time = isinstance(hold, Extended) and item.expires_at and hold.until <= item.expires_at
    if hold and item.state in ("pending", "waiting") and not is_unchecked(hold.reason, world) and not ends_in_time:
        # A guard's objection is shown with the guards.
        cause = "" if any(guard.name == hold.reason for guard in guards.ALL) else f": {hold.message}"
        lines.append(f"As things are, it would be {hold.state} at its deadline ({hold.reason}){cause}.")
    may_be_deleted = item.state in ("pending", "waiting", "due") or is_unchecked(item.reason, world)
    return [*lines, *_ways_to_keep(obj, item, rights, world)] if may_be_deleted and not obj.terminating_since else lines


def way_to_postpone(deleter: Deleter, obj: Object, rights: Rights, world: World) -> str:
    """How to keep `obj` from going with its deleter."""
    if deleter.is_past_holding:
        return f"Its {deleter.role} is already being deleted, so it is too late to postpone that."
    if not rights.may_extend(deleter.obj, world.catalog):
        if not rights.may_extend(obj, world.catalog):
            return f"To postpone its {deleter.role}, ask someone who may patch {name_of(deleter.obj)}."
        extend = command("sweeper", "extend", as_target(obj), "1d", namespace=obj.namespace)
        return f"To postpone it, which also holds its {deleter.role}: {extend}"
    extend = command("sweeper", "extend", as_target(deleter.obj), "1d", namespace=deleter.obj.namespace)
    return f"To postpone its {deleter.role}: {extend}"


def _is_left_out(obj: Object, world: World) -> bool:
    return bool(world.settings.policy and world.settings.policy.leaves_out(obj))


def _what_the_cron_job_does(obj: Object, item: Item, world: World) -> list[str]:
    """Empty if the next steps are those of any pass."""
    policy, would_go = world.settings.policy, item.state in ("pending", "waiting", "due")
    if _is_left_out(obj, world):
        return ["That CronJob leaves it alone. One with no published policy, or another config, may delete it."]
    if policy and policy.idle and would_go:
        return [f"Nothing, while {policy} is {policy.idle}. Once that changes, it deletes what is due."]
    if world.settings.unknown_policy and item.state == "due":
        return ["Expect a CronJob's next pass to delete it, unless its policy protects it."]
    return []


def _next_steps(verdict: Verdict, item: Item, expiry: Expiry | None, world: World) -> Iterator[str]:
    obj = verdict.obj
    if item.state in ("pending", "due") and expiry and expiry.mark and keys.MARKED_AT in expiry.mark.annotations:
        is_next = expiry.mark.annotations[keys.MARKED_AT] == stamp(obj, min(world.today, world.now))
        marking = "The next run marks it" if is_next else "A run marks it once the rule matches"
        yield f"{marking}, and the first run after its deadline deletes it."
        return
    match item.state:
        case "pending" if item.reason == "Notice":
            if any(edit.warning and edit.warning.starts_notice for edit in verdict.edits):
                yield "The next run warns its owner, which starts the notice."
            yield "The first run after the notice has ended deletes it."
        case "pending" if item.reason == "Marked":
            yield "The CronJob deletes it at its deadline, if the rule still matches and no guard holds it."
        case "pending":
            pass
        case "due":
            yield _when_it_is_deleted(verdict, item, world)
        case "waiting":
            yield "It is deleted once its targets exist and every condition is true."
        case "held" if is_unchecked(item.reason, world):
            when = "" if item.expires_at and item.expires_at <= world.today else " at its deadline"
            yield f"You could not make every check, but the CronJob may be able to, and then delete it{when}."
        case "held" if item.source == "rule" and not item.expires_at and item.reason != "RuleError":
            yield "The rule gives it a deadline only once the cause above is gone."
        case "held" if isinstance(verdict.finding, Extended):
            yield f"It is held until {rfc3339(verdict.finding.until)}, when the extension above ends."
            yield "The first run after that deletes it, unless something else holds it then."
        case "held":
            yield _WAYS_TO_RELEASE.get(item.reason, "It is deleted once the cause above is gone.")
        case "invalid":
            yield "Nothing happens to it until that is fixed."
        case "failed":
            yield "Each pass reports it until that is fixed."
        case _:
            yield "It is gone once its finalizers come off."


def _when_it_is_deleted(verdict: Verdict, item: Item, world: World) -> str:
    if verdict.obj.terminating_since:
        return "The next run finishes its teardown."
    if item.due_at:
        return f"A run after {rfc3339(item.due_at)} deletes it."
    if item.expires_at and world.today < item.expires_at:
        return "The first run after its deadline deletes it."
    return "The next run deletes it."


def _ways_to_keep(obj: Object, item: Item, rights: Rights, world: World) -> Iterator[str]:
    if not rights.may_extend(obj, world.catalog):
        yield "To postpone or keep it, ask someone who may patch it."
        return
    yield f"To postpone: {extend_command(item)}"
    label = f"{keys.KEEP}=true"
    if rights.may_label(obj):
        yield f"To keep it: {command('kubectl', 'label', item.type_and_name, label, namespace=obj.namespace)}"
        if obj.is_namespace:
            yield "That label on anything in it keeps it too."
    elif rights.may_label(Object(world.catalog.named(ACCOUNTS), obj.name, "default")):  # Each Namespace has that one.
        inside = command("kubectl", "label", "serviceaccount/default", label, namespace=obj.name)
        yield f"To keep it, label anything in it: {inside}"


def _way_to_give_a_ttl(obj: Object, world: World) -> str:
    # The server never starts managedFields on an object that has none, so a duration would count from its creation.
    is_tracked = obj.body is None or field(obj.body, "metadata.managedFields")
    ttl = "7d" if is_tracked else label_time(after(world.now, timedelta(days=7)))
    label = command("kubectl", "label", f"{obj.resource.name}/{obj.name}", f"{keys.TTL}={ttl}", namespace=obj.namespace)
    return f"To give it a TTL that ends in a week: {label}"
