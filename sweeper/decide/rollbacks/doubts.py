"""Holds a Deployment if a rollback may have changed something that its deletion depends on, and no copy can tell."""

from collections.abc import Sequence

from sweeper.config.expression import text_of_expressions
from sweeper.config.selection import ALL_KINDS
from sweeper.decide import notices
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.rollbacks.copies import copies_of, hold_for_unread, is_reused, overwritten, postponing_keys
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.resources import DEPLOYMENTS
from sweeper.model.verdict import Finding

_NOT_THE_USERS = ("deployment.kubernetes.io/", keys.KEEP_UNTIL, *notices.KEYS)


def doubt_about_hold(obj: Object, when: str, world: World) -> Finding | None:
    """For a hold with this expression that does not match: whether that may be because of a rollback."""
    if "annotations" not in when:
        return None
    copies = copies_of(obj, world)
    return doubt_about_annotations(obj, copies.objects, when, world) or hold_for_unread(copies, world)


def doubt_about_propagation(obj: Object, world: World) -> Finding | None:
    """For a Deployment that is deleted by name without a deadline of its own: whether it was to orphan."""
    return doubt_about_annotations(obj, copies_of(obj, world).objects, keys.PROPAGATION, world)


def doubt_about_extension(obj: Object, world: World) -> Finding | None:
    """For a Deployment that is deleted with something else: whether the copy of a later extension is overwritten."""
    if keys.KEEP_UNTIL not in obj.annotations:
        return None
    copies = copies_of(obj, world)
    return hold_for_unread(copies, world) or _doubt_about_lost_copies(obj, copies.objects, [keys.KEEP_UNTIL], world)


def doubt_about_annotations(
    deployment: Object, replica_sets: Sequence[Object], looked_at: str, world: World
) -> Finding | None:
    """Holds a Deployment if an annotation whose key is in the text `looked_at` may be as a rollback has set it."""
    reused = list(filter(is_reused, replica_sets))
    keys_seen = {key for replica_set in replica_sets for key in replica_set.annotations} if reused else set()
    suspects = sorted(key for key in keys_seen if key in looked_at and not key.startswith(_NOT_THE_USERS))
    for key in suspects:
        value = deployment.annotations.get(key)
        had_another = any(other.annotations.get(key) != value for other in replica_sets)
        if had_another and any(other.annotations.get(key) == value for other in reused):
            return _doubt_about(key)
    return _doubt_about_lost_copies(deployment, replica_sets, suspects, world)


def doubt_about_postponements(deployment: Object, replica_sets: Sequence[Object], world: World) -> Finding | None:
    """Holds a Deployment if the copy of a later extension or renewal may have been overwritten."""
    return _doubt_about_lost_copies(deployment, replica_sets, postponing_keys(world), world)


def _doubt_about_lost_copies(
    deployment: Object, replica_sets: Sequence[Object], names: Sequence[str], world: World
) -> Finding | None:
    lost, failures = overwritten(deployment, replica_sets, names, world)
    unread = hold_for(world, Purpose.EXTENSION, failures, "a rollback may have changed its annotations")
    return _doubt_about(lost[0]) if lost else unread


def _doubt_about(key: str) -> Finding:
    advice = "give it a new value, or delete the Deployment by hand"
    return Finding("held", "KeepUnknown", f"a rollback may have changed its annotation {key}: {advice}")


def doubt_about_deadline(
    deployment: Object, replica_sets: Sequence[Object], world: World, *, under_a_rule: bool
) -> Finding | None:
    """For the annotations and the template on which it depends when and how the Deployment is deleted."""
    compat = () if keys.TTL in deployment.labels else world.config.compat
    ours = [keys.PROPAGATION, *(key for peer in compat for key in keys.COMPAT_TTLS[peer])]
    of_rules, of_their_starts = _text_of_rules(world) if under_a_rule else ("", "")
    if finding := doubt_about_annotations(deployment, replica_sets, "\n".join([*ours, of_rules]), world):
        return finding
    if finding := doubt_about_postponements(deployment, replica_sets, world):
        return finding
    unread = overwritten(deployment, replica_sets, [keys.MARKED_AT] * under_a_rule, world).failures
    if finding := hold_for(world, Purpose.EXTENSION, unread, "a rollback may have brought back its mark"):
        return finding
    is_rolled_back = any(is_reused(other) and other.revision == deployment.revision for other in replica_sets)
    if is_rolled_back and "template" in of_their_starts:
        return Finding("held", "KeepUnknown", "a rule counts from its template, which is rolled back: deploy it again")
    return None


@cached
def _text_of_rules(world: World) -> tuple[str, str]:
    """The text of all expressions in the rules for Deployments, and that of their `from` alone."""
    rules = [rule for rule in world.config.rules if rule.names(DEPLOYMENTS) or rule.names(ALL_KINDS)]
    return text_of_expressions(rules), text_of_expressions([rule.start for rule in rules])
