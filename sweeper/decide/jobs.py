"""Which sources and editors each command uses."""

from sweeper.decide.editors import append, finalizers, labels, marks, status, strip_finalizers, warnings
from sweeper.decide.judge import Job
from sweeper.decide.sources import compat, conditional_ttl, finalizer, helm, label, rules

SWEEP = Job(
    sources=(conditional_ttl, finalizer, helm, label, compat, rules),  # in order of precedence
    editors=(status, marks, finalizers, warnings, labels),
    reaching_editors=(append,),
)
BACKFILL = Job(editors=(labels,), reaching_editors=(append,))
REMOVE_FINALIZERS = Job(editors=(strip_finalizers,))
