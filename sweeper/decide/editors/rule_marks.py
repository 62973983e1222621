"""Puts a rule's deadline on the objects that it matches, and takes it off when the rule no longer applies."""

from collections.abc import Iterator

from sweeper.config.rules import Rule
from sweeper.decide.parts import Editor
from sweeper.decide.sources.rules import holder_of, marked_by, new_mark
from sweeper.decide.world import World, cached
from sweeper.model import keys
from sweeper.model.times import label_time
from sweeper.model.verdict import Edit, Verdict


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item = verdict.obj, verdict.item
    if not world.config.rules or obj.terminating_since:
        return
    rules, marker = _by_name(world), marked_by(obj)
    rule = rules.get(item.parent or "") if item and item.source == "rule" else None
    if item and rule:
        if item.state == "pending" and not rule.start and rule.name != holder_of(obj):
            mark = label_time(new_mark(rule, obj, world))
            message = f"{keys.EXPIRES}={mark}, by the rule {rule.name}"
            yield Edit("label", message, labels={keys.EXPIRES: mark}, annotations={keys.RULE: rule.name})
            return
        if rule.name == marker and (not rule.start or item.reason == "RuleError"):
            return
    if marker in rules:  # A rule that this config lacks may be another sweeper's.
        message = f"{keys.EXPIRES} removed: the rule {marker} no longer applies"
        yield Edit("label", message, labels={keys.EXPIRES: None}, annotations={keys.RULE: None}, calls_off=True)


@cached
def _by_name(world: World) -> dict[str, Rule]:
    return {rule.name: rule for rule in world.config.rules}


EDITOR = Editor(edits=edits)
