"""Runs a check on the case of a seed, and shrinks the case if it fails.

Each seed is a hypothesis run of its own. One long run would spend most of its cases on small variations of a few.
"""

import sys
import traceback
from tempfile import TemporaryDirectory

import click
import hypothesis


class Violation(AssertionError):
    def __init__(self, case, problems):
        super().__init__("\n".join([*problems[:5], repr(case)]))


def problems_of(check, case):
    """`check` takes a case and an empty folder, and returns a sentence for each violation."""
    with TemporaryDirectory(prefix="sweeper-generated-") as folder:
        return check(case, folder)


def try_seed(check, strategy, seed, *, shrink=True):
    """Raise a Violation if the seed's case fails the check. With `shrink`, it names the smallest case that does."""
    phases = [hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink]
    tried = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=2,
        phases=phases,
        database=None,
        deadline=None,
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def run(case):
        tried.append(case)
        # The first case of every run is the simplest one that there is.
        if len(tried) > 1 and (problems := problems_of(check, case)):
            raise Violation(case, problems)

    run()


def case_of(strategy, seed):
    cases = []
    try_seed(lambda case, folder: cases.append(case), strategy, seed)
    return cases[0]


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
