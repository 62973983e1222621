"""Rules and holds as pure decisions, over manifests."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.model.scope import Scope
from sweeper.model.selector import Selector
from tests.decide.passes import NOW, RAN_OUT, Pass, marked, one_rule
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.manifests import BORN, manifest

UNUSED = {"resources": ["cm", "secrets", "pvc", "sa"], "unused": True}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "all.json"
    return lambda *args, **options: Pass(path, *args, **options)


def test_a_mark_from_before_the_objects_creation_is_written_anew(plan):
    result = plan(one_rule(resource="cm"), marked("ConfigMap", "copy", expires=EXPIRED), marked("ConfigMap", "own"))
    assert result.states == {"copy": "pending", "own": "due"}
    assert result.marks == {"copy": f"{NOW + timedelta(days=7):%Y-%m-%dT%H%M%SZ}"}


def test_an_own_mark_comes_off_although_the_controller_has_one_with_the_same_date(plan):
    owner = manifest("Deployment", "db")
    scene = plan(one_rule(resources=["deploy", "cm"]), owner, manifest("ConfigMap", "a")).after
    scene[1]["metadata"] |= objects.owned_by(owner)
    assert scene[1]["metadata"]["ownerReferences"][0]["controller"]
    assert plan(one_rule(resources=["deploy", "cm"], when="object.kind == 'Deployment'"), *scene).marks == {"a": None}


def test_even_a_ttl_of_zero_marks_first(plan):
    result = plan(one_rule(resource="cm", ttl="0s"), manifest("ConfigMap", "new"))
    assert result.states == {"new": "pending"} and result.marks["new"]


@pytest.mark.parametrize(
    ("days", "when", "state"),
    [
        (30, "true", "due"),
        (7, "true", "due"),
        (6, "true", "pending"),
        (-30, "true", "pending"),
        (30, "time - timestamp(object.metadata.creationTimestamp) > duration('24h')", "due"),
        (30, "time - timestamp(object.metadata.creationTimestamp) > duration('3000h')", "pending"),
    ],
)
def test_a_look_ahead_counts_from_the_mark_that_today_would_get(plan, days, when, state):
    result = plan(one_rule(resource="cm", when=when), manifest("ConfigMap", "a"), ahead=timedelta(days=days))
    assert result.states == {"a": state}


def test_a_mark_comes_off_when_its_rule_ends_even_if_another_rule_fails(plan):
    config = one_rule(resource="cm", when="false")
    config["rules"].append({"name": "odd", "resource": "cm", "when": "object.nothing", "ttl": "1d"})
    result = plan(config, marked("ConfigMap", "a"))
    assert result.verdicts == {"a": ("held", "RuleError")} and result.marks == {"a": None}


def test_from_counts_from_the_latest_start_and_writes_no_mark(plan):
    def job(name, days_ago, **more):
        return manifest("Job", name, status={"completionTime": (NOW - timedelta(days=days_ago)).isoformat()}, **more)

    result = plan(
        one_rule(resource="jobs", **{"from": "timestamp(object.status.completionTime)"}),
        job("old", 8),
        job("recent", 6),
        job("renewed", 8, annotations={"sweeper/renewed-at": NOW.isoformat()}),
        job("restored", 8, created=NOW),
        job("once-marked", 1, labels={"sweeper/expires": RAN_OUT}, annotations={"sweeper/rule": "r"}),
        manifest("Job", "running"),
    )
    pending = dict.fromkeys(["recent", "renewed", "restored", "once-marked"], "pending")
    assert result.states == {"old": "due", "running": "held", **pending}
    assert result.marks == {"once-marked": None}


@pytest.mark.parametrize("start", ["5", "null", "object.metadata.name", "duration('1h')"])
def test_a_from_that_is_no_time_holds(plan, start):
    result = plan(one_rule(resource="cm", **{"from": start}), manifest("ConfigMap", "a"))
    assert result.verdicts == {"a": ("held", "RuleError")}


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.integers(0, 3), st.booleans()), min_size=1))
def test_keep_newest_spares_exactly_the_newest_of_each_group_whatever_the_scope(plan, runs):
    runs = [(f"run-{number}", *run) for number, run in enumerate(runs)]
    manifests = [
        manifest("Job", name, place, {"line": line, "done": str(done)}, created=BORN + timedelta(hours=hour))
        for name, place, line, hour, done in runs
    ]
    rule = one_rule(resource="jobs", selector="done=True", keepNewest={"count": 2, "by": "object.metadata.labels.line"})
    old = {
        name
        for name, place, line, hour, done in runs
        if done and sum(it[4] and it[1:3] == (place, line) and (it[3], it[0]) > (hour, name) for it in runs) >= 2
    }
    assert plan(rule, *manifests).states.keys() == old
    for it in manifests[::2]:
        it["metadata"]["labels"]["picked"] = "yes"
    narrowed = plan(rule, *manifests, scope=Scope(selector=Selector.parse("picked")))
    assert narrowed.states.keys() == old & {run[0] for run in runs[::2]}


def test_an_error_on_a_newer_object_neither_deletes_an_older_one_nor_resets_its_clock(plan):
    rule = one_rule(resource="jobs", keepNewest={"count": 1, "by": "object.metadata.labels.line"})
    result = plan(rule, marked("Job", "old", labels={"line": "a"}), manifest("Job", "odd", created=NOW))
    assert result.verdicts == dict.fromkeys(["old", "odd"], ("held", "RuleError")) and result.marks == {}


def test_a_terminating_object_is_not_one_of_those_that_are_kept(plan):
    going = manifest("Job", "going", created=NOW, metadata={"deletionTimestamp": NOW.isoformat()})
    assert plan(one_rule(resource="jobs", keepNewest={"count": 1}), marked("Job", "old"), going).states == {}


IDLE = one_rule(
    resource="services",
    related=[{"name": "workloads", "resource": "deploy", "labels": "{'app': object.metadata.name}"}],
    when="size(workloads) > 0 && workloads.all(it, it.spec.replicas == 0)",
)


def test_related_lists_hold_the_same_namespaces_objects_with_those_labels(plan):
    def workload(app, replicas, namespace="shop"):
        return manifest("Deployment", f"{app}-{replicas}", namespace, {"app": app}, spec={"replicas": replicas})

    services = [manifest("Service", name) for name in ("idle", "busy", "bare")]
    result = plan(
        IDLE, *services, workload("idle", 0), workload("idle", 1, "far"), *(workload("busy", n) for n in (0, 1))
    )
    assert result.states == {"idle": "pending"}


def test_a_namespaces_related_objects_are_those_inside_it(plan):
    rule = one_rule(resource="ns", related=[{"name": "inside", "resource": "*"}], when="size(inside) == 0")
    inside = [manifest("ConfigMap", "kube-root-ca.crt", "empty"), manifest("Widget", "w", "full")]
    assert plan(rule, manifest("Namespace", "empty"), manifest("Namespace", "full"), *inside).states == {
        "empty": "pending"
    }


def test_an_error_never_quotes_a_related_secret(plan):
    rule = one_rule(resource="cm", related=[{"name": "all", "resource": "secrets"}], when="int(all[0].data.key) > 0")
    item = plan(rule, manifest("ConfigMap", "a"), manifest("Secret", "s", data={"key": "hunter2"})).items["a"]
    assert item.reason == "RuleError" and "hunter2" not in item.message


@pytest.mark.parametrize(
    ("config", "kind", "broken"),
    [
        (IDLE, "Service", "deployments.apps"),
        (one_rule(resource="cm", namespaceSelector="env!=prod"), "ConfigMap", "namespaces"),
        (one_rule(resource="cm", when="namespaceObject == null"), "ConfigMap", "namespaces"),
        (one_rule(**UNUSED), "ConfigMap", "pods"),
        (one_rule(**UNUSED), "ConfigMap", "widgets.example.com"),
        (one_rule(**UNUSED), "Secret", "storageclasses.storage.k8s.io"),
        (one_rule(**UNUSED), "ServiceAccount", "clusterrolebindings.rbac.authorization.k8s.io"),
    ],
)
def test_a_failed_lookup_holds_and_leaves_the_mark(plan, config, kind, broken):
    result = plan(config, marked(kind, "a"), manifest("Widget", "w"), broken=[broken])
    assert result.verdicts == {"a": ("held", "RuleError")} and result.marks == {}


def test_an_unreadable_kind_can_be_excused_from_the_name_search(plan):
    config = one_rule(**UNUSED) | {"protect": {"ignoreUnreadable": ["widgets.example.com"]}}
    result = plan(config, marked("ConfigMap", "a"), manifest("Widget", "w"), broken=["widgets.example.com"])
    assert result.states == {"a": "due"}


OWNER = manifest("Widget", "owner")
BOUND = {"subjects": [{"kind": "ServiceAccount", "name": "a", "namespace": "shop"}]}
READING = {"containers": [{"name": "main", "args": ["--settings=a"]}]}
TOKEN = {"kubernetes.io/service-account.name": "robot"}


@pytest.mark.parametrize(
    ("subject", "user"),
    [
        (manifest("ConfigMap", "a"), manifest("Deployment", "u", spec=objects.workload(objects.mounting("a")))),
        (manifest("ConfigMap", "a", metadata=objects.owned_by(OWNER)), OWNER),
        (manifest("ConfigMap", "a"), manifest("Widget", "u", spec={"deep": [{"down": "a"}]})),
        (manifest("Secret", "a"), manifest("Widget", "u", "far", spec={"tls": {"namespace": "shop", "name": "a"}})),
        (manifest("Secret", "a"), manifest("Widget", "u", "far", spec={"tls": "shop/a"})),
        (manifest("ConfigMap", "a"), manifest("CronJob", "u", spec={"jobTemplate": {"spec": objects.job(READING)}})),
        (manifest("ConfigMap", "a"), manifest("Role", "u", rules=[{"resourceNames": ["a"]}])),
        (manifest("Secret", "a"), manifest("Ingress", "u", annotations={"example.com/auth-secret": "shop/a"})),
        (manifest("Secret", "a", annotations=TOKEN), manifest("ServiceAccount", "robot")),
        (manifest("ServiceAccount", "a"), manifest("RoleBinding", "u", "far", **BOUND)),
        (manifest("ServiceAccount", "a"), manifest("ClusterRoleBinding", "u", **BOUND)),
        (
            manifest("ServiceAccount", "a"),
            manifest("RoleBinding", "u", subjects=[{"kind": "User", "name": "system:serviceaccount:shop:a"}]),
        ),
        (manifest("PersistentVolumeClaim", "a"), manifest("VolumeSnapshot", "u", spec={"source": {"claim": "a"}})),
    ],
    ids=lambda it: it["kind"],
)
def test_an_object_is_unused_only_without_its_user(plan, subject, user):
    config = one_rule(**UNUSED) | {"builtinReferences": False}
    assert plan(config, subject).states == {"a": "pending"}
    assert "a" not in plan(config, subject, user).states


def test_what_a_tool_or_kubernetes_manages_is_never_unused(plan):
    result = plan(
        one_rule(**UNUSED),
        manifest("ConfigMap", "kube-root-ca.crt"),
        manifest("ServiceAccount", "default"),
        manifest("Secret", "sh.helm.release.v1.web.v1"),
        manifest("Secret", "member", annotations={"meta.helm.sh/release-name": "web"}),
        manifest("Secret", "argo", annotations={"argocd.argoproj.io/tracking-id": "x"}),
        manifest("Secret", "flux", labels={"kustomize.toolkit.fluxcd.io/name": "x"}),
        manifest("Secret", "junk"),
        manifest("Widget", "elsewhere", "far", spec={"secret": "junk"}),
    )
    assert result.states == {"junk": "pending"}


def test_the_name_search_is_made_only_for_what_is_otherwise_unused(plan):
    user = manifest("Pod", "u", spec=objects.mounting("a"))
    result = plan(one_rule(**UNUSED), manifest("ConfigMap", "a"), user, manifest("Widget", "w"))
    assert not any(query.full for query in result.requests if query.resource.kind == "Widget")


def test_a_star_takes_what_people_made_in_the_selected_namespaces(plan):
    result = plan(
        one_rule(resources=["*"], namespaceSelector="env=sandbox"),
        manifest("Namespace", "shop", labels={"env": "sandbox"}),
        manifest("Namespace", "prod"),
        manifest("ConfigMap", "elsewhere", "prod"),
        manifest("ConfigMap", "kube-root-ca.crt"),
        manifest("ConfigMap", "controlled", metadata=objects.owned_by(OWNER)),
        manifest("ConfigMap", "orphan", metadata=objects.owned_by(manifest("Widget", "gone"))),
        manifest("Event", "event"),
        OWNER,
    )
    assert result.states == {"owner": "pending", "orphan": "pending"}


def test_namespace_object_is_null_outside_a_namespace(plan):
    rule = one_rule(resources=["cm", "clusterroles"], when="namespaceObject == null")
    assert plan(rule, manifest("ConfigMap", "a"), manifest("ClusterRole", "b")).states == {"b": "pending"}


def test_an_optional_entry_is_off_where_its_kind_is_absent(plan):
    absent = "gizmos.apps"
    config = one_rule(resources=[absent, "cm"], optional=True)
    related = {"related": [{"name": "all", "resource": absent}], "when": "size(all) == 0"}
    config["rules"].append({"name": "off", "resource": "secrets", "optional": True, "ttl": "1d", **related})
    config["holds"] = [{"name": "h", "resource": absent, "optional": True}]
    config["backfill"] = [{"resource": absent, "optional": True, "labels": {"a": "'b'"}}]
    config["references"] = [{"target": "cm", "from": absent, "optional": True, "name": "'a'"}]
    assert plan(config, marked("ConfigMap", "a"), manifest("Secret", "b")).states == {"a": "due"}


def test_explain_gives_each_test_of_the_rule_and_says_why_one_does_not_match(plan):
    user = manifest("Pod", "u", spec=objects.mounting("used"))
    result = plan(one_rule(**UNUSED, when="true"), manifest("ConfigMap", "a"), manifest("ConfigMap", "used"), user)
    checks = [(it.name, it.result) for it in result.explain("cm", "a").conditions]
    assert checks == [("when: true", "true"), ("nothing uses it", "true")]
    assert 'the rule "r" does not match: it is used by Pod shop/u' in result.explain("cm", "used").deadline


def one_hold(**keys):
    return {"holds": [{"name": "h", **keys}]}


def test_a_hold_stops_the_delete_and_leaves_marks_and_clocks_alone(plan):
    config = one_rule(resource="cm") | one_hold(message="the freeze")
    result = plan(config, marked("ConfigMap", "due"), manifest("ConfigMap", "new"))
    assert result.verdicts == {"due": ("held", "Hold"), "new": ("pending", "NotExpired")}
    assert result.marks.keys() == {"new"} and "the freeze" in result.items["due"].message


@pytest.mark.parametrize("when", ["object.nothing", "'yes'", "namespaceObject.metadata.labels.nothing == 'a'"])
def test_a_hold_that_fails_holds(plan, when):
    result = plan(one_hold(when=when), manifest("ConfigMap", "a", labels={TTL: EXPIRED}))
    assert result.verdicts == {"a": ("held", "RuleError")}


@pytest.mark.parametrize(
    ("entry", "state"),
    [
        ({"resource": "pvc", "selector": "precious"}, "held"),
        ({"selector": "precious"}, "held"),
        ({"when": "has(object.metadata.labels.precious)"}, "due"),
    ],
)
def test_a_hold_sees_the_whole_cascade_unless_it_has_only_a_when(plan, entry, state):
    owner = manifest("Widget", "owner", "far", {TTL: EXPIRED})
    result = plan(
        one_hold(**entry),
        manifest("Namespace", "shop", labels={TTL: EXPIRED}),
        manifest("PersistentVolumeClaim", "inside", labels={"precious": ""}),
        owner,
        manifest("PersistentVolumeClaim", "owned", "far", {"precious": ""}, metadata=objects.owned_by(owner)),
    )
    assert result.states == {"shop": state, "owner": state}


def test_a_hold_on_a_kind_that_cannot_be_read_holds_its_namespace(plan):
    config = one_hold(resource="leases")
    namespace = manifest("Namespace", "shop", labels={TTL: EXPIRED})
    assert plan(config, namespace).states == {"shop": "due"}
    assert plan(config, namespace, broken=["leases.coordination.k8s.io"]).states == {"shop": "held"}


def test_a_holds_namespace_selector_covers_the_namespace_and_its_contents(plan):
    due = {TTL: EXPIRED}
    result = plan(
        one_hold(namespaceSelector="frozen"),
        manifest("Namespace", "shop", labels={"frozen": ""} | due),
        manifest("ConfigMap", "inside", labels=due),
        manifest("ConfigMap", "outside", "far", due),
        manifest("ClusterRole", "nowhere", labels=due),
    )
    assert result.states == {"shop": "held", "inside": "held", "outside": "due", "nowhere": "due"}


def test_explain_names_the_failing_part_of_when_and_its_values(plan):
    when = 'object.spec.replicas == 0 && namespaceObject.metadata.name.startsWith("pr-")'
    result = plan(one_rule(resource="deployments", when=when), manifest("Deployment", "web", spec={"replicas": 0}))
    [why] = result.explain("deployments", "web").deadline
    assert "the failing part: namespaceObject.metadata.name.startsWith" in why and why.endswith('name is "shop"')
