"""Changes to objects that stay, and notices."""

from functools import partial

from tests.harness.kube import EXPIRED
from tests.simulation.scene import RECEIVERS


def backfill(s):
    s.configure("backfill", {"resource": "configmaps", "selector": "filled", "labels": {"team": "object.data.team"}})
    for _ in range(2):
        thing = s.add("ConfigMap", goes=False, labels={"filled": "yes"}, data={"team": "shop"})
    change = partial(s.patch, thing, {"data": {"team": "bank"}})
    if s.dice.random() < 0.5:
        s.races["PATCH", thing.uid] = change
    else:
        s.edits.append(change)


def notices(s):
    """The first receiver hears of everything, and the second only of one team's objects and namespaces."""
    s.config["warnBefore"] = "1d"
    ours = " || ".join(
        f"has({it}.metadata.labels) && 'shop' in {it}.metadata.labels" for it in ("object", "namespaceObject")
    )
    for receiver, more in zip(RECEIVERS, ({}, {"when": f"namespaceObject != null && ({ours})"}), strict=True):
        s.configure(
            "notify", {"format": "cloudevents", "urlFromEnv": receiver, "events": ["warning", "deleted"]} | more
        )
    shop = s.namespace(goes=False, labels={"shop": "yes"})
    for ttl in ("1d", EXPIRED):
        for home, labels in ((None, None), (None, {"shop": "yes"}), (shop, None)):
            thing = s.add("Lease", home, goes=ttl == EXPIRED, ttl=ttl, labels=labels)
            thing.audience, thing.announced = RECEIVERS if home or labels else RECEIVERS[:1], True


FEATURES = [backfill, notices]
