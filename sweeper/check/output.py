"""A check's results for a terminal, for GitHub Actions and as JUnit XML."""

from collections.abc import Callable

from sweeper.check.expectations import NO_ITEM, CheckReport, Result
from sweeper.model import keys
from sweeper.model.text import counted, printable, some
from sweeper.model.times import rfc3339
from sweeper.report import github, junit
from sweeper.report.terminal import bold, coloured, wrapped

_MARGIN = len("failed  ")


def table(report: CheckReport, width: int, verbose: bool) -> str:
    """The failures, then the summary. With `verbose`, the objects that passed too."""
    lines = []
    for result in report.results if verbose else report.failures:
        lines.append(coloured("passed" if result.passed else "failed", _MARGIN) + printable(f"{result.file}: {result}"))
        lines += wrapped(_outcome(result), width, _MARGIN + 2)
    *remarks, verdict = _summary(report)
    summary = [line for remark in remarks for line in wrapped(remark, width)] + list(map(bold, wrapped(verdict, width)))
    return "\n".join([*lines, "", *summary] if lines else summary)


def annotations(report: CheckReport, locate: Callable[[str], str]) -> str:
    """`locate` gives a file's path in the repository."""
    notes = [
        github.Annotation("notice", "sweeper check", " ".join(_summary(report))),
        *(
            github.Annotation("error", f"{result} fails its test", f"{result.file}: {result.message}", result.file)
            for result in report.failures
        ),
        *(github.Annotation("warning", "sweeper check", warning.message, warning.file) for warning in report.warnings),
    ]
    return github.as_commands(notes, locate)


def junit_xml(report: CheckReport) -> str:
    cases = [junit.Case("sweeper", "the config", junit.PASSED, " ".join(_summary(report)))]
    for result in report.results:
        element = junit.PASSED if result.passed else "failure"
        cases.append(
            junit.Case(result.namespace or "no namespace", str(result), element, _outcome(result), result.file)
        )
    cases += [
        junit.Case("warnings", warning.message, "skipped", warning.message, warning.file) for warning in report.warnings
    ]
    return junit.as_xml(cases)


def _outcome(result: Result) -> str:
    return result.message or ("it has no deadline" if result.actual == NO_ITEM else f"it is {result.actual}")


def _summary(report: CheckReport) -> list[str]:
    """Sentences, of which the last is the verdict."""
    sentences = [f"The config {report.config} is valid."] if report.config else []
    if not report.time:
        return sentences
    if not report.results:
        return [*sentences, f"Nothing was tested, because no manifest has the annotation {keys.EXPECT}."]
    if untested := report.untested_rules:
        sentences.append(f"No expectation tests {counted(len(untested), 'rule')}: {some(untested, 10)}.")
    failed = len(report.failures)
    return [*sentences, f"{len(report.results) - failed} passed, {failed} failed, as of {rfc3339(report.time)}."]
