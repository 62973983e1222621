"""The deployers that delete an object and make it anew when they deploy, which erases its extension."""

from sweeper.decide.cascade import deployers
from sweeper.decide.cascade.gitops import APPLICATIONS, is_replaced_by_argo
from sweeper.decide.world import World, gather
from sweeper.model import helm
from sweeper.model.lookup import NOTHING, Found
from sweeper.model.objects import Object


def replacers_of(obj: Object, world: World) -> Found[Object]:
    """Its Helm release or Application, if that replaces it. Raises a Finding if a release's hooks cannot be read."""
    managers = deployers.managers_tracking(obj, world) if is_replaced_by_argo(obj) else NOTHING
    applications = Found([each for each in managers.objects if each.resource.name == APPLICATIONS], managers.failures)
    if not helm.is_repeated_hook(obj) or obj.controlled:
        return applications
    releases = _releases_with(obj, obj.namespace, world) if obj.namespace else NOTHING
    if not releases.objects:  # A chart can put a hook in another namespace.
        releases = deployers.joined([releases, _releases_with(obj, None, world)])
    return deployers.joined([applications, releases])


def _releases_with(hook: Object, place: str | None, world: World) -> Found[Object]:
    """The releases in this namespace, or in all, whose records list the hook."""

    def lists_it(newest: Object) -> bool:
        return any(
            (each.kind, each.name) == (hook.resource.kind, hook.name) and hook.namespace in ("", each.namespace)
            for each in deployers.hooks_of(newest, world)
        )

    releases = deployers.releases_in(world, place)
    listing = zip(releases.objects, gather(lists_it, releases.objects), strict=True)
    return Found([newest for newest, does in listing if does], releases.failures)
