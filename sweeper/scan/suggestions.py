"""`scan -o config`: the checks that found something, as rules that match no more than the scan looked at.

The config may be given to a pass with a wider scope than the scan's, such as the cluster-wide CronJob. So whatever
narrowed the scan is written into each rule. A rule for which that is not enough is `reportOnly`.
"""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sweeper.config.rules import Rule
from sweeper.config.selection import HELM
from sweeper.decide.world import Settings
from sweeper.model import keys
from sweeper.model.objects import Json
from sweeper.model.resources import CLAIMS, NAMESPACES
from sweeper.model.selector import Requirement, Selector
from sweeper.scan.checks import printable_checks
from sweeper.scan.report import ScanItem, ScanReport

log = logging.getLogger(__name__)

_NAME_LABEL = "kubernetes.io/metadata.name"
# What a reviewer looks for comes before the long expressions.
_FIRST_KEYS = "name", "description", "reportOnly", "resource", "resources", "namespaceSelector", "selector", "ttl"


def suggested_config(report: ScanReport, settings: Settings, given: Json) -> Json:
    """`settings` are those of the scan, and `given` is the config that it was given, as it was written."""
    findings = defaultdict(list)
    for item in report.items:
        findings[item.check].append(item)
    checks = {rule.name: rule for rule in settings.config.rules}
    rules = [
        _suggested_rule(written, checks[name], findings[name], report, settings)
        for name, written in printable_checks(given).items()
        if name in findings
    ]
    return _what_spared_objects(given) | {"rules": rules}


def _what_spared_objects(given: Json) -> Json:
    """The parts of the scan's config that spare objects. Those that let more be deleted are left out."""
    protect = {
        key: value
        for key, value in (given.get("protect") or {}).items()
        if key in ("namespaces", "resources") or (key, value) == ("along", "strict")
    }
    parts = {"protect": protect} | {key: given.get(key) for key in ("holds", "references", "renewFrom")}
    return {key: part for key, part in parts.items() if part}


def _suggested_rule(written: Json, check: Rule, found: list[ScanItem], report: ScanReport, settings: Settings) -> Json:
    rule = dict(written)
    start = rule.pop("from", None)  # Without it, the rule marks first.
    if "resources" in rule:
        rule["resources"] = [kind.name for kind in check.served if any(item.kind == kind.kind for item in found)]
    if settings.scope.selector.text:
        rule["selector"] = (check.selector & settings.scope.selector).text
    if namespaces := _namespaces_seen(found, settings):
        rule["namespaceSelector"] = Selector([Requirement(_NAME_LABEL, "In", namespaces)]).text

    conditions = []
    if not namespaces and settings.scope.excluded_namespaces:
        conditions.append(_outside(settings.scope.excluded_namespaces, check))
    if not rule.get("reportOnly"):
        # Without `compat`, which would delete more, a pass does not know that these override a rule.
        conditions += (
            f"!object.metadata.?annotations[?{json.dumps(key)}].hasValue()"
            for peer in settings.config.compat
            for key in keys.COMPAT_TTLS[peer]
        )
        if check.ttl.delta:  # Scan has put --older-than there.
            conditions.append(_older_than(check.ttl.delta, start, settings.config.renew_from))
        if _may_delete_data(check, found):  # No backup brings back a volume's data.
            rule["reportOnly"] = True
        elif _may_have_missed_objects(check, report):
            log.warning("the rule %s is reportOnly, because the scan could not check all that it may match", check.name)
            rule["reportOnly"] = True
    if conditions:
        rule["when"] = " &&\n".join([f"({rule['when']})", *conditions] if "when" in rule else conditions)
    return {key: rule[key] for key in _FIRST_KEYS if key in rule} | rule


def _may_delete_data(check: Rule, found: Sequence[ScanItem]) -> bool:
    """Any StatefulSet counts, since one that the rule matches later may be set to delete its claims."""
    has_claims = any(item.with_claims or item.kind == "StatefulSet" for item in found)
    return has_claims or check.names(CLAIMS) or check.names(HELM)


def _namespaces_seen(found: Sequence[ScanItem], settings: Settings) -> tuple[str, ...]:
    """The namespaces to which a rule is limited, or none if the scan saw the whole cluster."""
    scope = settings.scope
    if settings.offline or scope.is_sharded:  # No selector can say "in these files" or "in this shard".
        return tuple(sorted({item.namespace or item.name for item in found}))
    return tuple(name for name in scope.namespaces or () if not scope.excludes_namespace(name))


def _may_have_missed_objects(check: Rule, report: ScanReport) -> bool:
    return report.outcome != "complete" or any(
        check.names(gap.resource) and gap.check in ("list", check.name) for gap in report.unchecked
    )


def _outside(globs: Sequence[str], check: Rule) -> str:
    """A CEL condition: the object is in no namespace that one of the globs matches."""
    patterns = "|".join("".join(_as_pattern(glob)) for glob in globs)
    return f'!object.metadata.{"name" if check.names(NAMESPACES) else "namespace"}.matches("^({patterns})$")'


def _as_pattern(glob: str) -> Iterator[str]:
    """The parts of a regular expression for CEL, which cannot read what `fnmatch.translate` writes."""
    for part in re.findall(r"\[!?[-a-z0-9]+\]|.", glob):
        if len(part) > 1:
            yield part.replace("!", "^")
        else:
            yield {"*": ".*", "?": ".", "[": "[[]", "]": "[]]"}.get(part, part)


def _older_than(age: timedelta, start: str | None, renewals: Sequence[str]) -> str:
    """A CEL condition: the object's creation, its renewals and the check's `from` are all at least `age` ago."""
    times = [
        "object.metadata.creationTimestamp",
        *(f"?object.metadata.?annotations[?{json.dumps(key)}]" for key in renewals),
        *filter(None, [start]),
    ]
    hours, rest = divmod(age, timedelta(hours=1))
    duration = f"{math.ceil(age.total_seconds())}s" if rest else f"{hours}h"
    listed = ",\n  ".join(times)
    return f'[{listed}\n].all(since, time - timestamp(since) >= duration("{duration}"))'
