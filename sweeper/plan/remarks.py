"""Sentences about a plan as a whole, for the report's `notices`."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from sweeper.config.schema import Config
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.lookup import Query, Unknown
from sweeper.model.objects import Object, walk
from sweeper.model.report import Report
from sweeper.model.scope import Scope
from sweeper.model.text import some

NEEDS_CONSENT = (
    "Some checks lack the right to read. With these rights, run deletes what they concern only after a yes at its "
    "prompt, or with --allow-unchecked."
)

_MOST_CONDITIONS, _LONGEST_CONDITION = 100, 2000  # that are searched for such a mistake
_KYVERNO_POLICIES = (
    "cleanuppolicies.kyverno.io",
    "clustercleanuppolicies.kyverno.io",
    "deletingpolicies.policies.kyverno.io",
    "namespaceddeletingpolicies.policies.kyverno.io",
)


def pointer_to_scan(report: Report) -> list[str]:
    if report.outcome != "complete" or report.items:
        return []
    command = "sweeper scan" if report.cluster else "sweeper scan on a cluster, or with -f on a dump of one"
    return [f"Nothing here has a deadline. To see what looks abandoned, run {command}."]


def pointer_to_compat(objects: Iterable[Object], config: Config) -> list[str]:
    """A sentence for each other cleaner whose annotations these objects have, and which the config does not read."""
    ignored = {peer: annotations for peer, annotations in keys.COMPAT_TTLS.items() if peer not in config.compat}
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for obj in objects:
        for peer, annotations in ignored.items():
            for key in obj.annotations.keys() & annotations:
                found[peer, key].append(str(obj))
    return [
        f"The annotation {key} on {some(names)} counts only with `compat: [{peer}]` in the config."
        for (peer, key), names in sorted(found.items())
    ]


def about_kept_volumes(report: Report, scope: Scope) -> list[str]:
    if not any(item.restorable_until for item in report.items if item.state in ("due", "deleted")):
        return []
    not_this = "" if scope.may_free_volumes or scope.is_sharded else " A pass with this scope does not."
    return [
        "Kept volumes take up storage until a later pass frees them: a cluster-wide CronJob that does not exclude "
        f"their namespace does, or `sweeper run -A -r persistentvolumes`.{not_this}"
    ]


def conditions_that_always_fail(objects: Iterable[Object]) -> list[str]:
    """A plan of files evaluates no condition, so it would not show a mistake such as duration("3d")."""
    teardowns = (obj for obj in objects if obj.resource.has_own_ttl)
    conditions = {text: obj for obj in teardowns for text in walk(obj.body, "spec.conditions") if isinstance(text, str)}
    if not conditions:
        return []
    from sweeper import cel
    from sweeper.cel.diagnosis import certain_error

    short = islice((text for text in conditions if len(text) <= _LONGEST_CONDITION), _MOST_CONDITIONS)
    return [f"In {conditions[text]}, {error}." for text in short if (error := certain_error(text, cel.VTEX))]


def foreign_policies(world: World) -> list[str]:
    """Warn of Kyverno's cleanup policies, which the sweeper does not carry out. Without Kyverno this reads nothing."""
    queries = [
        Query(kind, namespace, optional=True)
        for kind in filter(None, map(world.catalog.get, _KYVERNO_POLICIES))
        for namespace in (kind.namespaced and world.scope.namespaces) or [None]
    ]
    found = sorted(
        str(policy) for answer in world.ask_all(queries) if not isinstance(answer, Unknown) for policy in answer
    )
    if not found:
        return []
    return [
        f"The sweeper does not carry out Kyverno's {some(found)}. "
        "Write such policies as `rules` before you stop Kyverno's cleanup controller."
    ]
