from functools import partial

import pytest

from tests.harness import objects
from tests.harness.deciding import Decisions
from tests.harness.kube import EXPIRED, TTL


@pytest.fixture
def decide(tmp_path):
    return partial(Decisions, tmp_path)


@pytest.fixture
def install_expired(plane, kube, tmp_path):
    def install(release, *manifests):
        labels = f"{TTL}={EXPIRED},test={kube.namespace}"
        objects.install_release(plane, tmp_path, kube.namespace, release, "--labels", labels, manifests=manifests)
        return f"sh.helm.release.v1.{release}.v1"

    return install
