"""Holds a Helm release's storage, since deleting it orphans all that the release installed."""

from sweeper.decide.parts import Guard
from sweeper.decide.world import World
from sweeper.model.helm import RECORD_PREFIX
from sweeper.model.objects import Object
from sweeper.model.verdict import Finding

NAME = "HelmRecord"


def hold(obj: Object, world: World) -> Finding | None:
    if obj.name.startswith(RECORD_PREFIX) and obj.resource.name in ("secrets", "configmaps"):
        advice = "" if world.config.helm_releases else "; helmReleases: true in the config uninstalls it instead"
        return Finding("held", NAME, f"it stores a Helm release, which deleting it would orphan{advice}")
    return None


GUARD = Guard(
    name=NAME,
    hold=hold,
    advice={NAME: "Uninstall the release with Helm, or set helmReleases: true in the config."},
    lasting=True,
)
