"""Adds up what a plan deletes, and says first what cannot be undone."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sweeper.model.report import Item, Report, VolumeClaim
from sweeper.model.sizes import size_in_words
from sweeper.model.text import counted, some
from sweeper.model.times import rfc3339

_MOST_KINDS = 12


def sentences(report: Report) -> list[str]:
    """The totals of what was deleted, and then of what is due."""
    found = []
    for state in ("deleted", "due"):
        items = [item for item in report.items if item.state == state]
        lost = losses(items, with_names=True)
        saved = _namespaces_and_releases(items, with_names=True) if report.with_backups else []
        if final := lost[len(saved) :]:
            found.append(f"{state.title()}, and cannot be undone: {'; '.join(final)}.")
        if saved:
            found.append(f"{state.title()}, and `sweeper restore` can bring back: {'; '.join(saved)}.")
        if kinds := by_kind([item for item in items if not (item.release or item.is_namespace)], _MOST_KINDS):
            found.append(f"{f'Also {state}' if lost else state.title()}: {kinds}.")
        found += _restorable(items)
        if retained := {claim for claim in claims_of(items, retained=True) if not claim.restorable_until}:
            volumes = (
                "Its volume is retained, and stays" if len(retained) == 1 else "Their volumes are retained, and stay"
            )
            found.append(f"Not lost: {_storage_in(retained)}. {volumes}.")
    return found


def _restorable(items: Sequence[Item]) -> list[str]:
    kept = {claim for claim in claims_of(items, retained=True) if claim.restorable_until}
    until = min(filter(None, (claim.restorable_until for claim in kept)), default=None)
    return [f"The data can be restored until {rfc3339(until)}: {_storage_in(kept)}."] if until else []


def about_data(items: Sequence[Item]) -> str:
    """For the prompt of a run with backups: what becomes of the data in the volumes of these items."""
    lost = claims_of(items, retained=False)
    return " ".join([*_restorable(items), *([f"The data is not saved: {_storage_in(lost)}."] if lost else [])])


def by_kind(items: Sequence[Item], most_kinds: int) -> str:
    """A count such as "2 Secrets, 1 Pod", with the commonest kinds first."""
    kinds = Counter("Helm release" if item.release else item.kind for item in items).most_common()
    counts = [counted(number, kind) for kind, number in kinds[:most_kinds]]
    if others := sum(number for _, number in kinds[most_kinds:]):
        counts.append(f"{others} of other kinds")
    return ", ".join(counts)


def losses(items: Sequence[Item], *, with_names: bool) -> list[str]:
    """The gravest of what these items delete: a phrase each for the Namespaces, the releases and the lost storage."""
    found, claims = _namespaces_and_releases(items, with_names=with_names), claims_of(items, retained=False)
    return [*found, _storage_in(claims)] if claims else found


def _namespaces_and_releases(items: Sequence[Item], *, with_names: bool) -> list[str]:
    names_by_noun = {
        "Namespace": [item.name for item in items if item.is_namespace],
        "Helm release": [f"{item.namespace or ''}/{item.release}".lstrip("/") for item in items if item.release],
    }
    return [
        counted(len(names), noun) + (f" ({some(names)})" if with_names else "")
        for noun, names in names_by_noun.items()
        if names
    ]


def claims_of(items: Iterable[Item], *, retained: bool) -> set[VolumeClaim]:
    """The claims whose volumes stay, or else the others. A due claim in a due Namespace counts once."""
    claims = (claim for item in items for claim in item.claims if claim.bytes and claim.retained == retained)
    return set({(claim.namespace, claim.name, claim.bytes): claim for claim in claims}.values())


def _storage_in(claims: Collection[VolumeClaim]) -> str:
    return f"{size_in_words(sum(claim.bytes for claim in claims))} of storage in {counted(len(claims), 'claim')}"


def storage(item: Item) -> str:
    """An item's storage for a table cell: "1Ti", "1Ti retained", "1Ti kept" or "3Ti (1Ti retained)"."""
    if item.storage_bytes is None:
        return ""
    size, stays = size_in_words(item.storage_bytes), "kept" if item.restorable_until else "retained"
    if item.retained_bytes == item.storage_bytes:
        return f"{size} {stays}"
    return f"{size} ({size_in_words(item.retained_bytes)} {stays})" if item.retained_bytes else size


def is_final(item: Item) -> bool:
    """Whether deleting the item cannot be undone."""
    return item.is_namespace or bool(item.release or claims_of([item], retained=False))
