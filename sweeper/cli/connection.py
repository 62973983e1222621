"""Connects to the cluster that the flags name."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sweeper.cli import from_flags
from sweeper.cli.flags import Flags
from sweeper.kube.api import Api
from sweeper.kube.cluster import Cluster
from sweeper.kube.kubeconfig import Context
from sweeper.kube.wire import Wire
from sweeper.model.permit import Permit
from sweeper.system.deadline import Deadline
from sweeper.writes.gate import Gate, Senders

if TYPE_CHECKING:
    from sweeper.config.notify import Notify
    from sweeper.model.helm import Uninstalled
    from sweeper.model.verdict import Uninstall
    from sweeper.system.webhooks import Post


class Connection:
    def __init__(self, flags: Flags, context: Context | None = None) -> None:
        """Starts the clock of --timeout, and logs in."""
        self._flags, self.context = flags, context or from_flags.context_of(flags)
        self.deadline = from_flags.start_clock(flags)
        self._wire = Wire(self.context, self.deadline, flags.concurrency)
        self.api = Api(self.context, self._wire, self.deadline, flags.concurrency, flags.qps)
        # Most passes use none of these, so each imports its own code.
        self.senders = Senders(self._uninstall, _post_to_sink, _notify)

    def cluster(self) -> Cluster:
        return Cluster(self.api, self.deadline.clock)

    def gate_for_named_objects(self, cluster: Cluster) -> Gate:
        """The gate for `extend` and `restore`, where a person has named what to write."""
        return Gate(
            self.api,
            Permit(by_hand=True),
            self.deadline,
            dry_run=bool(self._flags.dry_run),
            version_for=cluster.with_all_fields,
        )

    def _uninstall(
        self, removal: "Uninstall", deadline: Deadline, after_hook: Callable[[], None]
    ) -> "Uninstalled | None":
        from sweeper.kube import helm

        return helm.uninstall(self.context, self._wire, removal, deadline, after_hook)


def _post_to_sink(url: str, post: "Post") -> None:
    from sweeper.system import webhooks

    webhooks.post_to_sink(url, post)


def _notify(entry: "Notify", post: "Post") -> None:
    from sweeper.notify.formats import notifier_for

    notifier_for(entry.format, entry.url_from_env).send(post)
