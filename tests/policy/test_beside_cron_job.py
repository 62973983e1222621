"""Which removal a `run` makes, given its own verdict and that of the published policy."""

import pytest

from sweeper.model.objects import Object
from sweeper.model.policy import Policy
from sweeper.model.report import Item, identity
from sweeper.model.resources import Resource
from sweeper.model.scope import Scope
from sweeper.model.verdict import Deletion, Verdict
from sweeper.plan.beside_cron_job import _common_removal

PROPAGATION_POLICIES = ("Background", "Foreground", "Orphan")


def due(propagation):
    obj = Object(Resource("apps/v1", "statefulsets", "StatefulSet"), "shop", "db")
    item = Item(*identity(obj), "label", "1h", None, "due", "TTLExpired", "")
    return Verdict(obj, item, removal=Deletion(obj, item, propagation))


@pytest.mark.parametrize("theirs", PROPAGATION_POLICIES)
@pytest.mark.parametrize("ours", PROPAGATION_POLICIES)
def test_a_run_deletes_only_with_the_propagation_policy_that_the_cron_job_would_use(theirs, ours):
    removal = _common_removal(due(theirs), due(ours), Policy("ops/sweeper", Scope()))
    assert removal == (due(ours).removal if theirs == ours else None)
