"""One pass's news as one Slack message, within Slack's limits."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from sweeper.model.report import Item
from sweeper.model.text import clip, printable
from sweeper.model.times import relative, rfc3339
from sweeper.model.verdict import ExpiryWarning
from sweeper.outside.webhooks import Post

# Slack takes 50 blocks of 3,000 characters each. It refuses long messages well before that, so stay far below.
_SECTION = 2900
_MESSAGE = 12_000
_RESERVED = 1000  # for each kind of news, so that a flood of one never hides another


def digest(
    cluster: str, now: datetime, warnings: Sequence[ExpiryWarning], deleted: Sequence[Item], failed: Sequence[Item]
) -> tuple[Post, int]:
    """The message, and how many of the warnings fit in it."""
    news = [
        ("Expiring soon", [_warning(warning, now) for warning in warnings], "in the next message"),
        ("Failed", [f"{_code(str(item))}: {_escape(clip(item.message, 200))}" for item in failed], "in the report"),
        ("Deleted", [_code(str(item)) for item in deleted], "in the report"),
    ]
    counts = ", ".join(f"{len(lines)} {title.lower()}" for title, lines, _ in news if lines)
    headline = f"sweeper on {_escape(clip(cluster, 100))}: {counts}"
    sections, room, shown = [headline], _MESSAGE - _RESERVED * len(news), []
    for title, lines, where in news:
        room += _RESERVED
        fitting = 0
        while fitting < len(lines) and len(lines[fitting]) < room:
            room -= len(lines[fitting]) + 3
            fitting += 1
        shown.append(fitting)
        if lines:
            rest = [f"…and {len(lines) - fitting} more {where}"] if fitting < len(lines) else []
            sections += _packed([f"*{title}*", *(f"• {line}" for line in lines[:fitting]), *rest])
    # `verbatim` stops Slack from turning @channel and URLs into mentions and links.
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}} for text in sections]
    return Post({"Content-Type": "application/json"}, msgspec.json.encode({"text": headline, "blocks": blocks})), shown[
        0
    ]


def _warning(warning: ExpiryWarning, now: datetime) -> str:
    owner = f", owner {_code(clip(warning.owner, 80))}" if warning.owner else ""
    when = f"{relative(warning.deadline, now)} ({rfc3339(warning.deadline)})"
    return f"{_code(str(warning.item))} expires {when}{owner}\n    {_code(warning.command)}"


def _packed(lines: list[str]) -> list[str]:
    sections = [lines[0]]
    for line in lines[1:]:
        if len(sections[-1]) + len(line) < _SECTION:
            sections[-1] += f"\n{line}"
        else:
            sections.append(line)
    return sections


def _code(text: str) -> str:
    return f"`{clip(_escape(text), 700)}`"


def _escape(text: str) -> str:
    """Every mention and link starts with "<". The zero-width space defuses "@" for Slack look-alikes too."""
    escaped = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "'")
    for everyone in ("channel", "here", "everyone", "all"):
        escaped = escaped.replace(f"@{everyone}", f"@\u200b{everyone}")
    return escaped
