"""What a tenant is told, in a status, an Event or a notice: nothing about an object outside their namespace.

The sweeper sees more than a tenant may. So a message is passed on only if it is known to stay within the namespace.
The report and the log always have all of it.
"""

import hashlib

from msgspec.structs import replace

from sweeper.model.helm import RECORD_PREFIX
from sweeper.model.report import Item
from sweeper.model.verdict import Finding, InUse

WITHHELD = "the details may name something outside this namespace: see the sweeper's report, or run sweeper explain"
REFUSAL = "a deletion limit or a lack of rights stopped the deletion of some of your objects: see the sweeper's report"

# A message with one of these reasons names only what the tenant has named, and what is in its Finding's `naming`.
# With any other, it can quote anything, such as the error of a search, of an expression or of a backup.
_TELLABLE = frozenset(
    [
        *("Keep", "Protected", "Hold"),
        *("DeleteFailed", "Forbidden", "Conflict", "EventDeliveryFailed"),
        *("HelmBusy", "HelmRecord", "HelmUnsafe", "HelmSetupFailed", "HelmUninstallFailed"),
    ]
)


def of_finding(finding: Finding, home: str) -> str:
    """The finding's message for the people of the namespace `home`. A cluster-scoped object has no tenant."""
    # What waits or is invalid does so because of its own spec or targets.
    is_known = finding.state in ("waiting", "invalid") or finding.reason in _TELLABLE or isinstance(finding, InUse)
    stays_within = is_known and all(obj.home == home for obj in finding.naming)
    return finding.message if stays_within or not home else WITHHELD


def of_failure(reason: str, message: str) -> str:
    return message if reason in _TELLABLE else f"{reason}; {WITHHELD}"


def of_item(item: Item) -> Item:
    """The item for a team's own receiver. The remarks on a deletion can name its users, so they are left out."""
    if not (home := item.name if item.is_namespace else item.namespace):
        return item
    message = of_failure(item.reason, item.message) if item.state == "failed" else ""
    return replace(item, message=message, claims=tuple(claim for claim in item.claims if claim.namespace == home))


def of_name(line: str, home: str) -> str:
    """A line GROUP/KIND/NAMESPACE/NAME or, if that object is outside `home`, its digest."""
    group, kind, namespace, name = line.split("/", 3)
    is_within = not home or namespace == home or (group, kind, name) == ("", "Namespace", home)
    return line if is_within else digest(group, kind, namespace, name)


def digest(group: str, kind: str, namespace: str, name: str) -> str:
    """Stands for an object that may not be named. Someone who knows its name can still look for it."""
    return hashlib.sha256(f"{group}/{kind}/{namespace}/{without_revision(name)}".encode()).hexdigest()[:24]


def without_revision(name: str) -> str:
    """All the revisions of a Helm release count as one object."""
    return name.rpartition(".v")[0] if name.startswith(RECORD_PREFIX) else name
