"""ConditionalTTLs: those that are torn down, those that wait, and those that change on the way."""

from functools import partial

from tests.faults.features.deadlines import PAST
from tests.faults.scenario import Fate
from tests.harness import objects
from tests.harness.kube import EXPIRED

FINALIZERS = [f"cleaner.vtex.io/{step}-finalizer" for step in ("target", "release", "cloud-event")]


def conditional_ttl(s, purpose, fate, target, *more_targets, metadata=None, **spec):
    """It deletes `target` and sees it as `main`. Unless `spec` says otherwise, it is expired and has no condition."""
    targets = [objects.target("main", name=target.name, include=True), *more_targets]
    spec = {"ttl": "0s", "targets": targets, "cloudEventSink": s.sink_url, **spec}
    it = s.add("ConditionalTTL", purpose, fate, namespace=target.namespace, metadata=metadata, spec=spec)
    it.announced = fate is Fate.GOES
    return it


def met(s):
    """Two teardowns share some targets, and one of those may be due by its own label as well."""
    home = s.home()
    parts = [
        s.add("Secret", "part", Fate.GOES, ttl, namespace=home, labels={"part": "yes"}, stringData={"key": "hush"})
        for ttl in (None, s.pick(None, EXPIRED, "30d"))
    ]
    witness = s.add("ConfigMap", "witness", Fate.STAYS, namespace=home)
    others = (
        objects.target("parts", "Secret", labels={"part": "yes"}),
        objects.target("witness", name=witness.name, delete=False),
    )
    for _ in range(s.pick(1, 2)):
        main = s.add("ConfigMap", "target", Fate.GOES, namespace=home, data={"done": "yes"})
        it = conditional_ttl(s, "met", Fate.GOES, main, *others, conditions=['main.data.done == "yes"'])
        it.outlives = [main, *parts]


def unmet(s):
    variants = [
        ("NotExpired", {"ttl": "720h"}),
        ("WaitingForConditions", {"conditions": ["true", "has(main.data)"], "retry": {"period": s.pick("1s", "1h")}}),
        ("ConditionEvaluationError", {"conditions": ["!has(main.sepc.x)"]}),
        ("ConditionCompileError", {"conditions": ["main.("]}),
    ]
    for reason, spec in s.some(variants, 2):
        # As a pass leaves it that was killed just before its delete.
        armed = s.pick(None, {"finalizers": FINALIZERS})
        it = conditional_ttl(s, "unmet", Fate.STAYS, s.add("ConfigMap", "spared", Fate.STAYS), metadata=armed, **spec)
        if armed:
            s.patch(it, {"status": {"evaluationTime": PAST}})
        it.fields = {("status", "conditions", 0, "reason"): reason, ("status", "evaluationTime"): None}


def refused(s):
    conditional_ttl(s, "target-kept", Fate.STAYS, s.add("ConfigMap", "kept", Fate.STAYS, labels=objects.KEEP))
    target = s.add("ConfigMap", "spared", Fate.STAYS)
    unevaluated = conditional_ttl(s, "unevaluated", Fate.GOES, target, metadata={"finalizers": FINALIZERS}, ttl="720h")
    unevaluated.announced = False
    s.delete(unevaluated)


def extended_on_the_way(s):
    it = conditional_ttl(s, "extended", Fate.STAYS, s.add("ConfigMap", "spared", Fate.STAYS))
    it.fields = {("status", "evaluationTime"): None}
    method, subresource = s.pick(("PATCH", "/status"), ("PATCH", ""), ("DELETE", ""))
    s.race(method, it, partial(s.patch, it, {"spec": {"ttl": "720h"}}), subresource)


def target_changes_on_the_way(s):
    target = s.add("ConfigMap", "changing", Fate.STAYS)
    if s.pick(True, False):
        conditional_ttl(s, "target-replaced", Fate.GOES, target)
        s.race("DELETE", target, partial(s.replace, target))
    else:
        conditional_ttl(s, "target-kept-late", Fate.LINGERS, target).finalizers = FINALIZERS
        s.race("DELETE", target, partial(s.patch, target, {"metadata": {"labels": objects.KEEP}}))


FEATURES = [met, unmet, refused, extended_on_the_way, target_changes_on_the_way]
