"""The labels of a release that the config's rules and holds look at. A rollback can turn those against it."""

from collections.abc import Iterator

from sweeper.config.expression import ExpressionError, text_of_expressions
from sweeper.config.rules import Rule
from sweeper.config.selection import HELM
from sweeper.decide.selecting import in_selected_namespace
from sweeper.decide.world import World, cached
from sweeper.model import bookkeeping, keys
from sweeper.model.objects import Object
from sweeper.model.selector import Selector

_HELMS_OWN = frozenset(["name", "owner", "status", "version", "createdAt", "modifiedAt"])
_REPAIRED = bookkeeping.LABELS | {keys.TTL, keys.KEEP, keys.RENEWED}
"""`history` has an answer of its own for these."""


def still_changed(earlier: Object, later: Object, newest: Object, world: World) -> bool:
    """Whether such a label differs between two revisions, and the newest still has it as the later one does."""
    before, after = earlier.labels, later.labels
    changed = {
        key for key in {*before, *after} - _HELMS_OWN if before.get(key) != after.get(key) == newest.labels.get(key)
    }
    # No rule looks at a release that keeps a TTL.
    rules = [] if not changed or (keys.TTL in before and keys.TTL in after) else list(rules_that_select(newest, world))
    # A release that loses its TTL comes under the rules. Only a pass can tell whether one with a condition matches.
    if keys.TTL in changed and keys.TTL in before and any(map(has_condition, rules)):
        return True
    selected, text = _read_by_policy(world, bool(rules))
    return any(key in selected or key in text for key in changed - _REPAIRED)


def rules_that_select(record: Object, world: World) -> Iterator[Rule]:
    """The rules whose selectors match the release, or may if its Namespace cannot be read."""
    for rule in _rules(world):
        try:
            is_in_namespace = in_selected_namespace(rule, record, world)
        except ExpressionError:
            is_in_namespace = True
        if is_in_namespace and rule.selector.matches(bookkeeping.labels_for_rules(record)):
            yield rule


def has_condition(rule: Rule) -> bool:
    return bool(rule.when.text or rule.unused or rule.keep_newest)


@cached
def holds_read_labels(world: World) -> bool:
    selected, text = _read_by_policy(world, False)
    return bool(selected) or "labels" in text


def _rules(world: World) -> list[Rule]:
    return [rule for rule in world.config.rules if rule.names(HELM) and not rule.report_only]


@cached
def _read_by_policy(world: World, with_rules: bool) -> tuple[set[str], str]:
    """The keys in the selectors, and the text of the expressions."""
    entries = [*world.config.holds, *(_rules(world) if with_rules else ())]
    selectors: list[Selector] = [entry.selector for entry in entries]
    selected = {requirement.key for selector in selectors for requirement in selector.requirements}
    return selected, text_of_expressions(entries)
