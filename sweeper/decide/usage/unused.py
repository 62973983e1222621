"""`unused`: whether anything shows that an object is still needed. It errs on the side of "used"."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sweeper.config.expression import ExpressionError, unless_failed
from sweeper.decide.deletion import gitops_tool
from sweeper.decide.usage.name_search import mention_of
from sweeper.decide.usage.origins import has_live_owner, made_by_kubernetes
from sweeper.decide.usage.references import every_use_of
from sweeper.decide.world import MANY_NAMESPACES, World, cached
from sweeper.model import keys
from sweeper.model.helm import RECORD_PREFIX, RELEASE_NAME
from sweeper.model.lookup import Projection, Query, Unknown
from sweeper.model.objects import Object, field, is_path_segment, walk
from sweeper.model.resources import ACCOUNTS, SECRETS
from sweeper.model.text import some

_MANAGED_BY = "app.kubernetes.io/managed-by"
_HELM_ANNOTATIONS = (RELEASE_NAME, "helm.sh/hook")
_ROLE_BINDINGS, _CLUSTER_BINDINGS = (f"{it}rolebindings.rbac.authorization.k8s.io" for it in ("", "cluster"))


def use_of(obj: Object, world: World) -> str | None:
    """What shows that the object is used, or None if nothing does. Raises ExpressionError if a lookup leaves doubt."""
    doubt = None
    for look in _LOOKS:
        try:
            if use := look(obj, world):
                return use
        except ExpressionError as error:
            doubt = doubt or str(error)
    if doubt:
        raise ExpressionError(f"it may be in use: {doubt}")
    return mention_of(obj, world)  # last, since it reads every custom resource


def _managed(obj: Object, world: World) -> str | None:
    if made_by_kubernetes(obj):
        return "Kubernetes itself made it"
    in_chart = obj.labels.get(_MANAGED_BY) == "Helm" or any(key in obj.annotations for key in _HELM_ANNOTATIONS)
    if in_chart or obj.name.startswith(RECORD_PREFIX):
        return "it belongs to a Helm release"
    if tool := gitops_tool(obj):
        return f"{tool} manages it"
    # Before version 3, Argo CD tracks by this label, which many others set too.
    if "app.kubernetes.io/instance" in obj.labels and world.catalog.get("applications.argoproj.io"):
        return "Argo CD may manage it"
    return None


def _owned(obj: Object, world: World) -> str | None:
    return "it has a live owner" if has_live_owner(obj, world) else None


def _referred_to(obj: Object, world: World) -> str | None:
    usage = every_use_of(obj, world)
    if usage.referrers:
        return f"it is used by {some(sorted(map(str, usage.referrers)))}"
    for doubt in usage.doubts:
        if not (doubt.excusable and world.config.protect.ignores(doubt.resource)):
            raise ExpressionError(str(doubt))
    return None


class _Mention(NamedTuple):
    """An object that names accounts."""

    namespace: str
    by: str
    accounts: tuple[tuple[str, str], ...]
    """Each as its namespace and name."""


def _token_of_an_account(obj: Object, world: World) -> str | None:
    if obj.resource.name != SECRETS or not is_path_segment(account := obj.annotations.get(keys.TOKEN_ACCOUNT, "")):
        return None
    if isinstance(found := world.ask(Query(world.catalog.named(ACCOUNTS), obj.namespace, account)), Unknown):
        raise ExpressionError(found.message)
    return f"it is a token of the ServiceAccount {account}" if found else None


def _bound_or_has_a_token(obj: Object, world: World) -> str | None:
    if obj.resource.name != ACCOUNTS:
        return None
    # A binding may be anywhere. Whoever may not look everywhere may still look in the account's own namespace.
    everywhere = _mentions(world, _ROLE_BINDINGS, None, _subjects)
    lists = [everywhere, _mentions(world, _CLUSTER_BINDINGS, None, _subjects)]
    if isinstance(everywhere, ExpressionError) or not everywhere:
        lists.append(_mentions(world, _ROLE_BINDINGS, obj.namespace, _subjects))
    lists.append(_mentions(world, SECRETS, obj.namespace, _account_of_token))
    for mentions in sorted(lists, key=lambda it: isinstance(it, ExpressionError)):
        if by := unless_failed(mentions).get((obj.namespace, obj.name)):
            return f"it is named by {by}"
    return None


@cached
def _mentions(
    world: World, kind: str, namespace: str | None, accounts_in: Callable[[Object], Iterator[tuple[str, str]]]
) -> dict[tuple[str, str], str] | ExpressionError:
    """For each account that some object of this kind names, one such object."""
    if not (resource := world.catalog.get(kind)):
        return {}

    def keep(obj: Object) -> _Mention | None:
        accounts = tuple(accounts_in(obj))
        return _Mention(obj.namespace, str(obj), accounts) if accounts else None

    full, widen_at = accounts_in is _subjects, MANY_NAMESPACES if resource.namespaced else None
    found = world.ask(Query(resource, namespace, full=full, projection=Projection("accounts", keep), widen_at=widen_at))
    if isinstance(found, Unknown):
        advice = f"make {kind} readable, or list them in protect.ignoreUnreadable"
        return {} if world.config.protect.ignores(resource) else ExpressionError(f"{found.message}; {advice}")
    return {account: it.by for it in found for account in it.accounts}


def _account_of_token(secret: Object) -> Iterator[tuple[str, str]]:
    if keys.TOKEN_ACCOUNT in secret.annotations:
        yield secret.namespace, secret.annotations[keys.TOKEN_ACCOUNT]


def _subjects(binding: Object) -> Iterator[tuple[str, str]]:
    for subject in walk(binding.body, "subjects"):
        name = str(field(subject, "name"))
        if field(subject, "kind") == "ServiceAccount":
            yield str(field(subject, "namespace") or binding.namespace), name
        elif name.startswith("system:serviceaccount:"):
            namespace, _, name = name.removeprefix("system:serviceaccount:").partition(":")
            yield namespace, name


_LOOKS = (_managed, _token_of_an_account, _referred_to, _bound_or_has_a_token, _owned)
