"""The report as workflow commands, which GitHub Actions shows as annotations of a pull request."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sweeper.model.report import Report
from sweeper.model.text import printable, without_ci_commands
from sweeper.report import totals, words


class Annotation(NamedTuple):
    level: str
    title: str
    message: str
    file: str | None = None
    """FILE:LINE."""


def annotations(report: Report, failing: frozenset[str], locate: Callable[[str], str] = str) -> str:
    """`failing` are the states that count as errors, and `locate` gives a file's path in the repository."""
    return as_commands(_annotations(report, failing), locate)


def as_commands(notes: Iterable[Annotation], locate: Callable[[str], str]) -> str:
    """A workflow command for each annotation that has a message."""
    return "\n".join(_command(note, locate) for note in notes if note.message)


def _annotations(whole: Report, failing: frozenset[str]) -> Iterator[Annotation]:
    """GitHub shows only the first few of each level, so what is about the whole plan comes first."""
    yield Annotation("error", f"The pass is {whole.outcome}", whole.message)
    yield from (Annotation("error", "A rule fails", text) for text in words.rule_failures(whole))
    overview = [*totals.sentences(whole), words.summary(whole), words.differences(whole)]
    yield Annotation("notice", " ".join(words.title(whole)), " ".join(overview).strip())
    yield from (Annotation("notice", "sweeper", text) for text in words.notices(whole))
    yield Annotation("error" if "skipped" in failing else "warning", "Not read", words.skipped(whole, 10))
    yield Annotation("warning", "Unchecked", words.unchecked(whole, 10))
    yield from (Annotation("warning", "sweeper", warning.message, warning.file) for warning in whole.warnings)
    report = whole.narrowed()
    for item in sorted(words.in_state(report, words.ORDER), key=lambda item: not totals.is_final(item)):
        if item.state != "pending" or item.state in failing or words.was(item):
            level = "error" if item.state in failing else "warning" if item.state == "due" else "notice"
            yield Annotation(level, f"{item} is {item.state}", words.sentence(item, report), item.file)
    for change in report.changes:
        if change.state in failing:
            message = f"{change}: {change.change} {change.message}"
            yield Annotation("error", f"A change is {change.state}", message, change.file)
    for item in report.gone or ():
        yield Annotation("notice", f"{item} is gone", f"{item} was {item.state}, and is no longer in the plan")


def _command(annotation: Annotation, locate: Callable[[str], str]) -> str:
    path, _, line = (annotation.file or "").rpartition(":")
    place = {"file": locate(path), "line": line} if path and path != "<stdin>" else {}
    properties = ",".join(
        f"{key}={_escaped(text).replace(':', '%3A').replace(',', '%2C')}"
        for key, text in (place | {"title": annotation.title}).items()
    )
    return f"::{annotation.level} {properties}::{_escaped(annotation.message)}"


def _escaped(text: str) -> str:
    return without_ci_commands(printable(text)).replace("%", "%25")
