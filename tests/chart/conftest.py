import pytest

pytest.register_assert_rewrite("tests.chart.support")

from tests.chart.support import Release  # noqa: E402


@pytest.fixture
def release(plane, kube, tmp_path):
    with Release(plane, kube, tmp_path) as release:
        yield release
