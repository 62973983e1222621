"""What is measured. Each part prints its tables, and leaves its cluster fit for the parts after it."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks import cel_speed, clusters, floor
from tests.benchmarks.chart import bar_chart
from tests.benchmarks.measuring import compare, distant, measure
from tests.benchmarks.rules import RULES, config_with
from tests.harness import objects
from tests.harness.cli import SWEEPER
from tests.harness.deciding import release

FLOOR = (sys.executable, floor.__file__)
WHOLE = ("-A", "--max-deletions", "none", "-o", "json")
PLAN, RUN = (SWEEPER, "plan", *WHOLE), (SWEEPER, "run", "--yes", *WHOLE)
ON_METADATA = "a rule on metadata"


def table(cluster, options):
    """The headline figures."""
    groups = {
        "Nothing expired": nothing_expired("Nothing expired", cluster, options.many_runs, options.against),
        "Plan": planning(cluster, options),
        "Delete": deleting(cluster, options),
    }
    if options.chart:
        options.chart.write_text(
            bar_chart(
                {
                    title: {name: figure for name, figure in group.items() if not name.startswith("other")}
                    for title, group in groups.items()
                }
            )
        )


def planning(cluster, options):
    cluster.set_due(due := options.scaled(2000))
    plans = {
        "floor": (*FLOOR, "plan", cluster.kubeconfig),
        "sweeper": PLAN,
        f"sweeper, {ON_METADATA}": (*PLAN, "--config", config_with(ON_METADATA, cluster.plane.folder)),
    }
    return compare(f"Plan, {due:,} due", beside(options.against, plans), options.many_runs, due, cluster)


def deleting(cluster, options):
    due = options.scaled(2000)
    deletes = {
        "floor": (*FLOOR, "delete", cluster.kubeconfig),
        "sweeper --no-events": (*RUN, "--no-events"),
        "sweeper, with Events": RUN,
    }
    commands = beside(options.against, deletes)
    return compare(f"Delete {due:,}", commands, options.runs, due, cluster, lambda: cluster.set_due(due))


def beside(other, commands):
    """The commands, and each of the sweeper's once more with another version."""
    ours = {name: words for name, words in commands.items() if other and words[0] == SWEEPER}
    return commands | {name.replace("sweeper", "other"): (other, *words[1:]) for name, words in ours.items()}


def nothing_expired(title, cluster, runs, other=None):
    cluster.set_due(0)
    commands = {"floor": (*FLOOR, "delete", cluster.kubeconfig), "sweeper": RUN}
    return compare(title, beside(other, commands), runs, 0, cluster)


def latency(cluster, options):
    plane = cluster.plane
    cluster.set_due(due := options.scaled(2000))
    far = plane.write_kubeconfig(plane.folder / "far", server=f"https://127.0.0.1:{distant(plane.port, 0.05)}")
    plans = {"floor": (*FLOOR, "plan", far), "sweeper": (*PLAN, "--kubeconfig", far)}
    compare("Plan, with 50 ms added to each round trip", plans, 3, due, cluster)


def rules(cluster, options):
    cluster.set_due(due := options.scaled(2000))
    plans = {
        "floor": (*FLOOR, "plan", cluster.kubeconfig),
        "kubectl script": (*FLOOR, "kubectl-plan", cluster.kubeconfig),
    }
    for title in (it for it in RULES if it != ON_METADATA):
        plans[title] = (*PLAN, "--config", config_with(title, cluster.plane.folder))
    scan = {"scan, which finds them all": (SWEEPER, "scan", "-A", "--older-than", "0s", "-o", "json")}
    compare("Other plans, and a scan", plans | scan, 1, dict.fromkeys(plans, due), cluster)


def kept_release(cluster, options):
    """One kept deployer makes the guards read the metadata of all that a due object could own."""
    cluster.set_due(due := options.scaled(2000))
    [record] = release("kept", ttl=None, namespace="bench-0", labels=objects.KEEP)
    secrets = clusters.create(cluster.api, record)
    plans = {"floor": (*FLOOR, "plan", cluster.kubeconfig), "sweeper": PLAN}
    compare(f"Plan, {due:,} due, while a Helm release is kept", plans, 3, due, cluster)
    cluster.api.call("DELETE", f"{secrets}/{record['metadata']['name']}")


def backups(cluster, options):
    due = options.scaled(2000)
    deletes = {
        "floor": (*FLOOR, "delete", cluster.kubeconfig),
        "--no-events --backup-dir": (*RUN, "--no-events", "--backup-dir", cluster.plane.folder / "backups"),
        "kubectl script": (*FLOOR, "kubectl-delete", cluster.kubeconfig),
    }
    compare(f"Other ways to delete {due:,}", deletes, 1, due, cluster, lambda: cluster.set_due(due))


def tenfold(cluster, options):
    for due in (options.scaled(2000), options.scaled(20_000)):
        cluster.set_due(due)
        compare(f"Growth: plan, {due:,} due", {"sweeper": PLAN}, 3, due, cluster)
        compare(f"Growth: delete {due:,}", {"sweeper --no-events": (*RUN, "--no-events")}, 1, due, cluster)


def crds(cluster, options):
    """The CRDs stay, so this is the last part on its cluster."""
    clusters.add_kinds(cluster.api, range(100, count := 100 + options.scaled(900)))
    cluster.settle(40)
    nothing_expired(f"Nothing expired, {count:,} CRDs", cluster, 3)
    cluster.set_due(due := options.scaled(2000))
    plans = {"floor": (*FLOOR, "plan", cluster.kubeconfig), "sweeper": PLAN}
    compare(f"Plan, {due:,} due, {count:,} CRDs", plans, 3, due, cluster)


def conditional(cluster, options):
    cluster.plane.admin.install(objects.CRD)
    clusters.add_conditional_ttls(cluster.api, count := options.scaled(1000))
    commands = {"bare reads": (*FLOOR, "reads", cluster.kubeconfig), "sweeper": (*RUN, "-r", "cttl")}
    measure(commands["sweeper"], 0, cluster)  # The first pass writes each status.
    cluster.settle()
    compare(f"{count:,} waiting ConditionalTTLs", commands, 3, 0, cluster)
    clusters.add_strangers(cluster.api, options.scaled(5000))
    cluster.settle()
    compare("The same, among so many other objects that each target needs a GET", commands, 3, 0, cluster)
    cluster.api.call(
        "DELETE", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{objects.CRD['metadata']['name']}"
    )


def pods(cluster, options):
    clusters.add_pods(cluster.api, count := options.scaled(50_000))
    cluster.set_due(due := options.scaled(2000))
    plans = {"bare lists": (*FLOOR, "pods", cluster.kubeconfig), "sweeper": PLAN}
    compare(f"Plan, {due:,} due, {count:,} Pods to check for references", plans, 2, due, cluster)


def start_up(_, options):
    commands = {"import click": (sys.executable, "-c", "import click"), "sweeper --help": (SWEEPER, "--help")}
    compare("Start-up", commands, 21)


def offline(_, options):
    with tempfile.TemporaryDirectory() as folder:
        counts = {f"{count:,} objects": count for count in map(options.scaled, (5000, 50_000))}
        plans = {
            name: (*PLAN, "-f", clusters.write_dump(Path(folder, f"{it}.yaml"), it)) for name, it in counts.items()
        }
        compare("A YAML dump", plans, 1, {name: count // 10 for name, count in counts.items()})


def cel(_, options):
    print()
    assert cel_speed.main() == 0
