"""Runs `sweeper restore` inside the test's own process, on any API client and clock."""

from sweeper.backups.choice import Choice, TypeAndName
from sweeper.backups.encryption import Decryptor
from sweeper.backups.index import Index
from sweeper.backups.restore.destination import Destination
from sweeper.backups.restore.plan import plan_restore
from sweeper.backups.restore.run import restore
from sweeper.kube.cluster import Cluster
from sweeper.model.permit import Permit
from sweeper.writes.gate import Gate


def restore_in_process(store, api, deadline, *targets, namespaces=(), since=None, identities=()):
    """Return what became of each object, with `obj` and `result`. `targets` are written as on the command line."""
    cluster, choice = (
        Cluster(api, deadline.clock),
        Choice([TypeAndName.parse(text) for text in targets], namespaces, since),
    )
    destination = Destination(cluster, Gate(api, Permit(by_hand=True), deadline), deadline)
    plan = plan_restore(Index(store, api.workers), choice, cluster, decryptor := Decryptor(identities))
    return list(restore(plan, destination, decryptor, api.workers))
