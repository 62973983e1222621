"""Encrypts the Secrets in a backup to age public keys, and decrypts them for a restore.

Only a Secret's values are hidden, so history and pruning need no key. An encrypted Secret has the age ciphertext as
its `data`, a string where Kubernetes expects a map. A tool that does not know this format, such as an older sweeper,
therefore gets an error from the API server and cannot create the Secret empty.
"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from sweeper.model import documents
from sweeper.model.errors import UsageError, lacking_extra
from sweeper.model.objects import Json, redacted
from sweeper.model.text import quoted
from sweeper.system.files import name_of, read_bytes

log = logging.getLogger(__name__)

_LARGEST_KEY_FILE = 1024**2
_PUBLIC_KEY = re.compile(r"age1[a-z0-9]{58}|ssh-[a-z0-9]+\s+AAAA")
# How the public and the private keys begin that the age library cannot use. An ordinary key has no second "1".
_UNSUPPORTED = {
    r"age1(tag)?pq1|AGE-SECRET-KEY-PQ-": "a post-quantum key",
    r"age1[-a-z]+1|AGE-PLUGIN-": "the key of an age plugin",
}


class CannotDecrypt(Exception):
    """The text says why a Secret cannot be decrypted, and what to do about it."""


class _Hidden(msgspec.Struct):
    """What the ciphertext contains, as JSON."""

    data: dict[str, str | None]
    annotations: dict[str, str]
    """The annotations in which tools such as `kubectl apply` keep a copy of the data."""


def is_encrypted(body: Json) -> bool:
    return _is_secret(body) and isinstance(body.get("data"), str)


class Encryptor:
    def __init__(self, public_keys: Sequence[str]) -> None:
        """Raises UsageError if one of the keys is not an age recipient."""
        self._age = _age_library("--backup-recipient")
        # The library would take whatever follows an SSH key for its comment, even a second key.
        for number, key in enumerate(public_keys, 1):
            if len(_PUBLIC_KEY.findall(key)) > 1 and not _has_private_key(key):
                raise UsageError(f"--backup-recipient number {number} has several keys: repeat the flag for each")
        self._recipients = [self._recipient(key.strip(), number) for number, key in enumerate(public_keys, 1)]

    def encrypted(self, body: Json) -> Json:
        """Return a Secret with its values encrypted. Any other object is returned as it is."""
        if not _is_secret(body):
            return body
        visible: Json = redacted(body)
        harmless = visible["metadata"].get("annotations") or {}
        copies = {key: text for key, text in (body["metadata"].get("annotations") or {}).items() if key not in harmless}
        plaintext = msgspec.json.encode(_Hidden(body.get("data") or {}, copies))
        return visible | {"data": self._age.encrypt(plaintext, self._recipients, armored=True).decode()}

    def _recipient(self, key: str, number: int) -> Any:
        try:
            return (self._age.ssh if key.startswith("ssh-") else self._age.x25519).Recipient.from_str(key)
        except self._age.RecipientError:
            pass
        if kind := _unsupported_kind(key):
            raise UsageError(
                f"--backup-recipient number {number} is {kind}, which is not supported: "
                "make an ordinary key with `age-keygen -o key.txt`, and give its public key"
            )
        # The value is quoted only if it is surely public: people paste the wrong line of a key file, or all of it.
        is_public = key.startswith(("age1", "ssh-")) and not _has_private_key(key)
        which = quoted(key) if is_public else f"number {number}"
        problem = "is a private key" if _has_private_key(key) else "is not a public key that the sweeper can encrypt to"
        raise UsageError(
            f"--backup-recipient {which} {problem}: give the age1… line that `age-keygen -y FILE` prints, "
            "or an ssh-ed25519 or ssh-rsa public key"
        )


class Decryptor:
    def __init__(self, identity_files: Sequence[Path] = ()) -> None:
        """A file that cannot be used is logged, and fails only the Secrets that no other file decrypts."""
        self._identities: list[Any] = []
        self._problems: list[str] = []
        for file in identity_files:
            self._age = _age_library("--identity")
            try:
                self._identities += self._identities_in(file)
            except UsageError as error:
                log.warning("--identity: %s", error)
                self._problems.append(str(error))

    def decrypted(self, body: Json) -> Json:
        """Return an encrypted Secret as it was in the cluster. Any other object is returned as it is."""
        if not is_encrypted(body):
            return body
        if not self._identities:
            advice = "; ".join(self._problems) or "restore it again with --identity FILE"
            raise CannotDecrypt(f"it is encrypted: {advice}")
        try:
            hidden = msgspec.json.decode(self._age.decrypt(body["data"].encode(), self._identities), type=_Hidden)
        except self._age.DecryptError as error:
            advice = "give the private key of a --backup-recipient of the pass that saved it"
            raise CannotDecrypt(f"--identity does not decrypt it ({error}): {advice}") from None
        except msgspec.DecodeError:
            raise CannotDecrypt("its decrypted data is not in the format that the sweeper writes") from None
        metadata = body["metadata"] | {"annotations": (body["metadata"].get("annotations") or {}) | hidden.annotations}
        return body | {"metadata": metadata, "data": hidden.data}

    def _identities_in(self, file: Path) -> list[Any]:
        if _has_private_key(str(file)):  # The usual error for a missing file would print the key.
            raise UsageError("give the name of the key's file, not the key itself")
        try:
            text = documents.decode(read_bytes(file, _LARGEST_KEY_FILE))
            if text.lstrip().startswith("-----BEGIN"):
                return [self._age.ssh.Identity.from_buffer(text.lstrip().encode())]
            keys = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
            if usable := [key for key in keys if not _unsupported_kind(key)]:
                return [self._age.x25519.Identity.from_str(key) for key in usable]
            if keys:
                raise UsageError(
                    f"{name_of(file)} has {_unsupported_kind(keys[0])}, which is not supported, so no backup was "
                    "encrypted to it: give the private key of a --backup-recipient"
                )
        except (self._age.IdentityError, documents.DocumentError):
            pass
        raise UsageError(f"{name_of(file)} is not a key file of `age-keygen`, nor an SSH key without a passphrase")


def _is_secret(body: Json) -> bool:
    return (body.get("apiVersion"), body.get("kind")) == ("v1", "Secret")


def _unsupported_kind(key: str) -> str | None:
    return next((kind for start, kind in _UNSUPPORTED.items() if re.match(start, key)), None)


def _has_private_key(text: str) -> bool:
    return "AGE-SECRET-KEY-" in text.upper() or "AGE-PLUGIN-" in text.upper() or "PRIVATE KEY-----" in text


def _age_library(flag: str) -> Any:
    try:
        import pyrage
    except ImportError:
        raise lacking_extra(flag, "age") from None
    return pyrage
