"""The order in which a plan is carried out."""

from sweeper.sweep.edits import Edits
from sweeper.sweep.gate import Gate
from sweeper.sweep.notices import post_notices
from sweeper.sweep.notify import notify
from sweeper.sweep.removals import Removals
from sweeper.sweep.sweep import Sweep


def apply(sweep: Sweep, gate: Gate) -> None:
    """Deletions come first, so that no webhook delays one. A warning is recorded only after its delivery."""
    gate.outdated = lambda: sweep.gatherer.stale
    Removals(sweep, gate).apply()
    post_notices(sweep, gate)
    Edits(sweep, gate, *notify(sweep, gate)).apply()
    gate.cluster.api.deadline.check()  # A stop that cut the very last write short leaves the pass incomplete too.
