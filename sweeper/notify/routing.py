"""Which receivers want to hear about each object.

An entry's `when` needs the object, so it is evaluated before the pass deletes anything.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sweeper.config.expression import ExpressionError
from sweeper.config.notify import NoticeEvent, Notify
from sweeper.decide.expressions import is_true
from sweeper.decide.world import World, gather
from sweeper.model.objects import Object
from sweeper.model.report import Item
from sweeper.model.text import counted
from sweeper.model.verdict import Verdict


class FailedCondition(NamedTuple):
    """An entry's `when` failed on an object."""

    obj: Object
    problem: str


class Route(NamedTuple):
    """One entry of `notify`, with one of its URLs. A pass sends the news for each route separately."""

    number: int
    """The entry's position in `notify`."""
    format: str
    variable: str

    @property
    def receiver(self) -> str:
        """Its name in `sweeper/warned-to`. Routes with the same format and variable have one receiver."""
        return f"{self.format}:{self.variable}"


class Routes(NamedTuple):
    entries: Sequence[Notify] = ()
    answers: Mapping[tuple[str, int], bool | FailedCondition] = {}
    """What each `when` gave, by the object's key and the entry's number."""

    def wanting(self, item: Item, event: NoticeEvent) -> list[Route]:
        """The routes that want this news. For each receiver, only the first counts."""
        first: dict[str, Route] = {}
        for route, answer in self._answers(item, event):
            if answer is True:
                first.setdefault(route.receiver, route)
        return list(first.values())

    def doubts(self, item: Item, event: NoticeEvent) -> dict[str, str]:
        """For each receiver that may or may not want this news, the error of its `when`."""
        wanting = {route.receiver for route in self.wanting(item, event)}
        return {
            route.receiver: f"notify[{route.number}].when fails on it: {answer.problem}"
            for route, answer in self._answers(item, event)
            if isinstance(answer, FailedCondition) and route.receiver not in wanting
        }

    def is_for_a_team(self, route: Route) -> bool:
        """Whether `byOwner` or `when` chooses what the route hears about. It may then lead to a tenant."""
        entry = self.entries[route.number]
        return bool(entry.when.program) or route.variable != entry.url_from_env

    def _answers(self, item: Item, event: NoticeEvent) -> Iterator[tuple[Route, bool | FailedCondition]]:
        for number, entry in enumerate(self.entries):
            if event in entry.events and (variable := entry.variable_for(item.owner)):
                answer = self.answers.get((item.key, number), False) if entry.when.program else True
                yield Route(number, entry.format, variable), answer


def routes(verdicts: Iterable[Verdict], world: World) -> Routes:
    entries = world.config.notify
    conditional = {number: entry for number, entry in enumerate(entries) if entry.when.program}
    questions = [
        (obj, number)
        for verdict in (verdicts if conditional else ())
        for obj, events in _possible_news(verdict)
        for number, entry in conditional.items()
        if not events.isdisjoint(entry.events)
    ]
    answers = gather(lambda question: _answer(question[0], entries[question[1]], world), questions)
    return Routes(entries, dict(zip([(obj.key, number) for obj, number in questions], answers, strict=True)))


def failing_routes(verdicts: Iterable[Verdict], world: World) -> list[str]:
    """For the plan: a sentence for each entry whose `when` fails."""
    doubts: dict[int, list[FailedCondition]] = {}
    for (_, number), answer in routes(verdicts, world).answers.items():
        if isinstance(answer, FailedCondition):
            doubts.setdefault(number, []).append(answer)
    return [
        f"notify[{number}].when fails on {counted(len(found), 'object')}, which that entry does not hear about. "
        f"On {found[0].obj}: {found[0].problem}."
        for number, found in sorted(doubts.items())
    ]


def _possible_news(verdict: Verdict) -> Iterator[tuple[Object, set[NoticeEvent]]]:
    if verdict.removal:
        for removal in (verdict.removal, *verdict.parts):
            yield removal.obj, {"deleted", "failed", "refused"}
    elif verdict.item and verdict.item.state == "failed":
        yield verdict.obj, {"failed"}
    elif any(edit.warning for edit in verdict.edits):
        yield verdict.obj, {"warning"}


def _answer(obj: Object, entry: Notify, world: World) -> bool | FailedCondition:
    try:
        return is_true(entry.when, obj, world)
    except ExpressionError as error:
        return FailedCondition(obj, str(error))
