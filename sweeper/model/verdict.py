"""What was decided about one object: its line in the report, and the writes that follow from it."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from sweeper.model import keys
from sweeper.model.helm import is_uninstalling
from sweeper.model.lineage import Lineage
from sweeper.model.lookup import Query, Seen
from sweeper.model.objects import Address, Json, Object
from sweeper.model.report import ChangeKind, Item, RuleError, State
from sweeper.model.stamps import Notice
from sweeper.model.times import after


class Finding(Exception):
    """Why an object is not due. A decision raises it to end early, or returns it."""

    def __init__(
        self,
        state: State,
        reason: str,
        message: str,
        rule_error: RuleError | None = None,
        *,
        naming: Sequence[Object] = (),
    ) -> None:
        self.state: State = state
        self.reason = reason
        self.message = message
        self.rule_error = rule_error
        self.naming = naming
        """The other objects that the message names. `disclosure` keeps it from a tenant who may not see them."""

    @staticmethod
    def of_rule_error(error: RuleError) -> "Finding":
        return Finding("held", "RuleError", str(error), error)

    def on(self, item: Item) -> Item:
        """The item with this state, reason and message."""
        item = item.with_state(self.state, self.reason, self.message)
        return msgspec.structs.replace(item, rule_error=self.rule_error) if self.rule_error else item

    def without_frames(self) -> "Finding":
        """Drops the traceback and the context, which would keep local variables in memory while this is stored."""
        self.__context__ = None
        return self.with_traceback(None)

    def prefixed(self, words: str, naming: Sequence[Object]) -> "Finding":
        """The same finding for another object. `words` say how the two objects are related, and name `naming`."""
        message = f"{words} {self.message}"
        return Finding(self.state, self.reason, message, self.rule_error, naming=(*naming, *self.naming))


class Extended(Finding):
    """Something that would be deleted with this object is extended, so the hold ends by itself."""

    def __init__(self, message: str, until: datetime, naming: Sequence[Object] = ()) -> None:
        super().__init__("held", "Keep", message, naming=naming)
        self.until = until

    def prefixed(self, words: str, naming: Sequence[Object]) -> "Extended":
        return Extended(f"{words} {self.message}", self.until, (*naming, *self.naming))


class AwaitsDeployer(Finding):
    """The object got its TTL with a Helm release, or an Argo CD or Flux object, that is still there."""

    def __init__(self, message: str, deployer: Object) -> None:
        super().__init__("held", "Inherited", message, naming=[deployer])
        self.deployer = deployer


class InUse(Finding):
    """Other objects refer to this one."""

    def __init__(
        self,
        state: State,
        message: str,
        referrers: Mapping[str, Object],
        lineages: Sequence[Lineage],
        naming: Sequence[Object] = (),
    ) -> None:
        super().__init__(state, "InUse", message, naming=(*referrers.values(), *naming))
        self.referrers = referrers
        """By key."""
        self.lineages = lineages
        """For each referrer, what could delete it."""

    @property
    def live_referrers(self) -> frozenset[str]:
        """The keys of the referrers that are not terminating."""
        return frozenset(key for key, referrer in self.referrers.items() if not referrer.terminating_since)


class CascadeFacts(msgspec.Struct, frozen=True):
    """What the guards' search found out about a removal's cascade, for the decisions about other removals."""

    namespaces: tuple[str, ...] = ()
    """The names of the Namespaces in it."""
    found: Mapping[str, str] = {}
    """The objects that the search found in it: each one's key, with its propagation policy."""
    extended_until: datetime | None = None
    """In a forecast, the end of the last extension among them, for which the removal waits."""
    shares_dependents: bool = False
    """It leaves out a dependent only because that has another owner, which is expected to stay."""
    reaches: frozenset[str] = frozenset()
    """The namespaces, other than the root's own, that its objects are in."""
    rests_on: frozenset[str] = frozenset()
    """For a teardown or an uninstall: the keys of its ConditionalTTL and records, and of all their owners.

    If one of these were deleted first, nothing would be left to say what the removal has to delete.
    """


class Deletion(msgspec.Struct, frozen=True, gc=False):
    obj: Object
    item: Item
    propagation: str = "Background"
    user: str | None = None
    cascade: CascadeFacts = CascadeFacts()
    evict: bool = False
    """It is a running Pod that a PodDisruptionBudget selects, so it is deleted through the Eviction API."""
    frees_volume: bool = False
    """It is a kept volume. It gets the reclaim policy Delete, and Kubernetes then deletes it with its storage."""


class Uninstall(msgspec.Struct, frozen=True):
    obj: Object
    """The storage Secret of the newest revision."""
    item: Item
    release: str
    revisions: Seen
    user: str | None
    has_hooks: bool = False
    """Helm will wait for delete hooks, which may never end."""
    members: tuple[Object, ...] = ()
    """The live objects that Helm deletes: the revisions, the manifest's objects and those of the delete hooks."""
    left_behind: tuple[Object, ...] = ()
    """What the manifest marks `helm.sh/resource-policy: keep`. These are only names, and may not exist."""
    probably_left: frozenset[str] = frozenset()
    """The keys of the members with another resource policy. Helm leaves them too, but a later Helm may not."""
    absent: frozenset[Address] = frozenset()
    """What the manifest or a delete hook names, but did not exist."""
    hook_names: frozenset[Address] = frozenset()
    """The objects that Helm may create as delete hooks."""
    limits_hooks: bool = True
    """They must stay within `hook_limits`."""
    timeout: float = 120
    """The seconds that the uninstall may take. It starts as the config's `helmTimeout`."""
    is_rationed: bool = False
    """Its `timeout` was cut short, so that other releases get their turn in this pass."""
    skips_hooks: bool = False
    """An earlier try ran the delete hooks, and they have succeeded."""
    stop_helm_first: bool = False
    """Helm is stopped before its own timeout, at which it would delete a running hook or forget the release."""
    cascade: CascadeFacts = CascadeFacts()


class Teardown(msgspec.Struct, frozen=True):
    """What is left to do for a ConditionalTTL whose conditions are met."""

    obj: Object
    item: Item
    record: Json
    """The status that commits to the teardown."""
    targets: tuple[Deletion, ...] = ()
    release: Uninstall | None = None
    sink: str | None = None
    disarmed: Json = {}
    """The status that takes the commitment back."""
    lookups: tuple[Query, ...] = ()
    """The lookups that found its targets. They are made again whenever the teardown is decided again."""
    evaluated: tuple[Query, ...] = ()
    """The lookups whose results the conditions saw. They are made again just before the teardown is committed."""
    is_still_met: Callable[[Sequence[Sequence[Object]], Container[str], datetime], bool] = lambda *_: True
    """Evaluates the conditions again. It takes new results of `evaluated`, the keys being deleted, and the time."""
    last_try: bool = False
    """Its Namespace has waited long enough: if a step fails, the finalizers come off."""
    cascade: CascadeFacts = CascadeFacts()


Removal = Deletion | Uninstall | Teardown


class Edit(msgspec.Struct, frozen=True):
    """One change to an object that stays. In `labels` and `annotations`, None removes the key."""

    change: ChangeKind
    message: str
    labels: dict[str, str | None] = {}
    annotations: dict[str, str | None] = {}
    add_finalizers: tuple[str, ...] = ()
    remove_finalizers: tuple[str, ...] = ()
    status: Json | None = None
    invalid: bool = False
    warning: "ExpiryWarning | None" = None
    """The warning whose delivery this edit records. The edit is made only after that delivery."""
    calls_off: bool = False
    """It cancels or postpones a removal, as taking a mark off does. A permit to delete the object covers it too."""
    reclaim_policy: str | None = None
    """For a volume. It is written in the same patch as the metadata."""


class ExpiryWarning(msgspec.Struct, frozen=True):
    item: Item
    deadline: datetime
    """As in `Verdict.deadline`. Each deadline is warned about once."""
    command: str
    """What the owner can paste to extend it."""
    told: frozenset[str] = frozenset()
    """The receivers that had it in an earlier pass."""
    notice_period: timedelta = timedelta()
    """The `minNotice` that its first delivery starts. It is zero if there is none, or if it has started already."""
    is_repeated: bool = False
    """An earlier notice of this deadline has lapsed."""

    @property
    def starts_notice(self) -> bool:
        """If so, the object stays until a delivery is recorded."""
        return bool(self.notice_period)

    def notice_from(self, delivered: datetime) -> Notice:
        rule = self.item.parent if self.item.source == "rule" else None
        return Notice(delivered, max(self.deadline, after(delivered, self.notice_period)), rule, self.is_repeated)

    @property
    def ends(self) -> datetime:
        """The date that the owner is told: the deadline, or the end of the notice if that is later."""
        return self.item.expires_at or self.deadline

    @property
    def origin(self) -> str:
        """What set that date, as a phrase."""
        return self.item.deadline_origin + (" and minNotice" if self.item.reason == "Notice" else "")


class Verdict(msgspec.Struct, frozen=True):
    obj: Object
    item: Item | None = None
    finding: Finding | None = None
    removal: Removal | None = None
    edits: tuple[Edit, ...] = ()
    read_at: float = math.inf
    """When the oldest lookup that it rests on ended, on the pass's clock."""
    time: datetime = datetime.min.replace(tzinfo=UTC)
    """The cluster's time that it was decided for."""
    deadline: datetime | None = None
    """The item's `expires_at`, before `minNotice` is added."""
    unchecked: frozenset[str] = frozenset()
    """The kinds that it was not allowed to read. Whatever deletes on this verdict needs a person's consent to each."""
    withheld: Removal | None = None
    """The removal that a `run` leaves to another shard, or to the CronJob since only its published policy has it."""
    volume_edits: tuple[tuple[Object, Edit], ...] = ()
    """For the report: the volumes that its removal keeps, each with its patch."""

    @property
    def parts(self) -> tuple[Deletion | Uninstall, ...]:
        """The targets and the release of its teardown. Each has an item of its own in the report."""
        if not isinstance(self.removal, Teardown):
            return ()
        return (*self.removal.targets, *filter(None, [self.removal.release]))

    @property
    def uninstall(self) -> Uninstall | None:
        """The Helm release that its removal uninstalls."""
        return next((part for part in (self.removal, *self.parts[-1:]) if isinstance(part, Uninstall)), None)

    @property
    def deletes(self) -> bool:
        """Whether it has a removal, or lets someone else's deletion finish by taking `sweeper/in-use` off."""
        return bool(self.removal) or any(keys.IN_USE in edit.remove_finalizers for edit in self.edits)

    @property
    def is_begun(self) -> bool:
        """Whether the object shows that an earlier pass began its removal, and did not finish."""
        if isinstance(self.removal, Uninstall):
            return is_uninstalling(self.obj)
        return bool(self.removal and self.obj.terminating_since)

    @property
    def awaited_key(self) -> str | None:
        """The key of the object that must be deleted before a task that waits for this removal may start, if any.

        A release with a Job or Pod as a delete hook must be uninstalled, since the hook may be saving data. For any
        other removal, it is enough that an earlier pass began it.
        """
        if self.uninstall and self.uninstall.has_hooks:
            return self.uninstall.obj.key
        return None if self.is_begun else self.obj.key

    @property
    def removed_keys(self) -> list[str]:
        """The keys of the object and its `parts`. They count towards the limits."""
        if not (removal := self.removal):
            return []
        return [removal.obj.key, *[part.obj.key for part in self.parts]]

    @property
    def propagation_by_key(self) -> dict[str, str]:
        """The propagation policy with which the object, and each of its `parts`, is removed."""
        removals = (self.removal, *self.parts) if self.removal else ()
        return {each.obj.key: each.propagation if isinstance(each, Deletion) else "Background" for each in removals}


class Check(msgspec.Struct, frozen=True):
    """For `explain`: one guard or condition, with its result."""

    name: str
    result: str
    """For a guard "passes", "holds" or "unknown". For a condition "true", "false" or "error"."""
    message: str = ""
