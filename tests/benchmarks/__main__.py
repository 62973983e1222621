"""`make bench`: speed and memory, as ratios from one run. Takes about 30 minutes."""

import argparse
import re
import subprocess
import sys
import time
import traceback
from contextlib import nullcontext
from pathlib import Path

from tests.benchmarks import clusters, goals, parts, scale, tenants, usage
from tests.harness import binaries

# Before this version of etcd, the API server cannot answer lists from its cache.
LEAST_ETCD = (3, 5, 13)

# Each cluster is loaded once, for all of its parts.
STAGES = (
    (
        lambda options: clusters.standard(options.scale),
        (parts.table, parts.latency, parts.rules, parts.kept_release, parts.backups, parts.tenfold, parts.crds),
    ),
    # The usual controllers would watch every Pod, and only slow the loading.
    (lambda options: clusters.small(controllers="clusterrole-aggregation"), (parts.conditional, parts.pods)),
    (lambda options: clusters.small(controllers="clusterrole-aggregation"), (scale.few_referrers,)),
    (lambda options: clusters.small(controllers="clusterrole-aggregation"), (scale.namespaces,)),
    (lambda options: clusters.small(controllers="clusterrole-aggregation"), (usage.custom_resources,)),
    (lambda options: clusters.small(controllers="clusterrole-aggregation"), (tenants.tenants,)),
    (lambda options: nullcontext(), (parts.start_up, parts.cel, parts.offline)),
    (lambda options: nullcontext(), (goals.goals,)),
)


class Options(argparse.Namespace):
    def scaled(self, count):
        return int(count * self.scale)

    @property
    def many_runs(self):
        """The number of runs for a case that takes only about a second."""
        return 2 * self.runs + 1


def read_options():
    names = [part.__name__ for _, stage in STAGES for part in stage]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(names)}; the default is all")
    parser.add_argument("--runs", type=int, default=5, help="how often the table's deletes are measured")
    parser.add_argument("--goal-runs", type=int, default=41, help="how often each goal for CPU time is measured")
    parser.add_argument("--scale", type=float, default=1, help="0.02 makes everything small, to try the benchmarks out")
    parser.add_argument("--chart", type=Path, help="write the table's chart to this file")
    parser.add_argument("--against", type=Path, help="another version's `sweeper` command, for `table` and `goals`")
    parser.add_argument("--old-etcd", action="store_true", help="measure on an etcd that flatters every ratio")
    parser.add_argument("--only", nargs="+", choices=goals.CASES, help="measure only these cases of `goals`")
    options = parser.parse_args(namespace=Options())
    if unknown := set(options.parts) - set(names):
        parser.error(f"there is no part {min(unknown)}")
    options.parts = options.parts or names
    return options


def check_etcd(options):
    version = re.search(r"\d+\.\d+\.\d+", subprocess.check_output([binaries.find("etcd"), "--version"], text=True))[0]
    print(f"etcd {version}, Python {sys.version.split()[0]}")
    if tuple(map(int, version.split("."))) < LEAST_ETCD:
        problem = f"With etcd {version} the API server cannot use its cache, which hides the sweeper's own cost."
        if not options.old_etcd:
            sys.exit(f"{problem} Run `make bench`, put etcd 3.5.13 or later first on PATH, or pass --old-etcd.")
        print(f"{problem} THESE FIGURES DO NOT HOLD FOR A CURRENT CLUSTER.")


def main():
    options, began, done = read_options(), time.monotonic(), set()
    check_etcd(options)
    for start, stage in STAGES:
        if not (wanted := [part for part in stage if part.__name__ in options.parts]):
            continue
        try:
            with start(options) as cluster:
                for part in wanted:
                    print(f"\n== {part.__name__}, at {time.monotonic() - began:.0f} s", flush=True)
                    try:
                        part(cluster, options)
                        done.add(part.__name__)
                    except Exception:
                        traceback.print_exc()
        except Exception:  # The cluster did not start.
            traceback.print_exc()
    print(f"\nIt took {time.monotonic() - began:.0f} s.")
    if failed := [name for name in options.parts if name not in done]:
        sys.exit(f"These parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
