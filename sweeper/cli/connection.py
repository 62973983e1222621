"""Connects to the cluster that the flags name."""

from sweeper.cli import from_flags
from sweeper.cli.flags import Flags
from sweeper.outside.api import Api
from sweeper.outside.cluster import Cluster


def connect(flags: Flags) -> Cluster:
    return Cluster(Api(from_flags.context_of(flags), from_flags.start_clock(flags), flags.concurrency, flags.qps))
