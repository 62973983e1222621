"""What a failed read means for the guards, the rules and backups. docs/guards.md has the same table.

A read that fails is never taken for an empty list. The code that made the read names its row of the table, and
`blocking_failures` says whether the delete must wait.
"""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from typing import Generic, Literal, NamedTuple

from sweeper.config.protect import Protect
from sweeper.decide.world import World, cached
from sweeper.model.lookup import Query, T, Unknown
from sweeper.model.report import Unchecked
from sweeper.model.resources import Resource
from sweeper.model.text import some
from sweeper.model.verdict import Finding

Outcome = Literal["hold", "unchecked", "ignore"]
"""`hold`: the object is not deleted. `unchecked`: the delete goes ahead, and the report lists the kind that could not
be read. `ignore`: the delete goes ahead as if the read had found nothing."""

_AT_STAKE = {
    "backup": "a backup may lack such objects",
    "budgets": "a Pod is deleted even if a PodDisruptionBudget would keep it",
    "dependents": "a delete may take such objects along unseen",
    "extension": "a Namespace may be deleted although its ConfigMap sweeper-extension extends it",
    "hints": "an object that only such objects name counts as unused",
    "owners": "a TTL that was copied from such an object is not recognised",
    "references": "what such objects use may be deleted",
}
"""For each `check` in the report's `unchecked`, what can go wrong because the check was not made."""


class Read(Enum):
    """The table. Each row is one purpose for which the sweeper reads, with these columns:

    1. what is read
    2. the outcome if the server answers 403
    3. the outcome of any other failure
    4. the outcome that replaces `hold` for a kind in `protect.ignoreUnreadable`
    5. the reason that a held object gets
    6. the `check` under which the report lists an unchecked kind

    `protect.along: strict` turns each `unchecked` into `hold`, except for a kind in `protect.ignoreUnreadable`.
    """

    # fmt: off
    CONTENTS = (
        "the contents of an expired Namespace or CRD",
        "hold", "hold", "ignore", "KeepUnknown")
    NAMESPACE = (
        "an object's Namespace, for its keep label",
        "hold", "hold", "ignore", "KeepUnknown")
    # Someone with only a Role usually may not read their own Namespace, and must still be able to sweep it.
    OWN_NAMESPACE = (
        "a Namespace that `-n` names, for its keep label",
        "ignore", "hold", "ignore", "KeepUnknown")
    EXTENSION = (
        "the ConfigMap that may extend a Namespace",
        "unchecked", "hold", "unchecked", "KeepUnknown", "extension")
    # A narrow role cannot list every kind, and one broken CRD must not stop all sweeping.
    CASCADE = (
        "a kind that may have objects in the cascade",
        "unchecked", "unchecked", "unchecked", "KeepUnknown", "dependents")
    HELD_KIND = (
        "such a kind, if an entry of `holds` names it",
        "hold", "hold", "ignore", "RuleError")
    CONTROLLER = (
        "an object's controller, to recognise a copied TTL",
        "unchecked", "hold", "ignore", "KeepUnknown", "owners")
    DISRUPTION_BUDGETS = (
        "the PodDisruptionBudgets, for an expired Pod",
        "unchecked", "hold", "ignore", "DisruptionBudget", "budgets")
    REMOVAL_RECORD = (
        "a release's records, or the recorded targets of a teardown",
        "hold", "hold", "hold", "KeepUnknown")
    RELEASE_MEMBER = (
        "an object of a release's manifest",
        "hold", "hold", "ignore", "KeepUnknown")
    ADOPTING_RELEASE = (
        "the records of another release that such an object names",
        "hold", "hold", "ignore", "ReferencesUnknown")
    HOOK_OBJECT = (
        "an object of a release's delete hook",
        "unchecked", "hold", "ignore", "KeepUnknown", "dependents")
    # Helm runs hooks with the same rights, so it reports a refusal itself.
    HOOK_RUN = (
        "the Job or Pod of a delete hook, to see if it is running",
        "ignore", "hold", "hold", "HelmBusy")
    ESSENTIAL_REFERRERS = (
        "the workloads, Ingresses and accounts that could use an expired object, and each `from` in `references`",
        "hold", "hold", "hold", "ReferencesUnknown")
    # Nothing runs from a PodTemplate, and the stock admin and edit roles may not list them.
    POD_TEMPLATES = (
        "PodTemplates",
        "unchecked", "hold", "ignore", "ReferencesUnknown", "references")
    OTHER_REFERRERS = (
        "any other known referrer, and any known referrer of an object in the cascade",
        "unchecked", "hold", "hold", "ReferencesUnknown", "references")
    # No backup has a claim's data, so a claim gets more care than other kinds.
    INFERRED_FOR_CLAIM = (
        "a custom kind, to infer its references to a claim that would be deleted",
        "unchecked", "hold", "ignore", "ReferencesUnknown", "references")
    INFERRED = (
        "a custom kind, to infer its references to anything else",
        "unchecked", "unchecked", "unchecked", "ReferencesUnknown", "references")
    RULE_EVIDENCE = (
        'a kind that `unused`, `scan` or `related: "*"` needs',
        "hold", "hold", "ignore", "RuleError")
    OWNER_FOR_UNUSED = (
        "an object's owner, or a token's account, for `unused`",
        "hold", "hold", "hold", "RuleError")
    OPTIONAL_HINTS = (
        "RBAC, Ingresses, and the workloads and custom resources of other namespaces, for the hints of `unused`",
        "unchecked", "hold", "ignore", "RuleError", "hints")
    BACKUP_CONTENTS = (
        "for a backup: a target, a release's object, or the contents of a Namespace or CRD",
        "hold", "hold", "unchecked", "BackupFailed", "backup")
    BACKUP_DEPENDENT = (
        "for a backup: a dependent that was found",
        "unchecked", "hold", "unchecked", "BackupFailed", "backup")
    BACKUP_SEARCH = (
        "for a backup: a kind that may have dependents",
        "unchecked", "unchecked", "unchecked", "BackupFailed", "backup")
    # fmt: on

    def __init__(
        self, what: str, forbidden: Outcome, failed: Outcome, excused: Outcome, reason: str, check: str = ""
    ) -> None:
        self.what, self.reason, self.check = what, reason, check
        self.forbidden, self.failed, self.excused = forbidden, failed, excused


class Failure(NamedTuple):
    """A kind that could not be read."""

    resource: Resource
    cause: Unknown


class Found(NamedTuple, Generic[T]):
    """What several lookups found, and those among them that failed."""

    objects: list[T]
    failures: frozenset[Failure]


def read_all(world: World, queries: Collection[Query[T]]) -> Found[T]:
    objects: list[T] = []
    failures = []
    for query, answer in zip(queries, world.ask_all(queries), strict=True):
        if isinstance(answer, Unknown):
            failures.append(Failure(query.resource, answer))
        else:
            objects += answer
    return Found(objects, frozenset(failures))


def outcome_of(read: Read, failure: Failure, protect: Protect) -> Outcome:
    outcome = read.forbidden if failure.cause.reason == "Forbidden" else read.failed
    if protect.ignores(failure.resource):
        return read.excused if outcome == "hold" else outcome
    return "hold" if outcome == "unchecked" and protect.along == "strict" else outcome


def as_unchecked(read: Read, failure: Failure) -> Unchecked:
    resource, cause = failure
    # The message of a 403 names its namespace, which would give the report an entry for each namespace.
    why = f"no right to read {resource.name}" if cause.reason == "Forbidden" else cause.message
    return Unchecked(resource.name, read.check, f"{why}, so {_AT_STAKE[read.check]}")


def blocking_failures(world: World, read: Read, failures: Iterable[Failure]) -> list[Failure]:
    """Return the failures that hold the object, and add the unchecked ones to the report."""
    distinct = frozenset(failures)
    return _blocking_failures(world, read, distinct) if distinct else []


@cached
def _blocking_failures(world: World, read: Read, failures: frozenset[Failure]) -> list[Failure]:
    blocking = []
    for failure in sorted(failures, key=lambda failure: (failure.resource.name, failure.cause.message)):
        outcome = outcome_of(read, failure, world.config.protect)
        if outcome == "hold":
            blocking.append(failure)
        elif outcome == "unchecked":
            world.unchecked.add(as_unchecked(read, failure))
    return blocking


def hold_for(world: World, read: Read, failures: Iterable[Failure], doubt: str = "") -> Finding | None:
    """The Finding with which these failures hold an object, if they do. `doubt` says what is unknown."""
    if not (blocking := blocking_failures(world, read, failures)):
        return None
    kinds = some(names_for_config(blocking))
    message = f"{doubt or f'something among {kinds} may have to be kept'}: {blocking[0].cause.message}"
    if read.excused != "hold":
        message += f"; make {kinds if doubt else 'them'} readable, or list them in protect.ignoreUnreadable"
    return Finding("held", read.reason, message)


def ask_or_hold(world: World, read: Read, query: Query[T], doubt: str) -> Sequence[T]:
    """Return what the query finds. If it fails, raise the Finding that holds the object, or else return nothing."""
    found = read_all(world, [query])
    if hold := hold_for(world, read, found.failures, doubt):
        raise hold
    return found.objects


def names_for_config(failures: Iterable[Failure]) -> list[str]:
    """The kinds as `protect.ignoreUnreadable` takes them. An API that is down is known only by its group."""
    return sorted({resource.name if resource.plural else f"*.{resource.group}" for resource, _ in failures})
