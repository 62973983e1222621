"""Weighs references and hints together, for `unused`, `scan` and `explain`. A doubt never counts as "unused"."""

from collections.abc import Iterator

from sweeper.config.expression import ExpressionError, RefusedLookup
from sweeper.decide.cascade.lineage import lineage_of, release_and_namespace_of
from sweeper.decide.failed_reads import Purpose, hold_for
from sweeper.decide.usage import contents, hints
from sweeper.decide.usage.hints import Evidence, FailedLookups
from sweeper.decide.usage.references import Doubt, first_blocking, search_for, usage_of
from sweeper.decide.usage.referrer_kinds import Question
from sweeper.decide.usage.use import INFERABLE_KINDS
from sweeper.decide.world import World, gather
from sweeper.model.lineage import Fate, Lineage, by_key
from sweeper.model.objects import Object
from sweeper.model.text import some

# `builtinReferences: false` does not apply, since it would make everything look unused. Inferred references are left
# to the search for mentions, which finds them all, so that custom kinds are read only for what is otherwise unused.
_KNOWN_REFERENCES = Question(frozenset(["config", "built-in"]))
_MAY_BE_USED = "it may be in use"

_Clue = Evidence | FailedLookups | Doubt


def why_in_use(obj: Object, world: World) -> str | None:
    """What shows that the object is in use, if anything does. Raises ExpressionError if a failed read leaves doubt."""
    found = _first_evidence(obj, world)
    return found.text if found and not _is_freed_in_a_forecast(obj, world) else None


def lineages_of_users(obj: Object, world: World) -> list[Lineage]:
    """For a forecast: the objects that keep it from being unused. Empty if deleting others would not be enough."""
    users: dict[str, Object] = {}
    for clue in _clues(obj, world, with_references=False):
        if isinstance(clue, Evidence):
            if not clue.by:
                return []
            users[clue.by.key] = clue.by
        elif clue.failures and _objection(clue, world):
            return []
    referrers, doubts = search_for(obj, _KNOWN_REFERENCES, world)
    if any(doubt.failures and _objection(doubt, world) for doubt in doubts):
        return []
    users |= {referrer.obj.key: referrer.obj for referrer in referrers}
    return gather(lambda user: lineage_of(user, world, release_and_namespace_of), users.values())


def _is_freed_in_a_forecast(obj: Object, world: World) -> bool:
    if not (world.assumed.awaited and world.today < world.now and (users := lineages_of_users(obj, world))):
        return False
    return all(user.fate(by_key(world.assumed.awaited)) is Fate.GOES for user in users)


def sole_reader_of(obj: Object, world: World) -> Evidence | None:
    """The reader in the object's namespace, if nothing else shows that it is in use. Raises as `why_in_use` does."""
    found = _first_evidence(obj, world)
    return found if found and found.is_reader else None


def hints_for(obj: Object, world: World) -> list[str]:
    """Every hint that can be read, as a sentence. An object that refers to this one is not also listed as a hint."""
    if not (obj.is_namespace or obj.resource.name in INFERABLE_KINDS.values() or _is_declared_target(obj, world)):
        return []
    referrers = {referrer.obj.key for referrer in usage_of(obj, world).referrers}
    found = (clue for clue in _clues(obj, world, with_references=False) if isinstance(clue, Evidence))
    return list(
        dict.fromkeys(hint.text for hint in found if hint.is_reader or not (hint.by and hint.by.key in referrers))
    )


def _first_evidence(obj: Object, world: World) -> Evidence | None:
    for clue in _until_evidence(obj, world):
        if isinstance(clue, Evidence):
            return clue
        if message := _objection(clue, world):
            is_refused = all(failure.is_refusal for failure in clue.failures)
            raise RefusedLookup(message) if is_refused else ExpressionError(message)
    return None


def _objection(clue: FailedLookups | Doubt, world: World) -> str | None:
    """Why these failed reads keep an object from counting as unused, if they do."""
    if isinstance(clue, FailedLookups):
        hold = hold_for(world, clue.purpose, clue.failures, _MAY_BE_USED)
        return hold.message if hold else None
    # The guard can do without some kinds of referrer, because a TTL asks for the delete. A rule has only the evidence.
    if clue.purpose is Purpose.REFERRERS:
        # The stock admin and edit roles may not list PodTemplates, and nothing runs from one.
        failures = frozenset(failure for failure in clue.failures if failure.resource.name != "podtemplates")
        if message := _objection(FailedLookups(Purpose.EVIDENCE, failures), world):
            return message
    cause = first_blocking([clue], world)
    return f"{_MAY_BE_USED}: {cause}" if cause else None


def _clues(obj: Object, world: World, *, with_references: bool = True) -> Iterator[_Clue]:
    """All evidence and failed reads, the cheapest first. Nothing is looked up before the caller asks for it."""
    for search in hints.CHEAP_SEARCHES:
        yield from search(obj, world)
    if with_references:
        referrers, doubts = search_for(obj, _KNOWN_REFERENCES, world)
        if referrers:
            yield Evidence(f"it is used by {some(sorted(map(str, referrers)))}")
        yield from doubts
    if obj.is_namespace:
        yield from hints.owners(obj, world)
        yield from _in_namespace(obj.name, world)
    # Namespaces have common words for names, such as "test", so a mention counts only where the config asks for it.
    if not obj.is_namespace or _is_declared_target(obj, world):
        for search in hints.SEARCHES:
            yield from search(obj, world)


def _in_namespace(namespace: str, world: World) -> Iterator[_Clue]:
    yield from hints.as_clues(contents.occupants_of(namespace, world), Purpose.EVIDENCE, "it contains")
    inside, failures = contents.config_maps_and_secrets_in(namespace, world)
    yield FailedLookups(Purpose.EVIDENCE, failures)
    for obj, clues in zip(inside, gather(lambda obj: _until_evidence(obj, world), inside), strict=True):
        yield from (
            Evidence(f"it contains {obj}: {clue.text}") if isinstance(clue, Evidence) else clue for clue in clues
        )


def _until_evidence(obj: Object, world: World) -> list[_Clue]:
    """The first evidence that the object is in use, or else all the reads that failed."""
    failed: list[_Clue] = []
    for clue in _clues(obj, world):
        if isinstance(clue, Evidence):
            return [clue]
        if clue.failures:
            failed.append(clue)
    return failed


def _is_declared_target(obj: Object, world: World) -> bool:
    return any(reference.target == obj.resource for reference in world.config.references)
