"""Tests a policy. A manifest's annotation `sweeper/expect` says what a plan should decide about that object."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.report import STATES, Entry, FileWarning, Item, Report, identity
from sweeper.model.text import clip, quoted, suggestion
from sweeper.report.words import deadline_clause

NO_ITEM = "none"
_LONGEST_EXPECTATION = 100  # characters; no longer one is valid


class Result(Entry, frozen=True):
    """The test of one object."""

    file: str | None
    expected: str | None
    """The annotation's value. None if the object has none, and is listed only because a rule errs on it."""
    actual: str
    """STATE/REASON, or "none"."""
    passed: bool
    message: str


class CheckReport(msgspec.Struct, frozen=True, rename="camel"):
    """The report of `sweeper check`. Its fields are a public contract: add to them, never change them."""

    api_version: Literal["sweeper/v1"]
    kind: Literal["CheckReport"]
    config: str | None
    """Where the config was read from. It is valid, or there would be no report."""
    time: datetime | None = None
    """The time that the manifests were tested for. None without -f."""
    results: list[Result] = []
    untested_rules: list[str] = []
    """The rules that gave a deadline to no object with an expectation."""
    warnings: list[FileWarning] = []

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if not result.passed]


def tested(
    check: CheckReport, plan: Report, objects: Iterable[Object], replaced: Iterable[Object], rules: Sequence[str]
) -> CheckReport:
    """Adds the results for `objects`. The plan did not see `replaced`, since later manifests have their names."""
    items = {item.key: item for item in plan.items}
    results = [result for obj in objects for result in _results(obj, items.get(obj.key), plan.time)]
    results += [
        _result(obj, None, "a later manifest has the same name and replaces this one: give each a name of its own")
        for obj in replaced
        if keys.EXPECT in obj.annotations
    ]
    tested_items = (items.get(result.key) for result in results if result.expected is not None)
    tested_rules = {item.parent for item in tested_items if item and item.source == "rule"}
    return msgspec.structs.replace(
        check,
        time=plan.time,
        results=sorted(results, key=_place),
        untested_rules=[name for name in rules if name not in tested_rules],
        warnings=plan.warnings,
    )


def _results(obj: Object, item: Item | None, now: datetime) -> Iterator[Result]:
    """The object's result, if it has an expectation or something is wrong with it."""
    expected = obj.annotations.get(keys.EXPECT)
    if item and item.reason in ("RuleError", "InternalError"):
        yield _result(obj, item, item.message)
    elif keys.EXPECT in obj.labels:
        yield _result(obj, item, f"{keys.EXPECT} stands under labels: move it to annotations")
    elif expected is not None:
        yield _result(obj, item, _unreadable(expected.strip()) or _unmet(expected.strip(), item, now))


def _result(obj: Object, item: Item | None, problem: str | None) -> Result:
    expected = obj.annotations.get(keys.EXPECT)
    expected = expected and clip(expected.strip(), _LONGEST_EXPECTATION)
    return Result(*identity(obj), obj.file, expected, _actual(item), not problem, problem or "")


def _actual(item: Item | None) -> str:
    return f"{item.state}/{item.reason}" if item else NO_ITEM


def _unreadable(expected: str) -> str | None:
    state, slash, reason = expected.partition("/")
    if expected == NO_ITEM or (state in STATES and (reason.isalnum() or not slash)):
        return None
    hint = "" if state in (*STATES, NO_ITEM) else suggestion(state.lower(), (*STATES, NO_ITEM))
    advice = hint or ": write a state such as due, a state and a reason such as held/InUse, or none"
    return f"{quoted(expected)} is not a value of {keys.EXPECT}{advice}"


def _unmet(expected: str, item: Item | None, now: datetime) -> str | None:
    if expected in (_actual(item), item and item.state):
        return None
    problem = f"expected {clip(expected, _LONGEST_EXPECTATION)}, but"
    if not item:
        return f"{problem} nothing gives it a deadline; sweeper explain -f says why"
    if item.state == "due":
        return f"{problem} it is {_actual(item)}: {item.why_expired}"
    if item.state == "pending" and item.expires_at:
        return f"{problem} it is {_actual(item)}: {deadline_clause(item, now)}"
    return f"{problem} it is {_actual(item)}: {item.message}"


def _place(result: Result) -> tuple[str, int]:
    path, _, line = (result.file or ":0").rpartition(":")
    return path, int(line)
