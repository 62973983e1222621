"""`make bench`: speed and memory, as ratios from one run. Takes about 20 minutes."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import cel_speed, clusters, floor
from tests.benchmarks.chart import bar_chart
from tests.benchmarks.measuring import compare, distant
from tests.harness import objects
from tests.harness.cli import SWEEPER
from tests.harness.control_plane import control_plane

FLOOR = (sys.executable, floor.__file__)
WHOLE = ("-A", "--max-deletions", "none", "-o", "name")
PLAN, RUN = (SWEEPER, "plan", *WHOLE), (SWEEPER, "run", "--yes", *WHOLE)


def show(title, figures):
    """Prints and returns each time as a multiple of the first."""
    base = next(iter(figures.values())).seconds
    print(f"\n{title}")
    for name, figure in figures.items():
        print(f"  {name:32}{figure.seconds:7.2f} s{figure.seconds / base:7.2f} x{figure.mib:6.0f} MiB", flush=True)
    return {name: figure.seconds / base for name, figure in figures.items()}


def start_up(options):
    commands = {"import click": (sys.executable, "-c", "import click"), "sweeper --help": (SWEEPER, "--help")}
    show("Start-up", compare(commands, {}, 21))


def offline(options):
    with tempfile.TemporaryDirectory() as folder:
        dumps = {count: clusters.write_dump(Path(folder, f"{count}.yaml"), count) for count in (10_000, 100_000)}
        commands = {f"{count:,} objects": (*PLAN, "-f", dump) for count, dump in dumps.items()}
        show("A YAML dump", compare(commands, {}, 3, dict(zip(commands, (1000, 10_000), strict=True))))


def cel(options):
    print()
    cel_speed.main()


def labels(options):
    with control_plane() as plane:
        api, env, config = floor.Api(plane.admin_kubeconfig), plane.environment(), plane.kubeconfig
        clusters.add_kinds(api, plane)

        def refill(due=2000):
            clusters.add(api, "due", due, floor.DUE)

        clusters.add(api, "live", 3000, clusters.LIVE)
        refill()
        show("Plan, before the unlabelled objects exist", compare({"sweeper": PLAN}, env, 3, 2000))
        clusters.add(api, "plain", 45_000)

        plans = {"floor": (*FLOOR, "plan", config), "sweeper": PLAN, "kubectl script": (*FLOOR, "kubectl-plan", config)}
        chart = {"Plan": show("Plan", planned := compare(plans, env, options.runs, 2000))}
        far = plane.write_kubeconfig(plane.folder / "far", server=f"https://127.0.0.1:{distant(plane.port, 0.05)}")
        remote = {"floor": (*FLOOR, "plan", far), "sweeper": (*PLAN, "--kubeconfig", far)}
        chart["Plan, 50 ms away"] = show("Plan, 50 ms away", compare(remote, env, options.runs, 2000))

        def without_events_and_refilled():
            for number in range(clusters.NAMESPACES):
                api.call("DELETE", f"/api/v1/namespaces/bench-{number}/events")
            refill()

        deletes = {
            "floor": (*FLOOR, "delete", config),
            "sweeper --no-events": (*RUN, "--no-events"),
            "sweeper, with Events": RUN,
            "kubectl script": (*FLOOR, "kubectl-delete", config),
        }
        deleted = compare(deletes, env, options.runs, 2000, without_events_and_refilled)
        chart["Delete"] = show("Delete", deleted)
        if options.chart:
            options.chart.write_text(bar_chart({f"{title}: wall time, floor = 1": it for title, it in chart.items()}))

        clusters.add(api, "live", 30_000, clusters.LIVE)
        refill(20_000)
        show(
            "Plan, ten times the labelled objects",
            {"5,000 labelled": planned["sweeper"]} | compare({"50,000 labelled": PLAN}, env, 3, 20_000),
        )
        tenfold = compare({"20,000 due": (*RUN, "--no-events")}, env, 1, 20_000)
        show("Delete, ten times the due objects", {"2,000 due": deleted["sweeper --no-events"]} | tenfold)


def conditional(options):
    with control_plane() as plane:
        api, env = floor.Api(plane.admin_kubeconfig), plane.environment()
        clusters.add_kinds(api, plane)
        plane.admin.install(objects.CRD)
        clusters.add_conditional_ttls(api, 1000)
        sweep = (*RUN, "-r", "cttl")
        compare({"the first pass writes each status": sweep}, env, 2, 0)
        commands = {"bare reads": (*FLOOR, "reads", plane.kubeconfig), "sweeper": sweep}
        lines = {"bare reads": 2000, "sweeper": 0}
        show("1,000 waiting ConditionalTTLs", compare(commands, env, options.runs, lines))
        clusters.add_strangers(api, 5000)
        show("The same, among so many other objects that each needs a GET", compare(commands, env, options.runs, lines))


def pods(options):
    with control_plane() as plane:
        api = floor.Api(plane.admin_kubeconfig)
        clusters.add_kinds(api, plane)
        clusters.add(api, "due", 2000, floor.DUE)
        clusters.add_pods(api, 50_000)
        show("Plan, with 50,000 Pods to check for references", compare({"sweeper": PLAN}, plane.environment(), 3, 2000))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start_up, cel, offline, labels, conditional, pods)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; the default is all")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="write the chart to this file")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)
