"""Takes a mark off when its rule no longer applies. `sources.rules` writes the marks."""

from collections.abc import Iterator

from sweeper.config.rules import Rule
from sweeper.decide import guards
from sweeper.decide.parts import Editor
from sweeper.decide.rules import marks
from sweeper.decide.world import World, cached
from sweeper.model.verdict import Edit, Verdict

_LASTING = frozenset(guard.name for guard in guards.LASTING)


def edits(verdict: Verdict, world: World) -> Iterator[Edit]:
    obj, item = verdict.obj, verdict.item
    # A rule that this config lacks may be another sweeper's, so its marks stay.
    if not (name := marks.marked_by(obj)) or not (rule := _by_name(world).get(name)):
        return
    if obj.terminating_since or verdict.edits:  # The only edit so far would be a new mark, which replaces this one.
        return
    if not item or (item.source, item.parent) != ("rule", name) or (rule.start and item.reason != "RuleError"):
        why = f"the rule {name} no longer applies"
    elif item.state == "held" and item.reason in _LASTING and marks.lasting_hold(rule, obj, None, world):
        why = f"the rule {name} could never delete it ({item.reason})"
    else:
        return
    if not marks.is_copied_from_controller(obj, world):
        yield marks.unmarking(obj, why)


@cached
def _by_name(world: World) -> dict[str, Rule]:
    return {rule.name: rule for rule in world.config.rules}


EDITOR = Editor(edits=edits)
