"""TTLs, times, selectors and resource names."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.kube.paths import path_of
from sweeper.model.durations import brief
from sweeper.model.resources import Catalog, Resource
from sweeper.model.selector import Requirement, Selector
from sweeper.model.sinks import check_sink, is_link_local
from sweeper.model.times import label_time, parse_rfc3339, parse_ttl

CASES = json.loads(Path(__file__).with_name("ttl_values.json").read_text())
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parsed(text):
    try:
        return parse_ttl(text)
    except ValueError:
        return "invalid"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["value"])
def test_a_ttl_means_what_it_means_to_kyverno_or_is_invalid(case):
    result = parsed(case["value"])
    if result == "invalid" or case["sweeper"] == "invalid":
        assert result == "invalid" and "invalid" in case["sweeper"]
    elif "at" in case["kyverno"]:
        assert result == datetime.fromisoformat(case["kyverno"]["at"])
    else:
        assert 0 <= result.total_seconds() - case["kyverno"]["seconds"] <= 1e-6


@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(list(SECONDS))), min_size=1, max_size=6))
def test_the_parts_of_a_duration_add_up(parts):
    assert parse_ttl("".join(f"{n}{unit}" for n, unit in parts)) == timedelta(
        seconds=sum(n * SECONDS[unit] for n, unit in parts)
    )


@given(st.text("0123456789smhdwMDy.-_TZ \n٣", max_size=12) | st.text())
def test_nothing_of_an_accepted_ttl_is_ignored(text):
    if isinstance(result := parsed(text), timedelta) and text != "0":
        assert re.fullmatch(r"([0-9.]+[A-Za-zµμ]+)+", text) and result >= timedelta()
    elif isinstance(result, datetime):
        assert label_time(result) in (text, f"{text}T000000Z")


@given(st.datetimes(timezones=st.just(UTC)).map(lambda it: it.replace(microsecond=0)))
def test_a_marks_time_reads_back(moment):
    assert parse_ttl(label_time(moment)) == moment


@pytest.mark.parametrize(
    "text", ["2027-01-31", "2027-01-31T15:30:00", "2027-01-31T24:00:00Z", "9999-12-31T23:59:59-10:00", "5"]
)
def test_an_ambiguous_or_impossible_time_is_refused(text):
    with pytest.raises(ValueError, match="RFC 3339"):
        parse_rfc3339(text)


@pytest.mark.parametrize(
    "text", ["2027-01-31T15:30:00Z", "2027-01-31t12:30:00.000000000-03:00", "2027-01-31T15:30:00z"]
)
def test_rfc3339_in_any_zone(text):
    assert parse_rfc3339(text) == datetime(2027, 1, 31, 15, 30, tzinfo=UTC)


def test_brief_shows_two_units_at_most():
    assert [brief(timedelta(seconds=it)) for it in (0, 59, 61, 3600, 90_000, 11 * 86400 + 7200)] == [
        "0s",
        "59s",
        "1m1s",
        "1h",
        "1d1h",
        "11d",
    ]


WORDS = st.sampled_from(["a", "b", "c.d"])
REQUIREMENTS = st.builds(Requirement, WORDS, st.sampled_from(["Exists", "DoesNotExist"]), st.just(())) | st.builds(
    Requirement,
    WORDS,
    st.sampled_from(["In", "NotIn"]),
    st.lists(WORDS | st.just(""), min_size=1, max_size=3).map(tuple),
)


@given(st.lists(REQUIREMENTS, min_size=1, max_size=4))
def test_a_selectors_text_reads_back(requirements):
    assert Selector.parse(Selector(requirements).text).requirements == Selector(requirements).requirements


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("a=1", True),
        ("a == 1, !b", True),
        ("b!=1", True),
        ("b notin (1)", True),
        ("a in (2, 3)", False),
        ("a,b", False),
        ("a=", False),
    ],
)
def test_selectors_match_as_in_kubernetes(text, matches):
    assert Selector.parse(text).matches({"a": "1"}) is matches


@pytest.mark.parametrize("text", ["a=1,", ",", "a b", "a=1 b=2", "=1", "a in 1", "a=$UNSET"])
def test_a_broken_selector_is_refused(text):
    with pytest.raises(ValueError):
        Selector.parse(text)


def test_resources_are_named_as_for_kubectl():
    core, knative = (
        Resource("v1", "services", "Service", aliases=["svc"]),
        Resource("serving.knative.dev/v1", "services", "Service"),
    )
    catalog = Catalog([core, knative, Resource("a.io/v1", "things", "Thing"), Resource("b.io/v1", "things", "Thing")])
    assert {catalog.named(name) for name in ("svc", "Service", "services", "services.v1", "services.v1.")} == {core}
    assert {catalog.named(name) for name in ("services.serving.knative.dev", "service.v1.serving.knative.dev")} == {
        knative
    }
    with pytest.raises(ValueError, match=r"things\.a\.io or things\.b\.io"):
        catalog.named("things")


@given(st.text())
def test_a_name_stays_one_segment_of_the_path(name):
    try:
        path = path_of(Resource("v1", "secrets", "Secret"), "a", name)
    except ValueError:
        assert name in ("", ".", "..") or "/" in name or "%" in name or len(name) > 1024
    else:
        assert re.fullmatch(r"/api/v1/namespaces/a/secrets/(?!\.\.?$)[-\w.~%]+", path, re.ASCII)


@pytest.mark.parametrize(
    "host", ["169.254.169.254", "169.254.0.1", "fe80::1", "::ffff:169.254.169.254", "fd00:ec2::254"]
)
def test_link_local_and_metadata_addresses_are_no_sink(host):
    assert is_link_local(host)
    with pytest.raises(ValueError, match="link-local"):
        check_sink(f"http://[{host}]/" if ":" in host else f"http://{host}/", ["*"])


@pytest.mark.parametrize(
    "url",
    [
        "ftp://a.example.com",
        "http://",
        "http://user:word@a.example.com",
        "http://other.test\\.example.com",
        "http://a.example.com:x",
        "http://a.example.com.other.test",
        "http://a.example.com/\r\nX: y",
    ],
)
def test_a_sink_is_a_plain_url_of_an_allowed_host(url):
    check_sink("https://A.example.com:8443/path?x=1", ["*.example.com"])
    with pytest.raises(ValueError):
        check_sink(url, ["*.example.com"])
