"""Checks the law Doubt: fails each read of a generated case's healthy pass in turn, and compares the two passes."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple
from unittest.mock import patch

import click
from hypothesis import strategies as st

from tests.generated import acts
from tests.generated.building import Builder
from tests.generated.case import Role, Thing, consent
from tests.generated.laws import doubt
from tests.generated.search import Violation, case_of, problems_of, run_seeds, seed_options
from tests.generated.shrinking import shrunk
from tests.generated.strategies import cases
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.process import Process
from tests.simulation.server import address_of
from tests.simulation.weather import Weather

_HOUR = 3600
_UNAVAILABLE = {"status": 503, "data": b"try again later"}
_REFUSED = {"status": 403, "data": b"forbidden"}
_DROPPED = {"status": 0, "data": b"the connection was reset"}
_NO_REPLY = {"status": 0, "data": b"no reply in time", "timed_out": True}


class Way(NamedTuple):
    """A way in which a read fails."""

    reply: dict
    reach: str
    """What fails with it: only that `read` and its retries, each read of its `kind`, or `all` requests."""
    seconds: float
    """For how long. The client's retries of a request take up to 3.1 seconds."""


WAYS = {
    "503": Way(_UNAVAILABLE, "read", inf),
    "dropped": Way(_DROPPED, "read", 4),
    "timeout": Way(_NO_REPLY, "read", 60),
    "403": Way(_REFUSED, "read", 0.5),
    "broken-kind": Way(_UNAVAILABLE, "kind", inf),
    "refused-kind": Way(_REFUSED, "kind", 0.5),
    "outage": Way(_DROPPED, "all", 4),
    "restart": Way(_REFUSED, "all", 2),
}
# Exception: a 403 that lasts is no failure but a missing right, and a person may consent to go ahead without it.


class Read(NamedTuple):
    path: str
    earlier: int
    """How many reads of the same path came before it."""


class Fault(NamedTuple):
    read: Read
    way: str

    def __str__(self):
        return f"{self.way} at GET {self.read.path}" + (f" (read {self.read.earlier + 1})" if self.read.earlier else "")


@st.composite
def doubtful_cases(draw):
    """A generated case in which more depends on the Namespaces: they may be kept, name an owner, or be named by -n."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    case = doubt.comparable(draw(cases()))
    things = {thing.name: thing for thing in case.things}
    homes = sorted({thing.namespace for thing in case.things} - {""})
    for name in homes:
        namespace = things.get(name, Thing("Namespace", name))
        traits = {*namespace.traits, *pick((), ("preview",), ("preview",), ("keep",))}
        things[name] = replace(namespace, traits=tuple(sorted(traits)))
    by_owner = {"format": "cloudevents", "byOwner": {"preview": "FIRST"}}
    by_when = {"format": "cloudevents", "urlFromEnv": "FIRST", "when": "has(namespaceObject.metadata.labels)"}
    receiver = pick(None, None, None, by_owner, by_owner | {"urlFromEnv": "SECOND"}, by_when)
    notices = {"ownerFrom": ["env"], "notify": [receiver], pick("minNotice", "warnBefore"): "4h"} if receiver else {}
    scope = case.scope or (pick({}, {}, {"namespace": homes[0]}) if homes else {})
    case = replace(case, things=tuple(things.values()), config=case.config | notices, scope=scope)
    # Consent is for rights that are missing. A pass that has them all must not use it for a refusal that passes.
    return replace(case, allows_unchecked=case.allows_unchecked or case.role == Role(), weather=pick(*range(6)))


def check(seed, ways=None, trace=None):
    """Raise a Violation with a shrunk case. Without `ways`, each read fails in one way, and the ways take turns."""
    case, names = case_of(doubtful_cases(), seed), list(WAYS)

    def faults(reads):
        for number, read in enumerate(reads):
            yield from (Fault(read, way) for way in ways or [names[(seed + number) % len(names)]])

    if found := next(violations(case, faults), None):
        fault, problem = found

        def same_fault(reads):
            return (Fault(read, fault.way) for read in reads if read.path == fault.read.path)

        def same_problem(smaller):
            return (one for one in violations(smaller, same_fault) if one[1].split(":")[1] == problem.split(":")[1])

        def still_fails(smaller):
            with suppress(Exception):  # A config that has lost a key may be invalid.
                return any(same_problem(smaller))

        case = shrunk(case, still_fails)
        fault, problem = next(same_problem(case))
        if trace:
            problems_of(partial(_run_pass, fault=fault, trace=trace), case)
        raise Violation(case, [f"{problem}, after {fault}"])


def violations(case, faults):
    """Yield each fault that breaks the law, with a sentence. `faults` makes them from the healthy pass's reads."""
    healthy, reads = problems_of(_run_pass, case)
    for fault in faults(reads):
        failing, _ = problems_of(partial(_run_pass, fault=fault), case)
        yield from ((fault, problem) for problem in doubt.violations(healthy, failing))


def _run_pass(case, folder, fault=None, trace=None):
    """Build the case and run one pass. Return its Effects and its reads. `case.weather` varies what kind of pass."""
    random.seed(0)  # for the jitter of the product's retries
    cluster = Cluster(folder, case.role)
    flags = case.scope | case.limits | consent(case)
    _prepare(case, cluster, flags)
    if case.weather % 2:
        flags |= {"backup_dir": cluster.backups}
    before, network, cluster.trace = cluster.dump(), _Network(cluster.timeline, fault), trace
    with patch.object(Process, "request", network.before(Process.request)):
        [process] = cluster.sweep(case.config, flags, Weather(instant=True))
    cluster.timeline.run_for(_HOUR)
    return doubt.Effects.of(process, before, cluster.dump(), cluster.backups), network.reads


def _prepare(case, cluster, flags):
    def sweep():
        cluster.sweep(case.config, flags, Weather(instant=True))

    builder = Builder(case, cluster.kube, SINK_URL, has_nodes=True).build()
    cluster.timeline.run_for(_HOUR)
    for act in case.history:
        if act.what == "sweep":
            sweep()
        acts.perform(act, builder, lambda *words: cluster.command(case.config, *words).code, cluster.timeline.now())
        cluster.timeline.run_for(acts.seconds_for(act))
    if case.weather >= 4:  # The pass finds the marks and notices of an earlier one, and they have run out.
        sweep()
        cluster.timeline.run_for(5 * _HOUR)


class _Network:
    """Lists the reads of a pass, and fails requests once the fault's read has come."""

    def __init__(self, timeline, fault):
        self.reads = []
        self._timeline, self._fault, self._counts, self._until = timeline, fault, Counter(), -inf

    def before(self, serve):
        def request(process, method, path, body, seconds):
            if not (way := self._failure_of(method, path)):
                return serve(process, method, path, body, seconds)
            if way.reply is _NO_REPLY:
                process.clock.sleep(seconds)
            return way.reply

        return request

    def _failure_of(self, method, path):
        if method == "GET":
            self.reads.append(read := Read(path, self._counts[path]))
            self._counts[path] += 1
            if self._fault and read == self._fault.read:
                self._until = self._timeline.time + WAYS[self._fault.way].seconds
        if self._timeline.time >= self._until:
            return None
        way, first = WAYS[self._fault.way], self._fault.read.path
        is_alike = path == first if way.reach == "read" else address_of(path)[0].plural == address_of(first)[0].plural
        return way if way.reach == "all" or (method == "GET" and is_alike) else None


@click.command(help=__doc__)
@seed_options(default=100)
@click.option("--way", "ways", multiple=True, type=click.Choice(list(WAYS)), help="Fail each read in this way.")
@click.option("--every-way", is_flag=True, help="Fail each read in every way. By default, the ways take turns.")
@click.option("--trace", is_flag=True, help="Print the requests that the server got in a pass that breaks the law.")
def main(seeds, first, ways, every_way, trace):
    run_seeds(partial(check, ways=WAYS if every_way else ways, trace=click.echo if trace else None), seeds, first)


if __name__ == "__main__":
    main()
