"""Runs many seeds, one after another, on one throwaway control plane."""

import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.faults.trial import Trial
from tests.harness import objects
from tests.harness.control_plane import control_plane


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=100, show_default=True, help="How many to run.")
@click.option("--first", default=0, show_default=True, help="The seed to start with.")
def main(seeds, first):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the control plane is stopped too
    failed = []
    with control_plane() as plane:
        plane.admin.install(objects.CRD)
        for seed in range(first, first + seeds):
            started = time.monotonic()
            with TemporaryDirectory(prefix="sweeper-faults-") as folder:
                trial = Trial(plane, seed, Path(folder))
                problems = trial.problems()
            verdict = "FAILED" if problems else "ok"
            endings = " ".join(str(one.result.code) if one.result else "killed" for one in trial.passes)
            click.echo(f"seed {seed}: {verdict}, exit codes {endings}, {time.monotonic() - started:.1f}s")
            if problems:
                failed.append(seed)
                for line in (*problems, *(one.weather for one in trial.passes)):
                    click.echo(f"  {line}")
    click.echo(f"{seeds - len(failed)} of {seeds} seeds passed" + (f"; failed: {failed}" if failed else ""))
    sys.exit(bool(failed))


main()
