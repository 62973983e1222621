"""One pass's news as plain text, which the Apprise library takes to Teams, e-mail or any other of its services."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from sweeper.model.errors import WriteFailed, lacking_extra
from sweeper.model.text import clip, printable
from sweeper.notify.formats.notifier import Message, News, Notifier
from sweeper.notify.formats.paragraphs import ROOM, Markup, headline, paragraphs
from sweeper.system.webhooks import UNDELIVERED, Post, in_time

if TYPE_CHECKING:
    import apprise

_MOST_MESSAGES = 10  # in one pass, roughly, to a service whose messages are short
_BEFORE_ESCAPES = 2 / 3  # of a service's limit; the rest is for the escapes of its markup
# Apprise escapes HTML and Markdown, but leaves mentions, and some chat services find links even in plain text.
_ACTIVE = re.compile(
    r"(?<![A-Za-z0-9])@|@(?=channel|here|everyone|all(?![a-z])|room)|<(?=[!@#]|at\b|users/|[a-z]+:)|\](?=\()",
    re.IGNORECASE,
)


class Apprise(Notifier):
    def notices(self, news: News) -> Iterator[Message]:
        markup = Markup(_inert, _inert, lambda owner: _inert(clip(owner, 80)))
        title, limit = headline(news, markup), self._service()[0].body_maxlen
        longest = max(1, int(limit * _BEFORE_ESCAPES) - len(title))
        for text, warnings in paragraphs(news, markup, min(ROOM, longest * _MOST_MESSAGES), longest):
            yield Message(Post({"Subject": title}, text.encode()), warnings)

    def check(self) -> None:
        self._service()

    def send(self, post: Post) -> None:
        service, title, text = self._service(), post.headers["Subject"], post.body.decode()
        if not in_time(lambda: service.notify(text, title, body_format="text")):
            # The library's own account of it can quote the URL.
            advice = f'`apprise -vv -b test "${self._variable}"` says why'
            raise WriteFailed(UNDELIVERED, f"the service refused the message or cannot be reached ({advice})")

    def _service(self) -> Any:
        if not (service := _service_at(self._url)):
            raise self._unusable("has no URL that Apprise can use: it takes one, such as mailtos://… or workflows://…")
        return service


@cache  # One instance spaces its messages out as its service asks.
def _service_at(url: str) -> "apprise.Apprise | None":
    try:
        import apprise
    except ImportError:
        raise lacking_extra("`format: apprise`", "apprise") from None
    # With these, it sends in the calling thread. Its own threads would keep the process alive past the timeout.
    asset = apprise.AppriseAsset(app_id="sweeper", app_desc="sweeper", async_mode=False, service_timeout=0)
    asset.http_redirects = False  # A redirect to a login page would end in 200, and pass for a delivery.
    if not (service := apprise.Apprise.instantiate(url, asset=asset)):
        return None
    service.overflow_mode = apprise.OverflowMode.SPLIT  # A single entry can be too long for an SMS.
    return apprise.Apprise(service, asset=asset)


def _inert(text: str) -> str:
    """A zero-width space breaks each mention and link, and leaves an e-mail address whole."""
    return clip(_ACTIVE.sub("\\g<0>\u200b", printable(text)), 700)
