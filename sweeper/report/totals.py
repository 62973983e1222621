"""Adds up what a plan deletes, and says first what cannot be undone."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sweeper.model.report import Item, Report, VolumeClaim
from sweeper.model.sizes import size_in_words
from sweeper.model.text import counted, some

_MOST_KINDS = 12


def sentences(report: Report) -> list[str]:
    """The totals of what was deleted, and then of what is due."""
    found = []
    for state in ("deleted", "due"):
        items = [item for item in report.items if item.state == state]
        if lost := losses(items, with_names=True):
            found.append(f"{state.title()}, and cannot be undone: {'; '.join(lost)}.")
        if kinds := by_kind([item for item in items if not (item.release or item.is_namespace)], _MOST_KINDS):
            found.append(f"{f'Also {state}' if lost else state.title()}: {kinds}.")
        if retained := claims_of(items, retained=True):
            volumes = (
                "Its volume is retained, and stays" if len(retained) == 1 else "Their volumes are retained, and stay"
            )
            found.append(f"Not lost: {_storage_in(retained)}. {volumes}.")
    return found


def by_kind(items: Sequence[Item], most_kinds: int) -> str:
    """A count such as "2 Secrets, 1 Pod", with the commonest kinds first."""
    kinds = Counter("Helm release" if item.release else item.kind for item in items).most_common()
    counts = [counted(number, kind) for kind, number in kinds[:most_kinds]]
    if others := sum(number for _, number in kinds[most_kinds:]):
        counts.append(f"{others} of other kinds")
    return ", ".join(counts)


def losses(items: Sequence[Item], *, with_names: bool) -> list[str]:
    """What deleting these items destroys for good: a phrase each for the Namespaces, the releases and the storage."""
    names_by_noun = {
        "Namespace": [item.name for item in items if item.is_namespace],
        "Helm release": [f"{item.namespace or ''}/{item.release}".lstrip("/") for item in items if item.release],
    }
    found = [
        counted(len(names), noun) + (f" ({some(names)})" if with_names else "")
        for noun, names in names_by_noun.items()
        if names
    ]
    claims = claims_of(items, retained=False)
    return [*found, _storage_in(claims)] if claims else found


def claims_of(items: Iterable[Item], *, retained: bool) -> set[VolumeClaim]:
    """The claims whose volumes stay, or else the others. A due claim in a due Namespace counts once."""
    return {claim for item in items for claim in item.claims if claim.retained == retained}


def _storage_in(claims: Collection[VolumeClaim]) -> str:
    return f"{size_in_words(sum(claim.bytes for claim in claims))} of storage in {counted(len(claims), 'claim')}"


def storage(item: Item) -> str:
    """An item's storage for a table cell: "1Ti", "1Ti retained" or "3Ti (1Ti retained)"."""
    if item.storage_bytes is None:
        return ""
    size = size_in_words(item.storage_bytes)
    if item.retained_bytes == item.storage_bytes:
        return f"{size} retained"
    return f"{size} ({size_in_words(item.retained_bytes)} retained)" if item.retained_bytes else size


def is_final(item: Item) -> bool:
    """Whether deleting the item cannot be undone."""
    return item.is_namespace or bool(item.release or claims_of([item], retained=False))
