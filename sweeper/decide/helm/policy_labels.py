"""The labels of a release that the config's rules and holds look at. A rollback can turn those against it."""

from collections.abc import Mapping

from sweeper.config.rules import Rule
from sweeper.config.selection import HELM, Hold
from sweeper.decide.world import World
from sweeper.model import keys
from sweeper.model.stamps import digest

_HELMS_OWN = ("name", "owner", "status", "version", "createdAt", "modifiedAt")


def policy_labels(labels: Mapping[str, str], world: World, *, has_ttl: bool) -> dict[str, str]:
    """An expression is taken to look at each label whose key is in its text. A TTL overrides every rule."""
    rules = [] if has_ttl else [rule for rule in world.config.rules if rule.names(HELM) and not rule.report_only]
    entries: list[Rule | Hold] = [*rules, *world.config.holds]
    selected = {requirement.key for entry in entries for requirement in entry.selector.requirements}
    expressions = [*(entry.when for entry in entries), *(rule.start for rule in rules if rule.start)]
    return {
        key: value
        for key, value in sorted(labels.items())
        if key not in _HELMS_OWN and not key.startswith(keys.OUR_PREFIXES)
        if key in selected or any(key in (expression.text or "") for expression in expressions)
    }


def digest_of(labels: Mapping[str, str]) -> str:
    return digest(",".join(f"{key}={value}" for key, value in labels.items()))
