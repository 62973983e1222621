"""Changes to objects that stay."""

from functools import partial

from tests.faults.scenario import Fate
from tests.harness.kube import EXPIRED


def backfill_labels(s):
    s.configure("backfill", {"resource": "gizmos", "selector": "filled", "labels": {"team": "object.spec.team"}})
    team = ("metadata", "labels", "team")
    plain, raced, illegal = (
        s.add("Gizmo", "backfilled", Fate.STAYS, labels={"filled": "yes"}, spec={"team": value})
        for value in ("shop", "shop", "no label")
    )
    plain.fields, raced.fields, illegal.fields = {team: "shop"}, {team: "bank"}, {team: None}
    s.race("PATCH", raced, partial(s.patch, raced, {"spec": {"team": "bank"}}))


def backfill_append(s):
    entry = {"resource": "gizmos", "selector": "clones", "referenced": "[object.spec.source]"}
    s.configure("backfill", entry | {"append": {"cloned-by": "object.spec.id"}})
    source = s.add("ConfigMap", "source", Fate.STAYS, labels={"cloned-by": "ab"})
    for value in "ab":
        spec = {"id": value, "source": {"kind": "ConfigMap", "namespace": source.namespace, "name": source.name}}
        s.add("Gizmo", "cloner", Fate.STAYS, labels={"clones": "yes"}, spec=spec)
    s.race("PATCH", source, partial(s.patch, source, {"metadata": {"labels": {"cloned-by": "ab_c"}}}))
    source.fields = {("metadata", "labels", "cloned-by"): lambda it: sorted(it.split("_")) == ["a", "ab", "b", "c"]}


def warnings(s):
    s.config["warnBefore"] = "4h"
    s.configure("notify", {"format": "cloudevents", "urlFromEnv": "WEBHOOK", "events": ["warning", "deleted"]})
    shop = {"format": "cloudevents", "urlFromEnv": "SHOP_WEBHOOK", "when": "object.metadata.name.startsWith('shop-')"}
    s.configure("notify", shop | {"events": ["warning", "deleted"]})
    s.add("Secret", "shop", Fate.GOES, EXPIRED)
    for purpose in ("soon", "shop"):
        soon = s.add(s.pick("ConfigMap", "ClusterRole"), purpose, Fate.STAYS, "3h")
        soon.announced, soon.fields = True, {("metadata", "annotations", "sweeper/warned"): bool}


FEATURES = [backfill_labels, backfill_append, warnings]
