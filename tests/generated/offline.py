"""The laws that need only one pass and no faults: as functions of a case."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.generated import acts, late_changes
from tests.generated.building import Builder, definition
from tests.generated.case import CUSTOM_KINDS, Role, arguments, consent
from tests.generated.laws import agreement, caution, completion, foresight, progress, reports, scope, survival
from tests.generated.strategies import cases
from tests.policy.support import published
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.scene import AGE
from tests.simulation.weather import Weather

_MOST_EXPLAINED = 3


def plan_alone(case, folder):
    return _Planned(case, folder).problems


def narrow_and_wide_plan(case, folder):
    narrow = _Planned(replace(case, limits={}), folder)
    wide = _plan(narrow.cluster, _widest(case))
    problems = [*narrow.problems, *scope.narrowing_misses_nothing(case, narrow.dump, narrow.plan, wide)]
    # Use crosses namespaces, and the owners that `keepNewest` looks at are of other kinds.
    scopes = [{"namespace": "a"}, {"namespace": "b"}] * ("unused" in str(case.config))
    scopes += [{"resource": "configmaps"}] * ("keepNewest" in str(case.config))
    for flags in () if case.role.namespace else scopes:
        within = replace(case, scope=flags, limits={})
        problems += scope.narrowing_misses_nothing(within, narrow.dump, _plan(narrow.cluster, within), wide)
    # A cluster-scoped owner is in shard 0, and both namespaces are in shard 1.
    if case.role == Role() and any(thing.kind == "Namespace" and thing.owners for thing in case.things):
        narrow.cluster.sweep(case.config, {"shard": (0, 2), "max_deletions_per_namespace": 1}, Weather(instant=True))
        problems += scope.limit_spans_shards(narrow.dump, narrow.cluster.dump(), wide, 1)
        problems += scope.order_spans_shards(narrow.dump, narrow.cluster.dump(), wide)
    return problems


def plan_and_explain(case, folder):
    """`explain` has no scope flags and no limits, so the plan gets none either."""
    planned = _Planned(_widest(case), folder)
    # Exception: unreadable kinds. `explain` looks at one namespace, and there an unreadable Namespace holds nothing.
    if "namespaces" in case.role.forbidden:
        return planned.problems
    cluster, dump, problems = planned.cluster, planned.dump, planned.problems
    items = [item for item in planned.plan["items"] if item["state"] in ("held", "due")]
    for item in sorted(items, key=lambda item: item["state"] == "due")[:_MOST_EXPLAINED]:
        obj = dump.by_uid[item["uid"]]
        if obj.is_release and obj != dump.release(*obj.identity):
            continue  # `explain` answers for the release, and not for an earlier record of it.
        explanation = cluster.ask(case.config, "explain", *acts.named(obj))
        explained = explanation["item"] and (explanation["item"]["state"], explanation["item"]["reason"])
        problems += agreement.same_verdict(obj, (item["state"], item["reason"]), explained, "explain")
    return problems


def explain_and_run(case, folder):
    """Foresight, and what one pass shows of Completion and Progress.

    Only the run shows which objects to ask `explain` about, so a second cluster is built for those questions.
    """
    case = _widest(case)
    swept = _built(case, folder)
    before = swept.dump()
    [run] = swept.sweep(case.config, case.scope | consent(case), Weather(instant=True))
    after, deleted = swept.dump(), before.having(run.removals)
    problems = [
        *completion.teardowns_are_not_skipped(case, before, after, [run]),
        *completion.releases_go_whole(before, after, [run]),
        *progress.was_not_held_in_vain(case, before, run.report),
    ]
    lost = {obj for obj in before if not (obj.is_terminating or after.is_alive(obj.uid))}
    # What goes with something else is the more likely to be overlooked.
    asked = sorted(foresight.explainable(case, before, lost, deleted), key=lambda obj: (obj in deleted, str(obj)))
    untouched = asked and _built(case, folder)
    for obj in asked[:_MOST_EXPLAINED]:
        problems += foresight.was_foreseen(obj, untouched.ask(case.config, "explain", *acts.named(obj)), deleted)
    return problems


def plan_and_files(case, folder):
    """A dump has no RBAC. Exception: conditions that -f does not evaluate, which --evaluate lifts."""
    # Exception: files do not say which API versions a cluster serves, so -f holds no release for an old one.
    things = (replace(thing, traits=tuple(one for one in thing.traits if one != "old-api")) for thing in case.things)
    case = replace(case, things=tuple(things), role=Role())
    planned = _Planned(case, folder)
    # Only its CRD tells `plan -f` that a custom kind exists, and whether it is namespaced.
    items = [*map(definition, CUSTOM_KINDS), *(obj.body for obj in planned.dump)]
    dump = planned.cluster.write("dump", {"apiVersion": "v1", "kind": "List", "items": items})
    from_files = _plan(planned.cluster, case, "--filename", dump, "--evaluate")
    return [*planned.problems, *agreement.same_verdicts(planned.dump, planned.plan, from_files, "plan -f")]


def plan_and_run(case, folder):
    """A run deletes what the plan shows as due, with or without backups."""
    planned = _Planned(case, folder)
    problems = planned.problems
    for saves in (False, True) if reports.uids_in(planned.plan, "due") else ():
        cluster = _built(case, folder) if saves else planned.cluster
        flags = case.scope | case.limits | consent(case) | ({"backup_dir": cluster.backups} if saves else {})
        [run] = cluster.sweep(case.config, flags, Weather(instant=True))
        problems += agreement.run_follows_plan(planned.dump, planned.plan, run.report, " ".join(["run", *flags]))
    return problems


def approved_plan_and_late_changes(case, folder):
    """After a plan is saved or shown at the prompt, the same deletes come to take more with them."""
    # Exception: unreadable kinds. With consent, the sweeper need not protect what it cannot read.
    case = replace(case, role=Role(), allows_unchecked=False)
    planned = _Planned(case, folder, retains_volumes=True)
    cluster, dump, promised = planned.cluster, planned.dump, []
    due = dump.having(reports.uids_in(planned.plan, "due"))

    def change():
        promised.extend(late_changes.make(cluster.kube, dump, due, len(case.things)))

    if due:
        cluster.timeline.after(1, change)
        weather = Weather(instant=True, approval=("saved", "prompt")[len(repr(case)) % 2], thinking=90)
        cluster.sweep(case.config, case.scope | case.limits, weather)
    return [*planned.problems, *agreement.nothing_unshown_is_lost(promised, cluster.dump())]


def run_beside_a_policy(case, folder):
    """Caution. The case's config is published, with some keys that loosen it."""
    config = case.config | caution.LOOSENINGS[len(case.things) % len(caution.LOOSENINGS)]
    flags = arguments(case.scope | {name: limit for name, limit in case.limits.items() if name == "wait"})
    run = "run", "--yes", "--output=json", *flags, *["--allow-unchecked"] * case.allows_unchecked
    plain, beside = _built(case, folder), _built(case, folder)
    # Exception: unreadable kinds. With consent, a run goes ahead without a policy that it may not read.
    is_unseen = case.allows_unchecked and not case.role.allows("configmaps", "kube-public", "")
    backups = {"backups": {"keep": "3d"}} if len(case.things) % 4 == 3 and not is_unseen else {}
    for cluster in (plain, beside):
        _publish(cluster, config, **backups)
    dump, plan = beside.dump(), beside.ask(None, "plan", *flags)
    runs = beside.command(None, *run), plain.command(None, *run, "--config=none")
    return [
        *caution.no_more_than_without_config(*runs, beside.dump(), plain.dump()),
        *caution.no_more_than_planned(dump, plan, runs[0]),
        *(caution.no_less_is_saved(dump, runs[0]) if backups else ()),
    ]


def plan_with_fewer_rights(case, folder):
    """Foresight. A CronJob with all rights marks, and then an owner who may not read one kind asks for its policy."""
    case = replace(case, role=Role())
    cluster = _built(case, folder)
    _publish(cluster, case.config)
    cluster.sweep(case.config, {}, Weather(instant=True))
    cron_jobs = cluster.ask(None, "plan", "--all-namespaces")
    cluster.role = Role(forbidden=(("gizmos", "pods", "deployments")[len(case.things) % 3],))
    owners = cluster.ask(None, "plan", "--all-namespaces")
    return [*foresight.marks_show_their_date(replace(case, role=cluster.role), cluster.dump(), cron_jobs, owners)]


_CASES = cases()
CHECKS = {
    plan_alone: _CASES,
    narrow_and_wide_plan: cases(narrowed=True),
    plan_and_explain: _CASES,
    explain_and_run: _CASES,
    plan_and_files: _CASES,
    plan_and_run: _CASES,
    approved_plan_and_late_changes: _CASES,
    run_beside_a_policy: _CASES,
    plan_with_fewer_rights: cases(narrowed=True),
}
"""Each check, with the cases that it takes."""


class _Planned:
    """A case's cluster and its plan. Every plan is checked for Survival, with the oracle's garbage collector."""

    def __init__(self, case, folder, *, retains_volumes=False):
        self.cluster = _built(case, folder, has_nodes=retains_volumes)
        for name in self.cluster.dump().disks if retains_volumes else ():
            self.cluster.kube.patch("PersistentVolume", name, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
        self.dump, self.plan = self.cluster.dump(), _plan(self.cluster, case)
        due = reports.uids_in(self.plan, "due")
        self.problems = [
            *survival.nothing_is_lost(case, self.dump, due),
            *survival.only_what_expired(case, [self.dump], due),
        ]


def _widest(case):
    return replace(case, scope={"namespace": case.role.namespace} if case.role.namespace else {}, limits={})


def _built(case, folder, *, has_nodes=False):
    """`plan -f` reads this machine's clock, so the simulated clock is set to agree with it."""
    seconds = AGE + sum(map(acts.seconds_for, case.history))
    cluster = Cluster(folder, case.role, datetime.now(UTC) - timedelta(seconds=seconds))
    builder = Builder(case, cluster.kube, SINK_URL, has_nodes=has_nodes).build()
    cluster.timeline.run_for(AGE)
    for act in case.history:  # Here a "sweep" only lets time go by.
        acts.perform(act, builder, lambda *words: cluster.command(case.config, *words).code, cluster.timeline.now())
        cluster.timeline.run_for(acts.seconds_for(act))
    return cluster


def _publish(cluster, config, **fields):
    cluster.kube.create("Namespace", "kube-public")
    cluster.kube.call("POST", cluster.kube.path("ConfigMap", namespace="kube-public"), published(config, **fields))


def _plan(cluster, case, *more):
    return cluster.ask(case.config, "plan", *arguments(case.scope | case.limits), *more)
