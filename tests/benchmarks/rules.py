"""Rules and `sweeper scan` on the yardstick's cluster. Run it with `python -m tests.benchmarks.rules`."""

import argparse
import json

from tests.benchmarks import clusters, floor
from tests.benchmarks.__main__ import FLOOR, PLAN, show
from tests.benchmarks.measuring import compare
from tests.harness.cli import SWEEPER
from tests.harness.control_plane import control_plane

BOTH = {"name": "r", "resources": ["configmaps", "secrets"], "ttl": "7d"}
RULES = {
    "a rule on metadata": BOTH | {"when": 'object.metadata.name.endsWith("000")'},
    "a rule on whole objects": BOTH | {"when": "size(object.data) > 1"},
    "keepNewest": BOTH | {"keepNewest": {"count": 1000, "by": "object.metadata.labels.app"}},
    "related": BOTH
    | {
        "resources": ["configmaps"],
        "related": [{"name": "peers", "resource": "secrets", "labels": '{"app": object.metadata.labels.app}'}],
        "when": "size(peers) > 0",
    },
}


def rules(options, objects=50_000):
    """A tenth of the objects are labelled, as for the other figures. The half-size cluster shows what grows."""
    with control_plane() as plane:
        api, env = floor.Api(plane.admin_kubeconfig), plane.environment()
        clusters.add_kinds(api, plane)
        due = objects // 25
        clusters.add(api, "due", due, floor.DUE)
        clusters.add(api, "live", objects // 10 - due, clusters.LIVE)
        commands = {"floor": (*FLOOR, "plan", plane.kubeconfig)}
        for number, (title, rule) in enumerate(RULES.items()):
            (path := plane.folder / f"rule-{number}.json").write_text(json.dumps({"rules": [rule]}))
            commands[title] = (*PLAN, "--config", path)
        commands["scan -A, which finds them all"] = (SWEEPER, "scan", "-A", "--older-than", "0s", "-o", "json")
        lines = dict.fromkeys(["floor", *RULES], due)
        clusters.add(api, "plain", objects * 4 // 10)
        show(f"Rules among {objects // 2:,} objects", compare(commands, env, options.runs, lines))
        clusters.add(api, "more", objects // 2)
        show(f"Rules among {objects:,} objects", compare(commands, env, options.runs, lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--objects", type=int, default=50_000)
    arguments = parser.parse_args()
    rules(arguments, arguments.objects)
