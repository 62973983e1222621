"""What a plan deletes, added up by kind, with what cannot be undone first."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sweeper.model.report import Item, Report, VolumeClaim
from sweeper.model.sizes import size_in_words
from sweeper.model.text import counted, some

_MOST_KINDS = 12


def sentences(report: Report) -> list[str]:
    found = []
    for state in ("deleted", "due"):
        items = [item for item in report.items if item.state == state]
        if lost := final(items, with_names=True):
            found.append(f"{state.title()}, and cannot be undone: {'; '.join(lost)}.")
        if kinds := Counter(item.kind for item in items if not (item.release or item.is_namespace)):
            counts = [counted(number, kind) for kind, number in kinds.most_common(_MOST_KINDS)]
            if others := sum(number for _, number in kinds.most_common()[_MOST_KINDS:]):
                counts.append(f"{others} of other kinds")
            found.append(f"{f'Also {state}' if lost else state.title()}: {', '.join(counts)}.")
    return found


def final(items: Sequence[Item], *, with_names: bool) -> list[str]:
    """The Namespaces, the releases and the storage among these items, as a phrase each."""
    claims = claims_of(items)
    size = size_in_words(sum(claim.bytes for claim in claims))
    namespaces = [item.name for item in items if item.is_namespace]
    releases = [f"{item.namespace or ''}/{item.release}".lstrip("/") for item in items if item.release]
    phrases = {
        counted(len(namespaces), "Namespace"): namespaces,
        counted(len(releases), "Helm release"): releases,
    }
    found = [f"{phrase} ({some(names)})" if with_names else phrase for phrase, names in phrases.items() if names]
    return [*found, f"{size} of storage in {counted(len(claims), 'claim')}"] if claims else found


def claims_of(items: Iterable[Item]) -> set[VolumeClaim]:
    """Each once: a claim can be due itself and also go with its Namespace."""
    return {claim for item in items for claim in item.claims}


def storage(item: Item) -> str:
    return "" if item.storage_bytes is None else size_in_words(item.storage_bytes)


def is_final(item: Item) -> bool:
    """Whether its deletion cannot be undone."""
    return item.is_namespace or bool(item.release or item.claims)
