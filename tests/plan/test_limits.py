"""--batch, --max-deletions and --max-deletions-per-namespace, with no cluster."""

import json
import math
from collections import Counter
from datetime import timedelta

import pytest

from sweeper.config.parse import parse_config
from sweeper.decide.pipelines import SWEEP
from sweeper.decide.world import Settings
from sweeper.kube.manifests import Manifests
from sweeper.model.permit import Permit
from sweeper.model.plan import Limits
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.clock import Clock
from sweeper.system.deadline import Deadline
from sweeper.writes.report_builder import ReportBuilder
from tests.harness.deciding import manifest
from tests.harness.kube import EXPIRED
from tests.harness.objects import mounting, pod, target


@pytest.fixture
def plan(tmp_path):
    def make(*manifests, **limits):
        (path := tmp_path / "objects.json").write_text(json.dumps({"kind": "List", "items": manifests}))
        reader, clock = Manifests([path], None), Clock()
        settings = Settings(reader.catalog, parse_config(b"{}", "config", reader.catalog))
        made = Planner(Snapshot(reader, clock), settings, Deadline(math.inf, clock)).plan(SWEEP, Limits(**limits))
        assert not made.gaps.stopped
        return made

    return make


def leases(**counts):
    """So many due objects in each namespace."""
    return [
        manifest("Lease", f"{namespace}-{number}", EXPIRED, namespace=namespace)
        for namespace, count in counts.items()
        for number in range(count)
    ]


def report(plan):
    return ReportBuilder(plan).report(dry_run=True, cluster=None)


def deleted(plan):
    return sorted(item.name for item in report(plan).items if item.key in plan.to_delete)


def test_manifests_without_uids_have_one_row_each_under_a_batch(plan):
    made = plan(*(manifest("Lease", name, EXPIRED, metadata={"uid": None}) for name in "abc"), batch=1)
    rows = [(item.name, "beyond --batch" in item.message) for item in report(made).items]
    assert rows == [("a", False), ("b", True), ("c", True)]


def test_objects_that_keep_coming_back_with_a_past_date_do_not_fill_every_batch(plan):
    def created(day):
        return {"creationTimestamp": f"{day}T00:00:00Z"}

    returning = [manifest("Pod", name, "2020-01-01", metadata=created("2024-06-01"), spec=pod()) for name in "abc"]
    assert "old" in deleted(plan(*returning, manifest("Lease", "old", "1d", metadata=created("2024-01-01")), batch=3))


def test_a_refusal_by_max_deletions_names_the_namespaces_with_the_most_due(plan):
    made = plan(*leases(a=1, b=2, crowded=510, d=3), max_deletions=500)
    assert not made.to_delete and not made.permit.deletions
    assert "the most are in the namespaces crowded (510 due), d (3 due), b (2 due) and 1 more" in report(made).message
    assert [len(refusal.keys) for refusal in made.refusals] == [516]


def test_a_crowded_namespace_is_refused_alone_and_does_not_count_towards_max_deletions(plan):
    made = plan(*leases(crowded=510, full=2, quiet=1), max_deletions=3, max_deletions_per_namespace=2)
    assert deleted(made) == ["full-0", "full-1", "quiet-0"] and made.permit.deletions == made.to_delete
    assert made.permit.most_per_namespace == 2
    assert report(made).outcome == "refused" and "in the namespace crowded (510 due);" in report(made).message
    assert Counter(item.namespace for item in report(made).items if "per-namespace" in item.message) == {"crowded": 510}


def test_each_refused_namespace_has_a_refusal_that_names_no_other(plan):
    made = plan(*leases(shop=2, blog=3), max_deletions_per_namespace=1)
    told = {len(refusal.keys): ("shop" in refusal.message, "blog" in refusal.message) for refusal in made.refusals}
    assert told == {2: (True, False), 3: (False, True)} and "blog (3 due), shop (2 due)" in made.refusal


def test_both_limits_can_refuse_in_one_pass(plan):
    made = plan(*leases(crowded=3, a=1, b=1), max_deletions=1, max_deletions_per_namespace=2)
    assert not made.to_delete and "2 objects due" in made.refusal and "crowded (3 due)" in made.refusal


def test_a_refused_namespace_takes_no_room_in_the_batch(plan):
    assert deleted(plan(*leases(a=3, z=2), batch=1, max_deletions_per_namespace=2)) == ["z-0"]


def test_a_namespace_stays_refused_after_the_rest_was_approved(plan):
    shown = plan(*leases(crowded=3, quiet=1), max_deletions_per_namespace=2)
    approved = plan(*leases(crowded=3, quiet=1), max_deletions_per_namespace=2, approval=shown.as_shown)
    assert deleted(approved) == ["quiet-0"] and approved.refusal == shown.refusal


def test_nothing_deletes_a_refused_namespace_but_other_cluster_scoped_objects_have_no_limit(plan):
    owner, *roles = (manifest("ClusterRole", name, EXPIRED, namespace=None) for name in ("owner", "r1", "r2"))
    spaces = (
        manifest("Namespace", "due", EXPIRED, namespace=None),
        manifest("Namespace", "owned", owners=[owner], namespace=None),
    )
    made = plan(owner, *roles, *spaces, *leases(due=1, owned=2), max_deletions_per_namespace=1)
    assert deleted(made) == ["r1", "r2"]


def test_a_teardowns_targets_count_in_their_namespace(plan):
    spec = {"ttl": "0s", "targets": [target("app")]}
    objects = manifest("cleaner.vtex.io/v1alpha1/ConditionalTTL", "preview", spec=spec), manifest("ConfigMap", "app")
    assert deleted(plan(*objects, max_deletions_per_namespace=2)) == ["app", "preview"]
    assert deleted(plan(*objects, max_deletions_per_namespace=1)) == []


def test_what_waits_for_its_referrers_counts_too(plan):
    objects = manifest("Pod", "web", EXPIRED, spec=mounting("app")), manifest("ConfigMap", "app", EXPIRED)
    assert deleted(plan(*objects, max_deletions_per_namespace=1)) == ["web"]
    assert deleted(plan(*objects, max_deletions_per_namespace=1, wait=timedelta(minutes=1))) == []


def test_what_a_saved_plan_lacks_is_left_with_the_plans_origin(plan):
    [item] = report(plan(*leases(a=1), approval=Permit(origin="the other cluster's plan"))).items
    assert item.message.endswith("left, since the other cluster's plan does not list it")
