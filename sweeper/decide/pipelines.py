"""Which sources and editors each command uses."""

from sweeper.decide.editors import (
    backfill_append,
    backfill_labels,
    conditional_status,
    finalizers,
    rule_marks,
    strip_finalizers,
    warnings,
)
from sweeper.decide.parts import Pipeline
from sweeper.decide.sources import compat, conditional_ttl, finalizer, helm, label, rules

SWEEP = Pipeline(
    # In order of precedence.
    sources=(conditional_ttl.SOURCE, finalizer.SOURCE, helm.SOURCE, label.SOURCE, compat.SOURCE, rules.SOURCE),
    editors=(conditional_status.EDITOR, rule_marks.EDITOR, finalizers.EDITOR, warnings.EDITOR, backfill_labels.EDITOR),
    reaching_editors=(backfill_append.EDITOR,),
)
BACKFILL = Pipeline(editors=(backfill_labels.EDITOR,), reaching_editors=(backfill_append.EDITOR,))
REMOVE_FINALIZERS = Pipeline(editors=(strip_finalizers.EDITOR,))
