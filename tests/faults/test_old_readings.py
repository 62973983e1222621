"""No write rests on what the guards read too long ago. A copy of the package has a second for the minute."""

import time

import pytest

from tests.faults.package_copy import package_copy
from tests.harness import objects
from tests.harness.kube import EXPIRED
from tests.harness.servers import Response

_SHORT_MEMORY = {"FRESH_FOR = 60.0": "FRESH_FOR = 1.0", "_LEAST_WORKING_TIME = 10.0": "_LEAST_WORKING_TIME = 1.0"}


@pytest.fixture
def short_memory(tmp_path):
    return package_copy(tmp_path, "sweep/gather.py", _SHORT_MEMORY)


def test_a_throttled_delete_is_decided_again_before_it_is_repeated(kube, sweeper, proxy, short_memory):
    def throttle_while_a_user_appears(request, forward):
        kube.create("Pod", "user", spec=objects.mounting("old"))
        return Response(429, b"", {"Retry-After": "1"})

    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on("DELETE", "", throttle_while_a_user_appears)
    assert sweeper.run("-r", "cm", env=short_memory).verdict("old") == ("held", "InUse")


def test_a_finalizer_does_not_come_off_on_a_reading_from_before_slow_deletions(kube, sweeper, proxy, short_memory):
    def dawdle_while_a_user_appears(request, forward):
        kube.create("Pod", "wanted", spec=objects.pod())
        time.sleep(1.1)
        return forward()

    for name in "ab":
        kube.create("ConfigMap", name, EXPIRED)
    kube.create("Secret", "wanted", metadata={"finalizers": ["sweeper/in-use"]})
    kube.delete("Secret", "wanted")
    proxy.on("DELETE", "", dawdle_while_a_user_appears)
    config = {"references": [{"target": "secrets", "from": "pods", "name": "object.metadata.name", "finalizer": True}]}
    result = sweeper.run("-r", "cm,secrets", "--concurrency", 1, config=config, env=short_memory)
    assert kube.get("Secret", "wanted")
    assert result.verdict("wanted") == ("terminating", "InUse")
