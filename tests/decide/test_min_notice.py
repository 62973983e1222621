"""When a warning is owed, and how long `minNotice` then keeps the object."""

from datetime import timedelta
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeper.explain.new_deadline import extended_deadline
from tests.decide.passes import NOW, Pass, days, marked, one_rule, rfc3339
from tests.harness import objects
from tests.harness.deciding import revision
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


def from_rule(**keys):
    return one_rule(**{"resource": "cm", "from": "object.metadata.creationTimestamp", "minNotice": "3d"} | keys)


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


def test_an_owner_without_the_config_sees_the_date_in_the_warning(plan):
    warned = plan(NOTICE, expired()).after
    about = plan({}, *warned).explain("cm", "a")
    assert (about.item.state, about.item.reason, about.item.expires_at) == ("pending", "Notice", NOW + days(3))
    assert about.advice[0] == "The first run after the notice has ended deletes it."
    assert plan({}, *warned, now=NOW + days(3)).states == {"a": "due"}


@pytest.mark.parametrize(("min_notice", "ends"), [("1d", 3), ("5d", 5)])
def test_a_notice_lasts_until_the_recorded_end_and_at_least_for_the_configs_period(plan, min_notice, ends):
    result = plan({"minNotice": min_notice}, *plan(NOTICE, expired()).after, now=NOW + days(2))
    assert result.items["a"].expires_at == NOW + days(ends) and result.edits == []


@pytest.mark.parametrize(("config", "obj"), [(NOTICE, expired()), (from_rule(), manifest("ConfigMap", "a"))])
def test_extend_counts_from_the_end_of_the_notice_with_or_without_the_config(plan, config, obj):
    warned = plan(config, obj).after
    for known in (config, {}):
        result = plan(known, *warned)
        [found] = result.files.objects()
        assert result.planner.settle(partial(extended_deadline, found, days(1))) == NOW + days(4)


def labelled(obj, labels):
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}


@pytest.mark.parametrize(
    ("config", "before", "meanwhile"),
    [
        (NOTICE, {TTL: EXPIRED}, {}),
        (NOTICE, {TTL: EXPIRED}, {TTL: EXPIRED} | objects.KEEP),
        (from_rule(when="!has(object.metadata.labels.wanted)"), {"a": "b"}, {"wanted": "yes"}),
        (from_rule(), {}, objects.KEEP),
    ],
    ids=["label removed", "kept", "when false", "kept under a rule"],
)
def test_a_deadline_that_went_away_and_came_back_gets_a_new_notice(plan, config, before, meanwhile):
    [warned] = plan(config, manifest("ConfigMap", "a", labels=before)).after
    [cleared] = plan(config, labelled(warned, meanwhile), now=NOW + days(4)).after
    assert "annotations" not in cleared["metadata"] and plan(config, cleared, now=NOW + days(5)).edits == []
    assert plan(config, labelled(cleared, before), now=NOW + days(5)).warnings["a"].ends == NOW + days(8)


def test_a_keep_label_inside_a_namespace_voids_its_notice(plan):
    warned = plan(NOTICE, manifest("Namespace", "shop", labels={TTL: EXPIRED})).after
    cleared = plan(NOTICE, *warned, manifest("ConfigMap", "k", labels=objects.KEEP)).after
    assert "annotations" not in cleared[0]["metadata"] and plan(NOTICE, *cleared).edits == []


def test_a_notice_outlasts_a_failed_read_and_a_kept_dependent(plan):
    [warned] = plan(NOTICE, expired()).after
    dependent = manifest("Secret", "k", labels=objects.KEEP)
    dependent["metadata"] |= objects.owned_by(warned)
    held = plan(NOTICE, warned, dependent, now=NOW + days(4))
    assert held.verdicts["a"] == ("held", "Keep") and held.edits == []
    config = from_rule(namespaceSelector="!wanted")
    warned = plan(config, manifest("ConfigMap", "a")).after
    unknown = plan(config, *warned, broken=["namespaces"])
    assert unknown.verdicts["a"] == ("held", "RuleError") and unknown.edits == []


def test_the_notice_of_another_sweepers_rule_stays(plan):
    warned = plan(from_rule(), manifest("ConfigMap", "a")).after
    assert plan(one_rule(name="other", resource="cm", when="false") | NOTICE, *warned).edits == []


def test_an_old_notice_lapses_but_only_once_so_that_rare_passes_still_delete(plan):
    warned = plan(NOTICE, expired()).after
    assert plan(NOTICE, *warned, now=NOW + days(33)).states == {"a": "due"}
    assert plan(NOTICE, *warned, ahead=days(200)).states == {"a": "due"}
    again = plan(NOTICE, *warned, now=NOW + days(34))
    assert again.verdicts == {"a": ("pending", "Notice")} and again.warnings["a"].ends == NOW + days(37)
    assert plan(NOTICE, *again.after, now=NOW + days(36)).items["a"] == again.items["a"]
    assert plan(NOTICE, *again.after, now=NOW + days(400)).states == {"a": "due"}


def test_a_lapsed_notice_is_not_repeated_while_the_object_is_held(plan):
    pod = manifest("Pod", "p", spec={"volumes": [{"name": "v", "configMap": {"name": "a"}}]})
    held = plan(NOTICE, *plan(NOTICE, expired()).after, pod, now=NOW + days(200))
    assert held.verdicts == {"a": ("held", "InUse")} and held.edits == []


@pytest.mark.parametrize(("ahead", "state"), [(6, "pending"), (8, "due")])
def test_a_look_ahead_starts_the_notice_when_the_rule_begins_to_match(plan, ahead, state):
    config = from_rule(when=f"time >= timestamp('{rfc3339(NOW + days(5))}')")
    item = plan(config, manifest("ConfigMap", "a"), ahead=days(ahead)).items["a"]
    assert item.state == state and (state == "due" or item.expires_at == NOW + days(8))


def test_the_status_that_a_warning_makes_a_deployment_write_does_not_move_its_deadline(plan):
    newest = "object.metadata.managedFields.map(m, timestamp(m.time)).max()"
    config, web = from_rule(resource="deployments", **{"from": newest}), manifest("Deployment", "web")
    web["metadata"]["managedFields"] = [{"manager": "kubectl", "time": rfc3339(BORN)}]
    [warned] = plan(config, web).after
    status = {"manager": "kube-controller-manager", "subresource": "status", "time": rfc3339(NOW)}
    warned["metadata"]["managedFields"].append(status)
    assert plan(config, warned, now=NOW + days(3)).states == {"web": "due"}


def test_an_error_on_a_newer_object_does_not_void_a_notice_under_keep_newest(plan):
    config = from_rule(keepNewest={"count": 1}, when="object.metadata.labels.series == 'x'")
    old, new = plan(config, *(manifest("ConfigMap", name, labels={"series": "x"}) for name in "ab")).after
    result = plan(config, old, labelled(new, {}))
    assert result.verdicts["a"] == ("held", "RuleError") and result.edits == []


def test_daily_renewals_bring_no_further_warning_until_they_stop(plan):
    scene, warned = [manifest("ConfigMap", "a", labels={TTL: "3d"}, created=NOW)], []
    for half_days in range(30):
        now = NOW + days(half_days / 2)
        if half_days in (2, 4, 6, 8):
            scene[0]["metadata"]["annotations"]["sweeper/renewed-at"] = rfc3339(now)
        if (result := plan(NOTICE, *scene, now=now)).states == {"a": "due"}:
            break
        scene, warned = result.after, warned + [half_days / 2] * len(result.warnings)
    assert warned == [0, 5.5] and now == NOW + days(8.5)


def test_an_upgrade_of_a_release_brings_no_warning_at_once(plan):
    records = [revision("app", number, ttl="3d") for number in (1, 2)]
    for record in records:
        record["metadata"]["creationTimestamp"] = rfc3339(NOW)
    config = NOTICE | {"helmReleases": True}
    assert plan(config, records[0]).warnings and not plan(config, *records).warnings
    assert plan(config, *records, now=NOW + days(1.5)).warnings


@pytest.mark.parametrize("periods", [{}, {"warnBefore": "1h"}, {"minNotice": "1h"}])
def test_another_rule_does_not_cut_a_running_notice_short(plan, periods):
    scene = plan(from_rule(ttl="1s"), manifest("ConfigMap", "a")).after
    limit = {"name": "limit", "resource": "cm", "from": "object.metadata.creationTimestamp", "ttl": "0s"} | periods
    both = {"rules": [limit, *from_rule(ttl="1s")["rules"]]}
    for day in (1, 2):
        taken_over = plan(both, *scene, now=NOW + days(day))
        assert taken_over.items["a"].expires_at == NOW + days(3)
        scene = taken_over.after
    assert plan(both, *scene, now=NOW + days(3)).states == {"a": "due"}


@pytest.mark.parametrize("period", ["minNotice", "warnBefore"])
def test_without_the_config_explain_shows_the_warning_of_a_rule_that_leaves_no_mark(plan, period):
    rule = one_rule(**{"resource": "cm", "from": "object.metadata.creationTimestamp", "ttl": "1d", period: "3d"})
    warned = plan(rule, manifest("ConfigMap", "a", created=NOW))
    lines = " ".join(plan({}, *warned.after).explain("cm", "a").deadline)
    assert rfc3339(warned.warnings["a"].ends) in lines and "no rule matches" not in lines


@pytest.mark.parametrize("config", [{}, {"minNotice": "1s"}, {"warnBefore": "1h"}])
def test_an_extension_does_not_cut_a_running_notice_short(plan, config):
    [obj] = plan(NOTICE, expired()).after
    obj["metadata"]["annotations"]["sweeper/keep-until"] = rfc3339(NOW + timedelta(minutes=1))
    scene = [obj]
    for day in (0, 1, 2):
        later = plan(config, *scene, now=NOW + days(day))
        assert later.items["a"].expires_at == NOW + days(3)
        scene = later.after


@pytest.mark.parametrize("periods", [{}, {"minNotice": "0s"}, {"minNotice": "0s", "warnBefore": "0s"}])
@pytest.mark.parametrize("had_label", [False, True])
def test_a_rule_that_takes_over_keeps_to_the_date_of_an_early_warning(plan, periods, had_label):
    early = {"minNotice": "1d", "warnBefore": "7d"}
    obj = manifest("ConfigMap", "a", labels={TTL: "7d"} if had_label else None, created=NOW)
    scene = plan(early | one_rule(resource="cm", name="slow"), obj).after
    scene[0]["metadata"]["labels"].pop(TTL, None)
    taken_over = early | from_rule(ttl="0s", **{"minNotice": "1d"} | periods)
    for day in range(1, 9):
        if (result := plan(taken_over, *scene, now=NOW + days(day))).states == {"a": "due"}:
            break
        scene = result.after
    assert day == 7


def test_the_notice_of_a_rule_that_was_renamed_does_not_count(plan):
    warned = plan(from_rule(name="old"), manifest("ConfigMap", "a")).after
    result = plan(from_rule(name="new"), *warned, now=NOW + days(4))
    assert result.verdicts == {"a": ("pending", "Notice")} and result.warnings["a"].starts_notice
