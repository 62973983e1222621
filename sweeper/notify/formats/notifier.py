"""What every notifier is given, and what it does."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from sweeper.model import disclosure
from sweeper.model.errors import UsageError
from sweeper.model.report import Item
from sweeper.model.sinks import host_of
from sweeper.model.verdict import ExpiryWarning
from sweeper.system.webhooks import Post, post_to_webhook


class News(NamedTuple):
    """What one receiver is to be told in this pass."""

    cluster: str
    """The config's `clusterName`, or else the context's name. Empty in a Pod."""
    now: datetime
    warnings: Sequence[ExpiryWarning] = ()
    deleted: Sequence[Item] = ()
    failed: Sequence[Item] = ()
    mentions: bool = False
    refused: Sequence[str] = ()
    """For each deletion limit that stopped deletions, its message."""

    def for_a_team(self) -> "News":
        """The same news without what lies outside each object's namespace."""
        return self._replace(
            warnings=[replace(warning, item=disclosure.of_item(warning.item)) for warning in self.warnings],
            deleted=[disclosure.of_item(item) for item in self.deleted],
            failed=[disclosure.of_item(item) for item in self.failed],
            refused=[disclosure.REFUSAL] if self.refused else [],
        )


class Message(NamedTuple):
    post: Post
    warnings: int
    """How many of the news' warnings it carries. Notices carry them in order."""


class Notifier(ABC):
    """Writes and sends one format's messages, by default with a POST. No error quotes the URL, which is a secret."""

    def __init__(self, variable: str) -> None:
        self._variable = variable

    @abstractmethod
    def notices(self, news: News) -> Iterator[Message]:
        """The messages to send. A warning that does not fit is offered again in the next pass."""

    def check(self) -> None:
        """Raises a UsageError if nothing could ever be sent."""
        try:
            host_of(self._url)
        except ValueError as error:
            raise self._unusable(f"has no usable URL: {error}") from None

    def send(self, post: Post) -> None:
        self.check()
        post_to_webhook(self._url, post)

    @property
    def _url(self) -> str:
        if not (url := os.environ.get(self._variable, "").strip()):
            raise self._unusable("is not set")
        return url

    def _unusable(self, problem: str) -> UsageError:
        return UsageError(f"the environment variable {self._variable}, which `notify` names, {problem}")
