"""Backups in S3, or in any store that speaks its protocol. obstore reads AWS's variables."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import S3Store

from sweeper.backups.store import PIECE, SUFFIX, StoreError
from sweeper.model.errors import UsageError
from sweeper.model.text import clip, printable
from sweeper.system.files import read_bytes

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_PART = 5 * 1024**2  # the smallest that S3 takes
_PROBE = ".sweeper-probe"
_PATIENCE = 3  # Once this many requests in a row got no answer, the rest fail at once.
_URL = r"https?://([-\w.]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[-\w./]*)?", "a URL, such as https://s3.example.com"
_WORD = r"[!-~]+", "one word, with no space or line break"
_REGION = r"[-\w]+", "a region, such as eu-west-1"
_VARIABLES = {
    "AWS_ENDPOINT": _URL,
    "AWS_ENDPOINT_URL": _URL,
    "AWS_ENDPOINT_URL_S3": _URL,
    "AWS_REGION": _REGION,
    "AWS_DEFAULT_REGION": _REGION,
    "AWS_ACCESS_KEY_ID": _WORD,
    "AWS_SESSION_TOKEN": (r"[!-~]*", _WORD[1]),
}


class Bucket:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        bucket, _, self._prefix = self.location.removeprefix("s3://").partition("/")
        if not re.fullmatch(r"[-\w.]+", bucket, re.ASCII):
            raise UsageError(f"{printable(location)} names no bucket: write s3://BUCKET or s3://BUCKET/FOLDER")
        _check_variables()
        # Plain HTTP is used only if AWS_ENDPOINT_URL says so.
        client: ClientConfig = {"allow_http": True, "connect_timeout": "5s", "read_timeout": "30s", "timeout": "1h"}
        if authority := os.environ.get("AWS_CA_BUNDLE"):
            client["root_certificate"] = read_bytes(Path(authority))
        try:
            self._store = S3Store(
                bucket, client_options=client, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
            )
        except (BaseError, ValueError) as error:
            raise UsageError(f"cannot use {location}: {_cause(error)}; check the AWS_ variables") from None
        self._unanswered: list[str] = []

    def path_of(self, name: str) -> str:
        return f"{self.location}/{name}".rstrip("/")

    def exists(self) -> bool:
        return True

    def names(self) -> Iterator[str]:
        with self._asking():
            if self._prefix.endswith(SUFFIX):
                with suppress(FileNotFoundError):
                    self._store.head(self._prefix)
                    yield ""
                    return
            for page in self._store.list(self._prefix or None, chunk_size=1000):
                yield from (it["path"].removeprefix(self._prefix).lstrip("/") for it in page)

    def read(self, name: str) -> Iterator[bytes]:
        with self._asking():
            yield from map(bytes, self._store.get(self._key(name)).stream(min_chunk_size=PIECE))

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        rest, start = iter(pieces), bytearray()
        while len(start) < _PART and (piece := next(rest, None)) is not None:
            start += piece
        # An upload in parts takes three requests or more, and most backups are small.
        content = bytes(start) if len(start) < _PART else chain([bytes(start)], rest)
        with self._asking():
            self._store.put(self._key(name), content, chunk_size=_PART, max_concurrency=2)

    def remove(self, name: str) -> None:
        with self._asking(), suppress(FileNotFoundError):
            self._store.delete(self._key(name))

    def try_writing(self) -> None:
        self.write(_PROBE, [b"\n"])
        list(self.read(_PROBE))
        with suppress(StoreError):  # A run needs no right to delete.
            self.remove(_PROBE)

    def _key(self, name: str) -> str:
        return f"{self._prefix}/{name}".strip("/")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        if len(self._unanswered) >= _PATIENCE:
            raise StoreError(self._unanswered[0])
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            if "error sending request" in str(error):
                self._unanswered.append(_cause(error))
            raise StoreError(_cause(error)) from None
        self._unanswered = []


def _check_variables() -> None:
    """The library aborts on a value that does not fit into a request."""
    for name, (pattern, advice) in _VARIABLES.items():
        if name in os.environ and not re.fullmatch(pattern, os.environ[name], re.ASCII):
            raise UsageError(f"{name} must be {advice}")
    if os.environ.get("AWS_PROFILE") and "AWS_ACCESS_KEY_ID" not in os.environ:
        raise UsageError('AWS_PROFILE is not read: first run eval "$(aws configure export-credentials --format env)"')


def _cause(error: Exception) -> str:
    """The store's own answer, if there is one. The library's text around it runs to many lines."""
    text = str(error)
    if answer := re.findall(r"<(?:Code|Message)>([^<]*)<", text)[:2]:
        return clip(": ".join(answer), 300)
    if unanswered := re.search(r"(https?://[^/ ]+).*error sending request", text):
        return f"no answer from {unanswered[1]}; check AWS_ENDPOINT_URL, the credentials and the network"
    return clip(text.partition("\n")[0], 300)
