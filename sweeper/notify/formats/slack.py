"""One pass's news as one Slack message, within Slack's limits."""

import re
from collections.abc import Iterator

import msgspec

from sweeper.model.text import clip, printable
from sweeper.notify.formats.notifier import Message, News, Notifier
from sweeper.notify.formats.paragraphs import ROOM, Markup, headline, paragraphs
from sweeper.system.webhooks import Post

_SECTION = 2900  # Slack takes 3,000 characters in a block.
_MOST_MENTIONS = 10  # for one object
# U or W begins a member's id, and S a group's. Asking for a digit keeps a word such as WAREHOUSE from passing for one.
_ID = r"(?=[A-Z]*[0-9])[A-Z0-9]{8,20}"
_MENTION = re.compile(rf"@?([UWS]{_ID})|<@([UW]{_ID})>|<!subteam\^(S{_ID})>")


class Slack(Notifier):
    def notices(self, news: News) -> Iterator[Message]:
        markup = Markup(_escape, _code, _mentioning if news.mentions else _owner, heading="*{}*")
        title, body = headline(news, markup), paragraphs(news, markup, ROOM, _SECTION)
        # `verbatim` stops Slack from turning @channel and URLs into mentions and links.
        blocks = [
            {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
            for text in (title, *(paragraph.text for paragraph in body))
        ]
        post = Post({"Content-Type": "application/json"}, msgspec.json.encode({"text": title, "blocks": blocks}))
        yield Message(post, sum(paragraph.warnings for paragraph in body))


def _mentioning(owner: str) -> str:
    """The owner, with each Slack id in it as a mention. The other words stay text."""
    mentions: list[str] = []
    others = []
    for word in dict.fromkeys(re.findall(r"[^\s,;]+", owner)):
        if (match := _MENTION.fullmatch(word)) and len(mentions) < _MOST_MENTIONS:
            slack_id = "".join(match.groups(""))
            mentions.append(f"<!subteam^{slack_id}>" if slack_id.startswith("S") else f"<@{slack_id}>")
        else:
            others.append(word)
    return " ".join([*mentions, *([_owner(" ".join(others))] if others else [])]) if mentions else _owner(owner)


def _owner(owner: str) -> str:
    return _code(clip(owner, 80))


def _code(text: str) -> str:
    return f"`{_escape(text)}`"


def _escape(text: str) -> str:
    """Every mention and link starts with "<". The zero-width space defuses "@" for Slack look-alikes too."""
    escaped = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "'")
    return clip(re.sub(r"@(?=channel|here|everyone|all(?![a-z]))", "@\u200b", escaped, flags=re.IGNORECASE), 700)
