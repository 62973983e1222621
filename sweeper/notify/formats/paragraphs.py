"""One pass's news as lines for people to read, in whatever markup a receiver takes."""

from collections.abc import Callable, Iterator, Sequence
from html import unescape
from typing import NamedTuple

from sweeper.model.report import Item
from sweeper.model.sizes import size_in_words
from sweeper.model.targets import restore_command
from sweeper.model.text import clip
from sweeper.model.times import relative, rfc3339
from sweeper.model.verdict import ExpiryWarning
from sweeper.notify.formats.notifier import News

ROOM = 12_000
"""Characters for one pass's news. Chat services refuse much more, and nobody would read it."""
_RESERVED = (
    1 / 12
)  # Each kind of news gets at least this share of the room, so that a flood of one never hides another.


class Markup(NamedTuple):
    """How a receiver formats text. Each function escapes text from the cluster, so that it cannot ping or link."""

    text: Callable[[str], str]
    code: Callable[[str], str]
    owner: Callable[[str], str]
    heading: str = "{}"


class Paragraph(NamedTuple):
    text: str
    warnings: int = 0
    """How many warnings it carries."""


def headline(news: News, markup: Markup) -> str:
    kinds = {"expiring soon": news.warnings, "failed": news.failed, "deleted": news.deleted}
    counts = [f"{len(entries)} {what}" for what, entries in kinds.items() if entries]
    refusal = ["a limit stopped deletions"] if news.refused else []
    where = news.cluster and f" on {markup.text(clip(news.cluster, 100))}"
    return f"sweeper{where}: {', '.join(counts + refusal)}"


def paragraphs(news: News, markup: Markup, room: int, longest: int) -> list[Paragraph]:
    """As much of the news as fits the room, packed into paragraphs of up to `longest` characters."""
    packed: list[Paragraph] = []
    for line in _lines(news, markup, room):
        if packed and len(packed[-1].text) + len(line.text) < longest:
            packed[-1] = Paragraph(f"{packed[-1].text}\n{line.text}", packed[-1].warnings + line.warnings)
        else:
            packed.append(line)
    return packed


def _lines(news: News, markup: Markup, room: int) -> Iterator[Paragraph]:
    kinds: list[tuple[str, Sequence[str], str]] = [
        ("Expiring soon", [_warning(warning, news, markup) for warning in news.warnings], "in the next pass"),
        ("Refused", [markup.text(message) for message in news.refused], "in the report"),
        ("Failed", [_failure(item, markup) for item in news.failed], "in the report"),
        ("Deleted", [_deletion(item, markup) for item in news.deleted], "in the report"),
    ]
    reserved = int(room * _RESERVED)
    room -= reserved * len(kinds)
    for position, (title, entries, where) in enumerate(kinds):
        room += reserved
        for number, entry in enumerate(entries):
            if number and len(entry) >= room:
                yield Paragraph(f"…and {len(entries) - number} more {where}")
                break
            text = f"• {entry}" if number else f"{markup.heading.format(title)}\n• {entry}"
            room -= len(text) + 1
            yield Paragraph(text, warnings=int(position == 0))


def _warning(warning: ExpiryWarning, news: News, markup: Markup) -> str:
    item, when = warning.item, f"{relative(warning.ends, news.now)} ({rfc3339(warning.ends)})"
    why, command = f"by {markup.text(warning.origin)}", _command(warning.command, markup)
    return f"{markup.code(str(item))} expires {when}, {why}{_details(item, markup)}\n    {command}"


def _failure(item: Item, markup: Markup) -> str:
    return f"{markup.code(str(item))} failed{_details(item, markup)}: {markup.text(clip(item.message, 200))}"


def _deletion(item: Item, markup: Markup) -> str:
    restore = f"\n    {_command(command, markup)}" if (command := restore_command(item)) else ""
    return f"{markup.code(str(item))} was deleted{_details(item, markup)}: {markup.text(item.why_expired)}{restore}"


def _command(command: str, markup: Markup) -> str:
    """People paste this into a shell. An escape inside its quotes could end them, so it is whole or left out."""
    shown = markup.code(command)
    return shown if command in unescape(shown) else "(its command has characters that cannot be shown here)"


def _details(item: Item, markup: Markup) -> str:
    storage = f", with {size_in_words(item.storage_bytes)} of storage" if item.storage_bytes else ""
    retained = f" ({size_in_words(item.retained_bytes)} retained)" if item.retained_bytes else ""
    if item.restorable_until:
        kept = size_in_words(sum(claim.bytes for claim in item.claims if claim.restorable_until))
        retained = f" ({kept} can be restored until {rfc3339(item.restorable_until)})"
    return storage + retained + (f", owner {markup.owner(item.owner)}" if item.owner else "")
