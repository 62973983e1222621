"""Simulates a generated case and a hand-written scene for each seed."""

from functools import partial

import click

from tests.generated.search import Violation, problems_of, run_seeds, seed_options, try_seed
from tests.generated.strategies import cases
from tests.simulation.generated_trial import simulate
from tests.simulation.trial import Trial


@click.command(help=__doc__)
@seed_options(default=1000)
@click.option("--trace", is_flag=True, help="Print every request, and do not shrink a case that fails.")
def main(seeds, first, trace):
    echo = click.echo if trace else None

    def run(seed):
        try_seed(partial(simulate, trace=echo), cases(changing=True), seed, shrink=not trace)
        if problems := problems_of(lambda _, folder: Trial(seed, folder, trace=echo).problems(), None):
            raise Violation("the hand-written scene", problems)

    run_seeds(run, seeds, first)


main()
