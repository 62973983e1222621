"""`sweeper scan`: the packaged rules of checks.yaml, as a pipeline whose due objects are the findings."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib.resources import files

from msgspec.structs import replace

from sweeper.config.expression import ExpressionError
from sweeper.config.parse import parse_config
from sweeper.config.rules import Rule
from sweeper.config.schema import Config
from sweeper.config.selection import HELM
from sweeper.decide.expiry import Expiry, counted_from_renewal
from sweeper.decide.helm import releases
from sweeper.decide.parts import Pipeline, Source
from sweeper.decide.rules import listing, matching
from sweeper.decide.sources import helm
from sweeper.decide.sources.rules import start_of
from sweeper.decide.world import World
from sweeper.model import documents
from sweeper.model.durations import Duration
from sweeper.model.objects import Json, Object, field
from sweeper.model.plan import Gaps
from sweeper.model.report import Item, Unchecked, identity
from sweeper.model.resources import Catalog
from sweeper.model.sizes import parse_size
from sweeper.model.times import after
from sweeper.model.verdict import Finding, Verdict
from sweeper.scan.report import ScanItem

# No rule can remove what these two find: one is deleted already, and the other is protected by default.
_STUCK, _VOLUMES = "stuck-terminating", "released-volumes"
_DOUBTS = ("RuleError", "KeepUnknown", "ReferencesUnknown", "InternalError")


def with_checks(config: Config, catalog: Catalog, older_than: Duration) -> Config:
    """The user's config with the checks for its rules. A window or a freeze does not make an object less abandoned."""
    rules = tuple(
        replace(rule, resources=catalog.sweepable) if rule.name == _STUCK else replace(rule, ttl=older_than)
        for rule in parse_config(_packaged(), "checks.yaml", catalog).rules
    )
    protect = replace(config.protect, excepted=(*config.protect.excepted, "persistentvolumes"))
    return replace(config, rules=rules, holds=(), helm_releases=True, protect=protect)


def suggested_config(checks: Collection[str]) -> Json:
    """These checks as rules that mark first, as far as a rule can remove what they find."""
    [packaged] = documents.parse(_packaged().decode())
    rules = [
        {key: value for key, value in rule.items() if key != "from"}
        for rule in packaged.value["rules"]
        if rule["name"] in checks and rule["name"] not in (_STUCK, _VOLUMES)
    ]
    return ({"helmReleases": True} if any(it.get("resource") == HELM for it in rules) else {}) | {"rules": rules}


def findings(verdicts: Iterable[Verdict], config: Config) -> list[ScanItem]:
    descriptions = {rule.name: rule.description or "" for rule in config.rules}
    found = []
    for verdict in verdicts:
        obj, item = verdict.obj, verdict.item
        if item and item.parent and item.state in ("due", "terminating"):
            message = item.message if item.state == "terminating" else descriptions[item.parent]
            storage = item.storage_bytes or parse_size(field(obj.body, "spec.capacity.storage")) or 0
            found.append(
                ScanItem(*identity(obj), item.parent, message, obj.created, item.owner, storage, item.release, obj.file)
            )
    return sorted(
        found, key=lambda it: (-it.storage_bytes, it.created_at.timestamp() if it.created_at else 0, it.order)
    )


def unchecked(verdicts: Iterable[Verdict], gaps: Gaps) -> Iterator[Unchecked]:
    """The kinds that could not be read, and for each check and kind, the objects that a doubt left out."""
    yield from (Unchecked(it.resource, "list", it.message) for it in gaps.skipped)
    yield from gaps.unchecked
    doubtful: dict[tuple[str, str], list[Item]] = {}
    for verdict in verdicts:
        if (item := verdict.item) and item.reason in _DOUBTS:
            doubtful.setdefault((verdict.obj.resource.name, item.parent or "scan"), []).append(item)
    for (resource, check), (first, *others) in sorted(doubtful.items()):
        yield Unchecked(resource, check, f"{first}{f' and {len(others)} more' if others else ''}: {first.message}")


@cache
def _packaged() -> bytes:
    return files("sweeper.scan").joinpath("checks.yaml").read_bytes()


def _expiry(obj: Object, world: World) -> Expiry | None:
    for rule in listing.rules_on(obj.resource, world):
        try:
            if (rule.name == _STUCK) == bool(obj.terminating_since) and _finds(rule, obj, world):
                found = Expiry("rule", rule.name, deadline=world.now, parent=rule.name)
                if rule.names(HELM):
                    return helm.for_release(found, releases.release_of(obj) or "", obj, world)
                return found
        except ExpressionError as error:
            return Expiry("rule", rule.name, finding=Finding("held", "RuleError", str(error)), parent=rule.name)
    return None


def _finds(rule: Rule, obj: Object, world: World) -> bool:
    # The age comes first, since it takes no lookup.
    if rule.name != _STUCK and world.now < counted_from_renewal(obj, world, rule.ttl.delta):
        return False
    if matching.why_not(rule, obj, world):
        return False
    start = start_of(rule, obj, world)
    return not start or after(start, rule.ttl.delta) <= world.now


SCAN = Pipeline(sources=(Source(expiry=_expiry, searches=listing.searches, marks=(), advice={}),))
