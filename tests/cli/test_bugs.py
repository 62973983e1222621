"""What the user sees of a bug in the sweeper."""

import json
import subprocess
import sys

import pytest

SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: NAME, labels: {cleanup.kyverno.io/ttl: 1h}}, data: {p: aHVu}}"
# The error's text, and that of its cause, quote whatever the broken function was given.
WITH_A_BUG = """
import importlib, sys
from sweeper.cli import main

def broken(*args):
    try:
        raise KeyError(open("all.yaml").read())
    except KeyError as error:
        raise RuntimeError(str(error)) from error

module, name = sys.argv.pop(1).split(":")
setattr(importlib.import_module(module), name, broken)
main()
"""
IN_A_DECISION, IN_THE_COMMAND = "sweeper.decide.sources.label:parse_ttl", "sweeper.cli.plan_files:pointer_to_scan"


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "all.yaml").write_text("\n---\n".join(SECRET.replace("NAME", name) for name in "ab"))

    def run(bug, *flags):
        command = [sys.executable, "-c", WITH_A_BUG, bug, "plan", "-f", "all.yaml", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert "aHVu" not in done.stdout + done.stderr
        return done

    return run


def test_without_verbose_a_bug_is_one_sentence_that_says_how_to_see_more(plan):
    done = plan(IN_THE_COMMAND)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "RuntimeError" in line and "-v logs its traceback" in line


@pytest.mark.parametrize("bug", [IN_A_DECISION, IN_THE_COMMAND])
def test_verbose_logs_each_traceback_once_with_its_cause(plan, bug):
    log = plan(bug, "-v").stderr
    assert log.count("Traceback (most recent call last):") == 2 and "\nKeyError" in log and "\nRuntimeError" in log
    assert log.count('  File "') > 3 and "in broken" in log


def test_a_traceback_is_one_record_of_the_json_log(plan):
    first, _ = map(json.loads, plan(IN_THE_COMMAND, "-v", "--log-format", "json").stderr.splitlines())
    assert any("in plan_files" in line for line in first["traceback"])
