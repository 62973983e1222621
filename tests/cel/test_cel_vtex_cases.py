"""cases.json holds model-written conditions, with the answers that VTEX's evaluator (cel-go 0.20.1) gave."""

from typing import Any

import pytest

from .support import SAMPLE, outcome


@pytest.mark.parametrize("case", SAMPLE["cases"], ids=lambda case: f"{case['group']}: {case['expr']}")
def test_answer_is_the_same_as_in_vtex(case: dict[str, Any]) -> None:
    assert outcome(case["expr"]) == case["expect"]
