"""A release's deadline across its history. tests/sweep/test_helm_history.py checks real Helm against the same rules."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeper.explain.new_deadline import extended_deadline
from tests.decide.passes import NOW, Pass, days, one_rule, rfc3339
from tests.harness.deciding import manifest, revision
from tests.harness.kube import EXPIRED, TTL

HELM, LATER = {"helmReleases": True}, "2999-01-01"
RULE = HELM | one_rule(resource="helm")
_HELMS_OWN = ("status", "version")


class Release:
    """The records of the release `app`, as Helm and the sweeper's passes change them."""

    def __init__(self, folder, config, **labels):
        self._path, self.config, self.now, self.records = folder / "all.json", config, NOW, []
        self._add(labels, "Install complete")

    def upgrade(self, **labels):
        return self._add(self._labels(self.records[-1]) | labels, "Upgrade complete")

    def rollback(self, number):
        [target] = [it for it in self.records if it["metadata"]["name"].endswith(f".v{number}")]
        return self._add(self._labels(target), f"Rollback to {number}")

    def test(self):
        self.records[-1]["metadata"].pop("annotations", None)
        return self

    def prune(self, most):
        self.records = self.records[-most:]
        return self

    def wait(self, count):
        self.now += days(count)
        return self

    def plan(self):
        return Pass(self._path, self.config, *self.records, now=self.now)

    def run(self):
        self.records = (result := self.plan()).after
        return result

    @property
    def item(self):
        return next(iter(self.plan().items.values()), None)

    @property
    def metadata(self):
        return self.records[-1]["metadata"]

    def _labels(self, record):
        return {key: value for key, value in record["metadata"]["labels"].items() if key not in _HELMS_OWN}

    def _add(self, labels, description):
        number = 1
        if self.records:
            number += int(self.test().metadata["labels"]["version"])
            self.metadata["labels"]["status"] = "superseded"
        labels = {TTL if key == "ttl" else key: value for key, value in labels.items()}  # the later one wins
        labels = {key: value for key, value in labels.items() if value}
        self.records.append(revision("app", number, labels=labels, info={"description": description}))
        self.metadata["creationTimestamp"] = rfc3339(self.now)
        return self


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    return lambda config=HELM, **labels: Release(folder, config, **labels)


def test_a_rollback_brings_back_no_ttl_and_a_pass_makes_that_outlast_the_history(install):
    release = install(ttl=EXPIRED).upgrade(ttl=None).rollback(1).upgrade()
    assert release.item is None
    release.run()
    assert release.upgrade().prune(1).item is None


@pytest.mark.parametrize(("name", "reasons"), [("app", ["NotExpired"]), ("db", [])])
def test_a_rule_decides_about_a_release_whose_ttl_does_not_count(install, decide, name, reasons):
    config = HELM | one_rule(resource="helm", when=f"object.metadata.labels.name == '{name}'")
    records = install(ttl=EXPIRED).upgrade(ttl=None).rollback(1).records
    assert list(decide(records, config).reasons.values()) == reasons


def test_a_record_that_cannot_be_read_may_be_a_rollback(install, decide):
    records = install(ttl=EXPIRED).upgrade(ttl=None).upgrade(ttl=EXPIRED).upgrade().records
    decided = decide(records, HELM, lambda query: query.name == "sh.helm.release.v1.app.v3" and "Failed")
    assert list(decided.reasons.values()) == ["KeepUnknown"]
    assert not any(TTL in edit.labels for verdict in decided.verdicts.values() for edit in verdict.edits)


def test_after_a_rollback_the_longer_ttl_counts(install):
    assert install(ttl="1h").upgrade(ttl="30d").rollback(1).item.expires_at == NOW + days(30)
    assert install(ttl="30d").upgrade(ttl="1h").rollback(1).item.expires_at == NOW + days(30)


def test_a_rollback_to_no_ttl_keeps_the_present_one_only_if_a_rule_would_be_sooner(install):
    assert install(RULE).upgrade(ttl="30d").rollback(1).item.expires_at == NOW + days(30)
    assert install(RULE).upgrade(ttl="1h").rollback(1).item.expires_at == NOW + days(7)
    for_others = HELM | one_rule(resource="helm", selector="tier=preview")
    assert install(for_others).upgrade(ttl="30d").rollback(1).item is None


def test_a_person_can_set_the_same_ttl_again(install):
    assert install(ttl=EXPIRED).upgrade(ttl=None).upgrade(ttl=EXPIRED).item.state == "due"
    release = install(ttl=EXPIRED).upgrade(ttl=None).rollback(1)
    release.metadata["managedFields"] = [{"fieldsV1": {"f:metadata": {"f:labels": {f"f:{TTL}": {}}}}}]
    assert release.item.state == "due"


def test_a_ttl_from_a_rollback_whose_predecessor_is_pruned_is_in_doubt(install):
    item = install(ttl=EXPIRED).upgrade(ttl=None).rollback(1).upgrade().prune(2).item
    assert (item.state, item.reason) == ("held", "KeepUnknown") and "revision 3, a rollback" in item.message
    assert install(ttl=EXPIRED).upgrade().upgrade().prune(2).item.state == "due"


def test_an_ordinary_history_is_judged_without_reading_a_record(install):
    result = install().upgrade(ttl="3d").upgrade(ttl=LATER).upgrade().plan()
    assert not any(query.name and query.projection for query in result.requests)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("annotations", "sweeper/keep-until", rfc3339(NOW + days(10))),
        ("annotations", "sweeper/renewed-at", rfc3339(NOW + days(9))),
        ("labels", "sweeper/extended", f"2.{NOW + days(10):%Y-%m-%dT%H%M%SZ}"),
    ],
)
def test_an_extension_or_renewal_outlasts_a_test_a_rollback_an_upgrade_and_pruning(install, part, key, value):
    release = install(ttl="1d").upgrade()
    release.metadata.setdefault(part, {})[key] = value
    for step in (release.test, lambda: release.rollback(1), release.upgrade, lambda: release.upgrade().prune(1)):
        release.run()
        assert step().item.expires_at == NOW + days(10)


def test_extend_without_the_config_counts_from_the_extension_of_an_earlier_revision(install):
    release = install({}, ttl="1d").upgrade(**{"sweeper/extended": f"{NOW + days(10):%Y-%m-%d}"}).rollback(1)
    result = release.plan()
    *_, newest = result.files.objects()
    assert result.planner.settle(partial(extended_deadline, newest, days(1))) == NOW + days(11)


@pytest.mark.parametrize("config", [{}, HELM])
@pytest.mark.parametrize("at_first", [{}, {"sweeper/keep": "false"}])
def test_a_release_without_a_ttl_gets_its_keep_label_back_too(install, config, at_first):
    release = install(config, **at_first).upgrade(**{"sweeper/keep": "true"}).rollback(1)
    release.run()
    assert release.upgrade().prune(1).metadata["labels"]["sweeper/keep"] == "true"


def test_a_keep_label_that_an_upgrade_has_turned_off_stays_off(install):
    release = install({}, **{"sweeper/keep": "true"}).upgrade(**{"sweeper/keep": "false"})
    assert not release.plan().edits


def test_a_keep_label_on_a_failed_revision_outlasts_the_rollback(install):
    release = install({}).upgrade(**{"sweeper/keep": "true"}).rollback(1)
    release.records[1]["metadata"]["labels"]["status"] = "failed"
    release.run()
    assert release.metadata["labels"]["sweeper/keep"] == "true"


IS_PREVIEW = "object.metadata.labels.env == 'preview'"
LONGER_FIRST = [{"name": "long", "resource": "helm", "selector": "env=prod", "ttl": "30d"}, *RULE["rules"]]
OF_ITS_ENV = [{"name": "peers", "resource": "configmaps", "labels": "{'of': object.metadata.labels.env}"}]
HOLD_ON_PROD = {"holds": [{"name": "prod", "selector": "env=prod"}]}


@pytest.mark.parametrize(
    ("config", "ttl"),
    [
        (HELM | one_rule(resource="helm", selector="env=preview"), None),
        (HELM | one_rule(resource="helm", when=IS_PREVIEW), None),
        (HELM | one_rule(resource="helm", related=OF_ITS_ENV, when="size(peers) == 0"), None),
        (HELM | {"rules": LONGER_FIRST}, None),
        (HELM | HOLD_ON_PROD, EXPIRED),
        (HOLD_ON_PROD, None),
    ],
)
def test_a_rollback_that_changes_a_label_of_the_policy_keeps_the_release(install, config, ttl):
    release = install(config, env="preview", ttl=ttl).upgrade(env="prod").rollback(1)
    result = release.run()
    assert not result.marks and "due" not in result.states.values()
    assert release.upgrade().prune(1).metadata["labels"]["sweeper/keep"] == "rolled-back"


def test_a_rollback_that_drops_the_owner_label_keeps_the_release_whatever_else_changes(install):
    release = install(HELM | one_rule(resource="helm", selector="!sweeper/owner,stage"), stage="a")
    assert release.upgrade(**{"sweeper/owner": "shop"}).rollback(1).upgrade(stage="b").item.reason == "Keep"


def test_a_person_can_let_such_a_release_go_until_the_next_such_rollback(install):
    release = install(HELM | one_rule(resource="helm", selector="env=preview"), env="preview")
    release.upgrade(env="prod").rollback(1).run()
    for record in release.records:
        record["metadata"]["labels"]["sweeper/keep"] = "false"
    assert release.item.state == "pending"
    assert release.upgrade(env="prod").rollback(1).item.reason == "Keep"


@pytest.mark.parametrize("narrowing", [{"namespaceSelector": "sandbox"}, {"when": "false"}])
def test_a_rule_that_does_not_match_gives_no_ttl_back_after_a_rollback(install, narrowing):
    release = install(HELM | one_rule(resource="helm", **narrowing)).upgrade(ttl="30d").rollback(1)
    release.records.insert(0, manifest("Namespace", "shop"))
    assert release.item is None


def test_a_rollback_that_changes_another_label_holds_nothing(install):
    previews = HELM | one_rule(resource="helm", selector="env=preview")
    assert install(previews, env="preview", commit="a").upgrade(commit="b").rollback(1).item.state == "pending"


def test_an_upgrade_can_bring_a_release_under_a_rule(install):
    previews = HELM | one_rule(resource="helm", selector="env=preview")
    assert install(previews, env="prod").upgrade(env="preview").plan().marks


def test_a_keep_label_that_a_rollback_dropped_outlasts_the_history(install):
    release = install(ttl=EXPIRED).upgrade(**{"sweeper/keep": "true"}).rollback(1)
    release.run()
    assert release.upgrade().prune(1).item.reason == "Keep"


@pytest.mark.parametrize("config", [HELM, RULE], ids=["label", "rule"])
def test_a_keep_that_is_an_annotation_by_mistake_outlasts_an_upgrade(install, config):
    release = install(config, **{"ttl": EXPIRED} if config is HELM else {})
    release.metadata["annotations"] = {"sweeper/keep": "true"}
    release.run()
    assert release.test().upgrade(**{TTL: EXPIRED}).item.reason == "Keep"


@pytest.mark.parametrize("name", ["r", "old previews, " * 9])
@pytest.mark.parametrize("step", [Release.test, lambda release: release.rollback(1)], ids=["test", "rollback"])
def test_neither_a_test_nor_a_rollback_restarts_a_mark_or_its_notice(install, step, name):
    release, warnings = install(HELM | one_rule(resource="helm", name=name.strip(), minNotice="3d")), 0
    for _ in range(7):
        warnings += len(release.run().warnings)
        assert step(release.wait(1)).item.expires_at == NOW + days(7)
    assert (release.item.state, warnings) == ("due", 1)


def test_an_upgrade_is_marked_anew_and_a_rollback_does_not_revive_the_old_mark(install):
    release = install(RULE)
    release.run()
    release.wait(6).upgrade().run()
    assert release.wait(2).rollback(1).item.expires_at == NOW + days(13)


def test_a_mark_ends_if_its_rule_does_not_match_after_the_rollback(install):
    release = install(HELM | one_rule(resource="helm", selector="tier=preview")).upgrade(tier="preview")
    release.run()
    release.rollback(1).run()
    release.wait(30).metadata["labels"]["tier"] = "preview"
    assert release.item.expires_at == NOW + days(37)


def test_a_mark_without_its_labels_gets_them(install):
    release = install(RULE, **{"sweeper/expires": f"{NOW + days(2):%Y-%m-%d}"})
    release.metadata["annotations"] = {"sweeper/rule": "r"}
    release.run()
    assert release.test().item.expires_at == NOW + days(2)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["test", "rollback", "upgrade", "prune", "wait"]), max_size=8), st.booleans())
def test_no_step_of_helm_brings_a_deadline_forward_and_passes_come_to_rest(install, steps, by_rule):
    first, second = (None, None) if by_rule else (EXPIRED, "3d")
    release = install(RULE | {"minNotice": "9d"}, ttl=first).upgrade(ttl=second)
    for step in steps:
        before = release.run().items
        oldest = int(release.records[0]["metadata"]["labels"]["version"])
        getattr(release, step)(*{"rollback": [oldest], "prune": [2], "wait": [1]}.get(step, []))
        assert release.item.expires_at >= max(item.expires_at for item in before.values())
    release.run()
    assert not release.plan().edits
