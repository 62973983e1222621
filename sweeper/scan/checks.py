"""The checks of `sweeper scan`: the packaged rules of checks.yaml and the config's `reportOnly` rules."""

from functools import cache, partial
from importlib.resources import files

from msgspec.structs import replace

from sweeper.config.expression import ExpressionError
from sweeper.config.parse import parse_config
from sweeper.config.rules import Rule
from sweeper.config.schema import Config
from sweeper.config.selection import HELM
from sweeper.decide import guards, usage
from sweeper.decide.cascade.removals import claims_with
from sweeper.decide.details import size_of
from sweeper.decide.expiry import Expiry, counted_from_renewal
from sweeper.decide.guards import in_use
from sweeper.decide.helm import releases
from sweeper.decide.parts import Pipeline, Source
from sweeper.decide.rules import listing, matching
from sweeper.decide.sources import compat, helm
from sweeper.decide.sources.rules import start_of
from sweeper.decide.usage.evidence import sole_reader_of
from sweeper.decide.world import World
from sweeper.model import documents
from sweeper.model.durations import Duration
from sweeper.model.objects import Json, Object
from sweeper.model.report import VolumeClaim
from sweeper.model.resources import CLAIMS, Catalog
from sweeper.model.times import after
from sweeper.model.verdict import Finding
from sweeper.scan.findings import HiddenByReader, Match

# No rule can remove what these two find: one is deleted already, and the other is protected by default.
_STUCK, _VOLUMES = "stuck-terminating", "released-volumes"
_LEFTOVER_CLAIMS = "leftover-claims"


def with_checks(config: Config, catalog: Catalog, older_than: Duration) -> tuple[Config, Pipeline]:
    """The user's config with the checks as its rules, and the pipeline that applies them."""
    own = [rule for rule in config.rules if rule.report_only]
    packaged = parse_config(_packaged(), "checks.yaml", catalog).rules
    checks = [*own, *(rule for rule in packaged if all(rule.name != other.name for other in own))]
    rules = tuple(
        replace(rule, resources=catalog.sweepable)
        if rule.name == _STUCK and not rule.report_only
        else replace(rule, ttl=older_than, report_only=False)  # A pass does not even list for a reportOnly rule.
        for rule in checks
    )
    config = replace(
        config,
        rules=rules,
        holds=(),  # A maintenance window or a freeze does not make an object less abandoned.
        helm_releases=True,
        builtin_references=True,
        protect=replace(config.protect, excepted=(*config.protect.excepted, "persistentvolumes")),
    )
    expiry = partial(_expiry, frozenset(rule.name for rule in checks if rule.report_only))
    return config, Pipeline(sources=(Source(expiry=expiry, searches=listing.searches, marks=(), advice={}),))


def printable_checks(given: Json) -> dict[str, Json]:
    """The packaged checks that can be rules, as they are written, without those that the given config replaces."""
    [packaged] = documents.parse(_packaged().decode())
    left_out = {_STUCK, _VOLUMES, *(rule["name"] for rule in given.get("rules") or () if rule.get("reportOnly"))}
    return {rule["name"]: rule for rule in packaged.value["rules"] if rule["name"] not in left_out}


@cache
def _packaged() -> bytes:
    return files("sweeper.scan").joinpath("checks.yaml").read_bytes()


def _expiry(report_only: frozenset[str], obj: Object, world: World) -> Expiry | None:
    """Make the object due under the first check that finds it, so that the guards can then take it off the list."""
    if (own := compat.expiry(obj, world)) and not (own.deadline or obj.terminating_since):
        return None  # Its owner has asked to keep it, as with `janitor/ttl: forever`.
    hidden = None
    for rule in listing.rules_on(obj.resource, world):
        found = Expiry("rule", rule.name, deadline=world.now, parent=rule.name)
        try:
            if not _is_old_enough(rule, obj, world):
                continue
            if _finds(rule, obj, world):
                if rule.name in report_only:
                    found = replace(found, finding=_reported(rule, obj, world))
                release = releases.release_of(obj) if rule.names(HELM) else None
                return helm.for_release(found, release, obj, world) if release else found
            if reader := _reader_that_hides(rule, obj, world):
                hidden = replace(found, finding=reader)
        except ExpressionError as error:
            return replace(found, finding=Finding("held", "RuleError", str(error)))
    return hidden


def _is_old_enough(rule: Rule, obj: Object, world: World) -> bool:
    """This takes no lookup, so it is asked first. A terminating object is only ever listed as stuck."""
    if obj.terminating_since or rule.name == _STUCK:
        return bool(obj.terminating_since) and rule.name == _STUCK
    return counted_from_renewal(obj, world, rule.ttl.delta) <= world.now


def _finds(rule: Rule, obj: Object, world: World) -> bool:
    if matching.why_not(rule, obj, world):
        return False
    start = start_of(rule, obj, world)
    return not start or after(start, rule.ttl.delta) <= world.now


def _reported(rule: Rule, obj: Object, world: World) -> Finding:
    """Nothing deletes the match of a `reportOnly` rule, so it is left out only if it is kept or protected."""
    if hold := guards.hold_on(obj, world, guards.LASTING, "release" if rule.names(HELM) else "expired"):
        return hold
    if obj.resource.name != CLAIMS:
        return Match()
    if rule.name == _LEFTOVER_CLAIMS and (hold := _other_use(obj, world)):
        return hold
    return Match([VolumeClaim(claim.namespace, claim.name, size_of(claim)) for claim in claims_with(obj, world)])


def _other_use(claim: Object, world: World) -> Finding | None:
    """A reference to the claim from anything but the StatefulSet that it is named after."""
    referrers, doubts = usage.usage_of(claim, world)
    for referrer in referrers:
        if referrer.obj.resource.kind != "StatefulSet" or f"-{referrer.obj.name}-" not in claim.name:
            return Finding("held", "InUse", f"used by {referrer}")
    return in_use.doubt_among(doubts, "held", "it", world)


def _reader_that_hides(rule: Rule, obj: Object, world: World) -> HiddenByReader | None:
    """The reader in the object's namespace, if the check would find the object but for that."""
    if not (rule.unused and obj.namespace):
        return None
    # The rule failed on `when` or on `unused`. In the first case, the search for use would be wasted.
    if rule.when.text and not matching.when_is_true(rule, obj, world):
        return None
    reader = sole_reader_of(obj, world)
    return HiddenByReader(str(reader.by), reader.text) if reader else None
