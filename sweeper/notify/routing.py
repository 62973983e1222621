"""Which entries of `notify` want to hear about each object. It is settled while the objects still exist."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sweeper.config.expression import ExpressionError
from sweeper.config.notify import Notify
from sweeper.decide.expressions import is_true
from sweeper.decide.world import World, gather
from sweeper.model.objects import Object
from sweeper.model.text import counted
from sweeper.model.verdict import Verdict


class Doubt(NamedTuple):
    """An entry's `when` failed on an object."""

    obj: Object
    problem: str


class Routes(NamedTuple):
    entries: Sequence[Notify] = ()
    answers: Mapping[tuple[str, int], bool | Doubt] = {}
    """What each `when` gave, by the object's key and the entry's number."""

    def wanting(self, key: str, event: str) -> dict[str, int]:
        """For each receiver that wants this news, the number of the first entry that says so."""
        first: dict[str, int] = {}
        for number, entry in enumerate(self.entries):
            if event in entry.events and self.answers.get((key, number), not entry.when.program) is True:
                first.setdefault(entry.receiver, number)
        return first

    def doubts(self, key: str, event: str) -> dict[str, str]:
        """For each receiver of which it cannot be told whether it wants this news, why not."""
        wanting = self.wanting(key, event)
        return {
            entry.receiver: f"notify[{number}].when fails on it: {answer.problem}"
            for number, entry in enumerate(self.entries)
            if event in entry.events and entry.receiver not in wanting
            if isinstance(answer := self.answers.get((key, number)), Doubt)
        }


def routes(verdicts: Iterable[Verdict], world: World) -> Routes:
    entries = world.config.notify
    choosy = {number: entry for number, entry in enumerate(entries) if entry.when.program}
    questions = [
        (obj, number)
        for verdict in (verdicts if choosy else ())
        for obj, events in _possible_news(verdict)
        for number, entry in choosy.items()
        if not events.isdisjoint(entry.events)
    ]
    answers = gather(lambda question: _answer(question[0], entries[question[1]], world), questions)
    return Routes(entries, {(obj.key, number): it for (obj, number), it in zip(questions, answers, strict=True)})


def failing_routes(verdicts: Iterable[Verdict], world: World) -> list[str]:
    """For the plan: a sentence for each entry whose `when` fails."""
    doubts: dict[int, list[Doubt]] = {}
    for (_, number), answer in routes(verdicts, world).answers.items():
        if isinstance(answer, Doubt):
            doubts.setdefault(number, []).append(answer)
    return [
        f"notify[{number}].when fails on {counted(len(found), 'object')}, which that entry does not hear about. "
        f"On {found[0].obj}: {found[0].problem}."
        for number, found in sorted(doubts.items())
    ]


def _possible_news(verdict: Verdict) -> Iterator[tuple[Object, set[str]]]:
    if verdict.removal:
        yield from ((it.obj, {"deleted", "failed"}) for it in (verdict.removal, *verdict.taken_along))
    elif verdict.item and verdict.item.state == "failed":
        yield verdict.obj, {"failed"}
    elif any(edit.warning for edit in verdict.edits):
        yield verdict.obj, {"warning"}


def _answer(obj: Object, entry: Notify, world: World) -> bool | Doubt:
    try:
        return is_true(entry.when, obj, world)
    except ExpressionError as error:
        return Doubt(obj, str(error))
