"""The two sorts of CEL that sweeper reads."""

from enum import Enum


class Dialect(Enum):
    VTEX = "VTEX"  # a ConditionalTTL's: exactly what VTEX's cleaner-controller compiles
    KUBERNETES = "Kubernetes"  # the config's: all of that, and what Kubernetes 1.34 adds
