"""An annotation with a time counts only on the object that it names."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from sweeper.model.objects import Object
from sweeper.model.resources import Resource
from sweeper.model.stamps import stamp, stamped_time

TIME = datetime(2027, 1, 31, 15, 30, tzinfo=UTC)
WEB = Object(Resource("apps/v1", "deployments", "Deployment"), "shop", "web")
STAMPED = replace(WEB, annotations={"at": stamp(WEB, TIME)})


def test_a_stamp_is_read_back():
    assert stamped_time(STAMPED, "at") == TIME


@pytest.mark.parametrize("other", [{"name": "web-1"}, {"resource": Resource("apps/v1", "replicasets", "ReplicaSet")}])
def test_a_copied_stamp_is_ignored(other):
    assert stamped_time(replace(STAMPED, **other), "at") is None


@pytest.mark.parametrize("value", ["", "soon Deployment/web", "2027-01-31T15:30:00Z"])
def test_an_unreadable_stamp_is_ignored(value):
    assert stamped_time(replace(WEB, annotations={"at": value}), "at") is None
