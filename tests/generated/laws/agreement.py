"""Agreement: with the same config and rights, every command reaches the same decision about an object."""

from tests.generated.laws.reports import uids_in, verdicts
from tests.generated.oracle import collector


def same_verdicts(dump, plan, other, command):
    """Agreement of two reports about every object."""
    ours, theirs = verdicts(plan), verdicts(other)
    for obj in dump.having(ours.keys() | theirs.keys()):
        yield from same_verdict(obj, ours.get(obj.uid), theirs.get(obj.uid), command)


def same_verdict(obj, planned, other, command):
    # Exception: `Marked` shows a mark whose rule the config lacks, and only `explain` and `plan -n` search for those.
    # Exception: `unknown`. `explain` gives each guard that word for a check that it may not make, so only items count.
    if planned != other and {planned, other} != {None, ("pending", "Marked")}:
        yield f"Agreement: for {obj}, plan says {planned} and {command} says {other}"


def nothing_unshown_is_lost(unshown, after):
    """By the plan that was approved, these objects were to stay or did not exist. So nobody agreed to lose them."""
    for obj in unshown:
        if not (obj.name in after.disks if obj.is_disk else after.is_alive(obj.uid)):
            yield f"Agreement: {obj} is lost, though the approved plan did not show that"


def run_follows_plan(dump, plan, run, command):
    """Agreement of a calm run with its plan: it deletes what the plan shows as due, and nothing else."""
    due, results = uids_in(plan, "due"), verdicts(run)
    keys = {"sweeper/keep", "sweeper/keep-until"}
    has_annotated_dependent = any(obj.owner_uids and obj.annotations.keys() & keys for obj in dump)
    for obj in dump.having(due ^ uids_in(run, "deleted")):
        # Exception: deletion limits.
        is_limited = run["outcome"] == "refused" or "batch" in command
        # A plan cannot know what a budget will allow, so it only remarks on that.
        if obj.uid in due and (is_limited or results.get(obj.uid) == ("held", "DisruptionBudget")):
            continue
        # Exception: under --wait, an object that changes just as its circle is deleted is left for the next pass.
        if "wait" in command and results.get(obj.uid) == ("held", "InUse") and len(obj.owner_uids) > 1:
            continue
        # Exception: a backup reads every dependent, so it may find an annotation that no guard can search for.
        if "backup_dir" in command and results.get(obj.uid) == ("held", "Keep") and has_annotated_dependent:
            continue
        # Exception: a teardown that changes before it begins is decided again, and may find that a target has gone.
        if results.get(obj.uid) == ("waiting", "TargetResolveError") and _has_lost_an_owner_and_a_target(
            dump, obj, run
        ):
            continue
        yield f"Agreement: for {obj}, plan says {verdicts(plan).get(obj.uid)} and {command} {results.get(obj.uid)}"


def _has_lost_an_owner_and_a_target(dump, teardown, run):
    """The garbage collector changes an object when one of its several owners goes."""
    gone = collector.collected(dump, dump.having(uids_in(run, "deleted")))
    return bool(gone & dump.having(teardown.owner_uids) and gone.intersection(collector.targets(dump, teardown)))
