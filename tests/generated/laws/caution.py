"""Caution: a published policy never makes a `run` delete or write more than it would with no config.

Exception: the deletion limits. They count what is due, so an object that the policy holds leaves its room to another.
These passes therefore have no limit but --wait.
"""

from tests.generated.laws.reports import uids_in
from tests.generated.oracle import releases

LOOSENINGS = (
    {},
    {"protect": {"defaults": False, "along": "none"}, "helmReleases": True},
    {"protect": {"except": ["persistentvolumes", "customresourcedefinitions"], "ignoreUnreadable": ["*"]}},
    {"builtinReferences": False, "inferReferences": False, "renewFrom": [], "warnBefore": "1000d"},
    {"conditionalTTL": {"allow": ["emptySelector", "clusterScoped"], "serviceAccount": "tenant", "giveUpAfter": "0s"}},
)
"""Keys with which a pass would do more. A policy has one of these sets on top of its case's config."""


def no_more_than_without_config(beside_policy, without_config, after_policy, after_no_config):
    """The two passes ran on clusters that were built alike. The dumps show those clusters afterwards."""
    more = _effects(beside_policy, after_policy) - _effects(without_config, after_no_config)
    for about, what in sorted(more):
        # Exception: what goes anyway. With no config, it was deleted with something that the policy holds.
        left = after_no_config.find(*about)
        if left and not left.is_terminating:
            yield f"Caution: only the run beside the policy did this to {left}: {what}"
    for receiver, kind in sorted(_posts(beside_policy) - _posts(without_config)):
        yield f"Caution: only the run beside the policy sent {kind} to {receiver}"


def no_more_than_planned(dump, plan, run):
    """`plan` says what the CronJob does, so what the policy protects is not due in it."""
    # The row of a release that is due stands for its objects.
    records = (obj for obj in dump.having(uids_in(plan, "due")) if obj.is_release)
    members = {obj.uid for record in records for obj in releases.uninstalled(dump, record)}
    for obj in dump.having(set(run.deleted) - uids_in(plan, "due") - members):
        yield f"Caution: the run deleted {obj}, which is not due for the CronJob"


def no_less_is_saved(dump, run):
    """`plan` shows what a CronJob with backups could undo. So a run without backups leaves all deletions to it."""
    for obj in dump.having(run.removals):
        yield f"Caution: the run deleted {obj} without the backup that the CronJob would make"


def _effects(run, after):
    """Each write and each Event, after the kind, namespace and name of the object that it is about."""
    found = {
        ((write.obj.kind, write.obj.namespace, write.obj.name), f"{write.method} {sorted(_paths(write.body))}")
        for write in run.writes
    }
    for event in (obj.body for obj in after if obj.kind == "Event"):
        about = tuple(event["involvedObject"].get(key) or "" for key in ("kind", "namespace", "name"))
        found.add((about, f"the Event {event['reason']}"))
    return found


def _posts(run):
    return {(receiver, f"{kind} about {data.get('name')}") for receiver, kind, data in run.posts}


def _paths(body, above=""):
    """The fields that a write sets. Their values have times and UIDs in them, which differ between the clusters."""
    for key, value in (body or {}).items():
        yield from _paths(value, f"{above}{key}.") if isinstance(value, dict) else [above + key]
