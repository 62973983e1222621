"""When a warning is owed, and how long `minNotice` then keeps the object."""

from datetime import timedelta
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.decide.passes import NOW, Pass, days, marked, one_rule, rfc3339
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.manifests import BORN, manifest

WARNED, WARNED_TO, WARNED_AT = "sweeper/warned", "sweeper/warned-to", "sweeper/warned-at"
NOTICE, DEADLINE = {"minNotice": "3d"}, f"{EXPIRED}T00:00:00Z"
LONG_AGO = f"{rfc3339(BORN)} ConfigMap/a"


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return partial(Pass, tmp_path_factory.mktemp("notice") / "all.json")


def expired(labels=None, **annotations):
    return manifest("ConfigMap", "a", labels={TTL: EXPIRED} | (labels or {}), annotations=annotations)


def test_an_old_namespace_that_gets_a_ttl_is_warned_about_and_stays_for_its_notice(plan):
    first = plan(NOTICE, manifest("Namespace", "shop", labels={TTL: "3d"}))
    assert first.verdicts == {"shop": ("pending", "Notice")}
    assert first.items["shop"].expires_at == first.warnings["shop"].ends == NOW + days(3)
    assert first.explain("ns", "shop").advice[0] == "The next run warns its owner, which starts the notice."
    running = plan(NOTICE, *first.after, now=NOW + days(3) - timedelta(seconds=1))
    assert running.items["shop"] == first.items["shop"] and running.edits == []
    assert plan(NOTICE, *first.after, now=NOW + days(3)).states == {"shop": "due"}


@settings(max_examples=15)
@given(st.integers(0, 9), st.integers(1, 5), st.integers(0, 7), st.booleans())
def test_daily_passes_warn_once_and_delete_on_the_date_in_the_warning(plan, ttl, notice, warn_before, by_rule):
    periods = {"minNotice": f"{notice}d", "warnBefore": f"{warn_before}d"}
    config = one_rule(resource="cm", ttl=f"{ttl}d", **periods) if by_rule else periods
    scene, warnings = [manifest("ConfigMap", "a", labels=None if by_rule else {TTL: f"{ttl}d"}, created=NOW)], []
    for day in range(11):
        if (result := plan(config, *scene, now=NOW + days(day))).states == {"a": "due"}:
            break
        scene, warnings = result.after, warnings + [(day, warning.ends) for warning in result.warnings.values()]
    assert day == max(ttl, notice) and warnings == [(max(0, ttl - max(notice, warn_before)), NOW + days(day))]


@pytest.mark.parametrize(
    "annotations",
    [
        {WARNED: DEADLINE},
        {WARNED_TO: f"{DEADLINE} slack:URL"},
        {WARNED_AT: LONG_AGO},
        {WARNED: "2019-01-01T00:00:00Z", WARNED_AT: LONG_AGO},
        {WARNED: DEADLINE, WARNED_AT: LONG_AGO.replace("ConfigMap", "Deployment")},
        {WARNED: DEADLINE, WARNED_AT: f"{DEADLINE} ConfigMap/a"},
        {WARNED: DEADLINE, WARNED_AT: "yesterday"},
    ],
    ids=["0.2.0", "0.2.0 in part", "only a time", "other deadline", "other object", "before creation", "unreadable"],
)
def test_a_record_that_is_not_of_this_notice_starts_none(plan, annotations):
    result = plan(NOTICE, expired(**annotations))
    assert result.verdicts == {"a": ("pending", "Notice")}
    assert result.warnings["a"].starts_notice and not result.warnings["a"].told


def test_the_notice_runs_from_the_first_receiver_while_the_others_are_still_owed_it(plan):
    obj = expired(**{WARNED_TO: f"{DEADLINE} slack:URL", WARNED_AT: f"{rfc3339(NOW - days(1))} ConfigMap/a"})
    warning = plan(NOTICE, obj).warnings["a"]
    assert (warning.told, warning.starts_notice, warning.ends) == ({"slack:URL"}, False, NOW + days(2))
    assert plan(NOTICE, obj, now=NOW + days(2)).states == {"a": "due"}


def test_a_new_deadline_needs_a_new_notice(plan):
    obj = expired(**{WARNED: DEADLINE, WARNED_AT: LONG_AGO, "sweeper/keep-until": rfc3339(NOW + days(1))})
    assert plan(NOTICE, obj).warnings["a"].ends == NOW + days(3)


def test_a_warning_without_min_notice_removes_the_start_of_an_earlier_notice(plan):
    obj = expired(**{WARNED: DEADLINE, WARNED_AT: LONG_AGO, "sweeper/keep-until": rfc3339(NOW + days(1))})
    later = plan(NOTICE, *plan({"warnBefore": "1d"}, obj).after, now=NOW + days(1))
    assert later.verdicts == {"a": ("pending", "Notice")}


def test_what_is_kept_is_held_and_not_warned_about(plan):
    result = plan(NOTICE, expired(objects.KEEP))
    assert result.verdicts == {"a": ("held", "Keep")} and result.edits == []


@pytest.mark.parametrize(("own", "left"), [({}, 3), ({"minNotice": "1d"}, 1), ({"minNotice": "0s"}, None)])
def test_a_rules_min_notice_overrides_the_configs(plan, own, left):
    item = plan(one_rule(resource="cm", **own) | NOTICE, marked("ConfigMap", "a")).items["a"]
    assert item.expires_at == NOW + days(left) if left else item.state == "due"


@pytest.mark.parametrize(("config", "own", "warned"), [("1d", "8d", {"a"}), ("8d", "1d", set()), (None, "8d", {"a"})])
def test_a_rules_warn_before_overrides_the_configs(plan, config, own, warned):
    result = plan(one_rule(resource="cm", warnBefore=own) | {"warnBefore": config}, manifest("ConfigMap", "a"))
    assert result.warnings.keys() == warned


@pytest.mark.parametrize(("ahead", "state"), [(2, "pending"), (3, "due")])
def test_a_look_ahead_assumes_that_todays_pass_warns(plan, ahead, state):
    assert plan(NOTICE, expired(), ahead=days(ahead)).states == {"a": state}


def test_a_namespaces_extension_is_read_before_its_notice_would_start(plan):
    extension = manifest("ConfigMap", "sweeper-extension", annotations={"sweeper/keep-until": rfc3339(NOW + days(9))})
    result = plan(NOTICE, manifest("Namespace", "shop", labels={TTL: "102d"}), extension)
    assert result.items["shop"].expires_at == NOW + days(9) and result.edits == []


def test_an_owner_without_the_config_is_not_told_that_the_next_run_deletes_it(plan):
    about = plan({}, *plan(NOTICE, expired()).after).explain("cm", "a")
    assert f"warned its owner at {rfc3339(NOW)}" in about.item.message
    assert about.advice[0].startswith("The CronJob deletes it once its notice has ended.")
