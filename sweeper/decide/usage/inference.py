"""Infers references from the names of fields, so that they are found under operators that the sweeper does not know.

Authors of CRDs follow Kubernetes' habits: `secretName: db`, `configMapRef: {name: settings}`. Flags, variables and
annotations follow them too: `--tls-secret=web`.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sweeper.decide.usage.fields import Block, destination_of, strings_in
from sweeper.decide.usage.use import ANY_NAMESPACE, Use
from sweeper.model.objects import Object
from sweeper.model.resources import ACCOUNTS, CLAIMS, CONFIG_MAPS, SECRETS
from sweeper.model.selector import is_namespace_name
from sweeper.model.text import clip

TARGETS = {"secret": SECRETS, "configmap": CONFIG_MAPS, "persistentvolumeclaim": CLAIMS, "serviceaccount": ACCOUNTS}
"""The resources to which references are inferred, by their kind in lower case."""

# The patterns below read a key in the form that `_plain` gives it: `tlsSecretName` is "tlssecretname".
_ENDING = r"((s|name|ref|reference|keyref|selector|keyselector|targetref|toref|source){0,3}|namefor.+)$"
_KEY_NAMES_A = {
    SECRETS: re.compile(rf"(secret|credential|(password|cert|certificate|cabundle|token)(?=ref)){_ENDING}"),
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

_NAME = r"[a-z0-9][-a-z0-9.]{0,252}"
_NAME_WITH_NAMESPACE = re.compile(rf"(?:([^/]+)/)?({_NAME})")
_URI = re.compile(rf"(pvc|secret|configmap)://({_NAME})(?:/|$)|urn:k8s:(secret|configmap):({_NAME})(?::|$)")
_SCHEMES = TARGETS | {"pvc": CLAIMS}


def inferred_uses(obj: Object, blocks: Iterable[Block]) -> Iterator[Use]:
    """The references that these blocks of the object appear to make."""
    # A manifest without a namespace may be of a cluster-scoped kind whose CRD is not among the files.
    homes = list(filter(None, [obj.namespace or ANY_NAMESPACE, destination_of(obj)]))
    owners = {(TARGETS.get(owner.kind.lower()), owner.name) for owner in obj.owners}
    for block in blocks:
        for key, resources, namespaces, name in _named_in(block, homes):
            field = sys.intern(clip(".".join((*block.path, key)), 200))
            is_certain = len(resources) == len(namespaces) == 1 and not block.is_settings
            required = is_certain and block.fields.get("optional") is not True
            for resource in resources:
                if (resource, name) not in owners:
                    yield from (Use(resource, namespace, name, "inferred", field, required) for namespace in namespaces)


def _named_in(block: Block, homes: list[str]) -> Iterator[tuple[str, tuple[str, ...], list[str], str]]:
    """Each name in the block, after its key, the resources that it may mean, and the namespaces it may be in."""
    namespace_fields = None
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
                if namespace_fields is None:
                    namespace_fields = _namespace_fields(block)
                for given, name in _names_in(text):
                    yield key, resources, [given] if given else _namespaces(key, block, namespace_fields, homes), name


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
    return TARGETS.get(kind.lower()) if isinstance(kind, str) else None


def _meant_by_name(block: Block) -> tuple[str, ...]:
    """The resources that the block's field `name` may mean. The first rule that applies decides."""
    fields, parent = block.fields, block.path[-1] if block.path else ""
    # A reference with a uid records where the object came from, as an ownerReference does.
    if fields.get("uid") or _ABOUT_OWNER.fullmatch(_plain(parent)):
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


def _namespace_fields(block: Block) -> dict[str, str]:
    """The namespaces that the block gives, by what each is for: "secret" for `secretNamespace`, "" for `namespace`."""
    return {
        _plain(str(key)).removesuffix("namespace"): text
        for key, value in block.fields.items()
        if _plain(str(key)).endswith("namespace")
        for text in strings_in(value)
        if is_namespace_name(text)
    }


def _namespaces(key: str, block: Block, namespace_fields: dict[str, str], homes: list[str]) -> list[str]:
    """Where the object that this key names may be."""
    subject = re.sub(r"(name|ref)s?$", "", _plain(key))
    if subject and subject in namespace_fields:
        return [namespace_fields[subject]]
    if "" not in namespace_fields:
        return homes
    # Among flags, or among many other fields, `namespace` may well be about something else, such as Vault's.
    is_ambiguous = block.is_settings or block.path in ((), ("spec",)) or (key != "name" and len(block.fields) > 3)
    return list(dict.fromkeys([namespace_fields[""], *(homes if is_ambiguous else ())]))


@lru_cache(maxsize=8192)
def _plain(key: str) -> str:
    """The letters of a key in lower case, so that `secretName`, `secret_name` and `--secret-name` are alike."""
    return re.sub("[^a-z]", "", key[-100:].lower())
