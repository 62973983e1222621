"""The generator of cases.

Faults hide where two features meet, and a cluster with a little of everything seldom brings two together. So each case
first draws a few features, and then makes a small cluster that is dense in just those. In every list of choices, the
first is the plainest, since hypothesis shrinks towards it. A choice that is listed twice is twice as likely.
"""

from dataclasses import replace
from typing import NamedTuple

from hypothesis import strategies as st

from tests.generated.building import LABELS
from tests.generated.case import INVALID, KINDS, LONG, PAST, SHORT, Case, Change, Role, Thing
from tests.generated.oracle.rules import LAST_WRITE, UNLABELLED
from tests.harness.kube import TTL


class Feature(NamedTuple):
    kinds: tuple = ()
    traits: tuple = ()
    configs: tuple = ({},)
    """The case's config gets one of these."""
    rules: tuple = ()
    """The keys that a rule may have, besides its name, its kind and its `ttl`."""


_PEERS = {"target": "gizmos", "from": "gizmos", "paths": ["spec.parts.peer.name"]}
_RECEIVER = {"format": "cloudevents", "urlFromEnv": "FIRST", "events": ["warning", "deleted"]}
_NEWEST = {"keepNewest": {"count": 1}}
FEATURES = {
    "owners": Feature(traits=("keep", "controlled", "controlled", "orphans")),
    "namespaces": Feature(("Namespace", "Namespace", "Blueprint")),
    "pods": Feature(("Pod", "Pod", "PersistentVolumeClaim"), ("finished",)),
    "deployments": Feature(("Deployment", "Deployment"), ("template-ttl", "extended", "in-init")),
    "custom kinds": Feature(("Gizmo", "Gizmo", "Blueprint")),
    "declared references": Feature(
        ("Gizmo", "Gizmo"), configs=({"references": [_PEERS]}, {"references": [_PEERS | {"finalizer": True}]})
    ),
    "releases": Feature(("Release", "Release"), ("policy-keep", "policy-other"), ({"helmReleases": True},)),
    "teardowns": Feature(("ConditionalTTL", "ConditionalTTL"), ("unmet",)),
    "tokens": Feature(("ServiceAccount", "Token")),
    "endpoints": Feature(("Service", "Endpoints"), ("selects",)),
    "budgets": Feature(("Pod", "Pod", "PodDisruptionBudget")),
    "holds": Feature(
        traits=("legal-hold", "legal-hold"),
        configs=(
            {"holds": [{"name": "legal", "selector": "legal-hold"}]},
            {"holds": [{"name": "legal", "selector": "legal-hold", "resources": ["configmaps", "secrets"]}]},
        ),
    ),
    "freezes": Feature(
        ("Namespace", "Blueprint"), ("frozen",), ({"holds": [{"name": "freeze", "namespaceSelector": "frozen"}]},)
    ),
    "protection": Feature(
        configs=(
            {"protect": {"namespaces": ["*b"]}},
            {"protect": {"resources": ["configmaps"]}},
            {"protect": {"along": "strict"}},
        )
    ),
    "volumes": Feature(("PersistentVolume",), configs=({}, {"protect": {"except": ["persistentvolumes"]}})),
    "finalizers": Feature(traits=("stuck",)),
    "annotations": Feature(traits=("extended", "janitor"), configs=({"compat": ["kube-janitor"]}, {})),
    "backfill": Feature(configs=({"backfill": [{"resource": "configmaps", "labels": {"team": "object.data.team"}}]},)),
    "warnings": Feature(configs=({"warnBefore": "4h"}, {"warnBefore": "4h", "notify": [_RECEIVER]})),
    "notice": Feature(configs=({"minNotice": "1h"}, {"minNotice": "1h", "notify": [_RECEIVER]})),
    "rules": Feature(traits=("marked",), rules=({}, {"when": UNLABELLED}, {"reportOnly": True}, {"minNotice": "1h"})),
    "rules by label": Feature(
        ("Namespace",), ("marked", "preview"), rules=({"selector": "env=preview"}, {"namespaceSelector": "env=preview"})
    ),
    "rules on copies": Feature(("Deployment",), ("marked",), rules=({},)),
    "rules by age": Feature(
        ("ConfigMap",) * 2, configs=({}, {"warnBefore": "4h"}), rules=(_NEWEST, {"from": LAST_WRITE})
    ),
    "unused by workloads": Feature(("Deployment",) * 2, ("marked", "in-init", "dashboard"), rules=({"unused": True},)),
    "unused by custom kinds": Feature(("Gizmo", "Blueprint", "Namespace"), ("marked",), rules=({"unused": True},)),
}
_MOUNTED = ("ConfigMap", "Secret", "Token", "PersistentVolumeClaim", "ServiceAccount")
_CAN_BE_UNUSED = ("configmaps", "secrets", "persistentvolumeclaims", "namespaces")
_TRAITS_OF = {
    "finished": ("Pod",),
    "template-ttl": ("Deployment",),
    "in-init": ("Deployment",),
    "unmet": ("ConditionalTTL",),
    "selects": ("Service",),
    "frozen": ("Namespace",),
    "dashboard": ("ConfigMap",),
    "stuck": ("ConfigMap", "Secret", "Gizmo", "Pod"),
}
"""The traits that only some kinds can have."""


class _Sketch(NamedTuple):
    """A thing before it is linked. A link is a number: 0 means the nearest earlier thing that fits, 1 the next."""

    kind: str
    namespace: str
    ttl: str | None
    traits: list
    owners: tuple
    links: tuple
    mention: int | None


@st.composite
def cases(draw, prefix="", *, changing=False, narrowed=False):
    """`prefix` starts every name. A `changing` case has faults and changes, and a `narrowed` one has a scope flag."""
    names = draw(st.lists(st.sampled_from(list(FEATURES)), min_size=1, max_size=3))
    features = [FEATURES[name] for name in dict.fromkeys(names)]
    kinds = ["ConfigMap", "Secret", *(kind for feature in features for kind in feature.kinds)]
    config = {}
    for feature in features:
        config = _combined(config, draw(st.sampled_from(feature.configs)))
    traits = ["keep", *(trait for feature in features for trait in feature.traits)]
    if keys := [keys for feature in features for keys in feature.rules]:
        rules = draw(st.lists(_rules(kinds, keys), min_size=1, max_size=2))
        config["rules"] = [{"name": f"rule-{number}", **rule} for number, rule in enumerate(rules)]
    role = draw(_roles(prefix, kinds))
    scope = draw(_scopes(prefix, kinds, narrowed)) | ({"namespace": role.namespace} if role.namespace else {})
    traits += ["selected"] * 3 * ("selector" in scope)
    ttls = [None, PAST, None, PAST, PAST, SHORT, None, LONG, PAST, INVALID] + [None] * 8 * ("rules" in config)
    things = _linked(draw(st.lists(_sketches(kinds, traits, ttls), min_size=2, max_size=10)), prefix)
    case = Case(things, config, scope, draw(_LIMITS), role)
    if not (changing and things):
        return case
    changes = draw(st.lists(_changes(things), max_size=2, unique_by=lambda change: change.name))
    raises_ttls = "rules" in config and draw(st.sampled_from([False, False, True]))
    return replace(case, changes=tuple(changes), raises_ttls=raises_ttls, weather=draw(st.integers(0, 99)))


_LIMITS = st.sampled_from(
    [{}] * 6 + [{"wait": 120}, {"wait": 120}, {"batch": 1}, {"max_deletions": 2}, {"max_deletions_per_namespace": 1}]
)


def _combined(config, more):
    both = config | more
    for key in config.keys() & more.keys():
        if isinstance(more[key], dict):
            both[key] = config[key] | more[key]
        elif key == "holds":
            both[key] = config[key] + more[key]
    return both


def _plurals(kinds):
    plurals = ["helm" if kind == "Release" else KINDS[Thing(kind, "").stored_kind].plural for kind in kinds]
    return list(dict.fromkeys(plurals))


def _rules(kinds, choices_of_keys):
    resources = [plural for plural in _plurals(kinds) if plural != "conditionalttls"]
    resources += ["replicasets"] * ("deployments" in resources)

    def rule(resource, keys, ttl):
        is_in_no_namespace = resource in ("blueprints", "persistentvolumes")
        if ("unused" in keys and resource not in _CAN_BE_UNUSED) or (
            "namespaceSelector" in keys and is_in_no_namespace
        ):
            resource = "secrets"
        return {"resources": [resource], **keys, "ttl": ttl}

    return st.builds(rule, *map(st.sampled_from, (resources, choices_of_keys, (SHORT, SHORT, SHORT, LONG))))


def _roles(prefix, kinds):
    hidden = st.sampled_from([plural for plural in _plurals(kinds) if plural != "helm"])

    def role(shape, plural):
        return {"all": Role(), "namespaced": Role(f"{prefix}a"), "partial": Role(forbidden=(plural,))}[shape]

    return st.builds(role, st.sampled_from(["all"] * 6 + ["namespaced", "partial"]), hidden)


def _scopes(prefix, kinds, narrowed):
    flags = [{"namespace": f"{prefix}{name}"} for name in "aab"] + [{"exclude_namespace": f"{prefix}b"}] * 2
    flags += [{"selector": "selected"}, {"shard": (0, 2)}, {"shard": (1, 2)}, {"exclude_resource": "secrets"}]
    flags += [{"resource": plural} for plural in _plurals(kinds)[:3] if plural != "helm"]
    return st.sampled_from(flags if narrowed else [{}] * 10 + flags)


def _sketches(kinds, traits, ttls):
    owners = [(), (), (), (0,), (0,), (1,), (0, 1), (0, 1), (0, 2)]
    links = [(), (0,), (0,), (0,), (1,), (0, 1), (0, 2), (0, 1, 2)]
    choices = map(st.sampled_from, (kinds, "aaab", ttls))
    some_traits = st.tuples(*[st.sampled_from([None] * (len(traits) + 3) + traits)] * 2)
    return st.builds(_Sketch, *choices, some_traits, *map(st.sampled_from, (owners, links, [None, 0, 1])))


def _linked(sketches, prefix):
    """Name the sketches, and resolve their links. What would not be a valid object is left out."""
    drafts = {}
    for number, sketch in enumerate(sketches):
        namespace = prefix + sketch.namespace
        name = f"{prefix}{sketch.kind.lower()}-{number}"
        if sketch.kind == "Namespace":  # The namespace with less in it is the more likely to be free to go.
            name = prefix + {"a": "b", "b": "a"}[sketch.namespace]
        thing = Thing(sketch.kind, name, ttl=sketch.ttl)
        traits = {trait for trait in sketch.traits if trait and sketch.kind in _TRAITS_OF.get(trait, [sketch.kind])}
        thing = replace(thing, namespace=namespace * KINDS[thing.stored_kind].namespaced, traits=tuple(sorted(traits)))
        if parent := {"Token": "ServiceAccount", "Endpoints": "Service"}.get(thing.kind):
            taken = {other.uses for other, _ in drafts.values() if other.kind == "Endpoints"}
            parents = [other for other, _ in drafts.values() if other.kind == parent and "selects" not in other.traits]
            if not parents or (parents[-1].name,) in taken:
                continue
            thing = replace(thing, namespace=parents[-1].namespace, uses=(parents[-1].name,))
        drafts.setdefault(name, (thing, sketch))
    things = [thing for thing, _ in drafts.values()]
    return tuple(_with_links(things, number, sketch) for number, (_, sketch) in enumerate(drafts.values()))


def _with_links(things, number, sketch):
    thing, earlier = things[number], things[:number][::-1]
    others = [*earlier, *things[:number:-1]]
    nearby = [other for other in others if other.namespace == thing.namespace]

    def pick(candidates, numbers):
        candidates = list(candidates)
        return tuple(dict.fromkeys(candidates[link % len(candidates)].name for link in numbers if candidates))

    def of_kinds(candidates, *kinds):
        return (other for other in candidates if other.kind in kinds)

    if thing.kind == "Release":
        return replace(thing, deletes=pick((other for other in others if other.kind != "Release"), sketch.links))
    owners = (other for other in earlier if other.namespace in ("", thing.namespace) and other.kind != "Release")
    thing = replace(thing, owners=pick(owners, sketch.owners))
    if thing.kind in ("Deployment", "Gizmo", "Blueprint") and sketch.mention is not None:
        thing = replace(thing, mentions=pick(of_kinds(others, "ConfigMap", "Secret"), [sketch.mention]))
    match thing.kind:
        case "Pod" | "Deployment":
            return replace(thing, uses=pick(of_kinds(nearby, *_MOUNTED), sketch.links))
        case "Gizmo":
            return replace(thing, uses=pick(of_kinds(nearby, "Gizmo", *_MOUNTED), sketch.links))
        case "Blueprint":
            return replace(thing, uses=pick(of_kinds(others, *_MOUNTED), sketch.links[1:]))
        case "ConditionalTTL":
            return replace(thing, deletes=pick((one for one in nearby if one.kind != "ConditionalTTL"), sketch.links))
    return thing


def _changes(things):
    """Each change is a new reason to spare something, or only makes the version that the sweeper read stale."""

    def change(thing, after, what):
        if what == "referrer" and thing.kind in _MOUNTED:
            return Change(
                thing.name, after, new=Thing("Pod", f"{thing.name}-user", thing.namespace, uses=(thing.name,))
            )
        if what == "dependent" and thing.namespace and thing.kind != "Release":
            dependent = Thing("ConfigMap", f"{thing.name}-child", thing.namespace, None, ("keep",), (thing.name,))
            return Change(thing.name, after, new=dependent)
        if what == "longer" and thing.kind != "ConditionalTTL":
            return Change(thing.name, after, {TTL: LONG})
        return Change(thing.name, after, LABELS.get(what, {"touched": "yes"}))

    whats = ["keep", "keep", "keep", "referrer", "dependent", "legal-hold", "frozen", "longer", "touch"]
    return st.builds(change, *map(st.sampled_from, (things[::-1], [5, 5, None, 0.1, 30], whats)))
