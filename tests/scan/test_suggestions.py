"""`scan -o config` never deletes more than the scan looked at, whatever the scope of the pass that gets the config."""

import json
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import pytest
import re2
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sweeper.scan.suggestions import _as_pattern
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.manifests import manifest
from tests.scan.test_scan import DONE, OPERATOR, revision

MONTH_AGO = datetime.now(UTC).replace(microsecond=0) - timedelta(days=30)


def as_list(items):
    return json.dumps({"kind": "List", "items": items})


@pytest.fixture
def touched(offline):
    """Scans some objects, and gives the printed config to a pass over more. Returns what that pass marks or deletes."""

    def scan_and_plan(scanned, *flags, others=(), config=None):
        printed = offline("scan", "-f", "-", "-o", "config", *flags, stdin=as_list(scanned), config=config).out
        plan = offline.plan("-f", "-", stdin=as_list([*scanned, *others]), config=printed)
        due = {name for name, state in plan.states.items() if state == "due"}
        return due | {name for name, _, _ in plan.changes}

    return scan_and_plan


def test_the_rules_from_a_dump_stay_in_the_namespaces_of_its_findings(touched):
    scanned = [manifest("ConfigMap", "seen", "mine"), manifest("Namespace", "deserted")]
    others = [manifest("ConfigMap", "unseen", "theirs"), manifest("Namespace", "unseen-namespace")]
    assert touched(scanned, others=others) == {"seen", "deserted"}


def test_the_rules_carry_the_selector(touched):
    scene = [manifest("ConfigMap", team, labels={"team": team}) for team in ("shop", "search")]
    assert touched(scene, "-l", "team=shop") == {"shop"}


@pytest.mark.parametrize("flags", [("-r", "deploy"), ("--exclude-resource", "sts")])
def test_the_rules_carry_the_kinds(touched, flags):
    scene = [manifest(kind, kind.lower(), spec=objects.workload(replicas=0)) for kind in ("Deployment", "StatefulSet")]
    assert touched(scene, *flags) == {"deployment"}


def test_the_rules_carry_the_age_since_creation_renewal_and_the_end_of_a_job(touched):
    ended = {"conditions": [DONE["conditions"][0] | {"lastTransitionTime": MONTH_AGO.isoformat()}]}
    scene = [
        manifest("Pod", "old", status={"phase": "Failed"}),
        manifest("Pod", "young", created=MONTH_AGO, status={"phase": "Failed"}),
        manifest(
            "Pod", "renewed", annotations={"sweeper/renewed-at": MONTH_AGO.isoformat()}, status={"phase": "Failed"}
        ),
        manifest("Job", "ended-long-ago", spec=objects.job(), status=DONE),
        manifest("Job", "ended-lately", spec=objects.job(), status=ended),
    ]
    assert touched(scene, "--older-than", "90d") == {"old", "ended-long-ago"}


def test_claims_and_releases_are_only_reported_and_no_label_uninstalls(touched):
    labelled = revision("labelled", 1, "deployed")
    labelled["metadata"]["labels"][TTL] = EXPIRED
    scene = [manifest("PersistentVolumeClaim", "data", spec=objects.CLAIM), revision("broken", 1, "failed"), labelled]
    assert touched([*scene, manifest("ConfigMap", "stray")]) == {"stray"}


def test_what_the_references_of_the_scans_config_spared_stays_spared(touched):
    config = {"references": [{"target": "configmaps", "from": "widgets", "name": "'by-convention'"}]}
    scene = [OPERATOR, *(manifest("ConfigMap", name) for name in ("stray", "by-convention"))]
    assert touched(scene, config=config) == {"stray"}


def test_what_another_cleaners_annotation_keeps_stays_spared(touched):
    lasting = manifest("ConfigMap", "lasting", annotations={"janitor/ttl": "forever"})
    assert touched([manifest("ConfigMap", "stray"), lasting], config={"compat": ["kube-janitor"]}) == {"stray"}


def test_only_the_parts_of_the_scans_config_that_spare_objects_are_printed(offline):
    sparing = {"namespaces": ["prod-*"], "resources": ["pods"], "along": "strict"}
    config = {"protect": sparing | {"defaults": False, "ignoreUnreadable": ["*"]}, "helmReleases": True}
    config["holds"] = holds = [{"name": "frozen", "namespaceSelector": "frozen"}]
    printed = offline("scan", "-f", "-", "-o", "config", stdin=as_list([OPERATOR]), config=config).out
    assert yaml.safe_load(printed) == {"protect": sparing, "holds": holds, "rules": []}


def test_a_check_that_the_config_replaces_is_not_printed_as_the_packaged_rule(offline):
    config = {"rules": [{"name": "unused-configmaps", "resource": "cm", "selector": "mine", "reportOnly": True}]}
    scene = as_list([manifest("ConfigMap", "mine", labels={"mine": "yes"})])
    assert yaml.safe_load(offline("scan", "-f", "-", "-o", "config", stdin=scene, config=config).out) == {"rules": []}


@given(
    st.lists(st.sampled_from(["a", "b", "-", "*", "?", "[ab]", "[!a]", "[a-c]", "!"]), min_size=1, max_size=5),
    st.text("abc-", min_size=1, max_size=5),
)
def test_a_glob_and_its_pattern_match_the_same_names(parts, name):
    glob = "".join(parts)
    assert bool(re2.fullmatch("".join(_as_pattern(glob)), name)) == fnmatchcase(name, glob)
