"""Works out from a saved body how much storage, CPU and memory the object took, for `history --by`."""

import math
from decimal import Decimal
from typing import Any

from sweeper.backups.saved import Footprint
from sweeper.decide.details import size_of
from sweeper.decide.usage import has_finished
from sweeper.decide.usage.built_in import WORKLOADS
from sweeper.model.objects import Object, field, walk
from sweeper.model.resources import CLAIMS
from sweeper.model.sizes import parse_quantity


def footprint_of(obj: Object) -> Footprint | None:
    """Return a claim's size, or the requests of all Pods that a built-in workload ran. None for any other kind."""
    if obj.resource.name == CLAIMS:
        return Footprint(storage_bytes=size_of(obj))
    if obj.resource.name not in WORKLOADS:
        return None
    pods, spec = _pods_of(obj), field(obj.body, WORKLOADS[obj.resource.name])
    cpu, memory = _pod_request(spec, "cpu"), _pod_request(spec, "memory")
    return Footprint(millicores=pods * math.ceil(cpu * 1000), memory_bytes=pods * math.ceil(memory))


def _pods_of(workload: Object) -> int:
    """How many Pods the workload asked for when it was saved."""

    def count(path: str, default: int) -> int:
        number = field(workload.body, path)
        return number if isinstance(number, int) else default

    match workload.resource.kind:
        case "PodTemplate":
            return 0
        case "Pod":
            return 0 if has_finished(workload) else 1
        case "Job":
            is_idle = has_finished(workload) or field(workload.body, "spec.suspend")
            return 0 if is_idle else count("spec.parallelism", 1)
        case "CronJob":
            return len(list(walk(workload.body, "status.active"))) * count("spec.jobTemplate.spec.parallelism", 1)
        case "DaemonSet":
            return count("status.desiredNumberScheduled", 0)
        case _:
            return count("spec.replicas", 1)


def _pod_request(spec: Any, resource: str) -> Decimal:
    """What the scheduler reserves for one Pod. Init containers run one at a time, beside the sidecars before them."""
    sidecars = peak = Decimal()
    for container in walk(spec, "initContainers"):
        peak = max(peak, sidecars + _request(container, resource))
        if field(container, "restartPolicy") == "Always":
            sidecars += _request(container, resource)
    running = sum((_request(container, resource) for container in walk(spec, "containers")), sidecars)
    for_the_whole_pod = parse_quantity(field(spec, f"resources.requests.{resource}"))
    return (for_the_whole_pod or max(peak, running)) + (parse_quantity(field(spec, f"overhead.{resource}")) or 0)


def _request(container: Any, resource: str) -> Decimal:
    """A container that has only a limit requests that much."""
    quantities = (parse_quantity(field(container, f"resources.{key}.{resource}")) for key in ("requests", "limits"))
    return next((quantity for quantity in quantities if quantity is not None), Decimal())
