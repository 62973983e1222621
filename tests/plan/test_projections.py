"""Projections with the same purpose share one answer, so two different ones must never have the same purpose."""

import ast
from collections import Counter

from tests.harness.cli import ROOT


def test_no_two_projections_in_the_source_have_the_same_purpose():
    nodes = (node for file in (ROOT / "sweeper").rglob("*.py") for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    calls = (node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Projection")
    purposes = Counter(ast.unparse(call.args[0]) for call in calls)
    assert len(purposes) > 10 and [purpose for purpose, count in purposes.items() if count > 1] == []
