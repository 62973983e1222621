"""The generator of cases.

Faults hide where two features meet, and a cluster with a little of everything seldom brings two together. So each case
first draws a few features, and then makes a small cluster that is dense in just those.
"""

from dataclasses import replace
from typing import NamedTuple

from hypothesis import strategies as st

from tests.generated.building import LABELS
from tests.generated.case import (
    INVALID,
    KINDS,
    LONG,
    PARENT_KINDS,
    PAST,
    SHORT,
    SWEEPS,
    Act,
    Case,
    Change,
    Role,
    Thing,
)
from tests.generated.features import (
    ACTS_ON,
    FAILURES,
    GUARDS,
    HISTORIES,
    LIMITS,
    ONLY_FOR,
    POLICIES,
    RULES_THAT_LOOK_AROUND,
    SEQUELS,
    SHAPES,
)
from tests.harness.kube import TTL

_MOUNTED = ("ConfigMap", "Secret", "Token", "PersistentVolumeClaim", "ServiceAccount")
_MANY_OWNERS = [()] * 4 + [(0,), (0,), (1,), (0, 1), (0, 1), (0, 2)]
_FEW_OWNERS = [()] * 9 + [(0,)]
_CAN_BE_UNUSED = ("configmaps", "secrets", "persistentvolumeclaims", "namespaces", "serviceaccounts")


class _Sketch(NamedTuple):
    """A thing before it is linked. A link is a number: 0 means the nearest earlier thing that fits, 1 the next."""

    kind: str
    namespace: str
    ttl: str | None
    traits: tuple
    safeguard: str | None
    is_typical: bool
    """A typical thing has a TTL only if no other deletes it, and a safeguard only if one does."""
    owners: tuple
    links: tuple
    mention: int | None


@st.composite
def cases(draw, prefix="", *, changing=False, narrowed=False):
    """`prefix` starts every name. A `changing` case has faults and changes, and a `narrowed` one has a scope flag."""

    def pick(choices):
        return draw(st.sampled_from(list(choices)))

    def some(table, counts):
        return [table[name] for name in dict.fromkeys(pick(table) for _ in range(pick(counts)))]

    # A sequel needs something to have been deleted, so its case has less that could prevent that.
    sequels = some(SEQUELS, [0, 0, 0, 1]) if changing else []
    features = [*some(SHAPES, [0, 1, 1] if sequels else [1, 1, 2, 2, 3]), *sequels]
    features += some(GUARDS, [0, 0, 1] if sequels else [1, 1, 2])
    features += some(RULES_THAT_LOOK_AROUND, [0, 1, 1]) if narrowed else some(POLICIES, [0, 0, 1, 1, 2])
    features += some(FAILURES, [0, 0, 0, 1]) if changing else []
    features += some(HISTORIES, [0, 0, 0, 1] if narrowed or sequels else [0, 1])
    kinds = ["ConfigMap", "Secret", *(kind for feature in features for kind in feature.kinds)]
    config = {}
    for feature in features:
        config = _combined(config, pick(feature.configs))
    rules = config.get("rules", [])
    if keys := [keys for feature in features for keys in feature.rules]:
        ruled = [kind for kind in kinds if kind != "Release" or "helmReleases" in config]
        rules = rules + [draw(_rules(ruled, keys)) for _ in range(pick([1, 1, 2]))]
    if rules:
        config["rules"] = [{"name": f"rule-{number}", **rule} for number, rule in enumerate(rules)]
    role = draw(_roles(prefix, kinds, changing))
    scope = draw(_scopes(prefix, kinds, narrowed)) | ({"namespace": role.namespace} if role.namespace else {})
    traits = [trait for feature in features for trait in feature.traits] + ["selected"] * 6 * ("selector" in scope)
    safeguards = [trait for feature in features for trait in feature.safeguards]
    ttls = [None, None, PAST, PAST, PAST, PAST, PAST, PAST, SHORT, LONG, INVALID] + [None] * 12 * ("rules" in config)
    ttls += [PAST] * 12 * len(sequels)
    # A live owner counts as use, so most cases with `unused` have few owners.
    owners = _FEW_OWNERS if ("unused" in str(config) or sequels) and pick([True, True, False]) else _MANY_OWNERS
    sketches = st.lists(_sketches(kinds, ttls, traits, safeguards, owners), min_size=4, max_size=12)
    openings = [feature.openings for feature in features if feature.openings]
    opening = pick([*pick(openings), ()]) if openings else ()
    first = [
        _Sketch(one.kind, one.namespace, one.ttl, one.traits, None, False, one.owners, one.deletes or (0,), None)
        for one in opening
    ]
    things = _linked(first + draw(sketches)[len(first) :], prefix)
    limits = pick([limits for feature in features for limits in feature.limits] or LIMITS)
    case = Case(things, config, scope, limits, role, allows_unchecked=role != Role() and pick([True, False]))
    if steps := [act for feature in features for act in feature.acts]:
        history = [draw(_acts(choices, things, features[-1].kinds, [0])) for choices in features[-1].story]
        room = max(1, 6 - len(history))
        history += draw(st.lists(_acts(steps, things, features[-1].kinds), min_size=min(3, room), max_size=room))
        case = replace(case, history=tuple(filter(None, history)))
    if not (changing and things):
        return case
    if routine := pick([None, *(step for feature in features for step in feature.routines)]):
        case = replace(case, routine=tuple(Act(routine, thing.name) for thing in things if thing.kind == "Release"))
    changes = draw(st.lists(_changes(things), max_size=3, unique_by=lambda change: change.name))
    if members := [name for thing in things if "slow-hook" in thing.traits for name in thing.deletes]:
        changes += pick([[], [Change(pick(members), 30, LABELS["keep"])]])  # This may come while the hook runs.
    raises_ttls = "rules" in config and pick([False, False, True])
    sequel = tuple(pick(feature.sequels) for feature in sequels for _ in range(pick([2, 3, 4, 5])))
    return replace(case, changes=tuple(changes), raises_ttls=raises_ttls, sequel=sequel, weather=pick(range(100)))


def _acts(steps, things, favoured_kinds, links=(0, 0, 0, 0, 0, 1, 2, 3)):
    """A history matters when its steps meet on one object, so most steps take the first thing that fits."""

    def act(what, link, ttl):
        if what in ("wait", *SWEEPS):
            return Act(what)
        kinds = next((kinds for word, kinds in ACTS_ON.items() if word in what), None)
        fitting = [thing for thing in things if not kinds or thing.kind in kinds]
        fitting.sort(key=lambda thing: thing.kind not in favoured_kinds)
        sets_label = what.startswith(("kubectl label", "kubectl apply", "kubectl edit")) and "--server-side" not in what
        if what.startswith("relabel"):
            ttl = LONG if ttl in (LONG, SHORT, PAST) else "null"
        elif "upgrade" not in what or "its objects" in what:
            ttl = SHORT if sets_label else LONG if "later expiry" in what else None
        return Act(what, fitting[link % len(fitting)].name, ttl) if fitting else None

    ttls = [None, None, None, "null", LONG, SHORT, PAST]
    return st.builds(act, *map(st.sampled_from, (steps, links, ttls)))


def _combined(config, more):
    both = config | more
    for key in config.keys() & more.keys():
        if isinstance(more[key], dict):
            both[key] = config[key] | more[key]
        elif key in ("holds", "rules"):
            both[key] = config[key] + more[key]
    return both


def _plurals(kinds):
    kinds = [PARENT_KINDS.get(kind, kind) for kind in kinds]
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
        return {"resources": [resource], "ttl": ttl} | keys

    return st.builds(rule, *map(st.sampled_from, (resources, choices_of_keys, (SHORT, SHORT, SHORT, LONG))))


def _roles(prefix, kinds, changing):
    """A plan cannot foresee that a write is refused, so only a changing case has kinds that are read-only."""
    hidden = st.sampled_from([plural for plural in _plurals(kinds) if plural != "helm"])

    def role(shape, plural):
        return {
            "all": Role(),
            "namespaced": Role(f"{prefix}a"),
            "partial": Role(forbidden=(plural,)),
            "edit": Role(f"{prefix}a", ("gizmos", "applications", "roles", "rolebindings"), ("namespaces",)),
            "viewer": Role(read_only=(plural,) * changing),
        }[shape]

    return st.builds(
        role, st.sampled_from(["all"] * 12 + ["namespaced", "partial", "partial", "edit", "viewer"]), hidden
    )


def _scopes(prefix, kinds, narrowed):
    flags = [{"namespace": f"{prefix}{name}"} for name in "aabb"] + [{"exclude_namespace": f"{prefix}b"}] * 2
    flags += [{"selector": "selected"}, {"shard": (0, 2)}, {"shard": (1, 2)}, {"exclude_resource": "secrets"}]
    flags += [{"resource": plural} for plural in _plurals(kinds)[:3] if plural != "helm"]
    return st.sampled_from(flags if narrowed else [{}] * 20 + flags)


def _sketches(kinds, ttls, traits, safeguards, owners):
    links = [(), (0,), (0,), (0,), (1,), (0, 1), (0, 2), (0, 1, 2)]
    trait = st.sampled_from([None] * (len(traits) + 5) + traits)
    safeguard = st.sampled_from([None] * max(1, len(safeguards)) + safeguards)
    rest = [True, True, True, False], owners, links, [None, 0, 1]
    return st.builds(
        _Sketch,
        *map(st.sampled_from, (kinds, "aab", ttls)),
        st.tuples(trait, trait),
        safeguard,
        *map(st.sampled_from, rest),
    )


def _linked(sketches, prefix):
    """Turn the sketches into things: name them, resolve their links, and give them their TTLs and traits."""
    named = {}
    for number, sketch in enumerate(sketches):
        thing = _named(sketch, number, prefix, [thing for thing, _ in named.values()])
        named.setdefault(thing.name, (thing, sketch))
    things, sketches = zip(*named.values(), strict=True)
    things = [_with_links(things, number, sketch) for number, sketch in enumerate(sketches)]
    things = [_with_traits(things, thing, sketch) for thing, sketch in zip(things, sketches, strict=True)]
    charts = (thing for thing in things if {"labels-members", "kept-release"} & {*thing.traits})
    charted = {name: chart.ttl for chart in charts for name in chart.deletes}
    charted |= {name: thing.ttl for thing in things if thing.kind == "Release" for name in thing.mentions}
    linked = {}
    for thing in things:  # Owners come first.
        is_a_copy = thing.owners and {"by-operator", "copies-ttl"} & {*thing.traits}
        ttl = linked[thing.owners[0]].ttl if is_a_copy else thing.ttl
        linked[thing.name] = replace(thing, ttl=charted.get(thing.name, ttl))
    return tuple(linked.values())


def _named(sketch, number, prefix, earlier):
    kind, namespace = sketch.kind, prefix + sketch.namespace
    if kind == "Namespace":  # The namespace with less in it is the more likely to be free to go.
        return Thing(kind, prefix + {"a": "b", "b": "a"}[sketch.namespace])
    if kind == "RootCA":
        return Thing(kind, f"{namespace}-root-ca", namespace)
    if kind == "PersistentVolumeClaim" and (sets := [other for other in earlier if other.kind == "StatefulSet"]):
        return Thing(kind, f"data-{sets[-1].name}-{number}", sets[-1].namespace)
    if parent_kind := PARENT_KINDS.get(kind):
        taken = {name for other in earlier if other.kind == kind for name in other.uses}
        if free := [other for other in earlier if other.kind == parent_kind and other.name not in taken]:
            return Thing(kind, f"{prefix}{kind.lower()}-{number}", free[0].namespace, uses=(free[0].name,))
        kind = parent_kind
    thing = Thing(kind, f"{prefix}{kind.lower()}-{number}")
    return replace(thing, namespace=namespace) if KINDS[thing.stored_kind].namespaced else thing


def _with_traits(things, thing, sketch):
    is_deleted_by_another = bool(thing.owners or thing.kind in PARENT_KINDS) or any(
        thing.name in other.deletes for other in things
    )
    traits = {*sketch.traits, sketch.safeguard if is_deleted_by_another or not sketch.is_typical else None}
    traits = {trait for trait in traits if trait and thing.kind in ONLY_FOR.get(trait, [thing.kind])}
    if thing.kind == "Namespace" and any(
        thing.name in one.deletes for one in things if "lists-namespaces" in one.traits
    ):
        traits -= {"not-pruned", "policy-keep"}  # It must go, for its contents to be at stake.
    if any(other.kind == "Endpoints" and thing.name in other.uses for other in things):
        traits -= {"selects"}  # Kubernetes makes the Endpoints of a Service that has a selector.
    if thing.kind == "RootCA":
        return thing
    ttl = None if is_deleted_by_another and sketch.is_typical else sketch.ttl
    return replace(thing, ttl=ttl, traits=tuple(sorted(traits)))


def _with_links(things, number, sketch):
    thing, earlier = things[number], things[:number][::-1]
    others = [*earlier, *things[:number:-1]]
    nearby = [other for other in others if other.namespace == thing.namespace]

    def pick(candidates, numbers):
        candidates = list(candidates)
        return tuple(dict.fromkeys(candidates[link % len(candidates)].name for link in numbers if candidates))

    def of_kinds(candidates, *kinds):
        return (other for other in candidates if other.kind in kinds)

    if thing.kind == "RootCA":
        return thing
    members = pick((other for other in others if other.kind not in ("Release", "RootCA")), sketch.links)
    if "lists-namespaces" in sketch.traits:
        homes = {other.namespace for other in others if other.name in members}
        members += tuple(one.name for one in others if one.name in homes and one.name not in members)
        thing = replace(thing, traits=("lists-namespaces",))
    if thing.kind == "Release":
        bystanders = [other for other in of_kinds(others, "ConfigMap") if other.name not in members]
        far_first = sorted(bystanders, key=lambda other: other.namespace == thing.namespace)
        thing = replace(thing, mentions=pick(far_first, [0] * ("leaves-hook" in sketch.traits)))
        return replace(thing, deletes=members, uses=pick(bystanders, [0] * ("hooked" in sketch.traits)))
    owners = (other for other in earlier if other.namespace in ("", thing.namespace))
    owners = (other for other in owners if other.kind not in ("Release", "RootCA"))
    is_top = thing.kind in PARENT_KINDS.values() and sketch.is_typical
    thing = replace(thing, owners=() if is_top else pick(owners, sketch.owners))
    if thing.kind in ("Deployment", "Gizmo", "Blueprint") and sketch.mention is not None:
        thing = replace(thing, mentions=pick(of_kinds(others, "ConfigMap", "Secret"), [sketch.mention]))
    match thing.kind:
        case "Pod" | "Deployment":
            return replace(thing, uses=pick(of_kinds(nearby, *_MOUNTED), sketch.links))
        case "Gizmo":
            return replace(thing, uses=pick(of_kinds(nearby, "Gizmo", *_MOUNTED), sketch.links))
        case "Blueprint":
            return replace(thing, uses=pick(of_kinds(others, *_MOUNTED), sketch.links[1:]))
        case "HelmRelease":
            return replace(thing, deletes=pick(of_kinds(nearby, "Release"), [0]))
        case "Application" | "Kustomization":
            return replace(thing, deletes=members)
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
    # A change to a dependent is the hardest to notice, since it is not the object that the sweeper deletes.
    weighted = [thing for thing in things for _ in range(1 + 2 * len(thing.owners) ** 2)]
    return st.builds(change, *map(st.sampled_from, (weighted, [5, 5, None, 0.1, 30], whats)))
