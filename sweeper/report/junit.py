"""The report as JUnit XML, which most CI systems show as a test report."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from sweeper.model.report import Report
from sweeper.model.text import printable
from sweeper.report import totals, words

PASSED = "system-out"  # the element that holds the text of a case that passed


class Case(NamedTuple):
    group: str
    name: str
    result: str
    """PASSED, "failure", "error" or "skipped"."""
    text: str
    file: str | None = None


def junit(report: Report, failing: frozenset[str]) -> str:
    """`failing` are the states that count as failures."""
    return as_xml(list(_cases(report, failing)))


def as_xml(cases: list[Case]) -> str:
    results = Counter(case.result for case in cases)
    counts = {"tests": len(cases), "failures": results["failure"], "errors": results["error"]}
    attributes = {"name": "sweeper"} | {key: str(number) for key, number in counts.items()}
    root = ElementTree.Element("testsuites", attributes)
    suite = ElementTree.SubElement(root, "testsuite", attributes, skipped=str(results["skipped"]))
    seen: Counter[tuple[str, str]] = Counter()
    for case in cases:
        seen[case.group, case.name] += 1  # GitLab drops a case whose name it has seen.
        name = case.name if (number := seen[case.group, case.name]) == 1 else f"{case.name} ({number})"
        element = ElementTree.SubElement(suite, "testcase", classname=printable(case.group), name=printable(name))
        text = printable(f"{case.file}: {case.text}" if case.file else case.text)
        if case.file:
            element.set("file", printable(case.file.rpartition(":")[0]))
        ElementTree.SubElement(element, case.result, {} if case.result == PASSED else {"message": text}).text = text
    ElementTree.indent(root)
    # In ASCII, it is right whatever the encoding of stdout.
    return ElementTree.tostring(root, "unicode").encode("ascii", "xmlcharrefreplace").decode()


def _cases(whole: Report, failing: frozenset[str]) -> Iterator[Case]:
    overview = [whole.message, *totals.sentences(whole), words.summary(whole), words.differences(whole)]
    overview += words.notices(whole)
    result = PASSED if whole.outcome == "complete" else "error"
    yield Case("sweeper", "the pass", result, " ".join(filter(None, overview)))
    yield from (Case("sweeper", "a rule", "failure", text) for text in words.rule_failures(whole))
    for skipped in whole.skipped:
        yield Case("not read", skipped.resource, "failure" if "skipped" in failing else "skipped", skipped.message)
    yield from (
        Case("unchecked", entry.resource, "skipped", f"{entry.check}: {entry.message}")
        for entry in whole.unchecked or ()
    )
    yield from (
        Case("warnings", warning.message, "skipped", warning.message, warning.file) for warning in whole.warnings
    )
    report = whole.narrowed()
    for item in report.items:
        result = "failure" if item.state in failing else PASSED
        yield Case(item.namespace or "no namespace", str(item), result, words.sentence(item, report), item.file)
    for change in report.changes:
        result, text = "failure" if change.state in failing else PASSED, f"{change.state}: {change.message}"
        yield Case(change.namespace or "no namespace", f"{change}: {change.change}", result, text, change.file)
    yield from (Case("gone", str(item), PASSED, f"it was {item.state}") for item in report.gone or ())
