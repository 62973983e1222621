"""Tells each `notify` webhook what is about to expire, what was deleted and what failed."""

import logging
import uuid
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import msgspec

from sweeper.config.notify import Notify
from sweeper.model.errors import UsageError, WriteFailed
from sweeper.model.report import Item
from sweeper.model.verdict import Edit, ExpiryWarning
from sweeper.outside import slack
from sweeper.outside.parallel import within
from sweeper.outside.webhooks import Post, cloud_event, url_from_environment
from sweeper.sweep.gate import Gate
from sweeper.sweep.sweep import Sweep

log = logging.getLogger(__name__)


class Deliveries(NamedTuple):
    delivered: dict[str, Edit]
    """By object, the warnings that every webhook has received."""
    undelivered: dict[str, str]
    """By object, why its warning was not delivered."""


def notify(sweep: Sweep, gate: Gate) -> Deliveries:
    ledger = sweep.ledger
    pending = {
        key: (edit, edit.warning)
        for key, verdict in ledger.verdicts.items()
        for edit in sweep.edits(verdict)
        if edit.warning and not ledger.is_deleted(key)
    }
    order = sorted(pending, key=lambda key: pending[key][1].deadline)
    warnings = [pending[key][1] for key in order]
    deliveries = Deliveries({key: edit for key, (edit, _) in pending.items()}, {})
    results = sorted(ledger.results.values(), key=lambda item: item.order)
    for entry in sweep.gatherer.settings.config.notify:
        wanted = warnings if "warning" in entry.events else []
        items = [item for item in results if item.state in entry.events]
        sent, problem = _deliver(entry, wanted, items, sweep.gatherer.now, gate)
        if problem:
            log.warning(problem := f"the {entry.format} webhook in {entry.url_from_env} failed: {problem}")
        for key in order[sent : len(wanted)]:
            deliveries.delivered.pop(key, None)
            if problem:
                deliveries.undelivered[key] = f"{problem}; the next pass tries again"
    return deliveries


def _deliver(
    entry: Notify, warnings: Sequence[ExpiryWarning], items: Sequence[Item], now: datetime, gate: Gate
) -> tuple[int, str | None]:
    """How many of the warnings were delivered, and the failure that ended the delivery."""
    if not warnings and not items:
        return 0, None
    cluster, deadline = gate.cluster.api.context.name, gate.cluster.api.deadline
    if entry.format == "slack":
        deleted, failed = ([item for item in items if item.state == state] for state in ("deleted", "failed"))
        posts = [slack.digest(cluster, now, warnings, deleted, failed)]
    else:
        posts = [(_event("warning", it.item, now, owner=it.owner, extend=it.command), 1) for it in warnings]
        posts += [(_event(item.state, item, now), 0) for item in items]
    sent = 0
    for post, carried in posts:
        try:
            within(deadline, partial(gate.send_to_webhook, url_from_environment(entry.url_from_env), post))
        except (WriteFailed, UsageError) as error:
            return sent, str(error)
        sent += carried
    return sent, None


def _event(kind: str, item: Item, now: datetime, **more: str | None) -> Post:
    # A repeat of the same news has the same id, so that a receiver can drop it.
    event_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {item.uid} {item.expires_at} {item.reason}")
    name = "/".join(filter(None, (item.namespace, item.release or item.name)))
    return cloud_event(
        f"sweeper.{kind}", "sweeper", str(event_id), now, msgspec.to_builtins(item) | {"object": name} | more
    )
