"""Runs generated cases, one after another, on one throwaway control plane."""

import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.faults.cluster import plane_for_cases
from tests.faults.trial import run_case
from tests.generated.search import Violation, case_of, run_seeds, seed_options
from tests.generated.strategies import cases


@click.command(help=__doc__)
@seed_options(default=100)
def main(seeds, first):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the control plane is stopped too

    def run(seed):
        started = time.monotonic()
        with TemporaryDirectory(prefix="sweeper-faults-") as folder:
            trial, problems = run_case(plane, lambda prefix: case_of(cases(prefix, changing=True), seed), Path(folder))
        if problems:
            raise Violation(trial.case, [*problems[:3], *(str(one.weather) for one in trial.records[:2])])
        endings = " ".join(str(one.result.code) if one.result else "killed" for one in trial.records)
        click.echo(f"seed {seed}: ok, exit codes {endings}, {time.monotonic() - started:.1f}s")

    with plane_for_cases() as plane:
        run_seeds(run, seeds, first)


main()
