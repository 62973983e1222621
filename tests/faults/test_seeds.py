"""A few seeds of the fault harness, and the proof that it notices a sweeper that is unsafe."""

import pytest

from tests.faults.package_copy import package_copy
from tests.faults.trial import Trial


@pytest.mark.parametrize("seed", [0, 1])
def test_nothing_is_lost_and_all_gets_done(plane, tmp_path, seed):
    assert Trial(plane, seed, tmp_path).problems() == []


@pytest.mark.parametrize(
    ("file", "replacements", "victim"),
    [
        ("sweep/gate.py", {', "resourceVersion": obj.version},': "},"}, "/reprieved-"),
        ("decide/guards/__init__.py", {"(keep.GUARD, protected.GUARD,": "(protected.GUARD,"}, "/kept-"),
    ],
    ids=["precondition", "guard"],
)
def test_the_harness_catches_a_removed(plane, tmp_path, file, replacements, victim):
    problems = Trial(plane, 0, tmp_path, package_copy(tmp_path, file, replacements)).problems(storms=0)
    assert [it for it in problems if victim in it and "was deleted" in it], problems
