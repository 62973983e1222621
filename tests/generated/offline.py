"""The laws that need no time and no faults: Agreement, Scope and Survival, each as a function of one case."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.generated.building import Builder
from tests.generated.case import GROUP, KINDS, Role, arguments
from tests.generated.laws import agreement, reports, scope, survival
from tests.generated.strategies import cases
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
    for namespace in (
        "ab" if "unused" in str(case.config) and not case.role.namespace else ()
    ):  # Use crosses namespaces.
        within = replace(case, scope={"namespace": namespace}, limits={})
        problems += scope.narrowing_misses_nothing(within, narrow.dump, _plan(narrow.cluster, within), wide)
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
        target = f"helm/{item['release']}" if item.get("release") else f"{obj.plural}/{obj.name}"
        explanation = cluster.ask(case.config, "explain", target, "--namespace", obj.namespace or "default")
        explained = explanation["item"] and (explanation["item"]["state"], explanation["item"]["reason"])
        problems += agreement.same_verdict(obj, (item["state"], item["reason"]), explained, "explain")
    return problems


def plan_and_files(case, folder):
    """A dump has no RBAC. Exception: conditions that -f does not evaluate, which --evaluate lifts."""
    case = replace(case, role=Role())
    planned = _Planned(case, folder)
    items = [*map(_definition, ("Gizmo", "Blueprint")), *planned.cluster.server.all()]
    dump = planned.cluster.write("dump", {"apiVersion": "v1", "kind": "List", "items": items})
    from_files = _plan(planned.cluster, case, "--filename", dump, "--evaluate")
    return [*planned.problems, *agreement.same_verdicts(planned.dump, planned.plan, from_files, "plan -f")]


def plan_and_run(case, folder):
    """A run deletes what the plan shows as due, with or without backups."""
    planned = _Planned(case, folder)
    problems = planned.problems
    for saves in (False, True) if reports.uids_in(planned.plan, "due") else ():
        cluster = _built(case, folder) if saves else planned.cluster
        flags = case.scope | case.limits | ({"backup_dir": cluster.backups} if saves else {})
        [run] = cluster.sweep(case.config, flags, Weather(instant=True))
        problems += agreement.run_follows_plan(planned.dump, planned.plan, run.report, " ".join(["run", *flags]))
    return problems


_CASES = cases()
CHECKS = {
    plan_alone: _CASES,
    narrow_and_wide_plan: cases(narrowed=True),
    plan_and_explain: _CASES,
    plan_and_files: _CASES,
    plan_and_run: _CASES,
}
"""Each check, with the cases that it takes."""


class _Planned:
    """A case's cluster and its plan. Every plan is checked for Survival, with the oracle's garbage collector."""

    def __init__(self, case, folder):
        self.cluster = _built(case, folder)
        self.dump, self.plan = self.cluster.dump(), _plan(self.cluster, case)
        due = reports.uids_in(self.plan, "due")
        self.problems = [
            *survival.nothing_is_lost(case, self.dump, due),
            *survival.only_what_expired(case, [self.dump], due),
        ]


def _definition(name):
    """Only its CRD tells `plan -f` that a custom kind exists, and whether it is namespaced."""
    kind = KINDS[name]
    spec = {"group": GROUP, "names": {"kind": name, "plural": kind.plural}, "versions": [{"name": "v1"}]}
    spec["scope"] = "Namespaced" if kind.namespaced else "Cluster"
    metadata = {"name": f"{kind.plural}.{GROUP}"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


def _widest(case):
    return replace(case, scope={"namespace": case.role.namespace} if case.role.namespace else {}, limits={})


def _built(case, folder):
    """`plan -f` reads this machine's clock, so the simulated clock is set to agree with it."""
    cluster = Cluster(folder, case.role, datetime.now(UTC) - timedelta(seconds=AGE))
    Builder(case, cluster.kube, SINK_URL).build()
    cluster.timeline.run_for(AGE)
    return cluster


def _plan(cluster, case, *more):
    return cluster.ask(case.config, "plan", *arguments(case.scope | case.limits), *more)
