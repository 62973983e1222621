"""The entries of a config that nothing could match, but that do not stop a command, since earlier releases took them.

Each gets a warning. If it may have been meant to keep something, it also becomes a hold.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.config.expression import NamespacedExpression
from sweeper.config.names import API_GROUP, HOST_GLOB, KEY, RESOURCE
from sweeper.config.schema import Config
from sweeper.config.selection import ALL_KINDS, Hold
from sweeper.model import keys
from sweeper.model.resources import Resource
from sweeper.model.selector import is_label_key


class HoldForMistake(Hold, frozen=True, eq=False, kw_only=True):
    """Stands in for an entry that cannot do its job. It is named after that entry's path."""


class _Effect(NamedTuple):
    words: str
    holds_when: str | None = None


_HOLDS_ALL = _Effect("holds every deletion until it is corrected", "true")
_HOLDS_DURATIONS = _Effect(
    "holds, until it is corrected, every deletion that a renewal could postpone",
    f'!object.metadata.?labels[?"{keys.TTL}"].orValue("").matches("^[0-9]+-[0-9]|^[0-9]{{8}}T")',
)


def with_holds_for_mistakes(config: Config, warn: Callable[[str], None]) -> Config:
    holds = []
    for path, problem, effect in _mistakes(config):
        warn(f"{path} {effect.words}: {problem}")
        if effect.holds_when:
            when = NamespacedExpression(effect.holds_when)
            holds.append(HoldForMistake(name=path, when=when, message=f"correct that entry of the config: {problem}"))
    return replace(config, holds=(*holds, *config.holds)) if holds else config


def _mistakes(config: Config) -> Iterator[tuple[str, str, _Effect]]:
    for number, key in enumerate(config.renew_from):
        if not is_label_key(key.lower()):  # Unlike a label's key, an annotation's may have capitals in its domain.
            yield f"renewFrom[{number}]", KEY.problem(key), _HOLDS_DURATIONS
    for number, sink in enumerate(config.tenants.sinks):
        if not HOST_GLOB.fits(sink):
            yield f"conditionalTTL.sinks[{number}]", HOST_GLOB.problem(sink), _Effect("allows no sink")
    for number, entry in enumerate(config.protect.ignore_unreadable):
        form, name = (API_GROUP, entry.name[2:]) if entry.name.startswith("*.") else (RESOURCE, entry.name)
        if entry.name != ALL_KINDS and not form.fits(name):
            yield f"protect.ignoreUnreadable[{number}]", form.problem(name), _Effect("ignores nothing")
    for path, resource, effect in _resources(config):
        if resource.name != ALL_KINDS and not RESOURCE.fits(resource.name):
            yield path, RESOURCE.problem(resource.name), effect


def _resources(config: Config) -> Iterator[tuple[str, Resource, _Effect]]:
    """A name that the cluster lacks gets this far with `optional: true`, or without a cluster."""
    skipped = _Effect("matches nothing")
    for number, resource in enumerate(config.protect.resources):
        yield f"protect.resources[{number}]", resource, _HOLDS_ALL
    for number, hold in enumerate(config.holds):
        yield from ((f"holds[{number}].{hold.key}", resource, _HOLDS_ALL) for resource in hold.named)
    for number, reference in enumerate(config.references):
        yield f"references[{number}].target", reference.target, _HOLDS_ALL
        yield f"references[{number}].from", reference.referrer, _HOLDS_ALL
    for number, rule in enumerate(config.rules):
        yield from ((f"rules[{number}].{rule.key}", resource, skipped) for resource in rule.named)
        for position, related in enumerate(rule.related):
            yield f"rules[{number}].related[{position}].resource", related.resource, _HOLDS_ALL
    for number, entry in enumerate(config.backfill):
        yield f"backfill[{number}].resource", entry.resource, skipped
