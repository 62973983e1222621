"""Connects to the cluster that the flags name."""

from functools import partial

from sweeper.cli import from_flags
from sweeper.cli.flags import Flags
from sweeper.kube import helm
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.kube.kubeconfig import Context
from sweeper.kube.wire import Wire
from sweeper.model.permit import Permit
from sweeper.notify.formats import notifier_for
from sweeper.system import webhooks
from sweeper.writes.gate import Gate, Senders


class Connection:
    def __init__(self, flags: Flags, context: Context | None = None) -> None:
        """Starts the clock of --timeout, and logs in."""
        self._flags, self.context = flags, context or from_flags.context_of(flags)
        self.deadline = from_flags.start_clock(flags)
        wire = Wire(self.context, self.deadline, flags.concurrency)
        self.api = Api(self.context, wire, self.deadline, flags.concurrency, flags.qps)
        self.senders = Senders(
            partial(helm.uninstall, self.context, wire),
            webhooks.post_to_sink,
            lambda entry, post: notifier_for(entry.format, entry.url_from_env).send(post),
        )

    def cluster(self) -> Cluster:
        return Cluster(self.api, self.deadline.clock)

    def gate_for_named_objects(self) -> Gate:
        return Gate(self.api, Permit(by_hand=True), self.deadline, dry_run=bool(self._flags.dry_run))
