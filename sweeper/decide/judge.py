"""The verdict on one object. Only `Planner.verdicts` calls this, since some verdicts depend on one another."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from sweeper.decide import extension, guards
from sweeper.decide.deletion import deletion, propagation_policy
from sweeper.decide.details import with_details
from sweeper.decide.expiry import NO_ITEM, Expiry, postponed, require_well_placed
from sweeper.decide.parts import Pipeline
from sweeper.decide.terminating import terminating
from sweeper.decide.world import Missing, World
from sweeper.model.errors import unforeseen
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object
from sweeper.model.report import Item, identity
from sweeper.model.text import clip
from sweeper.model.verdict import Finding, Verdict

_LONGEST_TTL = 100  # characters; no longer one is valid, and a manifest can repeat a huge one many times


class Candidates(NamedTuple):
    objects: list[Object]
    nothing_listable: bool


class Round(NamedTuple):
    verdicts: list[Verdict]
    undecided: list[Object]
    needs: set[Query[Any]]


def candidates(pipeline: Pipeline, world: World) -> Candidates:
    answers = world.ask_all(dict.fromkeys(query for part in pipeline.parts for query in part.searches(world)))
    readable = [answer for answer in answers if not isinstance(answer, Unknown)]
    found: dict[str, Object] = {}
    for answer in readable:
        # A list that also serves another purpose reduces what is no candidate to something other than an Object.
        for obj in (it for it in answer if isinstance(it, Object)):
            if obj.key not in found or obj.body is not None or (obj.head and found[obj.key].body is None):
                found[obj.key] = obj
    return Candidates(list(found.values()), bool(answers) and not readable)


def decide(objects: Iterable[Object], pipeline: Pipeline, world: World) -> Round:
    """Verdicts for the objects that can have one now, and the lookups that the others need."""
    result = Round([], [], set())
    needs: set[frozenset[Query[Any]]] = set()  # Many objects lack the very same lookups.
    for obj in objects:
        world.read_at = math.inf
        try:
            result.verdicts.append(judge(obj, pipeline, world))
        except Missing as missing:
            result.undecided.append(obj)
            needs.add(missing.queries)
        except Exception as error:  # One object that no one foresaw must not stop the pass.
            item = Item(
                *identity(obj), "label", None, None, "failed", "InternalError", unforeseen(error), file=obj.file
            )
            result.verdicts.append(Verdict(obj, item))
    result.needs.update(*needs)
    return result


def judge(obj: Object, pipeline: Pipeline, world: World) -> Verdict:
    in_scope = world.scope.covers(obj)
    expiry = expiry_of(obj, pipeline, world) if in_scope else None
    verdict = _verdict(obj, expiry, world) if expiry else Verdict(obj)
    editors = (*pipeline.editors, *pipeline.reaching_editors) if in_scope else pipeline.reaching_editors
    edits = tuple([edit for editor in editors for edit in editor.edits(verdict, world)])
    # The lookups for the details come after `read_at` is taken, since no write rests on them.
    decided = Verdict(obj, verdict.item, verdict.finding, verdict.removal, edits, world.read_at, world.now)
    return with_details(decided, expiry, world)


def expiry_of(obj: Object, pipeline: Pipeline, world: World) -> Expiry | None:
    """The first source with something to say wins."""
    for source in pipeline.sources:
        if expiry := source.expiry(obj, world):
            return None if expiry is NO_ITEM else expiry
    return None


def _verdict(obj: Object, expiry: Expiry, world: World) -> Verdict:
    deadline, finding = expiry.deadline, expiry.finding
    try:
        deadline = postponed(obj, world, deadline)
        propagation_policy(obj)
        if deadline:
            require_well_placed(obj)
        deadline = extension.if_near(obj, world, deadline)
    except Finding as doubt:
        deadline, finding = deadline if doubt.state == "held" else None, finding or doubt
    ttl = expiry.ttl and clip(expiry.ttl, _LONGEST_TTL)
    remark = "" if deadline else "it never expires"
    item = Item(
        *identity(obj), expiry.source, ttl, deadline, "pending", "NotExpired", remark,
        expiry.parent, expiry.release, obj.file,
    )  # fmt: skip
    try:
        if obj.terminating_since:
            if not expiry.finish:
                raise terminating(obj, world)
            removal = expiry.finish(obj, item, world)
        elif finding:
            raise finding
        # The server's time is rounded down to the second, so at the deadline it is in truth past it.
        elif deadline is None or world.now < deadline:
            return Verdict(obj, item)
        else:
            due = item.with_state("due", "TTLExpired", "")
            removal = guards.cleared(expiry.remove(obj, due, world) if expiry.remove else deletion(obj, due), world)
    except Finding as not_due:
        return Verdict(obj, not_due.on(item), not_due.with_traceback(None))
    return Verdict(obj, removal.item, removal=removal)
