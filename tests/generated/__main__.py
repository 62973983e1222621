"""Checks Agreement, Scope and Survival on more generated cases than the test suite does."""

import click

from tests.generated import offline
from tests.generated.search import run_seeds, seed_options, try_seed


@click.command(help=__doc__)
@seed_options(default=1000)
def main(seeds, first):
    run_seeds(lambda seed: [try_seed(check, cases, seed) for check, cases in offline.CHECKS.items()], seeds, first)


main()
