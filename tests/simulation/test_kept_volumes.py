"""However a claim is deleted, a pass that is killed after any of its writes loses no data and leaks no volume."""

from itertools import count

import pytest

from sweeper.backups.save.saving import Backups
from sweeper.decide.cascade.removals import initial_cascade
from sweeper.model.lookup import Failure, Unknown
from sweeper.model.resources import Resource
from tests.generated.building import Builder
from tests.generated.case import PAST, Case, Thing
from tests.generated.laws import volumes
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.scene import AGE
from tests.simulation.weather import Weather

CLAIM = Thing("PersistentVolumeClaim", "data", "a")
WAYS = {
    "dependent": (Thing("ConfigMap", "owner", "a", PAST), Thing(CLAIM.kind, "data", "a", owners=("owner",))),
    "Namespace": (Thing("Namespace", "a", ttl=PAST), CLAIM),
    **{
        kind: (CLAIM, Thing(kind, "app", "a", PAST, deletes=("data",)))
        for kind in ("Release", "ConditionalTTL", "Application", "Kustomization")
    },
    "HelmRelease": (
        CLAIM,
        Thing("Release", "app", "a", deletes=("data",)),
        Thing("HelmRelease", "flux", "a", PAST, deletes=("app",)),
    ),
}


def test_a_search_that_fails_between_the_backup_and_the_delete_loses_no_data(tmp_path, monkeypatch):
    def without_claims(backups, removal):
        cascade = initial_cascade(removal)
        cascade.failures = frozenset(
            [Failure(Resource("v1", "persistentvolumeclaims", CLAIM.kind), Unknown("Failed", "503"))]
        )
        return cascade

    monkeypatch.setattr(Backups, "cascade_of", without_claims)
    cluster = Cluster(tmp_path)
    Builder(Case(WAYS["dependent"]), cluster.kube, SINK_URL, has_nodes=True).build()
    cluster.timeline.run_for(AGE)
    [process] = cluster.sweep({}, {"backup_dir": cluster.backups}, Weather(instant=True))
    assert (process.code, [item["reason"] for item in process.report["items"]]) == (1, ["BackupFailed"])
    assert cluster.dump().find(CLAIM.kind, "a", "data")


def _data_at_risk(claim, before, cluster):
    kept_data = volumes.KeptData(Case(()))
    kept_data.note([claim], before, days=7)
    return [*kept_data.violations(cluster.dump())]


@pytest.mark.parametrize("way", WAYS)
def test_a_kill_after_any_write(way, tmp_path):
    case = Case(WAYS[way], {"helmReleases": True})
    for writes in count(1):
        cluster = Cluster(tmp_path / str(writes))
        Builder(case, cluster.kube, SINK_URL, has_nodes=True).build()
        cluster.timeline.run_for(AGE)
        before = cluster.dump()
        claim, saving = before.find(CLAIM.kind, "a", "data"), {"backup_dir": cluster.backups}

        [first] = cluster.sweep(case.config, saving, Weather(instant=True, kill_at_write=writes))
        assert not _data_at_risk(claim, before, cluster)
        cluster.sweep(case.config, saving, Weather(instant=True))
        assert claim not in cluster.dump() and not _data_at_risk(claim, before, cluster)

        cluster.timeline.run_for(8 * 86400)
        cluster.sweep(case.config, {}, Weather(instant=True))
        assert not cluster.dump().disks
        if first.report:  # It was not killed, so each of its writes has had its turn.
            break
    assert writes > 1
