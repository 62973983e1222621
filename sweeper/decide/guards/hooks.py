"""What has become of a release's delete hooks.

Helm cannot resume an uninstall. A second try either runs every hook again, even one that is still running, or none.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sweeper.decide.cascade.deployers import revisions_of
from sweeper.decide.cascade.helm_record import Hook, record_of
from sweeper.decide.cascade.uninstall import stubs_for
from sweeper.decide.failed_reads import Purpose, ask_or_hold, hold_for
from sweeper.decide.world import World
from sweeper.model.durations import brief
from sweeper.model.helm import DELETE_EVENTS, hook_wait, is_delete_hook, revision_number
from sweeper.model.lookup import Projection, Query
from sweeper.model.objects import Object, field, walk
from sweeper.model.times import parse_rfc3339
from sweeper.model.verdict import Finding

PATIENCE = timedelta(days=1)
"""How long a pending operation or a running hook may hold a release."""
_SUCCESS_LASTS = timedelta(hours=25)
"""How long the success of a pre-delete hook counts. That is enough for a daily pass to finish the uninstall."""
_CLOCK_SKEW = timedelta(minutes=10)
_AWAITED_KINDS = ("Job", "Pod")

_State = Literal["running", "succeeded", "failed"]
_ENDINGS: dict[str, _State] = {"Complete": "succeeded", "Succeeded": "succeeded", "Failed": "failed"}


class Run(NamedTuple):
    """A hook's Job or Pod, as it is now."""

    name: str
    state: _State
    created: datetime
    took: timedelta


def is_awaited(hook: Hook) -> bool:
    """Whether Helm waits for the hook to end, as it does for a Job or Pod. It only creates other kinds."""
    return any(member.kind in _AWAITED_KINDS for member in hook.members)


def is_harmed_by_a_timeout(hooks: Sequence[Hook]) -> bool:
    """Whether Helm's own --timeout would do damage. Helm takes a hook that outlasts it to have failed.

    It then deletes it (`hook-failed`) and the earlier hooks that it may need (`hook-succeeded`). After a post-delete
    hook it forgets the release, and never runs the later ones.
    """
    return any(
        "post-delete" in hook.events
        or "hook-failed" in hook.delete_policies
        or any("hook-succeeded" in earlier.delete_policies for earlier in hooks[:index])
        for index, hook in enumerate(hooks)
        if is_awaited(hook)
    )


def live_runs(hooks: Sequence[Hook], home: str, user: str | None, world: World) -> dict[Hook, list[Run]]:
    """Each hook's Jobs and Pods, read as Helm's `user`."""
    queries = [
        (hook, Query(obj.resource, obj.namespace, obj.name, full=True, user=user, projection=_RUN, optional=True))
        for hook in dict.fromkeys(hooks)
        for obj in stubs_for((member for member in hook.members if member.kind in _AWAITED_KINDS), home, world)
    ]
    runs: dict[Hook, list[Run]] = {hook: [] for hook in hooks}
    failures = world.read_all([query for _, query in queries]).failures
    if hold := hold_for(world, Purpose.HOOKS, failures, "a delete hook of the Helm release may be running"):
        raise hold
    for hook, query in queries:
        runs[hook] += world.read_all([query]).objects
    return runs


def is_running(obj: Object, world: World) -> bool:
    """Whether the object is a delete hook, of any release, that is running. After a day it counts as stuck."""
    if obj.resource.kind not in _AWAITED_KINDS or not is_delete_hook(obj):
        return False
    query = Query(obj.resource, obj.namespace, obj.name, full=True, projection=_RUN, optional=True)
    runs = ask_or_hold(world, Purpose.HOOKS, query, "a delete hook may be running")
    return any(run.state == "running" and world.now - run.created < PATIENCE for run in runs)


def has_running_job(pod: Object, world: World) -> bool:
    """Whether the Pod's controller is a Job that is a running delete hook."""
    owner, jobs = pod.controller, world.catalog.get("jobs.batch")
    if not (owner and owner.kind == "Job" and jobs):
        return False
    query = Query(jobs, pod.namespace, projection=_DELETE_HOOKS, optional=True)
    found = ask_or_hold(world, Purpose.HOOKS, query, "its Job may be a delete hook that is running")
    return any(job.name == owner.name and is_running(job, world) for job in found)


def are_owed(obj: Object, world: World) -> bool:
    """Whether this is a release's newest record, and the Jobs and Pods among its delete hooks have yet to run."""
    if any(revision_number(other) > revision_number(obj) for other in revisions_of(obj, world)):
        return False
    record = record_of(obj, world, None)
    if not (awaited := list(filter(is_awaited, record.hooks))):
        return False
    runs = without_outdated(live_runs(awaited, record.namespace, None, world), world.now)
    return not (have_succeeded(awaited, runs, obj.created or world.now) or failed_after_deletion(runs))


def hold_on_namespace(record: Object, why: str) -> Finding:
    """The hold on a Namespace that waits for this release's delete hooks. `why` is a verb phrase about the release."""
    release = f"the Helm release {record.labels.get('name')} in {record.namespace} {why}"
    advice = "if that release is held or fails, clear the cause or run helm uninstall"
    return Finding("held", "HelmBusy", f"{release}, and its delete hooks must run first: {advice}", naming=[record])


def failed_after_deletion(runs: dict[Hook, list[Run]]) -> Run | None:
    """A post-delete run that has failed. The release's objects are gone, so its pre-delete hooks must not run again."""
    after = ((hook, run) for hook, found in runs.items() if "pre-delete" not in hook.events for run in found)
    return next((run for hook, run in after if run.state == "failed" and _is_on_record(run, hook)), None)


def require_none_running(runs: dict[Hook, list[Run]], release: str, now: datetime) -> None:
    for run in (run for found in runs.values() for run in found if run.state == "running"):
        hook = f"{run.name}, a delete hook of the Helm release {release},"
        if now - run.created < PATIENCE:
            raise Finding("held", "HelmBusy", f"{hook} is still running, so the release is left for a later pass")
        advice = "mend the cause and delete it, or uninstall the release with --no-hooks"
        raise Finding("failed", "HelmBusy", f"{hook} has been running for over a day: {advice}")


def without_outdated(runs: dict[Hook, list[Run]], now: datetime) -> dict[Hook, list[Run]]:
    """Leaves out all pre-delete runs if one ended long ago, since a dump that it made is out of date by now."""
    pre_delete = [hook for hook in runs if "pre-delete" in hook.events]
    ends = (
        max((run.created + run.took for run in runs[hook]), default=hook.started)
        for hook in pre_delete
        if hook.started and is_awaited(hook)
    )
    is_outdated = any(now - end > _SUCCESS_LASTS for end in ends)
    return runs | {hook: [] for hook in pre_delete if is_outdated}


def have_succeeded(hooks: Sequence[Hook], runs: dict[Hook, list[Run]], since: datetime) -> bool:
    """Whether an uninstall since then has run all hooks. Helm runs them in order, so the last one decides."""
    if not hooks or (last := hooks[-1]).events.issuperset(DELETE_EVENTS):
        return False  # This hook runs twice, and its Job does not show which run it was.
    return len(runs[last]) == len(last.members) > 0 and all(
        run.state == "succeeded" and run.created >= since and _is_on_record(run, last) for run in runs[last]
    )


def require_time_to_repeat(runs: dict[Hook, list[Run]], release: str, since: datetime, timeout: timedelta) -> None:
    """Raises a Finding if the hooks last took longer than `timeout` allows: every pass would repeat them in vain."""
    done = [
        run
        for hook, found in runs.items()
        for run in found
        if run.state == "succeeded" and run.created >= since
        if _is_on_record(run, hook) or hook.events.issubset(DELETE_EVENTS)
    ]
    took = sum((run.took for run in done), timedelta())
    if not done or took.total_seconds() < hook_wait(timeout.total_seconds()):
        return
    why = (
        "Helm cannot run the remaining hooks without repeating it"
        if any(hook.started for hook in runs)
        else "the release's record does not show that it ran for this uninstall, for which Helm needs update on Secrets"
    )
    slowest = max(done, key=lambda run: run.took)
    raise Finding(
        "failed",
        "HelmUninstallFailed",
        f"the delete hooks of the Helm release {release} need over {brief(took)}, and helmTimeout is {brief(timeout)}. "
        f"{slowest.name} has succeeded, but {why}: raise helmTimeout, or delete it to try again",
    )


def _is_on_record(run: Run, hook: Hook) -> bool:
    """Whether this uninstall started the run. An install, or another release of the chart, may have made it."""
    return hook.started is not None and abs(run.created - hook.started) <= _CLOCK_SKEW


def _run(obj: Object) -> Run | None:
    """The state of a hook's Job or Pod. None for one that is being deleted, which Helm waits for."""
    if obj.terminating_since or not obj.created:
        return None
    conditions = (
        condition.get("type") for condition in walk(obj.body, "status.conditions") if condition.get("status") == "True"
    )
    signs = (field(obj.body, "status.phase"), *conditions)
    state: _State = next((_ENDINGS[sign] for sign in signs if sign in _ENDINGS), "running")
    paths = ("status.completionTime", "status.containerStatuses.state.terminated.finishedAt")
    ended = max((parse_rfc3339(time) for path in paths for time in walk(obj.body, path)), default=obj.created)
    return Run(str(obj), state, obj.created, ended - obj.created)


_RUN = Projection("hook run", _run)
_DELETE_HOOKS = Projection("delete hooks", lambda obj: obj if is_delete_hook(obj) else None)
