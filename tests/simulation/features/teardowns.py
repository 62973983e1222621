"""ConditionalTTLs and Helm releases."""

from functools import partial

from tests.harness import objects
from tests.simulation.scene import MAY_GO


def teardowns(scene):
    """Two share a target, one has a condition that is met, and one a condition that is not."""
    shared = scene.add("ConfigMap", goes=True, labels={"shared": "yes"}, delayed_by=["secrets"])
    for _ in range(2):
        scene.teardown(shared.namespace, objects.target("all", labels={"shared": "yes"}), goes=True)
    own = scene.add("ConfigMap", goes=True, delayed_by=["secrets"])
    target = objects.target("own", name=own.name, include=True)
    scene.teardown(own.namespace, target, goes=True, conditions=["has(own.metadata)"])
    spared = scene.add("ConfigMap", goes=False)
    scene.teardown(spared.namespace, objects.target("it", name=spared.name), goes=False, conditions=["false"])


def turns_busy(scene):
    target = scene.add("ConfigMap", goes=True, data={"state": "idle"}, delayed_by=["secrets"])
    idle = ['it.data.state == "idle"']
    thing = scene.teardown(
        target.namespace, objects.target("it", name=target.name, include=True), goes=True, conditions=idle
    )
    scene.races["PATCH", thing.uid] = lambda: (
        scene.patch(target, {"data": {"state": "busy"}}) and scene.spare(target, thing)
    )


def grows(scene):
    home = scene.dice.choice(scene.homes)
    thing = scene.teardown(home, objects.target("all", labels={"grows": "yes"}), goes=True)
    thing.passes = thing.passes_with_wait = 2

    def grow():
        # Another pass may commit to the teardown before it sees the newcomer, so that may go or stay.
        scene.add("ConfigMap", home, goes=True, labels={"grows": "yes"}).spared_from = MAY_GO
        scene.patch(thing, {"metadata": {"labels": {"edited": "yes"}}})

    scene.races["PATCH", thing.uid] = grow


def namespace_with_slow_contents(scene):
    home = scene.namespace(goes=True, delayed_by=["secrets", "sink"])
    scene.teardown(home, goes=True) if scene.dice.random() < 0.5 else scene.release(home)


def restless_targets(scene):
    """One is evaluated, and differs at each read. The other changes under its first three deletes."""
    witness = scene.add("ConfigMap", goes=False)
    deleted = scene.add("ConfigMap", witness.namespace, goes=True, delayed_by=["secrets"])
    targets = [objects.target(one.name, include=True, delete=one is deleted) for one in (witness, deleted)]
    scene.teardown(witness.namespace, *targets, goes=True, conditions=[f"has({witness.name}.metadata.name)"])
    scene.restless.append(witness)

    def change(times):
        scene.touch(deleted)
        if times > 1:
            scene.races["DELETE", deleted.uid] = partial(change, times - 1)

    change(4)


def releases(scene):
    for _ in range(scene.dice.choice((1, 2))):
        scene.release(scene.dice.choice(scene.homes))


def releases_with_hooks(scene):
    for _ in range(scene.dice.choice((1, 4))):
        scene.release(scene.dice.choice(scene.homes), hooked=True)


FEATURES = [teardowns, turns_busy, grows, restless_targets, namespace_with_slow_contents, releases, releases_with_hooks]
