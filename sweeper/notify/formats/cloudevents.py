"""Each piece of news as a CloudEvent of its own."""

import uuid
from collections.abc import Iterator
from datetime import datetime

import msgspec

from sweeper.model.objects import Json
from sweeper.model.report import Item
from sweeper.model.targets import restore_command
from sweeper.notify.formats.notifier import Message, News, Notifier
from sweeper.system.webhooks import Post, cloud_event


class CloudEvents(Notifier):
    def notices(self, news: News) -> Iterator[Message]:
        # Deletions come first in case time runs out, since a later pass can repeat only the others.
        for item in news.deleted:
            yield Message(_about("deleted", item, news.now, restore=restore_command(item)), 0)
        for warning in news.warnings:
            yield Message(_about("warning", warning.item, news.now, extend=warning.command), 1)
        for item in news.failed:
            yield Message(_about("failed", item, news.now), 0)
        for message in news.refused:
            yield Message(_event("refused", f"{news.cluster} {message}", news.now, {"message": message}), 0)


def _about(kind: str, item: Item, now: datetime, **more: str | None) -> Post:
    name = "/".join(filter(None, (item.namespace, item.release or item.name)))
    data = msgspec.to_builtins(item) | {"object": name, "owner": item.owner} | more
    return _event(kind, f"{item.uid} {item.expires_at} {item.reason}", now, data)


def _event(kind: str, subject: str, now: datetime, data: Json) -> Post:
    # A repeat of the same news has the same id, so that a receiver can drop it.
    event_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {subject}")
    return cloud_event(f"sweeper.{kind}", "sweeper", str(event_id), now, data)
