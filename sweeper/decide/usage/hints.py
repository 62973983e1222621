"""Hints: whatever suggests that an object is in use, short of a reference to it.

Each function in `SEARCHES` looks for one sort of hint. It yields the hints that it finds, and the lookups that failed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sweeper.decide.cascade.deployers import releases_in
from sweeper.decide.cascade.helm_record import names_in_hooks_of
from sweeper.decide.cascade.owners import live_owner, resource_of
from sweeper.decide.extension import is_extension
from sweeper.decide.failed_reads import Purpose
from sweeper.decide.usage import rbac
from sweeper.decide.usage.built_in import INGRESSES, WITH_SETTINGS, WORKLOADS
from sweeper.decide.usage.origins import made_by_kubernetes, managing_tool
from sweeper.decide.usage.summary import Summary, summaries
from sweeper.decide.usage.use import ANY_NAMESPACE
from sweeper.decide.usage.well_known import is_custom, is_loader_key
from sweeper.decide.world import World, cached, gather
from sweeper.model import keys
from sweeper.model.lookup import Failure, Found, Projection, Query, Unknown, View
from sweeper.model.objects import Object, is_path_segment
from sweeper.model.resources import ACCOUNTS, CONFIG_MAPS, SECRETS, Resource
from sweeper.model.verdict import Finding

# Never Pods, which are too many to list in the whole cluster, and mostly repeat these templates.
_IN_OTHER_NAMESPACES = ("deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch", INGRESSES)


class Evidence(NamedTuple):
    """Something that shows use. In this file, it is always a hint."""

    text: str
    """A sentence about the object, such as "it is named in Deployment shop/web"."""
    by: Object | None = None
    """The object that mentions or may read it."""
    is_reader: bool = False
    """The hint is about every object of this kind in the namespace."""


class FailedLookups(NamedTuple):
    """Lookups that failed, and so may hide evidence."""

    purpose: Purpose
    failures: frozenset[Failure]


Clues = Iterator[Evidence | FailedLookups]


def as_clues(found: Found[str], purpose: Purpose, sentence: str) -> Clues:
    """A hint for each object that was found, with its title after `sentence`, and then the failures."""
    yield from (Evidence(f"{sentence} {title}") for title in found.objects)
    yield FailedLookups(purpose, found.failures)


def _own_metadata(obj: Object, world: World) -> Clues:
    if made_by_kubernetes(obj):
        yield Evidence("Kubernetes itself made it")
    if tool := managing_tool(obj):
        yield Evidence("it belongs to a Helm release" if tool == "Helm" else f"{tool} manages it")
    # Before version 3, Argo CD tracks objects by this label, which many other tools set too.
    elif "app.kubernetes.io/instance" in obj.labels and world.catalog.get("applications.argoproj.io"):
        yield Evidence("Argo CD may manage it")
    if obj.resource.name in (CONFIG_MAPS, SECRETS):
        for key in filter(is_loader_key, (*obj.labels, *obj.annotations)):
            yield Evidence(f"a loader finds it by its {'label' if key in obj.labels else 'annotation'} {key}")
    if obj.resource.name == CONFIG_MAPS and (obj.namespace, obj.name) == world.settings.config_map:
        yield Evidence("the sweeper read its config from it")
    if is_extension(obj):
        yield Evidence("the sweeper reads its Namespace's extension from it")


def _account_of_token(obj: Object, world: World) -> Clues:
    if obj.resource.name == SECRETS and is_path_segment(account := obj.annotations.get(keys.TOKEN_ACCOUNT, "")):
        accounts, failures = world.read_all([Query(world.catalog.named(ACCOUNTS), obj.namespace, account)])
        if accounts:
            yield Evidence(f"it is a token of the ServiceAccount {account}")
        yield FailedLookups(Purpose.ESSENTIAL, failures)


def _bindings_and_tokens(obj: Object, world: World) -> Clues:
    if obj.resource.name == ACCOUNTS:
        yield from as_clues(rbac.bindings_of(obj, world), Purpose.EVIDENCE, "it is named by")
        by_account, failures = _tokens(world, obj.namespace)
        yield from as_clues(Found(by_account.get(obj.name, []), failures), Purpose.EVIDENCE, "it is named by")


def owners(obj: Object, world: World) -> Clues:
    for owner in obj.owners:
        found = live_owner(owner, obj.namespace, world)
        if isinstance(found, Object):
            yield Evidence(f"it has a live owner, {found}")
        elif isinstance(found, Unknown) and (kind := resource_of(world, owner.api_version, owner.kind)):
            yield FailedLookups(Purpose.ESSENTIAL, frozenset([Failure(kind, found)]))


def _mentions(obj: Object, world: World) -> Clues:
    """Its name, or one of its labels, in a custom resource or in the settings of a workload."""
    indexes = [_cluster_wide(world)]
    if obj.resource.namespaced:
        indexes.append(_nearby(world, obj.namespace))
    for index in indexes:
        for place in (obj.namespace, ANY_NAMESPACE) if obj.resource.namespaced else index.by_name:
            mentioning = index.by_name.get(place, {}).get(obj.name, ())
            yield from (Evidence(f"it is named in {other}", other) for other in mentioning if other.key != obj.key)
        for key, value in obj.labels.items() if obj.resource.name in (CONFIG_MAPS, SECRETS) else ():
            loaders = (*index.by_label.get(key, ()), *index.by_label.get(f"{key}={value}", ()))
            yield from (Evidence(f"{loader} may find it by its label {key}", loader) for loader in loaders)
        yield from index.unread


def _roles(obj: Object, world: World) -> Clues:
    yield from as_clues(rbac.roles_naming(obj, world), Purpose.HINTS, "it is named in")


def _helm_hooks(obj: Object, world: World) -> Clues:
    """A hook's Job exists only while Helm runs it. In between, only the release's record says what it needs."""
    if obj.namespace:
        by_name, failures = _named_in_hooks(world, obj.namespace)
        for record in by_name.get(obj.name, ()):
            yield Evidence(f"it is named in a hook of the Helm release {record.labels.get('name')}", record)
        yield FailedLookups(Purpose.HINTS, failures)


@cached
def _named_in_hooks(world: World, namespace: str) -> tuple[dict[str, list[Object]], frozenset[Failure]]:
    newest, failures = releases_in(world, namespace)
    try:
        names = gather(lambda record: names_in_hooks_of(record, world), newest)
    except Finding as unread:
        return {}, frozenset([Failure(world.catalog.named(SECRETS), Unknown("Unevaluated", unread.message))])
    by_name = defaultdict(list)
    for record, found in zip(newest, names, strict=True):
        for name in found:
            by_name[name].append(record)
    return by_name, failures


def _readers(obj: Object, world: World) -> Clues:
    """A workload beside the object that could read it by a name in its own code, which leaves no other trace."""
    if obj.resource.namespaced:
        yield from _readers_of(world, obj.resource, obj.namespace)


_HintFinder = Callable[[Object, World], Clues]

CHEAP_SEARCHES: tuple[_HintFinder, ...] = (_own_metadata, _account_of_token)
"""Those that cost less than the search for references."""
SEARCHES: tuple[_HintFinder, ...] = (_bindings_and_tokens, owners, _mentions, _roles, _helm_hooks, _readers)
"""The others. Readers come last, so that a reader is the first evidence only if it is the only evidence."""


@cached
def _readers_of(world: World, kind: Resource, namespace: str) -> list[Evidence | FailedLookups]:
    if not (workloads := _nearby(world, namespace).by_account):
        return []
    accounts, failures = rbac.accounts_that_read(kind, namespace, sorted(workloads), world)
    right = "create workloads under any account" if kind.name == ACCOUNTS else f"read every {kind.kind}"
    readers = [
        Evidence(
            f"{workload} runs as the ServiceAccount {account}, which may {right} in its namespace",
            workload,
            is_reader=True,
        )
        for account in accounts
        for workload in workloads[account]
    ]
    return [*readers, FailedLookups(Purpose.HINTS, failures)]


class _Token(NamedTuple):
    namespace: str
    account: str
    title: str


def _as_token(secret: Object) -> _Token | None:
    account = secret.annotations.get(keys.TOKEN_ACCOUNT)
    return _Token(secret.namespace, account, str(secret)) if account else None


@cached
def _tokens(world: World, namespace: str) -> tuple[dict[str, list[str]], frozenset[Failure]]:
    """A namespace's token Secrets, by the name of their account."""
    projection = Projection("token hints", _as_token)
    query = Query(world.catalog.named(SECRETS), namespace, projection=projection)
    tokens, failures = world.read_all([query])
    by_account = defaultdict(list)
    for token in tokens:
        by_account[token.account].append(token.title)
    return by_account, failures


_Users = dict[str, Sequence[Object]]


class _Mentioned(NamedTuple):
    """What some lists of summaries mention. A pass keeps only examples, but a forecast needs every user."""

    by_name: dict[str, _Users]
    """By namespace and then by name, the objects that mention it. One of them may be that object itself."""
    by_label: _Users
    by_account: _Users
    """For each account, the workloads that run as it. This makes sense only for the lists of one namespace."""
    unread: list[FailedLookups]


_NO_MENTIONS = _Mentioned({}, {}, {}, [])


@cached
def _cluster_wide(world: World) -> _Mentioned:
    """The mentions in custom resources, workloads' templates and Ingresses, in the whole cluster."""
    custom = list(filter(is_custom, world.catalog.sweepable))
    templates = filter(None, map(world.catalog.get, _IN_OTHER_NAMESPACES))
    # A namespaced kind has to be readable only in the object's own namespace, where `_nearby` tries it again.
    optional = [*templates, *(kind for kind in custom if kind.namespaced)]
    required = [kind for kind in custom if not kind.namespaced]
    return _index(world, *gather(lambda kinds: world.find(_view(world, kinds), None), (required, optional)))


@cached
def _nearby(world: World, namespace: str) -> _Mentioned:
    """The mentions in one namespace's workloads and Ingresses, and in what could not be listed cluster-wide."""
    return _index(world, *gather(lambda view: world.find(view, namespace), _views_nearby(world)))


@cached
def _views_nearby(world: World) -> list[View[Summary]]:
    unread = (failure.resource for unread in _cluster_wide(world).unread for failure in unread.failures)
    custom = (kind for kind in unread if kind.namespaced and is_custom(kind))
    return [_view(world, custom), _view(world, filter(None, map(world.catalog.get, WITH_SETTINGS)))]


def _view(world: World, kinds: Iterable[Resource]) -> View[Summary]:
    return summaries(world, frozenset(kinds), frozenset(), True)


def _index(world: World, required: Found[Summary], optional: Found[Summary]) -> _Mentioned:
    unread = (FailedLookups(Purpose.EVIDENCE, required.failures), FailedLookups(Purpose.HINTS, optional.failures))
    index = _Mentioned({}, {}, {}, [lookups for lookups in unread if lookups.failures])
    # A Deployment is a better example than its Pods.
    for summary in sorted([*required.objects, *optional.objects], key=lambda summary: summary.obj.controlled):
        _add_mentions(summary, index, keeps_all=world.today < world.now)
    return index if any(index) else _NO_MENTIONS


def _add_mentions(summary: Summary, index: _Mentioned, *, keeps_all: bool) -> None:
    obj, mentions, alone = summary.obj, summary.mentions, (summary.obj,)
    home = obj.namespace or ANY_NAMESPACE

    def add(users: _Users, key: str, examples: int) -> None:
        known = users.setdefault(key, alone)  # Most words have one user, and all of its words share this tuple.
        if known[-1] is obj or not (keeps_all or len(known) < examples):
            return
        if isinstance(known, list):
            known.append(obj)
        else:
            users[key] = [*known, obj]

    for namespace, name in (*((home, name) for name in mentions.names), *mentions.elsewhere):
        add(index.by_name.setdefault(namespace, {}), name, examples=2)
    for label in mentions.labels:
        add(index.by_label, label, examples=1)
    for account in _accounts(summary):
        add(index.by_account, account, examples=1)


def _accounts(summary: Summary) -> Iterable[str]:
    """The account that a workload runs as. A finished workload has none, and nothing runs from a PodTemplate."""
    if (kind := summary.obj.resource.name) not in WORKLOADS or kind == "podtemplates":
        return ()
    return (use.name for use in summary.uses if use.resource == ACCOUNTS and use.origin == "built-in")
