"""Prints reports, delivers their metrics, and turns them into exit codes."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Event, Thread

import click

from sweeper.cli.flags import Flags
from sweeper.model.report import Report
from sweeper.model.text import without_ci_commands
from sweeper.report import data, markdown
from sweeper.report.table import table as as_table

log = logging.getLogger(__name__)

_LONG = 0.7  # seconds before a progress bar is worth showing


def width() -> int:
    return max(60, min(shutil.get_terminal_size().columns, 140))


def echo(text: str, *, err: bool = False) -> None:
    """All output but the log passes through here."""
    colour = False if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else None
    if text:
        click.echo(without_ci_commands(text), err=err, color=colour)


def finish(
    report: Report,
    flags: Flags,
    seconds: float,
    requests: Mapping[tuple[str, int], int] | None = None,
    retries: int = 0,
    *,
    table: bool = True,
) -> int:
    """`table` is false where a person has seen all that a table would say. Programs always get their report."""
    printed_table = table and flags.output == "table"
    if report.message and (not printed_table or not sys.stdout.isatty()):
        log.error(report.message)
    try:
        if table or flags.output != "table":
            echo(_render(report, flags))
    finally:
        if flags.metrics_file or flags.pushgateway:
            _deliver_metrics(report, flags, seconds, requests or {}, retries)
    return _exit_code(report, flags)


def _render(report: Report, flags: Flags) -> str:
    if flags.output == "table":
        return as_table(report, width(), flags.verbose)
    renderers: dict[str, Callable[[Report], str]] = {
        "json": data.as_json,
        "yaml": data.as_yaml,
        "markdown": markdown.markdown,
        "name": data.names,
    }
    return renderers[flags.output](report)


def _exit_code(report: Report, flags: Flags) -> int:
    if report.outcome != "complete":
        return 3 if report.outcome == "refused" else 1
    return 4 if report.has_any(flags.fail_on or frozenset({"invalid" if flags.filename else "failed"})) else 0


def _deliver_metrics(
    report: Report, flags: Flags, seconds: float, requests: Mapping[tuple[str, int], int], retries: int
) -> None:
    from sweeper.outside import metrics as outside
    from sweeper.report import metrics

    effort = metrics.Effort(time.time(), seconds, requests, retries)
    shard = {"shard": str(flags.shard[0])} if flags.shard else {}
    if flags.metrics_file:
        last_complete = outside.previous_value(flags.metrics_file, metrics.LAST_COMPLETE)
        outside.write(flags.metrics_file, metrics.registry(report, effort, last_complete, shard))
    if flags.pushgateway:
        outside.push(flags.pushgateway, flags.metrics_job, shard, metrics.registry(report, effort, None, {}))


@contextmanager
def progress(label: str, done: Callable[[], int], total: int | None, flags: Flags) -> Iterator[None]:
    """A bar on stderr, for a person who has to wait."""
    finished = Event()

    def show() -> None:
        if not sys.stderr.isatty() or flags.log_format == "json" or finished.wait(_LONG):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        from sweeper.outside.plugin import TERMINAL

        count = "{task.completed}" + (f"/{total}" if total else " requests")
        columns = (label, BarColumn(), count, TimeElapsedColumn())
        bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
        task = bar.add_task(label, total=total)
        while not finished.wait(0.1):
            if TERMINAL.acquire(blocking=False):  # Redrawing would erase the prompt of a login plugin.
                try:
                    bar.update(task, completed=done(), refresh=True)
                    bar.start()
                finally:
                    TERMINAL.release()
        bar.stop()

    (thread := Thread(target=show, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
