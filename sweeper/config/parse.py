"""Turns the text of a config into a Config, or into one sentence about what is wrong with it."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from sweeper import cel
from sweeper.config.expression import Expression, NamespacedExpression, RuleCondition
from sweeper.config.names import RESOURCE
from sweeper.config.schema import Config
from sweeper.config.section import AnyResource, Section, Unserved, WrongKey
from sweeper.config.unmatchable import with_holds_for_mistakes
from sweeper.model import documents, keys
from sweeper.model.durations import Duration
from sweeper.model.errors import UsageError
from sweeper.model.objects import field
from sweeper.model.resources import Catalog, Resource, UnknownResource
from sweeper.model.selector import Selector
from sweeper.model.text import quoted, suggestion

S = TypeVar("S", bound=Section)

MAX_BYTES = 1024**2  # the most that fits in a ConfigMap
KEY = "config.yaml"
"""The key of the config in a ConfigMap."""

_EXPECTED: dict[type, str] = {
    Resource: "a resource as kubectl names it, such as deployments.apps",
    AnyResource: 'a resource as kubectl names it, "*.GROUP" or "*"',
    Expression: "a CEL expression over `object` and `time`",
    NamespacedExpression: "a CEL expression over `object`, `namespaceObject` and `time`",
    RuleCondition: "a CEL expression over `object`, `namespaceObject`, `time` and the names in `related`",
    Selector: "a label selector as for kubectl -l, such as env=preview",
    Duration: "a duration, such as 4h or 7d",
}


def parse_config(
    data: bytes, where: str, catalog: Catalog | None, warn: Callable[[str], None] = lambda _: None
) -> Config:
    """`where` names the config in errors. Without a catalog, everything but the resource names is checked.

    `warn` is told of each mistake that does not stop the command.
    """
    if len(data) > MAX_BYTES:
        raise UsageError(f"{where}: a config may be 1 MiB at most")
    try:
        found = documents.parse(documents.decode(data), unique_keys=True)
    except documents.DocumentError as error:
        raise UsageError(f"{where}:{error.line}: {error}") from None
    if found and (remark := documents.helm_remark(found[0].value)):
        raise UsageError(f"{where}:{found[0].line}: it is not a config. {remark}")
    if len(found) > 1:
        raise UsageError(f"{where}:{found[1].line}: a config is one YAML document, but a second starts here")
    tree = _without_empty_sections(found[0].value) if found else {}
    if isinstance(tree, dict) and "config" in tree:
        advice = "to check the config in them, run helm template … | sweeper check --config -"
        raise UsageError(f"{where}: config: unknown key; these look like the chart's values, not a config: {advice}")
    try:
        config = msgspec.convert(tree, Config, dec_hook=lambda kind, value: _convert(kind, value, catalog))
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {_explain(error, tree)}") from None
    if catalog and (problem := next(_problems_with_kinds(config, "", ()), None)):
        raise UsageError(f"{where}: {problem}")
    config = with_holds_for_mistakes(config, warn)
    return msgspec.structs.replace(config, references=_served(config.references), backfill=_served(config.backfill))


def is_empty(data: bytes) -> bool:
    """Whether a config has nothing but comments, separators and white space."""
    try:
        return not re.search(r"^(?![ \t]*(#|\r?$)|(---|\.\.\.)[ \t]*(#|\r?$))", documents.decode(data), re.MULTILINE)
    except documents.DocumentError:
        return False  # parse_config reports it.


def config_in_manifests(data: bytes, where: str) -> tuple[str, bytes] | None:
    """If a file has manifests instead of a config, as `helm template` prints, the config in their ConfigMap.

    Returns what to call that config in errors, and its text.
    """
    try:
        text = documents.decode(data)
        values = [document.value for document in documents.parse(text)] if "apiVersion" in text else []
    except documents.DocumentError:
        return None  # parse_config reports it.
    if not (values and all(map(_is_manifest, values))):
        return None
    configs = []
    for config_map in (value for value in values if value["kind"] == "ConfigMap"):
        files, labels = config_map.get("data"), field(config_map, "metadata.labels")
        if isinstance(labels, dict) and keys.POLICY in labels:
            continue  # The chart's published policy is a copy of its config.
        if isinstance(files, dict) and isinstance(files.get(KEY), str):
            name = field(config_map, "metadata.name")
            configs.append((f"{KEY} in the ConfigMap {name} of {where}", files[KEY].encode()))
    if len(configs) != 1:
        raise UsageError(
            f"{where} has manifests, so exactly one must be a ConfigMap with the key {KEY}; {len(configs)} are"
        )
    return configs[0]


def _is_manifest(value: Any) -> bool:
    return isinstance(value, dict) and {"apiVersion", "kind", "metadata"} <= value.keys()


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(
        Config, schema_hook=lambda kind: {"type": "string", "minLength": 1, "description": _EXPECTED[kind]}
    )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _problems_with_kinds(value: Any, path: str, sections: tuple[Section, ...]) -> Iterator[str]:
    """Walks the config for the mistakes that show once resources are resolved. `sections` enclose `value`."""
    if isinstance(value, Unserved) and not any(section.excuses(value) for section in sections):
        # For a misspelt name, `optional: true` would only hide the mistake.
        suggests_optional = hasattr(sections[-1], "optional") and not value.error.close_match
        yield _at(
            path, f"{value.error}; if a cluster may lack it, add optional: true" if suggests_optional else value.error
        )
    elif isinstance(value, tuple):
        for number, entry in enumerate(value):
            yield from _problems_with_kinds(entry, f"{path}[{number}]", sections)
    elif isinstance(value, Section):
        for name, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
            yield from _problems_with_kinds(getattr(value, name), _joined(path, key), (*sections, value))
        try:
            value.check_kinds()
        except ValueError as error:
            yield _at(path, error)


def _served(entries: tuple[S, ...]) -> tuple[S, ...]:
    """Leaves out the optional entries about a kind that the cluster lacks."""
    return tuple(
        entry for entry in entries if not any(isinstance(value, Unserved) for value in msgspec.structs.astuple(entry))
    )


def _without_empty_sections(tree: Any, *path: str) -> Any:
    """Drops the keys that have no value, so that they get their defaults.

    An empty `sinks`, or an empty key in a list's entry, stays and is an error. Its default would allow or delete more
    than the author meant.
    """
    if not isinstance(tree, dict):
        return tree
    return {
        key: _without_empty_sections(value, *path, key)
        for key, value in tree.items()
        if value is not None or key == "sinks" or key not in _words_at([*path])
    }


def _convert(kind: type, value: Any, catalog: Catalog | None) -> Any:
    """Builds one of the types that the config writes as text. msgspec adds the path to a ValueError."""
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected {_EXPECTED[kind]}, as text")
    if kind is AnyResource:
        return AnyResource(catalog.named(value).name if catalog and not re.fullmatch(r"\*(\..+)?", value) else value)
    if kind is Resource:
        return _resource(value, catalog) if catalog else Resource("v1", value, value)
    try:
        converted = Selector.parse(value) if kind is Selector else kind(value)
    except (cel.CompileError, ValueError) as error:
        raise ValueError(f"{quoted(value.strip())}: {error}") from None
    if isinstance(converted, Duration) and converted.delta.total_seconds() < 0:
        raise ValueError(f"{quoted(value)} is negative")
    return converted


def _resource(name: str, catalog: Catalog) -> Resource:
    try:
        return catalog.named(name)
    except UnknownResource as error:  # An ambiguous name raises another ValueError, and is never excused.
        is_a_name = name == "*" or RESOURCE.fits(name)
        return Unserved(name, error if is_a_name else UnknownResource(RESOURCE.problem(name), close_match=True))


def _explain(error: msgspec.ValidationError, tree: Any) -> str:
    """Rewrites msgspec's error as `path: problem`. The library gives the path, and its own errors, only as text."""
    problem, _, path = str(error).rpartition(" - at `$") if " - at `$" in str(error) else (str(error), "", "")
    path = path.strip(".`").removesuffix("[...]")
    if isinstance(error.__cause__, ValueError):  # one of our own
        return _at(path, error.__cause__)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        return _at(_joined(path, unknown[1]), f"unknown key{_hint(unknown[1], path)}")
    if choice := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        return _at(path, f"unknown value {quoted(choice[1])}{_hint(choice[1], path)}")
    if problem.startswith("Expected `str") and isinstance(value := _value_at(path, tree), int | float):
        return _at(path, f"YAML reads it as {str(value).lower()}, but it must be text: put it in quotes")
    return _at(path, problem)


def _value_at(path: str, tree: Any) -> Any:
    """The value at a path that msgspec has named, such as rules[0].name."""
    for key in re.findall(r"\w+", path):
        tree = tree[int(key)] if isinstance(tree, list) else tree.get(key)
    return tree


def _at(path: str, problem: ValueError | str) -> str:
    if isinstance(problem, WrongKey):
        path = _joined(path, problem.key)
    return f"{path}: {problem}" if path else str(problem)


def _joined(path: str, key: str) -> str:
    return ".".join(filter(None, (path, key)))


def _hint(word: str, path: str) -> str:
    known = _words_at(re.findall(r"[A-Za-z]+", path))
    return suggestion(word, known) or f"; here it can be {', '.join(known)}"


def _words_at(path: list[str]) -> list[str]:
    """The keys, or the fixed values, that a config may have at this path."""
    from msgspec.inspect import type_info

    info: Any = type_info(Config)
    for key in path:
        info = next((child.type for child in getattr(info, "fields", ()) if child.encode_name == key), None)
        info = getattr(info, "item_type", info)
    return [*(child.encode_name for child in getattr(info, "fields", ())), *getattr(info, "values", ())]
