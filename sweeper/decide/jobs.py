"""Which sources and editors each command uses."""

from sweeper.decide.editors import append, finalizers, labels, marks, status, strip_finalizers, warnings
from sweeper.decide.parts import Job
from sweeper.decide.sources import compat, conditional_ttl, finalizer, helm, label, rules

SWEEP = Job(
    # In order of precedence.
    sources=(conditional_ttl.SOURCE, finalizer.SOURCE, helm.SOURCE, label.SOURCE, compat.SOURCE, rules.SOURCE),
    editors=(status.EDITOR, marks.EDITOR, finalizers.EDITOR, warnings.EDITOR, labels.EDITOR),
    reaching_editors=(append.EDITOR,),
)
BACKFILL = Job(editors=(labels.EDITOR,), reaching_editors=(append.EDITOR,))
REMOVE_FINALIZERS = Job(editors=(strip_finalizers.EDITOR,))
