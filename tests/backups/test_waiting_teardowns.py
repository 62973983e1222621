"""Which ConditionalTTLs a restore postpones for the objects that controllers will make."""

from datetime import UTC, datetime

import pytest

from sweeper.backups.restore.decide.targets import waits_for
from sweeper.backups.saved import SavedObject
from sweeper.model.objects import Object
from sweeper.model.resources import Resource

CONDITIONAL_TTLS = Resource("cleaner.vtex.io/v1alpha1", "conditionalttls", "ConditionalTTL")
SELECTOR = {"labelSelector": {"matchLabels": {"app": "db"}}}


@pytest.mark.parametrize(
    ("restored", "kind", "which", "waits"),
    [
        ("apps/v1/StatefulSet", "Pod", {"name": "db-0"}, True),
        ("apps/v1/StatefulSet", "PersistentVolumeClaim", {"name": "data-db-0"}, True),
        ("apps/v1/StatefulSet", "Pod", {"name": "web-0"}, False),
        ("batch/v1/CronJob", "Pod", SELECTOR, True),
        ("apps/v1/Deployment", "Secret", SELECTOR, False),
        ("v1/Service", "Endpoints", {"name": "db"}, True),
        ("example.com/v1/Database", "Secret", {"name": "db-password"}, True),
        ("example.com/v1/Database", "Pod", SELECTOR, True),
        ("example.com/v1/Database", "Secret", {"name": "other"}, False),
    ],
)
def test_it_waits_for_what_a_controller_makes_for_a_restored_object(restored, kind, which, waits):
    reference = {"apiVersion": "v1", "kind": kind} | which
    target = {"name": "it", "delete": True, "includeWhenEvaluating": False, "reference": reference}
    body = {"spec": {"ttl": "1h", "targets": [target]}}
    conditional = Object(CONDITIONAL_TTLS, "shop", "end", created=datetime(2020, 1, 1, tzinfo=UTC), body=body)
    api_version, _, restored_kind = restored.rpartition("/")
    saved = SavedObject(Object(Resource(api_version, "any", restored_kind), "shop", "db"), "file")
    assert bool(waits_for(conditional, saved)) == waits
