from functools import partial

import pytest

from tests.harness.deciding import Decisions

UNUSED = {"name": "unused", "resources": ["cm", "secrets", "pvc", "sa", "ns"], "unused": True, "ttl": "7d"}


@pytest.fixture
def decide(tmp_path):
    return partial(Decisions, tmp_path)


@pytest.fixture
def unused(decide):
    """The names of the objects that a rule with `unused` matches. A doubt fails the test."""

    def names(manifests, config=None, *args, **settings):
        reasons = decide(manifests, {"rules": [UNUSED]} | (config or {}), *args, **settings).reasons
        assert "RuleError" not in reasons.values()
        return set(reasons)

    return names
