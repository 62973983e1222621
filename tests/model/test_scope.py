"""Which objects a pass covers."""

import pytest

from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.resources import Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import Requirement, Selector

SECRETS = Resource("v1", "secrets", "Secret")
VOLUMES = Resource("v1", "persistentvolumes", "PersistentVolume", namespaced=False)
OBJECTS = [
    *(Object(SECRETS, f"team-{number}", "login") for number in range(8)),
    Object(VOLUMES, "", "plain"),
    Object(VOLUMES, "", "kept", labels={keys.RECLAIM_AT: "2020-01-01T000000Z"}),
]


@pytest.mark.parametrize(
    "scope",
    [
        Scope(namespaces=("team-1",)),
        Scope(excluded_namespaces=("team-1",)),
        Scope(resources=frozenset(["configmaps"])),
        Scope(excluded_resources=frozenset(["secrets"])),
        Scope(selector=Selector([Requirement("preview")])),
        Scope(shard=(1, 2)),
    ],
)
def test_a_scope_that_leaves_out_an_object_does_not_cover_all_of_its_kind(scope):
    left_out = [obj for obj in OBJECTS if not scope.covers(obj)]
    assert left_out and not any(scope.covers_all_of(obj.resource) for obj in left_out)


def test_the_widest_scope_covers_all_of_a_kind():
    assert Scope().covers_all_of(SECRETS)
