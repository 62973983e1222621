"""One reference, as it is found in the object that makes it."""

from typing import Literal

import msgspec

from sweeper.model.resources import ACCOUNTS, CLAIMS, CONFIG_MAPS, SECRETS

ANY_NAMESPACE = "*"
"""The namespace of a target whose referrer does not say where it is."""

INFERABLE_KINDS = {
    "secret": SECRETS,
    "configmap": CONFIG_MAPS,
    "persistentvolumeclaim": CLAIMS,
    "serviceaccount": ACCOUNTS,
}
"""The resources to which references are inferred, by their kind in lower case."""

Origin = Literal["config", "built-in", "inferred"]
"""How the sweeper knows of a reference. "built-in" includes the packaged add-ons."""


class Use(msgspec.Struct, frozen=True, gc=False):
    resource: str
    namespace: str
    """Empty for a cluster-scoped target."""
    name: str
    origin: Origin
    field: str = ""
    """Where an inferred reference stands, so that a person can see a wrong guess."""
    required: bool = True
    """Exactly this object should exist. False for an optional reference, a pattern, or one of several guesses."""
