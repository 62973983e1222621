"""Checks the case of a seed, and shrinks the case if it fails."""

import sys
import traceback
from tempfile import TemporaryDirectory

import click
import hypothesis

from tests.generated.shrinking import shrunk


class Violation(AssertionError):
    def __init__(self, case, problems):
        super().__init__("\n".join([*problems[:5], repr(case)]))
        self.case = case


def case_of(strategy, seed):
    """Draw one case. Each seed is a hypothesis run of its own: one long run would mostly vary a few cases slightly."""
    cases = []

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=2, database=None, deadline=None, suppress_health_check=hypothesis.HealthCheck)
    @hypothesis.given(strategy)
    def draw(case):
        cases.append(case)

    draw()
    return cases[-1]  # The first case of every run is the simplest one that there is.


def problems_of(check, case):
    """`check` takes a case and an empty folder, and returns a sentence for each violation."""
    with TemporaryDirectory(prefix="sweeper-generated-") as folder:
        return check(case, folder)


def require(check, case):
    """Raise a Violation if the case fails the check. It names the smallest case that breaks the same law."""

    def still_fails(smaller):
        return any(_gist(problem) == _gist(problems[0]) for problem in problems_of(check, smaller))

    if problems := problems_of(check, case):
        case = shrunk(case, still_fails)
        raise Violation(case, problems_of(check, case))


def _gist(problem):
    """Return the plain words at the start of a sentence, without the names of objects."""
    return [word for word in problem.partition("[")[0].split() if word.isalpha() and word.islower() and len(word) > 1]


def seed_options(default):
    """Return the decorator for the flags --seeds and --first."""
    seeds = click.option("--seeds", type=click.IntRange(1), default=default, show_default=True, help="How many to run.")
    first = click.option("--first", default=0, show_default=True, help="The seed to start with.")
    return lambda command: seeds(first(command))


def run_seeds(run, seeds, first):
    """Call `run` with each seed, print each failure, and exit with 1 if there was any."""
    failed = []
    for seed in range(first, first + seeds):
        try:
            run(seed)
        except Exception as error:  # One seed must not end a long run.
            failed.append(seed)
            click.echo(f"seed {seed}: {error if isinstance(error, Violation) else traceback.format_exc(-3)}")
    click.echo(f"{seeds - len(failed)} of {seeds} seeds passed" + (f"; failed: {failed}" if failed else ""))
    sys.exit(bool(failed))
