"""Print how many times faster than cel-python's interpreter we evaluate `exists` over 1,000 Pods.

Run it from the repository's root: python -m tests.benchmarks.cel_speed
"""

import sys
import timeit
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import celpy

from sweeper.cel import compile_expression

# No Pod matches, so both sides visit them all.
EXPRESSION = 'pods.items.exists(p, p.metadata.labels.app == "web" && p.status.phase == "Running")'
PODS = 1000
LEAST_RATIO = 30


def pod(number: int) -> dict[str, Any]:
    return {
        "metadata": {"name": f"web-{number}", "namespace": "previews", "labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": "nginx:1.27"}]},
        "status": {"phase": "Succeeded"},
    }


def best_seconds(run: Callable[[], Any], calls: int) -> float:
    if run():
        raise SystemExit("the expression should be false")
    return min(timeit.repeat(run, number=calls, repeat=5)) / calls


def main() -> int:
    pods = {"items": [pod(number) for number in range(PODS)]}
    now = datetime.now(UTC)

    # Compiling is left out of both timings, and so is cel-python's conversion of the JSON.
    environment = celpy.Environment()
    interpreter = environment.program(environment.compile(EXPRESSION))
    converted = {"pods": celpy.json_to_cel(pods)}
    program = compile_expression(EXPRESSION, frozenset({"pods"}))

    theirs = best_seconds(lambda: interpreter.evaluate(converted), calls=1)
    ours = best_seconds(lambda: program.evaluate({"pods": pods}, now), calls=100)
    print(f"{EXPRESSION}, over {PODS:,} Pods")
    print(f"cel-python  {theirs * 1000:9.3f} ms")
    print(f"sweeper     {ours * 1000:9.3f} ms")
    print(f"ratio       {theirs / ours:9.0f}    (must be at least {LEAST_RATIO})")
    return 0 if theirs / ours >= LEAST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
