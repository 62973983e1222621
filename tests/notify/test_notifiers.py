"""What each notifier makes of the news. Nothing is sent."""

import html
import json
import re
import shlex
import sys
from datetime import UTC, datetime, timedelta
from typing import get_args, get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sweeper.config.notify import Notify
from sweeper.config.parse import parse_config
from sweeper.model.errors import UsageError, WriteFailed
from sweeper.model.report import Item
from sweeper.model.verdict import ExpiryWarning
from sweeper.notify.formats import FORMATS, notifier_for
from sweeper.notify.formats.notifier import News
from tests.harness.servers import Response

NOW = datetime(2027, 1, 1, tzinfo=UTC)
ACTIVE = ["<!channel>", "@here", "@HERE", "<@U012AB3CD>", "<at>x</at>", "[a](b)", "`", "&", "\n", "\x1b", "x" * 400]
HOSTILE = st.lists(st.sampled_from(ACTIVE) | st.text(max_size=5), max_size=6).map("".join)


def item(name, state="deleted", message="", **more):
    return Item("v1", "Secret", "shop", name, f"uid-{name}", "label", "1h", NOW, state, "TTLExpired", message, **more)


def flood(text, count, mentions=False):
    warnings = [ExpiryWarning(item(f"w{n}-{text}", owner=text), NOW, f"sweeper extend {text}") for n in range(count)]
    deleted = [replace(item(f"gone{n}"), owner=text, backup=text) for n in range(count)]
    return News(text, NOW, warnings, deleted, [item("bad", "failed", text)], mentions)


def slack(news):
    [(post, carried)] = notifier_for("slack", "HOOK").notices(news)
    message = json.loads(post.body)
    return [message["text"], *(block["text"]["text"] for block in message["blocks"])], carried


def test_the_config_takes_exactly_the_formats_that_exist():
    assert set(get_args(get_type_hints(Notify)["format"])) == set(FORMATS)


def test_mentions_are_refused_where_they_would_do_nothing():
    with pytest.raises(UsageError, match=r"notify\[0\].mentions: only `format: slack`"):
        parse_config(b"notify: [{format: apprise, urlFromEnv: A, mentions: true}]", "config", None)


@given(HOSTILE, st.sampled_from([1, 30, 400]))
def test_a_slack_digest_fits_and_pings_no_one(text, count):
    sections, carried = slack(flood(text, count))
    whole = "".join(sections)
    assert len(sections) <= 50 and max(map(len, sections)) <= 3000 and len(whole) < 15_000
    assert "<" not in whole and "@here" not in whole.lower()
    assert carried == len(re.findall(r"shop/w\d+-", whole)) > 0 and "shop/gone0" in whole and "shop/bad" in whole


@pytest.mark.parametrize(
    ("owner", "pings"),
    [
        ("U012AB3CD", ["<@U012AB3CD>"]),
        ("shop: @W012AB3CD, SAZ94GDB8", ["<@W012AB3CD>", "<!subteam^SAZ94GDB8>"]),
        ("<@U012AB3CD> <!subteam^SAZ94GDB8>", ["<@U012AB3CD>", "<!subteam^SAZ94GDB8>"]),
        ("<!channel> @here <!everyone> U012AB3CD", ["<@U012AB3CD>"]),
        ("WAREHOUSE u012ab3cd U012 U012AB3CD@example.com <@U012AB3CD|x> <#C012AB3CD> <@SAZ94GDB8>", []),
        (" ".join(f"U0000000{n:02}" for n in range(12)), [f"<@U0000000{n:02}>" for n in range(10)]),
    ],
)
def test_only_well_formed_ids_in_the_owner_ping(owner, pings):
    warning = ExpiryWarning(item("<@U999ZZ9ZZ>", owner=owner), NOW, "sweeper extend U999ZZ9ZZ")
    sections, _ = slack(News("U999ZZ9ZZ", NOW, [warning], mentions=True))
    assert re.findall(r"<[^>]*>?", "".join(sections)) == pings


@pytest.mark.parametrize("url", ["json://127.0.0.1:1", "workflows://127.0.0.1:1/workflow/signature"])
@given(text=HOSTILE, count=st.sampled_from([1, 400]))
def test_apprise_gets_a_few_messages_without_mentions_or_links(url, text, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK", url)
        notices = list(notifier_for("apprise", "HOOK").notices(flood(text, count)))
    whole = "".join(post.headers["Subject"] + post.body.decode() for post, _ in notices)
    assert not re.search(r"<!c|@here|<@U|<at>|\]\(|\x1b", whole, re.IGNORECASE) and len(notices) <= 20
    assert [carried for _, carried in notices] == [len(re.findall(rb"shop/w\d+-", post.body)) for post, _ in notices]
    assert all(name in whole for name in ("shop/w0-", "shop/gone0", "shop/bad"))


@given(HOSTILE | st.sampled_from(["x`;id;`y", "bob@allianz.example", "a&b"]))
def test_a_command_in_slack_means_what_it_did_or_is_left_out(name):
    words = ["sweeper", "extend", f"role/{name}", "1d"]
    texts, _ = slack(News("", NOW, [ExpiryWarning(item("a"), NOW, shlex.join(words))], [], [], False))
    shown = texts[-1].rpartition("\n    ")[2]
    if shown.startswith("`") or name in ("bob@allianz.example", "a&b"):
        assert shlex.split(html.unescape(shown[1:-1])) == words
    else:
        assert "sweeper extend" not in texts[-1]


def test_apprise_takes_no_redirect_for_a_delivery(monkeypatch, sink):
    sink.response = lambda request: (
        Response(200) if request.path == "/login" else Response(302, b"", {"Location": "/login"})
    )
    monkeypatch.setenv("HOOK", sink.url.replace("http://", "json://") + "/hook")
    notifier = notifier_for("apprise", "HOOK")
    [message] = notifier.notices(flood("text", 1))
    with pytest.raises(WriteFailed):
        notifier.send(message.post)
    assert {request.path for request in sink.requests} == {"/hook"}


def test_a_url_that_apprise_cannot_use_is_not_quoted(monkeypatch):
    monkeypatch.setenv("HOOK", "nosuchservice://hunter2@127.0.0.1")
    with pytest.raises(UsageError, match=r"HOOK.*no URL that Apprise can use") as refusal:
        notifier_for("apprise", "HOOK").check()
    assert "hunter2" not in str(refusal.value)


def test_without_the_extra_apprise_says_how_to_install_it(monkeypatch):
    monkeypatch.setenv("HOOK", "json://127.0.0.1:1/never-loaded")
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[apprise\]'"):
        notifier_for("apprise", "HOOK").check()


@pytest.mark.parametrize(("days_later", "ids"), [(0, 1), (3, 2)])
def test_a_warning_has_a_new_id_only_if_it_gives_a_new_date(days_later, ids):
    dates = NOW, NOW + timedelta(days=days_later)
    warnings = [ExpiryWarning(replace(item("a", "pending"), expires_at=date), NOW, "") for date in dates]
    posts = (post for post, _ in notifier_for("cloudevents", "HOOK").notices(News("", NOW, warnings)))
    assert len({post.headers["ce-id"] for post in posts}) == ids
