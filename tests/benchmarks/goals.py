"""The figures that a release must reach, beside those of another version (`--against`) from the same run."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks import clusters, parts, scale
from tests.benchmarks.floor import DUE, LABEL
from tests.benchmarks.measuring import compare
from tests.benchmarks.rules import config_with
from tests.harness.cli import SWEEPER
from tests.harness.kube import eventually
from tests.harness.servers import Proxy


class Row(NamedTuple):
    title: str
    figures: dict[str, float]
    """One for `sweeper`, and one for `other` if there is another version."""
    most: float | None = None
    most_of_other: float | None = None
    """The goal as a share of the figure of version 0.3.0."""

    def __str__(self):
        ours, other = self.figures["sweeper"], self.figures.get("other")
        beside = f"{other:9.2f}{ours / other:7.2f}" if other else " " * 16
        if self.most:
            goal = f"{self.most:g}: {'met' if ours <= self.most else 'MISSED'}"
        elif self.most_of_other and other:
            goal = f"ratio {self.most_of_other:g}: {'met' if ours / other <= self.most_of_other else 'MISSED'}"
        else:
            goal = ""
        return f"  {self.title:62}{ours:9.2f}{beside}   {goal}"


def _versions(options):
    return {"sweeper": SWEEPER} | ({"other": options.against} if options.against else {})


def _spread_over_packed(spread, packed):
    return {name: spread[name].cpu / packed[name].cpu for name in spread}


def files(options):
    """The same objects in a JSON file, with one namespace for each due object, and in 100 namespaces."""
    due, count, plans = options.scaled(2000), options.scaled(5000), {}
    with tempfile.TemporaryDirectory() as folder:
        for layout, namespaces in (("spread", due), ("packed", clusters.NAMESPACES)):
            items = [clusters.manifest("it", n, DUE if n < due else clusters.LIVE, namespaces) for n in range(count)]
            (dump := Path(folder, f"{layout}.json")).write_text(
                json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
            )
            versions = parts.beside(options.against, {"sweeper": (*parts.PLAN, "-f", dump)})
            plans |= {f"{name}, {layout}": command for name, command in versions.items()}
        # Both layouts take turns, since a machine's speed drifts.
        measured = compare(f"plan -f, {due:,} due", plans, options.many_runs, due)
    figures = [{name: measured[f"{name}, {layout}"] for name in _versions(options)} for layout in ("spread", "packed")]
    yield Row(f"plan -f, CPU in {due:,} namespaces over that in 100", _spread_over_packed(*figures), most=1.5)


def backups(options):
    """Each Namespace has a ConfigMap and a Secret."""
    count, gets = max(2, options.scaled(30)), {}
    with clusters.small() as cluster, Proxy(cluster.plane) as proxy:
        plane = cluster.plane
        kubeconfig = plane.write_kubeconfig(plane.folder / "counted", server=proxy.url)
        for name, sweeper in _versions(options).items():
            for number in range(count):
                plane.admin.create("Namespace", namespace := f"{name}-{number}", DUE)
                for part in range(2):
                    clusters.create(cluster.api, clusters.within(namespace, clusters.manifest("part", part, None)))
            proxy.clear()
            flags = "--kubeconfig", kubeconfig, "--backup-dir", plane.folder / name
            command = sweeper, *parts.RUN[1:], *flags
            report = json.loads(subprocess.check_output(command, env=cluster.env, stderr=subprocess.PIPE))
            assert report["summary"]["deleted"] == count, report["summary"]
            gets[name] = len(proxy.seen("GET"))
            eventually(lambda: not cluster.api.items("/api/v1/namespaces", f"labelSelector={LABEL}"), 300)
    yield Row(f"{count} due Namespaces, 100 CRDs, --backup-dir, GETs", gets, most=1200)


def cpu(options):
    """The goals for CPU time. Each needs many runs: with eleven, two medians of one command can differ by 15%."""
    due = options.scaled(2000)
    with clusters.standard(options.scale) as cluster:

        def row(title, command, due, most_of_other, *, deletes=False):
            cluster.set_due(due)
            commands = parts.beside(options.against, {"sweeper": command})
            refill = partial(cluster.set_due, due) if deletes else None
            figures = compare(title, commands, options.goal_runs, due, cluster, refill)
            return Row(f"{title}, CPU s", {name: each.cpu for name, each in figures.items()}, None, most_of_other)

        with_rule = (*parts.PLAN, "--config", config_with(parts.ON_METADATA, cluster.plane.folder))
        yield row("nothing expired", parts.RUN, 0, 0.9)
        yield row(f"a plan with {due:,} due", parts.PLAN, due, 0.8)
        yield row("the same with a rule on metadata", with_rule, due, 0.85)
        yield row(f"{due:,} deletes, --no-events", (*parts.RUN, "--no-events"), due, 0.95, deletes=True)


def previews(options):
    """As `files`, on a live cluster."""
    due, figures = options.scaled(2000), []
    with clusters.small(controllers="clusterrole-aggregation") as cluster:
        clusters.add_namespaces(cluster.api, "bench", range(clusters.NAMESPACES, due))
        clusters.add(cluster.api, "live", options.scaled(3000), clusters.LIVE)
        for namespaces in (due, clusters.NAMESPACES):
            cluster.set_due(due, namespaces)
            plans = parts.beside(options.against, {"sweeper": parts.PLAN})
            figures.append(
                compare(f"Plan, {due:,} due in {namespaces:,} namespaces", plans, options.runs, due, cluster)
            )
    yield Row(f"a live plan, CPU in {due:,} namespaces over that in 100", _spread_over_packed(*figures))


def memory(options):
    """Each version plans with the config that its own scan prints."""
    count = options.scaled(10_000)
    with clusters.small(controllers="clusterrole-aggregation") as cluster:
        clusters.add_kinds(cluster.api, range(100, 140))
        scale.add_teams(cluster, 0, count)
        plans = {name: scale.plan_with_scans_config(cluster, it) for name, it in _versions(options).items()}
        figures = compare(title := f"a plan with scan's config, {count:,} namespaces", plans, 1, cluster=cluster)
    yield Row(f"{title}, MiB", {name: figure.mib for name, figure in figures.items()}, most=300)


CASES = {case.__name__: case for case in (files, previews, backups, memory, cpu)}


def goals(_, options):
    """Each case has a cluster of its own, so that one can be measured alone with the same result."""
    rows = []
    try:
        for name in options.only or CASES:
            rows += CASES[name](options)
    finally:
        print(f"\n  {'':62}{'sweeper':>9}{'other':>9}{'ratio':>7}   at most", *rows, sep="\n")
