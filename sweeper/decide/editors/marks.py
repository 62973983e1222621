"""Puts a rule's deadline on the objects that it matches, and takes it off when the rule no longer applies."""

from collections.abc import Iterator

from sweeper.decide.parts import Editor
from sweeper.decide.sources.rules import mark_for, marked_by
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.times import label_time
from sweeper.model.verdict import Edit, Verdict


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item = verdict.obj, verdict.item
    if not world.config.rules or obj.terminating_since:
        return
    rules, marker = {rule.name: rule for rule in world.config.rules}, marked_by(obj)
    if item and item.source == "rule":
        if item.state == "pending" and item.parent and item.parent != marker:
            mark = label_time(mark_for(rules[item.parent], world))
            message = f"{keys.EXPIRES}={mark}, by the rule {item.parent}"
            yield Edit("label", message, labels={keys.EXPIRES: mark}, annotations={keys.RULE: item.parent})
    elif marker in rules:  # A rule that this config lacks may be another sweeper's.
        message = f"{keys.EXPIRES} removed: the rule {marker} no longer applies"
        yield Edit("label", message, labels={keys.EXPIRES: None}, annotations={keys.RULE: None})


EDITOR = Editor(edits=edits)
