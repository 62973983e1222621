"""Infers references from the names of fields, so that they are found under operators that the sweeper does not know.

Authors of CRDs follow Kubernetes' habits: `secretName: db`, `configMapRef: {name: settings}`. Flags, variables and
annotations follow them too: `--tls-secret=web`.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sweeper.decide.usage.fields import Block, Path, destination_of, strings_in
from sweeper.decide.usage.use import ANY_NAMESPACE, INFERABLE_KINDS, Use
from sweeper.model.objects import Object
from sweeper.model.resources import ACCOUNTS, CLAIMS, CONFIG_MAPS, SECRETS
from sweeper.model.selector import is_namespace_name
from sweeper.model.text import clip

# The patterns below read a key in the form that `_plain` gives it: `tlsSecretName` is "tlssecretname".
_ENDING = r"((s|name|ref|reference|keyref|selector|keyselector|targetref|toref|source){0,3}|namefor.+)$"
_KEY_NAMES_A = {
    SECRETS: re.compile(
        rf"(secret|credential|(cert|certificate|cabundle)(?=name|ref)|(password|token)(?=ref)){_ENDING}"
    ),
    CONFIG_MAPS: re.compile(rf"(configmap|^cm(?=name|ref)){_ENDING}"),
    # Tokens have claims too, as in `usernameClaim`, and a resource claim is another kind.
    CLAIMS: re.compile(rf"(pvc|(volume|existing|data|storage)claim|(?<!resource)claim(?=name|ref)|^claim$){_ENDING}"),
    ACCOUNTS: re.compile(rf"(serviceaccount|^sa(?=name|ref)){_ENDING}"),
}
_MAP_OF_NAMES = re.compile(r"(secret|configmap)(s|names)$")
_DESCRIBES_A_NAME = re.compile(r"^key$|(type|kind|namespace|path|provider)$")
_KEY_WITHIN = re.compile(r"keys?|(secret|password|user|username)key")
_ABOUT_SECRETS = re.compile(r"secret|password|credential|auth(?!or(?!i))|cert")
_KEPT_IN_A_SECRET = re.compile(r"(^tls|^ca|token|(api|private|ssh|access)key|(key|trust)store|kubeconfig)(ref)?$")
_NAMES_ANOTHER_KIND = re.compile(r"(store|issuer|class|service|cluster|namespace|provider(config)?)(ref|reference)?s?$")
_ABOUT_OWNER = re.compile(r"owner(ref|reference)?s?")
_KEYS_OF_A_DEFINITION = frozenset(["value", "valueFrom", "image", "mountPath", "port", "containerPort"])
"""Beside one of these, `name` is the name of a variable, container, mount or port."""

NAME = r"[a-z0-9][-a-z0-9.]{0,252}"
_NAME_WITH_NAMESPACE = re.compile(rf"(?:([^/]+)/)?({NAME})")
_NAME_WITH_KEY = re.compile(rf"(?:({NAME})/)?({NAME})[/:][-\w.]{{1,253}}")
_URI = re.compile(rf"(pvc|secret|configmap)://({NAME})(?:/|$)|urn:k8s:(secret|configmap):({NAME})(?::|$)")
_SCHEMES = INFERABLE_KINDS | {"pvc": CLAIMS}


def inferred_uses(obj: Object, blocks: Iterable[Block]) -> Iterator[Use]:
    """The references that these blocks of the object appear to make."""
    homes = homes_of(obj)
    owners = {(INFERABLE_KINDS.get(owner.kind.lower()), owner.name) for owner in obj.owners}
    for block in blocks:
        for key, resources, namespaces, name in _named_in(block, homes):
            field = field_name((*block.path, key))
            is_certain = len(resources) == len(namespaces) == 1 and not block.is_settings
            required = is_certain and block.fields.get("optional") is not True
            for resource in resources:
                if (resource, name) not in owners:
                    yield from (Use(resource, namespace, name, "inferred", field, required) for namespace in namespaces)
        for key, resource, namespaces, name in () if block.is_settings else _named_with_a_key(block, homes):
            if (resource, name) not in owners:
                field = field_name((*block.path, key))
                yield from (Use(resource, namespace, name, "inferred", field, False) for namespace in namespaces)


def homes_of(obj: Object) -> list[str]:
    """The namespaces in which a name that the object gives without a namespace may be."""
    # A manifest without a namespace may be of a cluster-scoped kind whose CRD is not among the files.
    return list(filter(None, [obj.namespace or ANY_NAMESPACE, destination_of(obj)]))


def field_name(path: Path) -> str:
    return sys.intern(clip(".".join(path), 200))


def _named_with_a_key(block: Block, homes: list[str]) -> Iterator[tuple[str, str, list[str], str]]:
    """Reads `NAME/KEY`, `NAME:KEY` and `NAMESPACE/NAME/KEY`, under any key that has "secret" or "configMap" in it."""
    found = [
        (str(key), resource, match)
        for key, value in block.fields.items()
        for resource in _kinds_with_keys_in(str(key))
        for match in filter(None, map(_NAME_WITH_KEY.fullmatch, strings_in(value)))
    ]
    given = namespace_fields(block) if found else {}
    for key, resource, match in found:
        yield key, resource, [match[1]] if match[1] else namespaces_for(key, block, given, homes), match[2]


@lru_cache(maxsize=8192)
def _kinds_with_keys_in(key: str) -> tuple[str, ...]:
    return tuple(INFERABLE_KINDS[kind] for kind in ("secret", "configmap") if kind in _plain(key))


def _named_in(block: Block, homes: list[str]) -> Iterator[tuple[str, tuple[str, ...], list[str], str]]:
    """Each name in the block, after its key, the resources that it may mean, and the namespaces it may be in."""
    given_namespaces = None
    for key, value in block.fields.items():
        if not (texts := strings_in(value)):
            continue
        key = str(key)
        if block.is_settings:
            resources = _meant_by_key(key)
        elif key == "name":
            resources = _meant_by_name(block)
        else:
            resources = _meant_by_key(key) or _meant_by_neighbours(key, block)
        for text in texts:
            if uri := _URI.match(text):
                scheme, name = filter(None, uri.groups())
                yield key, (_SCHEMES[scheme],), homes, name
            elif resources:
                if given_namespaces is None:
                    given_namespaces = namespace_fields(block)
                for given, name in _names_in(text):
                    yield (
                        key,
                        resources,
                        [given] if given else namespaces_for(key, block, given_namespaces, homes),
                        name,
                    )


def _names_in(text: str) -> Iterator[tuple[str | None, str]]:
    """Reads `NAME`, `NAMESPACE/NAME`, or several of them with commas between."""
    for part in text.split(","):
        if match := _NAME_WITH_NAMESPACE.fullmatch(part.strip()):
            namespace, name = match.groups()
            if namespace is None or namespace.startswith("$"):  # $(POD_NAMESPACE) is the referrer's own.
                yield None, name
            elif is_namespace_name(namespace):
                yield namespace, name


@lru_cache(maxsize=8192)
def _meant_by_key(key: str) -> tuple[str, ...]:
    """The resource that a key such as `secretName` or `existingClaim` says that its value names, if any."""
    plain = _plain(key)
    return tuple(resource for resource, pattern in _KEY_NAMES_A.items() if pattern.search(plain))


def _meant_by_neighbours(key: str, block: Block) -> tuple[str, ...]:
    """The resource that the fields around a key say that it names, where the key itself says nothing."""
    subject = key.removesuffix("Name")
    kind_keys = ("kind",) if key in ("resourceName", "objectName") else ()
    for kind_key in (f"{subject}Kind", f"{subject}Type", *kind_keys):  # {location: db, locationType: Secret}
        if resource := _resource_of(block.fields.get(kind_key)):
            return (resource,)
    # secrets: {users: db-users, tls: db-tls}
    if block.path and _MAP_OF_NAMES.search(_plain(block.path[-1])) and not _DESCRIBES_A_NAME.search(_plain(key)):
        return () if "name" in block.fields or "secretName" in block.fields else _meant_by_key(block.path[-1])
    return ()


def _resource_of(kind: object) -> str | None:
    return INFERABLE_KINDS.get(kind.lower()) if isinstance(kind, str) else None


def has_another_meaning(block: Block) -> bool:
    """Whether the fields beside the block's `name` settle what it means, whatever its CRD says."""
    return _is_an_origin(block) or (isinstance(kind := block.fields.get("kind"), str) and kind[:1].isupper())


def _is_an_origin(block: Block) -> bool:
    """A reference with a uid records where the object came from, as an ownerReference does."""
    return bool(block.fields.get("uid") or (block.path and _ABOUT_OWNER.fullmatch(_plain(block.path[-1]))))


def _meant_by_name(block: Block) -> tuple[str, ...]:
    """The resources that the block's field `name` may mean. The first rule that applies decides."""
    fields, parent = block.fields, block.path[-1] if block.path else ""
    if _is_an_origin(block):
        return ()
    if isinstance(kind := fields.get("kind"), str) and kind:
        is_core = all(fields.get(key) in (None, "", "core", "v1") for key in ("group", "apiGroup", "apiVersion"))
        return (resource,) if is_core and (resource := _resource_of(kind)) else ()
    if resource := _resource_of(fields.get("type")):
        return (resource,)
    by_parent = _meant_by_key(parent) or ((CONFIG_MAPS,) if "configmap" in _plain(parent) else ())
    has_key = any(_KEY_WITHIN.fullmatch(_plain(str(key))) for key in fields)
    if has_key and by_parent not in ((SECRETS,), (CONFIG_MAPS,)):  # Only these two kinds have keys.
        return (*by_parent, SECRETS, CONFIG_MAPS)
    if by_parent:
        return by_parent
    if _KEPT_IN_A_SECRET.search(_plain(parent)):
        return (SECRETS,)
    if _NAMES_ANOTHER_KIND.search(_plain(parent)) or not _KEYS_OF_A_DEFINITION.isdisjoint(fields):
        return ()
    return (SECRETS,) if any(_ABOUT_SECRETS.search(_plain(key)) for key in block.path[-3:]) else ()


def namespace_fields(block: Block) -> dict[str, str]:
    """The namespaces that the block gives, by what each is for: "secret" for `secretNamespace`, "" for `namespace`."""
    return {
        _plain(str(key)).removesuffix("namespace"): text
        for key, value in block.fields.items()
        if _plain(str(key)).endswith("namespace")
        for text in strings_in(value)
        if is_namespace_name(text)
    }


def namespaces_for(key: str, block: Block, given: dict[str, str], homes: list[str]) -> list[str]:
    """Where the object that this key names may be. `given` is from `namespace_fields`."""
    subject = re.sub(r"(name|ref)s?$", "", _plain(key))
    if subject and subject in given:
        return [given[subject]]
    if "" not in given:
        return homes
    # Among flags, or among many other fields, `namespace` may well be about something else, such as Vault's.
    is_ambiguous = block.is_settings or block.path in ((), ("spec",)) or (key != "name" and len(block.fields) > 3)
    return list(dict.fromkeys([given[""], *(homes if is_ambiguous else ())]))


@lru_cache(maxsize=8192)
def _plain(key: str) -> str:
    """The letters of a key in lower case, so that `secretName`, `secret_name` and `--secret-name` are alike."""
    return re.sub("[^a-z]", "", key[-100:].lower())
