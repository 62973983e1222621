"""Turns the verdicts of a scan into the lists of its report."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from sweeper.config.schema import Config
from sweeper.model.objects import field
from sweeper.model.plan import Gaps
from sweeper.model.report import Item, Unchecked, VolumeClaim, identity
from sweeper.model.resources import CLAIMS, SERVICES, Resource
from sweeper.model.sizes import parse_size
from sweeper.model.text import counted
from sweeper.model.verdict import Finding, Verdict
from sweeper.report.owners import left_out
from sweeper.scan.report import BroadReader, ScanItem, ScanReport

_DOUBTS = ("RuleError", "KeepUnknown", "ReferencesUnknown", "InternalError", "TooLarge")


class Match(Finding):
    """A `reportOnly` rule matches the object. It is listed, although it is never due."""

    def __init__(self, claims: Sequence[VolumeClaim] = ()) -> None:
        super().__init__("pending", "ReportOnly", "")
        self.claims = claims


class HiddenByReader(Finding):
    """The object would be listed as unused, but a workload in its namespace may read every object of its kind."""

    def __init__(self, reader: str, hint: str) -> None:
        super().__init__("pending", "Reader", hint)
        self.reader = reader


def items(verdicts: Iterable[Verdict], config: Config) -> list[ScanItem]:
    """The most storage first, then the oldest. A claim's storage counts once, in its own item if it has one."""
    descriptions = {rule.name: rule.description or "the rule matches it" for rule in config.rules}
    found = []
    counted_claims: set[tuple[str, str]] = set()
    for verdict in sorted(verdicts, key=lambda verdict: verdict.obj.resource.name != CLAIMS):
        obj, item, match = verdict.obj, verdict.item, verdict.finding if isinstance(verdict.finding, Match) else None
        if not (item and item.parent and (match or item.state in ("due", "terminating"))):
            continue
        message = item.message if item.state == "terminating" else descriptions[item.parent]
        if load_balancer := obj.resource.name == SERVICES and field(obj.body, "spec.type") == "LoadBalancer":
            message += "; it is a LoadBalancer, which costs money"
        sizes = {(claim.namespace, claim.name): claim.bytes for claim in (match.claims if match else item.claims)}
        claimed = sum(size for name, size in sizes.items() if name not in counted_claims)
        counted_claims.update(sizes)
        storage = claimed or parse_size(field(obj.body, "spec.capacity.storage")) or 0
        found.append(
            ScanItem(
                *identity(obj), item.parent, message, obj.created, item.owner, storage, item.release, obj.file,
                load_balancer, bool(sizes) and obj.resource.name != CLAIMS,
            )
        )  # fmt: skip
    return sorted(
        found,
        key=lambda item: (-item.storage_bytes, item.created_at.timestamp() if item.created_at else 0, item.order),
    )


def owned_by(report: ScanReport, verdicts: Iterable[Verdict], owners: Collection[str]) -> ScanReport:
    """The report for `--owner`. What could not be checked stays whole, since its owners are not known."""
    return replace(
        report,
        items=[item for item in report.items if item.owner in owners],
        readers=readers(verdict for verdict in verdicts if verdict.item and verdict.item.owner in owners),
        owners=tuple(sorted(set(owners))),
        notices=left_out(owners, (item.owner for item in report.items), "object"),
    )


def readers(verdicts: Iterable[Verdict]) -> list[BroadReader]:
    """For each namespace and kind, the reader that keeps its objects off the list."""
    hidden: dict[tuple[str, Resource], list[HiddenByReader]] = defaultdict(list)
    for verdict in verdicts:
        if isinstance(verdict.finding, HiddenByReader):
            hidden[verdict.obj.namespace, verdict.obj.resource].append(verdict.finding)
    found = []
    for (namespace, kind), findings in hidden.items():
        message = f"{counted(len(findings), kind.kind)} in {namespace}: {findings[0].message}"
        found.append(BroadReader(namespace, kind.name, findings[0].reader, len(findings), message))
    return sorted(found, key=lambda reader: (-reader.objects, reader.namespace, reader.resource))


def unchecked(verdicts: Iterable[Verdict], gaps: Gaps) -> Iterator[Unchecked]:
    """The kinds that could not be read, and for each check and kind, the objects that a doubt left out."""
    yield from (Unchecked(skipped.resource, "list", skipped.message) for skipped in gaps.skipped)
    yield from gaps.unchecked
    doubtful: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for verdict in verdicts:
        if (item := verdict.item) and item.reason in _DOUBTS:
            doubtful[verdict.obj.resource.name, item.parent or "scan"].append(item)
    for (resource, check), (first, *others) in sorted(doubtful.items()):
        yield Unchecked(resource, check, f"{first}{f' and {len(others)} more' if others else ''}: {first.message}")
