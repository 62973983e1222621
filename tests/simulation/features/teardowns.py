"""ConditionalTTLs and Helm releases."""

from functools import partial

from tests.harness import objects
from tests.simulation.scene import MAY_GO


def teardowns(s):
    """Two share a target, one has a condition that is met, and one a condition that is not."""
    shared = s.add("ConfigMap", goes=True, labels={"shared": "yes"}, delayed_by=["secrets"])
    for _ in range(2):
        s.teardown(shared.namespace, objects.target("all", labels={"shared": "yes"}), goes=True)
    own = s.add("ConfigMap", goes=True, delayed_by=["secrets"])
    target = objects.target("own", name=own.name, include=True)
    s.teardown(own.namespace, target, goes=True, conditions=["has(own.metadata)"])
    spared = s.add("ConfigMap", goes=False)
    s.teardown(spared.namespace, objects.target("it", name=spared.name), goes=False, conditions=["false"])


def turns_busy(s):
    target = s.add("ConfigMap", goes=True, data={"state": "idle"}, delayed_by=["secrets"])
    idle = ['it.data.state == "idle"']
    thing = s.teardown(
        target.namespace, objects.target("it", name=target.name, include=True), goes=True, conditions=idle
    )
    s.races["PATCH", thing.uid] = lambda: s.patch(target, {"data": {"state": "busy"}}) and s.spare(target, thing)


def grows(s):
    home = s.dice.choice(s.homes)
    thing = s.teardown(home, objects.target("all", labels={"grows": "yes"}), goes=True)
    thing.passes = thing.passes_with_wait = 2

    def grow():
        # Another pass may commit to the teardown before it sees the newcomer, so that may go or stay.
        s.add("ConfigMap", home, goes=True, labels={"grows": "yes"}).spared_from = MAY_GO
        s.patch(thing, {"metadata": {"labels": {"edited": "yes"}}})

    s.races["PATCH", thing.uid] = grow


def namespace_with_slow_contents(s):
    home = s.namespace(goes=True, delayed_by=["secrets", "sink"])
    s.teardown(home, goes=True) if s.dice.random() < 0.5 else s.release(home)


def restless_targets(s):
    """One is evaluated, and differs at each read. The other changes under its first three deletes."""
    witness = s.add("ConfigMap", goes=False)
    doomed = s.add("ConfigMap", witness.namespace, goes=True, delayed_by=["secrets"])
    targets = [objects.target(it.name, include=True, delete=it is doomed) for it in (witness, doomed)]
    s.teardown(witness.namespace, *targets, goes=True, conditions=[f"has({witness.name}.metadata.name)"])
    s.restless.append(witness)

    def change(times):
        s.touch(doomed)
        if times > 1:
            s.races["DELETE", doomed.uid] = partial(change, times - 1)

    change(4)


def releases(s):
    for _ in range(s.dice.choice((1, 2))):
        s.release(s.dice.choice(s.homes))


def releases_with_hooks(s):
    for _ in range(s.dice.choice((1, 4))):
        s.release(s.dice.choice(s.homes), hooked=True)


FEATURES = [teardowns, turns_busy, grows, restless_targets, namespace_with_slow_contents, releases, releases_with_hooks]
