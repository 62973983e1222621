"""Runs `sweeper restore` inside the test's own process, on any API client and clock."""

from sweeper.backups.choice import Choice, Target
from sweeper.backups.index import Bodies, Index
from sweeper.backups.restore.destination import Destination
from sweeper.backups.restore.recreation import Recreation
from sweeper.backups.restore.restore import restore
from sweeper.kube.cluster import Cluster
from sweeper.model.permit import Permit
from sweeper.writes.gate import Gate


def restore_in_process(store, api, deadline, *targets, namespaces=()):
    """Return what became of each object, with `obj` and `result`. `targets` are written as on the command line."""
    choice = Choice([Target.parse(target) for target in targets], namespaces)
    chosen = choice.chosen(Index(store, api.workers).backups(), "backups")
    (bodies := Bodies()).fetch(store, chosen, api.workers)
    gate = Gate(api, Permit(by_hand=True), deadline)
    destination = Destination(Cluster(api, deadline.clock), gate, deadline, sends_nothing=False)
    return list(restore(chosen, Recreation(chosen, bodies, destination), api.workers))
