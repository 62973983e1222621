"""Makes the `Summary` of one object, with the references, loose names and mentions in it."""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from sweeper.config.expression import ExpressionError
from sweeper.decide.cascade.owners import outline
from sweeper.decide.usage import built_in
from sweeper.decide.usage.declared import declared_uses
from sweeper.decide.usage.fields import blocks_of
from sweeper.decide.usage.inference import inferred_uses
from sweeper.decide.usage.loose_names import LooseNames, loose_names_in
from sweeper.decide.usage.mentions import Mentions, mentions_in
from sweeper.decide.usage.summary import Entries, FailedEntry, Summary, has_finished, takes_inference
from sweeper.decide.usage.use import ANY_NAMESPACE, Use
from sweeper.decide.usage.well_known import is_custom
from sweeper.model.helm import is_absent_after_install
from sweeper.model.objects import Object

T = TypeVar("T", Use, Mentions)

_NO_MENTIONS = Mentions()


def summarise(entries: Entries, now: datetime, with_mentions: bool, obj: Object) -> Summary | None:
    if is_absent_after_install(obj):
        return None
    uses, failed = _from_entries(entries, obj, now)
    is_live = not (has_finished(obj) or _has_ended_by_its_add_on(entries, obj, now))
    uses += built_in.uses(obj) if is_live else ()

    has_settings = is_live and obj.resource.name in built_in.WITH_SETTINGS
    wants_inference = has_settings or (is_live and takes_inference(obj.resource))
    wants_mentions = with_mentions and (has_settings or is_custom(obj.resource))
    blocks = list(blocks_of(obj)) if wants_inference or wants_mentions else []
    inferred = list(inferred_uses(obj, blocks)) if wants_inference else []
    # A workload or an Ingress holds only what is in its own namespace, so that no guard lists all Pods for this.
    uses += (use for use in inferred if not has_settings or use.namespace == (obj.namespace or ANY_NAMESPACE))
    loose = list(loose_names_in(obj, blocks)) if wants_inference and not has_settings else []
    mentions = mentions_in(obj, blocks, [*inferred, *loose]) if wants_mentions else _NO_MENTIONS

    if not (uses or failed or loose or any(mentions)):
        return None
    kept = outline(obj)
    packed = LooseNames.of(kept, loose) if loose else None
    return Summary(kept, tuple(map(_shared, dict.fromkeys(uses))), tuple(failed), _shared(mentions), packed)


def _from_entries(entries: Entries, obj: Object, now: datetime) -> tuple[list[Use], list[FailedEntry]]:
    uses: list[Use] = []
    failed = []
    for reference, origin in entries:
        try:
            uses += declared_uses(reference, origin, obj, now) if reference.when.holds(obj, now) else ()
        except ExpressionError as error:
            failed.append(FailedEntry(reference, origin, str(error)))
    return uses, failed


def _has_ended_by_its_add_on(entries: Entries, obj: Object, now: datetime) -> bool:
    """An add-on's file can tell when its own kind of run has ended: the `when` of each of its entries is then false."""
    conditions = [reference.when for reference, origin in entries if origin == "built-in"]
    with suppress(ExpressionError):
        return bool(conditions) and not any(condition.holds(obj, now) for condition in conditions)
    return False


@lru_cache(maxsize=1024)
def _shared(value: T) -> T:
    """One copy of equal values, which saves memory: replicas name the same objects."""
    return value
