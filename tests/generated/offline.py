"""The laws that need no time and no faults: Agreement, Scope and Survival, each as a function of one case."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.generated import laws
from tests.generated.building import Builder
from tests.generated.case import Role, arguments
from tests.generated.strategies import cases
from tests.simulation.cluster import SINK_URL, Cluster
from tests.simulation.scene import AGE
from tests.simulation.weather import Weather

_MOST_EXPLAINED = 3


def survival(case, folder):
    """The oracle's garbage collector carries the plan out."""
    cluster = _built(case, folder)
    dump, due = cluster.dump(), laws.uids_in(_plan(cluster, case), "due")
    return [*laws.survival(case, dump, due), *laws.only_what_expired(case, [dump], due)]


def scope(case, folder):
    widest = replace(case, scope={"namespace": case.role.namespace} if case.role.namespace else {}, limits={})
    cluster = _built(case, folder)
    return list(laws.scope(case, cluster.dump(), _plan(cluster, replace(case, limits={})), _plan(cluster, widest)))


def plan_and_explain(case, folder):
    """`explain` has no scope flags and no limits, so the plan gets none either."""
    case = replace(case, scope={"namespace": case.role.namespace} if case.role.namespace else {}, limits={})
    cluster = _built(case, folder)
    dump, problems = cluster.dump(), []
    items = [item for item in _plan(cluster, case)["items"] if item["state"] in ("held", "due")]
    for item in sorted(items, key=lambda item: item["state"] == "due")[:_MOST_EXPLAINED]:
        obj = dump.by_uid[item["uid"]]
        target = f"helm/{item['release']}" if item.get("release") else f"{obj.plural}/{obj.name}"
        explanation = cluster.ask(case.config, "explain", target, "--namespace", obj.namespace or "default")
        explained = explanation["item"] and (explanation["item"]["state"], explanation["item"]["reason"])
        problems += laws.same_verdict(obj, (item["state"], item["reason"]), explained, "explain")
    return problems


def plan_and_files(case, folder):
    """A dump has no RBAC. Exception: conditions that -f does not evaluate, which --evaluate lifts."""
    case = replace(case, role=Role())
    cluster = _built(case, folder)
    files = "--filename", cluster.write("dump", {"apiVersion": "v1", "kind": "List", "items": cluster.server.all()})
    # A kind of which the files have no object is unknown to -f, so the entries that name it must be optional.
    config = {
        key: [entry | {"optional": True} for entry in value] if key in ("rules", "references") else value
        for key, value in case.config.items()
    }
    from_files = _plan(cluster, replace(case, config=config), *files, "--evaluate")
    return list(laws.same_verdicts(cluster.dump(), _plan(cluster, case), from_files, "plan -f"))


def plan_and_run(case, folder):
    """A run deletes what the plan shows as due, with or without backups."""
    problems, plan = [], None
    for saves in (False, True):
        cluster = _built(case, folder)
        dump, plan = cluster.dump(), plan or _plan(cluster, case)
        if not laws.uids_in(plan, "due", "held"):
            break
        flags = case.scope | case.limits | ({"backup_dir": cluster.backups} if saves else {})
        [run] = cluster.sweep(case.config, flags, Weather(instant=True))
        problems += laws.run_follows_plan(dump, plan, run.report, " ".join(["run", *flags]))
    return problems


CHECKS = {
    survival: cases(),
    scope: cases(narrowed=True),
    plan_and_explain: cases(),
    plan_and_files: cases(),
    plan_and_run: cases(),
}
"""Each check, with the cases that it takes."""


def _built(case, folder):
    """`plan -f` reads this machine's clock, so the simulated clock is set to agree with it."""
    cluster = Cluster(folder, case.role, datetime.now(UTC) - timedelta(seconds=AGE))
    Builder(case, cluster.kube, SINK_URL).build()
    cluster.timeline.run_for(AGE)
    return cluster


def _plan(cluster, case, *more):
    return cluster.ask(case.config, "plan", *arguments(case.scope | case.limits), *more)
