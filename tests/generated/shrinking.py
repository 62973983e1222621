"""Shrinks a failing case by leaving out one part at a time.

Hypothesis shrinks the numbers that a case was drawn from. Here a number picks from a list that earlier numbers built,
so that takes hundreds of runs and leaves unrelated objects behind. Shrinking the case itself takes a few dozen.
"""

from dataclasses import replace

from tests.generated.case import PARENT_KINDS, Case

_LINKS = ("owners", "uses", "mentions", "deletes")
_SETTINGS = ("weather", "raises_ttls", "limits", "allows_unchecked", "role")
_STEPS = ("changes", "history", "routine")


def shrunk(case, still_fails):
    while smaller := next(filter(still_fails, _smaller_cases(case)), None):
        case = smaller
    return case


def _smaller_cases(case):
    parents = {name for thing in case.things if thing.kind in PARENT_KINDS for name in thing.uses}
    yield from (_without(case, thing.name) for thing in case.things[::-1] if thing.name not in parents)
    for part in (*_SETTINGS, *["scope"] * (not case.role.namespace)):
        if getattr(case, part) != (default := getattr(Case(()), part)):
            yield replace(case, **{part: default})
    for part in (*_STEPS, "sequel"):
        yield from (replace(case, **{part: steps}) for steps in _shorter(getattr(case, part)))
    for key, value in case.config.items():
        if key == "helmReleases" and any("helm" in rule["resources"] for rule in case.config.get("rules", ())):
            continue
        yield replace(case, config={other: case.config[other] for other in case.config if other != key})
        if isinstance(value, list) and len(value) > 1:
            yield from (replace(case, config=case.config | {key: entries}) for entries in _shorter(value))
    for thing in case.things:
        for plainer in _plainer(thing):
            yield replace(case, things=tuple(plainer if other is thing else other for other in case.things))


def _without(case, name):
    def unlinked(thing):
        return replace(thing, **{part: tuple(link for link in getattr(thing, part) if link != name) for part in _LINKS})

    things = tuple(unlinked(thing) for thing in case.things if thing.name != name)
    steps = {part: tuple(step for step in getattr(case, part) if step.name != name) for part in _STEPS}
    return replace(case, things=things, **steps)


def _plainer(thing):
    if thing.ttl:
        yield replace(thing, ttl=None)
    for part in ("traits", *_LINKS):
        if not (part == "uses" and thing.kind in PARENT_KINDS):
            yield from (replace(thing, **{part: values}) for values in _shorter(getattr(thing, part)))


def _shorter(values):
    return (values[:index] + values[index + 1 :] for index in range(len(values)))
