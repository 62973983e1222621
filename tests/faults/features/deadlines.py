"""Where deadlines come from, and what moves them."""

from datetime import UTC, datetime
from functools import partial

from tests.faults.scenario import Fate
from tests.harness.kube import EXPIRED, TTL

PAST, FUTURE = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
FOREIGN_FINALIZER = "example.com/wait"
MARK, MARKER = ("metadata", "labels", "sweeper/expires"), ("metadata", "annotations", "sweeper/rule")
_KINDS = ("ConfigMap", "Secret", "ServiceAccount", "Gizmo", "ClusterRole")
_POLICY = "cleanup.kyverno.io/propagation-policy"
_REPRIEVES = (
    {"labels": {TTL: "30d"}},
    {"labels": {TTL: None}},
    {"labels": {TTL: "soon"}},
    {"labels": {"sweeper/keep": "true"}},
    {"annotations": {"sweeper/keep-until": FUTURE}},
)


def marked(s, kind, rule, fate, **body):
    """An object whose mark has run out."""
    it = s.add(kind, rule, fate, annotations={"sweeper/rule": rule}, **body)
    created = s.body(it)["metadata"]["creationTimestamp"]  # An earlier mark would count as a copy.
    s.patch(it, {"metadata": {"labels": {"sweeper/expires": created.replace(":", "")}}})
    return it


def labels(s):
    for _ in range(s.random.randint(2, 6)):
        s.add(s.pick(*_KINDS), "due", Fate.GOES, s.pick(EXPIRED, "2020-01-01T153000Z", "1ms"))
    s.add(s.pick(*_KINDS), "young", Fate.STAYS, s.pick("1d12h", "2weeks", "2999-01-31"))
    s.add(s.pick(*_KINDS), "invalid", Fate.STAYS, s.pick("10ay", "1.5d", "k0s", "0M", "2020-1-2"))
    s.add(s.pick(*_KINDS), "unlabelled", Fate.STAYS)
    stuck = s.add(s.pick(*_KINDS), "stuck", Fate.LINGERS, EXPIRED, metadata={"finalizers": [FOREIGN_FINALIZER]})
    stuck.finalizers = [FOREIGN_FINALIZER]


def annotations(s):
    variants = [
        (Fate.GOES, EXPIRED, {_POLICY: s.pick("Foreground", "Orphan")}),
        (Fate.STAYS, EXPIRED, {_POLICY: "foreground"}),
        (Fate.GOES, EXPIRED, {"sweeper/keep-until": PAST}),
        (Fate.STAYS, EXPIRED, {"sweeper/keep-until": s.pick(FUTURE, "tomorrow")}),
        (Fate.GOES, "1ms", {"sweeper/renewed-at": PAST}),
        (Fate.STAYS, "1ms", {"sweeper/renewed-at": s.pick(FUTURE, "today")}),
    ]
    for fate, ttl, values in s.some(variants, 3):
        s.add("ConfigMap", "annotated", fate, ttl, annotations=values)


def compat(s):
    peers = s.config["compat"] = s.some(["kube-janitor", "k8s-ttl-controller"], s.pick(0, 1, 2, 2))
    variants = [
        ("kube-janitor", True, {"janitor/expires": EXPIRED}),
        ("kube-janitor", False, {"janitor/ttl": s.pick("forever", "0s", "7d")}),
        ("k8s-ttl-controller", True, {"k8s-ttl-controller.twin.sh/ttl": "0s"}),
        ("k8s-ttl-controller", False, {"k8s-ttl-controller.twin.sh/ttl": "1.5d"}),
    ]
    for peer, expired, values in s.some(variants, 2):
        s.add(s.pick(*_KINDS), "compat", Fate.GOES if expired and peer in peers else Fate.STAYS, annotations=values)
    s.add("Secret", "label-wins", Fate.STAYS, "30d", annotations={"janitor/expires": EXPIRED})


def rules(s):
    rule = {"name": "idle", "resource": "gizmos", "selector": "env=preview", "when": "object.spec.idle", "ttl": "7d"}
    s.configure("rules", rule)
    gizmo = partial(marked, s, "Gizmo", "idle", labels={"env": "preview"})
    new = s.add("Gizmo", "unmarked", Fate.STAYS, labels={"env": "preview"}, spec={"idle": True})
    new.fields = {MARK: lambda day: day and day[:10] > f"{datetime.now(UTC):%F}", MARKER: "idle"}
    gizmo(Fate.GOES, spec={"idle": True})
    erring = gizmo(Fate.STAYS, spec={})
    erring.fields = {MARK: s.body(erring)["metadata"]["labels"]["sweeper/expires"]}
    woken = gizmo(Fate.STAYS, spec={"idle": s.pick(True, False)})
    woken.fields = {MARK: None, MARKER: None}
    s.race("DELETE", woken, partial(s.patch, woken, {"spec": {"idle": False}}))


def races(s):
    for reprieve in s.some(_REPRIEVES, 2):
        it = s.add(s.pick(*_KINDS), "reprieved", Fate.STAYS, EXPIRED)
        s.race("DELETE", it, partial(s.patch, it, {"metadata": reprieve}))
    replaced = s.add(s.pick(*_KINDS), "replaced", Fate.STAYS, EXPIRED)
    s.race("DELETE", replaced, partial(s.replace, replaced))
    touched = s.add(s.pick(*_KINDS), "touched", Fate.GOES, EXPIRED)
    touch = partial(s.patch, touched, {"metadata": {"labels": {"touched": "yes"}}})
    s.race("DELETE", touched, s.pick(touch, partial(s.delete, touched)))


FEATURES = [labels, annotations, compat, rules, races]
