"""The config's keys. These types validate the file and generate its JSON Schema."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from sweeper import cel
from sweeper.model import keys
from sweeper.model.durations import Duration
from sweeper.model.objects import Object
from sweeper.model.resources import CONDITIONAL_TTLS, SECRETS, Resource
from sweeper.model.selector import EVERYTHING, Selector, is_label_key
from sweeper.model.text import quoted

Text = Annotated[str, Meta(min_length=1)]
NamespaceGlob = Annotated[str, Meta(pattern=r"^[-a-z0-9*?\[\]!]+$")]


class ExpressionError(Exception):
    pass


class Expression:
    """CEL over `object` and `time`."""

    def __init__(self, text: str | None) -> None:
        self._program = None if text is None else cel.compile_expression(text, frozenset({"object"}))

    def value(self, obj: Object, now: datetime) -> Any:
        if self._program is None:
            return True
        if obj.body is None:
            raise ExpressionError("the whole object could not be read")
        try:
            return self._program.evaluate({"object": obj.body}, now)
        except cel.EvalError as error:
            raise ExpressionError(error.redacted if obj.resource.name == SECRETS else str(error)) from None

    def holds(self, obj: Object, now: datetime) -> bool:
        if not isinstance(result := self.value(obj, now), bool):
            raise ExpressionError("the result is not a boolean")
        return result


ALWAYS = Expression(None)


class AnyResource:
    """A resource, all of a group ("*.GROUP", which need not be served), or all of them ("*")."""

    def __init__(self, name: str) -> None:
        self.name = name


def _default(value: Any) -> Any:
    """A default that is no JSON value, and so cannot stand in the JSON Schema."""
    return msgspec.field(default_factory=lambda: value)


class _Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Protect(_Section, frozen=True):
    """What is never deleted."""

    defaults: bool = True
    namespaces: tuple[NamespaceGlob, ...] = ()
    resources: tuple[Resource, ...] = ()
    ignore_unreadable: tuple[AnyResource, ...] = ()

    def lists(self, resource: Resource) -> bool:
        """Whether `ignoreUnreadable` has it by name."""
        return any(ignored.name == resource.name for ignored in self.ignore_unreadable)

    def ignores(self, resource: Resource) -> bool:
        return self.lists(resource) or any(it.name in ("*", f"*.{resource.group}") for it in self.ignore_unreadable)


class Reference(_Section, frozen=True):
    """Objects of `from` use the `target` that `name` gives."""

    target: Resource
    referrer: Resource = msgspec.field(name="from")
    name: Expression
    when: Expression = _default(ALWAYS)
    namespace: Expression | None = None
    finalizer: bool = False

    def __post_init__(self) -> None:
        if self.target.namespaced and not self.referrer.namespaced and self.namespace is None:
            raise ValueError(
                f"{self.referrer} are cluster-scoped, so `namespace` must say where their {self.target} are"
            )


class Backfill(_Section, frozen=True):
    """Labels to set on objects of `resource`, or to append to on the objects that they point at."""

    resource: Resource
    selector: Selector = _default(EVERYTHING)
    when: Expression = _default(ALWAYS)
    labels: dict[str, Expression] = {}
    referenced: Expression | None = None
    append: dict[str, Expression] = {}

    def __post_init__(self) -> None:
        if bool(self.referenced) != bool(self.append) or not (self.labels or self.append):
            raise ValueError("an entry needs `labels`, or both `referenced` and `append`")
        for key in (*self.labels, *self.append):
            if not is_label_key(key):
                raise ValueError(f"{quoted(key)} is not a label key")
            if key == keys.TTL or key.startswith("sweeper/"):
                raise ValueError(f"backfill may not write {key}; for a default TTL, use `rules`")


class Rule(_Section, frozen=True):
    """A default TTL, counted from the pass that first finds an object matching."""

    name: Text
    resource: Resource
    ttl: Duration
    selector: Selector = _default(EVERYTHING)
    when: Expression = _default(ALWAYS)

    def __post_init__(self) -> None:
        if self.resource.name == CONDITIONAL_TTLS:
            raise ValueError("a ConditionalTTL has its own spec.ttl and takes no rule")


class Notify(_Section, frozen=True):
    """A webhook. Its URL is a secret, so it comes from the environment."""

    format: Literal["slack", "cloudevents"]
    url_from_env: Text
    events: tuple[Literal["warning", "deleted", "failed"], ...] = ("warning", "deleted", "failed")

    def __post_init__(self) -> None:
        if not self.url_from_env.isidentifier():
            raise ValueError("urlFromEnv takes the name of an environment variable, not the URL itself")


class Tenants(_Section, frozen=True):
    """What the author of a ConditionalTTL may do with the sweeper's rights."""

    allow: tuple[Literal["emptySelector", "clusterScoped", "secretConditions"], ...] = ()
    sinks: tuple[Text, ...] = ("*",)
    service_account: Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")] | None = None
    give_up_after: Duration = _default(Duration("1h"))

    def user(self, namespace: str) -> str | None:
        """Whom to act as in a tenant's namespace."""
        return self.service_account and f"system:serviceaccount:{namespace}:{self.service_account}"


class Config(_Section, frozen=True):
    """The sweeper's config. Every key is optional."""

    protect: Protect = Protect()
    builtin_references: bool = True
    references: tuple[Reference, ...] = ()
    backfill: tuple[Backfill, ...] = ()
    rules: tuple[Rule, ...] = ()
    compat: tuple[Literal["kube-janitor", "k8s-ttl-controller"], ...] = ()
    renew_from: tuple[Text, ...] = (keys.RENEWED_AT,)
    helm_releases: bool = False
    warn_before: Duration | None = None
    notify: tuple[Notify, ...] = ()
    tenants: Tenants = msgspec.field(name="conditionalTTL", default_factory=Tenants)

    def __post_init__(self) -> None:
        names = [rule.name for rule in self.rules]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two `rules` are named {quoted(repeated[0])}, but a mark must name just one")
