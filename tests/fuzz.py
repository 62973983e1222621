"""Fuzzes one parser under caps on memory and time: python -m tests.fuzz ttl|cel|manifests [SECONDS] [SEED]"""

import json
import random
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import yaml

from sweeper import cel
from sweeper.decide.jobs import SWEEP
from sweeper.decide.world import Settings
from sweeper.model.errors import UsageError
from sweeper.model.plan import Limits
from sweeper.model.times import parse_ttl
from sweeper.outside.deadline import Deadline
from sweeper.outside.manifests import Manifests
from sweeper.report import data, markdown, table
from sweeper.sweep.fold import Standing
from sweeper.sweep.planner import Planner
from sweeper.sweep.snapshot import Snapshot
from tests.harness import docs
from tests.harness.cli import ROOT

MEMORY, SECONDS_EACH = 2 * 1024**3, 20
CEL = json.loads((ROOT / "tests/cel/cases.json").read_text())
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    "",
    "..",
    "0s",
    "9999-12-31T23:59:59Z",
    "0001-01-01T00:00:00+10:00",
    [],
    [[]],
    [None],
    {},
    {"a": {}},
]


def garbled(dice, samples):
    text = dice.choice(samples)
    for _ in range(dice.randint(0, 4)):
        at, other = dice.randint(0, len(text)), dice.choice(samples)
        start = dice.randint(0, len(other))
        piece = dice.choice(
            [
                other[start : start + dice.randint(1, 12)],
                chr(dice.randint(0, 0x700)),
                dice.choice("[]{}()&*!|'\"\\.-:0"),
            ]
        )
        text = text[:at] + piece * dice.choice([0, 1, 1, 1, 1, 300]) + text[at + dice.randint(0, 3) :]
    return text


def misshapen(dice, value):
    if dice.random() < 0.02:
        return dice.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: misshapen(dice, it) for key, it in value.items() if dice.random() > 0.01}
    return [misshapen(dice, it) for it in value] if isinstance(value, list) else value


def ttl(dice):
    samples = [case["value"] for case in json.loads((ROOT / "tests/unit/ttl_values.json").read_text())]
    while True:
        yield (text := garbled(dice, samples))
        with suppress(ValueError):
            parse_ttl(text)


def expressions(dice):
    samples, now = [case["expr"] for case in CEL["cases"]], datetime.now(UTC)
    while True:
        yield (text := garbled(dice, samples))
        with suppress(cel.CelError):
            cel.compile_expression(text, frozenset(CEL["variables"])).evaluate(CEL["variables"], now)


def manifests(dice):
    samples = [(ROOT / "docs/examples" / name).read_text() for name in ("labels.yaml", "preview.yaml")]
    samples += docs.blocks("conditional-ttl.md", "yaml")[:3]
    bodies = [*(body for text in samples for body in yaml.safe_load_all(text)), *CEL["variables"].values()]
    samples.append(json.dumps({"kind": "List", "items": bodies}))
    with tempfile.NamedTemporaryFile() as file:
        while True:
            chosen = [misshapen(dice, body) for body in dice.sample(bodies, 6)]
            yield (
                text := garbled(dice, samples) if dice.random() < 0.5 else json.dumps({"kind": "List", "items": chosen})
            )
            Path(file.name).write_text(text)
            with suppress(UsageError):
                files = Manifests([Path(file.name)], "shop")
                settings = Settings(files.catalog, offline=True)
                deadline, at = Deadline(60), datetime(2100, 1, 1, tzinfo=UTC)
                plan = Planner(Snapshot(files, deadline.clock), settings, deadline, at).plan(SWEEP, Limits())
                report = Standing(plan).report(dry_run=True, cluster=None)
                assert "did not foresee" not in data.as_json(report) + markdown.markdown(report) + table.table(
                    report, 80, True
                ), report


def main(name, seconds="180", seed="0"):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    inputs = {"ttl": ttl, "cel": expressions, "manifests": manifests}[name](random.Random(seed))
    end, count, text = time.monotonic() + float(seconds), 0, None
    try:
        while time.monotonic() < end:
            signal.alarm(SECONDS_EACH)
            text, count = next(inputs), count + 1
    except BaseException:
        print(f"failed on {text!r}")
        raise
    print(f"{name}: {count:,} inputs, each with a result or one of our errors")


if __name__ == "__main__":
    main(*sys.argv[1:])
