"""Runs many seeds of the simulation."""

import logging
import sys
import traceback
from tempfile import TemporaryDirectory

import click

from tests.simulation.trial import Trial


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=1000, show_default=True, help="How many to run.")
@click.option("--first", default=0, show_default=True, help="The seed to start with.")
@click.option("--trace", is_flag=True, help="Print every request and edit.")
def main(seeds, first, trace):
    logging.disable()
    failed = []
    for seed in range(first, first + seeds):
        with TemporaryDirectory(prefix="sweeper-simulation-") as folder:
            try:
                problems = Trial(seed, folder, trace=click.echo if trace else None).problems()
            except Exception:  # One seed must not end a long run.
                problems = [traceback.format_exc(-3)[-1500:]]
        if problems:
            failed.append(seed)
            click.echo(f"seed {seed}: " + "\n  ".join(problems[:3]))
    click.echo(f"{seeds - len(failed)} of {seeds} seeds passed" + (f"; failed: {failed}" if failed else ""))
    sys.exit(bool(failed))


main()
