"""Which version of a custom kind shows all of an object, as its CRD says."""

from base64 import b64encode
from hashlib import sha256

from sweeper.model.objects import Json, field, walk


def storage_version(crd: Json) -> str | None:
    return next((version["name"] for version in walk(crd, "spec.versions") if version.get("storage")), None)


def storage_version_hash(api_version: str, kind: str) -> str:
    """How discovery names the version in which a kind is stored. Anyone may read that, unlike the CRD."""
    return b64encode(sha256(f"{api_version}/{kind}".encode()).digest()[:8]).decode()


def hides_stored_fields(crd: Json, version: str) -> bool:
    """Whether the server drops fields from a read in this version, and erases them in a write.

    Without a conversion webhook, it only changes the apiVersion, and prunes what that version's schema lacks.
    """
    if field(crd, "spec.conversion.strategy") == "Webhook":
        return False
    schemas = {each["name"]: field(each, "schema.openAPIV3Schema") for each in walk(crd, "spec.versions")}
    for stored, shown in (pairs := [(schemas.get(storage_version(crd)), schemas.get(version))]):
        if not (isinstance(stored, dict) and isinstance(shown, dict)) or _keeps_any_field(shown):
            continue
        fields, shown_fields = (schema.get("properties") or {} for schema in (stored, shown))
        if _keeps_any_field(stored) or not (shown.get("additionalProperties") or fields.keys() <= shown_fields.keys()):
            return True
        pairs += ((schema, shown_fields.get(name)) for name, schema in fields.items())
        pairs += ((stored.get(key), shown.get(key)) for key in ("items", "additionalProperties"))
    return False


def _keeps_any_field(schema: Json) -> bool:
    return bool(schema.get("x-kubernetes-preserve-unknown-fields"))
