"""The commands about single objects: explain and extend."""

import dataclasses
import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache, partial, reduce
from itertools import compress
from operator import and_

from msgspec.structs import replace

from sweeper.cli import from_flags, output
from sweeper.cli.connection import Connection
from sweeper.cli.flags import Flags
from sweeper.config.schema import Config
from sweeper.decide.world import Settings
from sweeper.explain import explain as explaining
from sweeper.explain.deleted_by import as_target, deleters, name_of, unreadable_tool_of
from sweeper.explain.events import deletions_nearby, last_events
from sweeper.explain.explanation import Explanation
from sweeper.explain.extend import Extender, Extension
from sweeper.explain.finder import Finder
from sweeper.explain.new_deadline import deadline_without_extension, with_a_deadline
from sweeper.explain.output import explanation
from sweeper.explain.rights import Rights
from sweeper.kube.access import is_allowed
from sweeper.kube.api import Api
from sweeper.model.errors import UsageError, WriteFailed
from sweeper.model.helm import RECORDS, is_record
from sweeper.model.lookup import Reader
from sweeper.model.objects import Object
from sweeper.model.resources import NAMESPACES, SECRETS, Resource
from sweeper.model.scope import Scope
from sweeper.model.selector import EVERYTHING, Selector
from sweeper.model.targets import HELM, command, release_named
from sweeper.model.text import printable, quoted, some
from sweeper.model.times import relative, rfc3339
from sweeper.plan.planner import Planner
from sweeper.plan.snapshot import Snapshot
from sweeper.system.deadline import Deadline

log = logging.getLogger(__name__)


def explain(target: str | None, flags: Flags) -> None:
    namespace, config = _one_namespace(flags), from_flags.ConfigSource(flags)
    reader: Reader
    if flags.filename:
        files = from_flags.manifests_of(flags, namespace)
        reader, deadline, rights = files, files.deadline, Rights()
    elif not target:
        raise UsageError("name the object to explain, as TYPE/NAME or helm/NAME")
    else:
        connection = Connection(flags)
        reader, deadline, rights = connection.cluster(), connection.deadline, _rights(connection.api)
        namespace = namespace or connection.context.namespace

    def show_last_events(wanted: Object) -> str | None:
        planner = _planner(reader, _settings(reader, wanted.namespace, flags), deadline, flags)
        if events := planner.settle(partial(last_events, wanted)):
            _print(Explanation(name_of(wanted), planner.now, events=events, gone=True), flags)
            return "the sweeper's last Events about it are shown"
        nearby = planner.settle(partial(deletions_nearby, wanted))
        return f"check the name, or see if it went with one of these: {some(nearby)}" if nearby else None

    finder = Finder(reader, namespace, in_files=bool(flags.filename), when_missing=show_last_events)
    obj = _find(target or _only_target(finder), finder)
    settings = config.settings(_settings(reader, obj.namespace, flags), reader, [obj.namespace])
    # A question about a release means nothing unless releases are swept.
    is_release = is_record(obj) if settings.unknown_policy else bool(target and release_named(target))
    assumes_releases = is_release and not (config.where or settings.policy)
    if assumes_releases:
        settings = dataclasses.replace(settings, config=Config(helm_releases=True))
    about = replace(explaining.explain(obj, _planner(reader, settings, deadline, flags), rights), policy=config.notice)
    if assumes_releases:
        about.advice.append("With no --config, this assumes that the sweeper runs with helmReleases: true.")
    _print(about, flags)


def _rights(api: Api) -> Rights:
    @cache
    def ask(verb: str, resource: Resource, namespace: str, name: str) -> bool:
        return is_allowed(api, verb, resource, namespace, name) is not False

    # A Role in a namespace can grant rights on that Namespace itself.
    return Rights(lambda verb, obj: ask(verb, obj.resource, obj.home, obj.name))


def _print(about: Explanation, flags: Flags) -> None:
    if flags.output == "table":
        output.echo(explanation(about, output.width(), flags.verbose))
    else:
        output.print_data(about, flags)


def extend(targets: Sequence[str], by: timedelta, flags: Flags) -> int:
    if not (targets or flags.selector):
        raise UsageError("name what to extend: sweeper extend TYPE/NAME… DURATION, or -l SELECTOR DURATION")
    objects, planner, extender = _to_extend(targets, flags)
    if flags.selector:
        objects = _with_a_deadline(objects, planner, flags)
    done = []
    for obj in objects:
        try:
            done.append((obj, extension := extender.extend(obj, by)))
        except WriteFailed as error:
            log.error("%s was not extended: %s", name_of(obj), error)
            continue
        where = "" if extension.written_on is obj else f", by {extension.written_on}"
        output.echo(printable(f"{name_of(obj)} is kept until {_when(extension.until, planner)}{where}"))
    # These come last, or a release that was named too would be extended twice.
    planner.forget([], older_than=0)
    lasting = [_outlast_a_deploy(obj, extension.until, extender, planner) for obj, extension in done]
    _tell_of_deleters(list(compress(done, lasting)), planner)
    return 0 if sum(lasting) == len(objects) else 4


def _outlast_a_deploy(obj: Object, until: datetime, extender: Extender, planner: Planner) -> bool:
    """Returns False if a deploy can still erase the object's extension."""
    try:
        replacers = extender.extend_replacers(obj, until)
    except WriteFailed as error:
        problem = "the next deploy may erase the extension of %s, since what deploys it could not be extended: %s"
        log.error(problem, obj, error)
        return False
    for replacer in replacers:
        output.echo(printable(f"{name_of(replacer)} is extended too, since its next deploy replaces {obj}."))
    if replacers:
        planner.forget([], older_than=0)
    return True


def undo_extension(targets: Sequence[str], flags: Flags) -> int:
    if not (targets or flags.selector):
        raise UsageError("name what is extended: sweeper extend --undo TYPE/NAME…, or -l SELECTOR")
    if targets and targets[-1][:1].isdecimal():
        raise UsageError(f"--undo takes the whole extension back: leave out the duration {quoted(targets[-1])}")
    objects, planner, extender = _to_extend(targets, flags)
    code, undone = 0, []
    for obj in objects:
        try:
            if had_one := extender.undo(obj):
                undone.append((obj, [copy for copy in had_one if copy.key != obj.key]))
            elif not flags.selector:
                output.echo(printable(f"{name_of(obj)} has no extension"))
        except WriteFailed as error:
            log.error("%s may still be extended: %s", name_of(obj), error)
            code = 4
        if not obj.uid:
            log.warning("you may not read %s, so an extension on the Namespace itself stays", obj)
    if flags.selector and not (undone or code):
        output.echo("Nothing that matches has an extension.")
    planner.forget([], older_than=0)
    for obj, copies in undone:
        also = f", nor {'is' if len(copies) == 1 else 'are'} {some(sorted(map(str, copies)))}" if copies else ""
        deadline = planner.settle(partial(deadline_without_extension, obj))
        ends = f"; its deadline is {_when(deadline, planner)}" if deadline else ""
        above = (each for each in planner.settle(partial(deleters, obj)) if not each.obj.is_kept)
        if (first := next(above, None)) and not (deadline and deadline <= first.deadline):
            ends = f"; it goes with {name_of(first.obj)}, whose deadline is {_when(first.deadline, planner)}"
        output.echo(printable(f"{name_of(obj)} is no longer extended{also}{ends}"))
    return code


def _to_extend(targets: Sequence[str], flags: Flags) -> tuple[list[Object], Planner, Extender]:
    """Every object is found before the first is changed, so a misspelt name changes nothing."""
    if flags.all_namespaces and (flags.namespace or not flags.selector):
        raise UsageError("-A goes with -l, and not with -n")
    namespace, config, connection = _one_namespace(flags), from_flags.ConfigSource(flags), Connection(flags)
    cluster, namespace = connection.cluster(), namespace or connection.context.namespace
    finder = Finder(cluster, None if flags.all_namespaces else namespace)
    found = [] if flags.selector else [_find(target, finder, to_extend=True) for target in targets]
    is_local = not flags.all_namespaces and all(obj.namespace for obj in found)
    homes = None if flags.all_namespaces else [obj.namespace for obj in found] or [namespace]
    settings = config.settings(_settings(cluster, namespace if is_local else None, flags), cluster, homes)
    if config.notice:
        log.info(config.notice)
    planner = _planner(cluster, settings, connection.deadline, flags)
    if flags.selector:
        found = _selected(targets, reduce(and_, flags.selector), finder)
    extender = Extender(cluster, planner, connection.gate_for_named_objects(cluster))
    return list({obj.key: obj for obj in found}.values()), planner, extender


def _when(time: datetime, planner: Planner) -> str:
    return f"{rfc3339(time)} ({relative(time, planner.now)})"


def _tell_of_deleters(done: Sequence[tuple[Object, Extension]], planner: Planner) -> None:
    """An extension also holds whatever would delete the object sooner, which its owner may not expect."""
    planner.forget([], older_than=0)  # An object's Namespace or owner may have been extended just now.
    ignores_dependents = planner.settle(lambda world: world.config.protect.along == "none")
    mentioned = set()
    for obj, extension in done:
        if not obj.uid:
            log.warning("you may not read %s, so the extension may end before its own deadline", obj)
        if tool := planner.settle(partial(unreadable_tool_of, obj)):
            log.warning("you cannot read the %s object of %s; no extension stops its deletion once begun", tool, obj)
        for deleter in planner.settle(partial(deleters, obj)):
            above = deleter.obj
            if (
                deleter.deadline >= extension.until
                or above.is_kept
                or deleter.is_past_holding
                or above.key in mentioned
            ):
                continue
            mentioned.add(above.key)
            deadline = f"{name_of(above)}, whose deadline is {rfc3339(deleter.deadline)}"
            contains_it = above.is_namespace and above.name == obj.namespace
            if ignores_dependents and not (deleter.is_direct or contains_it):
                advice = command("sweeper", "extend", as_target(above), "DURATION", namespace=above.namespace)
                log.warning(
                    "with protect.along: none, %s still goes with %s; to prevent that: %s", obj, deadline, advice
                )
            else:
                output.echo(printable(f"That also holds {deadline}, since deleting it would delete {name_of(obj)}."))


def _one_namespace(flags: Flags) -> str | None:
    if len(flags.namespace) > 1:
        raise UsageError("an object is in one namespace: give -n once")
    return next(iter(flags.namespace), None)


def _settings(reader: Reader, namespace: str | None, flags: Flags) -> Settings:
    """The settings, as yet without a config."""
    offline = bool(flags.filename)
    scope = Scope((namespace,) if namespace and not offline else None)
    return Settings(reader.catalog, scope=scope, offline=offline, evaluate=flags.evaluate or not offline)


def _planner(reader: Reader, settings: Settings, deadline: Deadline, flags: Flags) -> Planner:
    return Planner(Snapshot(reader, deadline.clock), settings, deadline, flags.at)


def _find(target: str, finder: Finder, *, to_extend: bool = False) -> Object:
    if release := release_named(target):
        return finder.release(release)
    resource, name = from_flags.type_and_name(target, finder.catalog)
    return finder.named(resource, name, unread_will_do=to_extend and resource.name == NAMESPACES)


def _only_target(files: Finder) -> str:
    names = [as_target(obj) for obj in files.matching((), EVERYTHING)]
    if len(names) != 1:
        raise UsageError(f"name the object to explain, as TYPE/NAME; the files have {some(names, 10) or 'none'}")
    return names[0]


def _selected(kinds: Sequence[str], selector: Selector, finder: Finder) -> list[Object]:
    """What the selector matches, among these kinds or all."""
    names = [name for kind in kinds for name in kind.split(",")]
    if named := next((name for name in names if "/" in name), None):
        raise UsageError(f"{quoted(named)}: with -l, give only types, such as deployments")
    resources = [from_flags.resource_named(name, finder.catalog, quoted(name)) for name in names if f"{name}/" != HELM]
    found = finder.matching(resources, selector) if resources or not names else []
    if len(resources) < len(names):
        found += finder.matching([finder.catalog.named(SECRETS)], selector & RECORDS)
    return found


def _with_a_deadline(found: Sequence[Object], planner: Planner, flags: Flags) -> list[Object]:
    selector = reduce(and_, flags.selector)
    if not (expiring := planner.settle(partial(with_a_deadline, found))):
        problem = f"nothing that matches has a deadline ({some(list(map(str, found)))})" if found else "no match"
        raise UsageError(f"-l {selector.text}: {problem}; check the selector, -n and --config")
    return expiring
