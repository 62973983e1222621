"""Changes to objects that stay, and notices."""

from functools import partial

from tests.harness.kube import EXPIRED
from tests.simulation.scene import RECEIVERS


def backfill(scene):
    scene.configure(
        "backfill", {"resource": "configmaps", "selector": "filled", "labels": {"team": "object.data.team"}}
    )
    for _ in range(2):
        thing = scene.add("ConfigMap", goes=False, labels={"filled": "yes"}, data={"team": "shop"})
    change = partial(scene.patch, thing, {"data": {"team": "bank"}})
    if scene.dice.random() < 0.5:
        scene.races["PATCH", thing.uid] = change
    else:
        scene.edits.append(change)


def notices(scene):
    """The first receiver hears of everything, and the second only of one team's objects and namespaces."""
    scene.config["warnBefore"] = "1d"
    ours = " || ".join(
        f"has({name}.metadata.labels) && 'shop' in {name}.metadata.labels" for name in ("object", "namespaceObject")
    )
    for receiver, more in zip(RECEIVERS, ({}, {"when": f"namespaceObject != null && ({ours})"}), strict=True):
        scene.configure(
            "notify", {"format": "cloudevents", "urlFromEnv": receiver, "events": ["warning", "deleted"]} | more
        )
    shop = scene.namespace(goes=False, labels={"shop": "yes"})
    for ttl in ("1d", EXPIRED):
        for home, labels in ((None, None), (None, {"shop": "yes"}), (shop, None)):
            thing = scene.add("Lease", home, goes=ttl == EXPIRED, ttl=ttl, labels=labels)
            thing.audience, thing.announced = RECEIVERS if home or labels else RECEIVERS[:1], True


FEATURES = [backfill, notices]
