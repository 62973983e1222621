"""The laws on generated cases. `python -m tests.generated` and `python -m tests.simulation` run more seeds."""

import re
from pathlib import Path

import pytest

from tests.generated import offline
from tests.generated.search import Violation, case_of, require
from tests.generated.strategies import cases
from tests.simulation.generated_trial import simulate
from tests.simulation.process import Process

_OFFLINE_SEEDS = 40


@pytest.mark.parametrize("check", offline.CHECKS, ids=lambda check: check.__name__)
def test_a_law_that_needs_no_time_holds(check):
    first = list(offline.CHECKS).index(check) * _OFFLINE_SEEDS  # Each check also tests Survival, so give it new cases.
    for seed in range(first, first + _OFFLINE_SEEDS):
        require(check, case_of(offline.CHECKS[check], seed))


def test_survival_rest_progress_and_undo_hold_in_the_simulation():
    for seed in range(30):
        require(simulate, case_of(cases(changing=True), seed))


def test_a_sweeper_that_cannot_see_keep_labels_is_caught_and_the_case_shrinks(monkeypatch):
    request = Process.request

    def without_keep_labels(*arguments):
        reply = request(*arguments)
        return reply | {"data": reply["data"].replace(b"sweeper/keep", b"sweeper/kelp")}

    monkeypatch.setattr(Process, "request", without_keep_labels)
    with pytest.raises(Violation, match=r"though it is (in a )?kept") as caught:
        for seed in range(_OFFLINE_SEEDS):
            require(offline.plan_alone, case_of(cases(), seed))
    assert len(caught.value.case.things) <= 3, caught.value


def test_only_the_adapter_imports_the_product():
    tests = Path(__file__).parents[1]
    files = [file for folder in ("generated", "simulation", "faults") for file in (tests / folder).rglob("*.py")]
    importers = {
        file.name for file in files if re.search(r"^\s*(from|import) sweeper\b", file.read_text(), re.MULTILINE)
    }
    assert {name for name in importers if not name.startswith("test_")} == {"adapter.py"}
