"""The laws on generated cases. `python -m tests.generated` and `python -m tests.simulation` run more seeds."""

import re
from pathlib import Path

import pytest

from tests.generated import offline
from tests.generated.search import Violation, case_of, require
from tests.generated.strategies import cases
from tests.generated.test_found import OFFLINE, SIMULATED
from tests.simulation.generated_trial import simulate
from tests.simulation.process import Process

_OFFLINE_SEEDS = 15


@pytest.mark.parametrize("check", offline.CHECKS, ids=lambda check: check.__name__)
def test_a_law_that_needs_no_time_holds(check):
    first = list(offline.CHECKS).index(check) * _OFFLINE_SEEDS  # Each check also tests Survival, so give it new cases.
    for seed in range(first, first + _OFFLINE_SEEDS):
        require(check, case_of(offline.CHECKS[check], seed))


def test_the_laws_that_need_time_hold_in_the_simulation():
    for seed in range(16):
        require(simulate, case_of(cases(changing=True), seed))


def hide(monkeypatch, text, *, only_from=None):
    """Spoil `text` in each reply that the sweeper gets. `only_from` is the name of a command."""
    request, run, commands = Process.request, Process.run, {}

    def noting_the_command(process, words):
        commands[process] = words[0]
        run(process, words)

    def spoiled(process, *arguments):
        reply = request(process, *arguments)
        is_hidden = only_from in (None, commands[process])
        return reply | {"data": reply["data"].replace(text, text[:-1] + b"x")} if is_hidden else reply

    monkeypatch.setattr(Process, "run", noting_the_command)
    monkeypatch.setattr(Process, "request", spoiled)


def test_a_sweeper_that_cannot_see_keep_labels_is_caught_and_the_case_shrinks(monkeypatch):
    hide(monkeypatch, b"sweeper/keep")
    with pytest.raises(Violation, match=r"though it is (in a )?kept|asks to keep it") as caught:
        for seed in range(100):
            require(offline.plan_alone, case_of(cases(), seed))
    assert len(caught.value.case.things) <= 3, caught.value


@pytest.mark.parametrize(
    ("law", "check", "case", "hidden", "only_from"),
    [
        ("Patience", simulate, SIMULATED["an extension outlasts an upgrade and a rollback"], b"sweeper/extended", None),
        ("Foresight", *OFFLINE["explain names the owners of what has two"], b"ownerReferences", "explain"),
        ("Completion", *OFFLINE["a teardown begins before its owner is deleted"], b"ownerReferences", None),
    ],
    ids=["Patience", "Foresight", "Completion"],
)
def test_a_law_catches_a_sweeper_that_overlooks_something(law, check, case, hidden, only_from, monkeypatch, tmp_path):
    hide(monkeypatch, hidden, only_from=only_from)
    assert any(problem.startswith(law) for problem in check(case, tmp_path))


def test_a_run_that_obeys_a_published_policy_is_caught(monkeypatch, tmp_path):
    monkeypatch.setattr("sweeper.plan.beside_cron_job._what_both_do", lambda by_policy, *_: by_policy)
    problems = (offline.run_beside_a_policy(case_of(cases(), seed), tmp_path) for seed in range(50))
    assert any("only the run beside the policy" in problem for found in problems for problem in found)


def test_only_the_adapter_imports_the_product():
    tests = Path(__file__).parents[1]
    files = [file for folder in ("generated", "simulation", "faults") for file in (tests / folder).rglob("*.py")]
    importers = {
        file.name for file in files if re.search(r"^\s*(from|import) sweeper\b", file.read_text(), re.MULTILINE)
    }
    assert {name for name in importers if not name.startswith("test_")} == {"adapter.py"}
