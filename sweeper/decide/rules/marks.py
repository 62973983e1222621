"""A rule's mark: the deadline that a pass writes on an object that the rule matches.

The label `sweeper/expires` is the deadline. The annotation `sweeper/rule` names the rule, and `sweeper/marked-at` says
when the mark was written, so that a longer `ttl` can be applied to it later.
"""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from sweeper.config.rules import Rule
from sweeper.config.selection import HELM
from sweeper.decide import guards
from sweeper.decide.cascade.owners import live_owner
from sweeper.decide.cascade.tree import Role
from sweeper.decide.guards import deployed, inherited, protected
from sweeper.decide.ownership import is_in_kept_namespace
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.helm import is_uninstalling
from sweeper.model.objects import Object
from sweeper.model.resources import CRDS, NAMESPACES
from sweeper.model.stamps import is_from_a_namesake, stamp, stamped_time
from sweeper.model.text import quoted
from sweeper.model.times import label_time, parse_label_time
from sweeper.model.verdict import Edit, Finding

KEYS = (keys.EXPIRES, keys.RULE, keys.MARKED_AT)

_parse_label = lru_cache(maxsize=1024)(parse_label_time)  # All that one pass marked has the same label.


class Mark(NamedTuple):
    rule: str
    deadline: datetime | Finding
    """A Finding if the label is unreadable."""
    written_at: datetime | None = None
    """None for a mark that version 0.1.0 or 0.2.0 wrote."""


def marked_by(obj: Object) -> str | None:
    """The rule that the object's mark names. That takes the label too, since Kubernetes copies annotations alone."""
    return obj.annotations.get(keys.RULE) if keys.EXPIRES in obj.labels else None


def mark_on(obj: Object) -> Mark | None:
    """The mark that counts. One that names another object, or is older than this one, is a copy and does not."""
    if not (rule := marked_by(obj)):
        return None
    written_at = stamped_time(obj, keys.MARKED_AT)
    if keys.MARKED_AT in obj.annotations and not written_at:
        return None
    try:
        deadline = _parse_label(obj.labels[keys.EXPIRES])
    except ValueError as error:
        problem = f"the label {keys.EXPIRES} is {quoted(obj.labels[keys.EXPIRES])}: {error}, or remove the label"
        return Mark(rule, Finding("invalid", "InvalidTTL", problem))
    return None if is_from_a_namesake(obj, keys.MARKED_AT, written_at or deadline) else Mark(rule, deadline, written_at)


def of_unfinished_uninstall(rule: Rule, obj: Object, world: World) -> Mark | None:
    """Helm drops a mark's annotations when an uninstall begins. The release must not wait another `ttl` for that."""
    if is_uninstalling(obj) and rule.names(HELM) and obj.created:
        with suppress(ValueError):
            if obj.created <= (deadline := _parse_label(obj.labels.get(keys.EXPIRES, ""))) <= world.today:
                return Mark(rule.name, deadline)
    return None


def lasting_hold(rule: Rule, obj: Object, mark: Mark | None, world: World) -> Finding | None:
    """Why the rule could never delete the object. With the rule's `mark`, the costly checks are left out.

    Searching a Namespace or CRD for kept objects takes many requests, and finding its owners and deployers takes some.
    So that is done before a mark is written and when the expired object is held, but not in the passes between.
    """
    role: Role = "release" if rule.names(HELM) else "expired"
    if (
        obj.is_kept
        or is_in_kept_namespace(obj, world)
        or protected.protects_namespace(world, obj.home)
        or protected.protects_resource(world, obj.resource)
        or (not mark and obj.resource.name in (NAMESPACES, CRDS))
    ):
        hold = guards.hold_on(obj, world, guards.LASTING, role)
    elif marked_by(obj) and not mark_on(obj) and is_copied_from_controller(obj, world):
        hold = Finding("held", inherited.NAME, "its mark is a copy of its controller's, and it goes with that")
    elif mark and mark.written_at:
        hold = None
    else:
        hold = inherited.hold(obj, world) or guards.hold_on(obj, world, (deployed.LASTING,), role)
    return hold if hold and hold.reason != "KeepUnknown" else None  # A failed read must not restart the clock.


def is_copied_from_controller(obj: Object, world: World) -> bool:
    """Whether the object has its controller's mark. An operator that copied it would write it back at once."""
    if stamped_time(obj, keys.MARKED_AT):
        return False
    controller = obj.controller and live_owner(obj.controller, obj.namespace, world)
    return isinstance(controller, Object) and controller.labels.get(keys.EXPIRES) == obj.labels.get(keys.EXPIRES)


def marking(obj: Object, rule: Rule, deadline: datetime, now: datetime) -> Edit:
    return _marking(rule.name, deadline, stamp(obj, now))


@lru_cache(maxsize=256)  # A new rule gives thousands of objects the same mark, and they can share one Edit.
def _marking(rule: str, deadline: datetime, marked_at: str) -> Edit:
    label = label_time(deadline)
    annotations: dict[str, str | None] = {keys.RULE: rule, keys.MARKED_AT: marked_at}
    return Edit("label", f"{keys.EXPIRES}={label}, by the rule {rule}", {keys.EXPIRES: label}, annotations)


def postponing(rule: Rule, deadline: datetime) -> Edit:
    label = label_time(deadline)
    message = f"{keys.EXPIRES}={label}, since the rule {rule.name} now has the ttl {rule.ttl.text}"
    return Edit("label", message, {keys.EXPIRES: label}, calls_off=True)


def unmarking(obj: Object, why: str) -> Edit:
    annotations = dict.fromkeys(key for key in (keys.RULE, keys.MARKED_AT) if key in obj.annotations)
    return Edit("label", f"{keys.EXPIRES} removed: {why}", {keys.EXPIRES: None}, annotations, calls_off=True)
