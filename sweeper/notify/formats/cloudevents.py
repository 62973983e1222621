"""Each piece of news as a CloudEvent of its own."""

import uuid
from collections.abc import Iterator
from datetime import datetime

import msgspec

from sweeper.model.report import Item
from sweeper.model.targets import restore_command
from sweeper.notify.formats.notifier import News, Notice, Notifier
from sweeper.system.webhooks import Post, cloud_event


class CloudEvents(Notifier):
    def notices(self, news: News) -> Iterator[Notice]:
        # Deletions come first in case time runs out, since a later pass can repeat only the others.
        for item in news.deleted:
            yield Notice(_event("deleted", item, news.now, owner=item.owner, restore=restore_command(item)), 0)
        for warning in news.warnings:
            yield Notice(_event("warning", warning.item, news.now, owner=warning.owner, extend=warning.command), 1)
        for item in news.failed:
            yield Notice(_event("failed", item, news.now, owner=item.owner), 0)


def _event(kind: str, item: Item, now: datetime, **more: str | None) -> Post:
    # A repeat of the same news has the same id, so that a receiver can drop it.
    event_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {item.uid} {item.expires_at} {item.reason}")
    name = "/".join(filter(None, (item.namespace, item.release or item.name)))
    data = msgspec.to_builtins(item) | {"object": name} | more
    return cloud_event(f"sweeper.{kind}", "sweeper", str(event_id), now, data)
