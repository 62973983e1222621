"""Reports about an invented company with 40 teams. They are the same each time."""

import random
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from sweeper.backups.history import History, HistoryItem, Total
from sweeper.backups.history_formats import HistoryFilter
from sweeper.model.report import Change, Item, Report, SweptCluster, Unchecked, VolumeClaim
from sweeper.scan.report import ScanItem, ScanReport
from sweeper.writes.report_builder import summary

NOW = datetime(2027, 3, 1, 8, tzinfo=UTC)
CLUSTER = SweptCluster("staging", "https://staging.example.com", None)
GI = 1024**3
_TEAM_NAMES = """
checkout search data data-science payments-risk-and-fraud-detection recommendations mobile-api identity catalog
customer-support-tooling-and-automation billing growth warehouse-robotics pricing maps notifications reviews ads loyalty
returns shipping tax translation design-system developer-experience observability security-engineering storefront media
partners forecasting procurement legal-archive gift-cards subscriptions marketplace-seller-onboarding inventory email
experiments finance-reporting
"""
TEAMS = _TEAM_NAMES.split()
_APPS = [
    "api",
    "worker",
    "frontend",
    "postgres",
    "redis",
    "data-export",
    "nightly-reconciliation-of-ledger-entries",
    "load-test",
]
_BRANCHES = ["pr-{}", "pr-{}", "sandbox-{}", "preview-upgrade-the-order-service-{}"]
_KINDS = {"ConfigMap": 5, "Secret": 3, "Job": 5, "Deployment": 4, "Namespace": 4, "PersistentVolumeClaim": 2, "Helm": 2}
_API_VERSIONS = {"Job": "batch/v1", "Deployment": "apps/v1"}
_CHECKS = {
    "ConfigMap": ("unused-configmaps", "nothing uses this ConfigMap"),
    "Secret": ("unused-secrets", "nothing uses this Secret"),
    "Job": ("finished-jobs", "it has finished, and nothing will remove it"),
    "Deployment": ("workloads-at-zero", "it is scaled to zero, and nothing will scale it up"),
    "Namespace": ("empty-namespaces", "it has no workload, claim, account or custom resource"),
    "PersistentVolumeClaim": ("unused-claims", "nothing mounts this claim"),
}


def due_items(count):
    draw = random.Random(7)
    for number in range(count):
        [team] = draw.choices(TEAMS, [1 / (rank + 1.5) for rank in range(len(TEAMS))])
        [kind] = draw.choices(list(_KINDS), _KINDS.values())
        namespace = f"{team[:24].rstrip('-')}-{draw.choice(_BRANCHES).format(1000 + number)}"
        name, release = draw.choice(_APPS), None
        sizes = [draw.choice((5, 10, 20, 100)) * GI] if kind in ("Namespace", "PersistentVolumeClaim") else []
        claims = tuple(VolumeClaim(namespace, "data-0", size) for size in sizes)
        if kind == "Namespace":
            namespace, name = None, namespace
        if kind == "Helm":
            kind, name, release = "Secret", f"sh.helm.release.v1.{name}.v3", name
        yield Item(
            *(_API_VERSIONS.get(kind, "v1"), kind, namespace, name, str(uuid.UUID(int=draw.getrandbits(128)))),
            source="helm" if release else "label",
            ttl=draw.choice(("3d", "7d", "14d", "30d")),
            expires_at=NOW - timedelta(minutes=draw.randrange(1, 3000)),
            state="due",
            reason="TTLExpired",
            message="",
            release=release,
            owner=team if draw.random() > 0.04 else None,
            storage_bytes=sum(sizes) or None,
            claims=claims,
        )


def report_of(items, **fields):
    empty = Report("sweeper/v1", "SweepReport", NOW, True, "complete", [], [], [], {}, cluster=CLUSTER, unchecked=[])
    return replace(empty, items=items, summary=summary(items), **fields)


def plan(count=1200):
    draw, items = random.Random(8), []
    for number, item in enumerate(due_items(count)):
        unsized = replace(item, storage_bytes=None, claims=())
        if number in (30, 31):
            problem = '"1.5d" is not a duration: write 36h'
            item = replace(unsized, ttl="1.5d", expires_at=None).with_state("invalid", "InvalidTTL", problem)
        elif (lot := draw.random()) < 0.2 and item.kind in ("Secret", "ConfigMap") and not item.release:
            item = unsized.with_state("held", "InUse", f"used by Deployment {item.namespace}/frontend")
        elif lot < 0.92:
            deadline = NOW + timedelta(days=draw.expovariate(1 / 7))
            if deadline.weekday() > 4 and draw.random() < 0.7:  # Fewer previews are opened at weekends.
                deadline += timedelta(days=3)
            item = replace(unsized, expires_at=deadline).with_state("pending", "NotExpired", "")
        items.append(item)
    return report_of(items)


def troubled_plan():
    message = "the list of certificates.cert-manager.io failed: the server answered 503"
    return replace(
        plan(),
        outcome="incomplete",
        message=message,
        unchecked=[Unchecked("leases.coordination.k8s.io", "InUse", "no right to list")],
        changes=[Change("batch/v1", "Job", "search-pr-7", "api", "1", "label", "planned", "sweeper/rule=finished")],
        notices=["3 held objects could follow in the same pass with --wait."],
    )


def scan(count=600):
    draw = random.Random(9)
    items = [
        ScanItem(
            *(item.api_version, item.kind, item.namespace, item.name, item.uid),
            *_CHECKS[item.kind],
            created_at=NOW - timedelta(days=7 + draw.expovariate(1 / 130)),
            owner=item.owner,
            storage_bytes=(item.kind != "Namespace" and item.storage_bytes) or 0,
        )
        for item in due_items(count)
        if not item.release
    ]
    items.sort(key=lambda item: (-item.storage_bytes, item.created_at))
    return ScanReport("sweeper/v1", "ScanReport", NOW, "7d", "complete", items, [], cluster=CLUSTER)


def history(count=900):
    """A history with its totals by owner, and the question that it answers."""
    draw, items = random.Random(10), []
    for item in due_items(count):
        time = NOW - timedelta(days=draw.triangular(0, 89, 10))
        backup = f"backups/{item.namespace or item.name}/{item.kind.lower()}.{item.name}.{item.uid}.4711.json"
        facts = {name: getattr(item, name) for name in HistoryItem.__struct_fields__ if hasattr(item, name)}
        facts |= {"message": replace(item, expires_at=time.replace(microsecond=0)).why_expired, "backup": backup}
        along, restore = draw.randrange(40) * item.is_namespace, f"sweeper restore {backup}"
        items.append(
            HistoryItem(
                **facts,
                time=time,
                by="sweeper",
                went_with=None,
                took_along=along,
                server=CLUSTER.server,
                restore=restore,
            )
        )
    items.sort(key=lambda item: item.time, reverse=True)
    totals = [
        Total(owner, count, sum(it.storage_bytes or 0 for it in items if it.owner == owner), count / 4, count * GI // 2)
        for owner, count in Counter(item.owner for item in items).most_common()
    ]
    return History("sweeper/v1", "SweepHistory", items, [], totals), HistoryFilter(
        "backups", NOW, NOW - timedelta(days=90)
    )


def with_long_names(report):
    """The report with names as long as Kubernetes allows for a namespace, and with long messages."""
    items = [
        replace(
            item,
            namespace=item.namespace and item.namespace.ljust(63, "n"),
            name=f"{item.name}-{number}-".ljust(63, "x"),
            message=item.message and item.message.ljust(2000, "m"),
        )
        for number, item in enumerate(report.items)
    ]
    return replace(report, items=items)
