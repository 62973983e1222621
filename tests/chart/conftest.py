import pytest

pytest.register_assert_rewrite("tests.chart.support")

from tests.chart.support import Release  # noqa: E402


@pytest.fixture
def release(plane, kube, tmp_path):
    release = Release(plane, kube, tmp_path)
    yield release
    # The roles can stay, but a policy would apply to later tests.
    for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
        kube.request("DELETE", kube.path(kind, f"sweeper.{release.namespace}"))
