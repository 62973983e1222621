"""One seed of the fault harness, and the proof that it notices an unsafe delete."""

import json
from dataclasses import replace

import pytest

from tests.faults.trial import Trial


def test_nothing_is_lost_and_all_gets_done(plane, tmp_path):
    assert Trial(plane, 0, tmp_path).problems() == []


def without_preconditions(request, forward):
    if request.method == "DELETE":
        request.body = json.dumps(request.json | {"preconditions": None}).encode()
    return forward()


def without_keep_labels(request, forward):
    response = forward()
    return replace(response, body=response.body.replace(b"sweeper/keep", b"sweeper/kelp"))


@pytest.mark.parametrize(
    ("tamper", "victim"), [(without_preconditions, "/reprieved-"), (without_keep_labels, "/kept-")]
)
def test_the_harness_catches_a_pass(plane, tmp_path, tamper, victim):
    problems = Trial(plane, 0, tmp_path, tamper).problems(storms=0)
    assert [it for it in problems if victim in it and "was deleted" in it], problems
