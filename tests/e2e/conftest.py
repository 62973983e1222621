import os

import pytest

pytest.register_assert_rewrite("tests.e2e.support")

from tests.e2e.node import node  # noqa: E402
from tests.e2e.support import RunningRelease  # noqa: E402
from tests.harness import objects  # noqa: E402


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    # Anywhere else, the kubelet would take over the machine.
    assert "SWEEPER_E2E_NODE" in os.environ, "run these tests with make e2e"
    with node(tmp_path_factory.mktemp("node")) as started:
        started.admin.install(objects.CRD)
        yield started


@pytest.fixture
def release(plane, kube, tmp_path):
    with RunningRelease(plane, kube, tmp_path) as release:
        yield release
        # pytest shows this if the test failed.
        print(release.kubectl("get", "pods,events"))
        print(release.kubectl("logs", "-l", "job-name", "--tail=40", check=False))
