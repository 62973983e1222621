"""Unpacks and parses a Helm record within limits. A tenant can write one of 100 kB that unpacks to 100 MB."""

import re
import zlib
from collections.abc import Iterable
from io import BytesIO

from sweeper.model import documents
from sweeper.model.allowances import MIB, Allowance
from sweeper.model.objects import Json, Object

_MAX_RECORD_MIB = 32  # unpacked; a Secret holds 1 MiB, and real releases pack about tenfold
_MAX_MANIFEST = 16 * MIB
_MOST_VALUES = 500_000  # in the manifest and the hooks together; a Deployment has about 200
_MOST_OBJECTS = 5000
# What other work costs, beside parsing one value. Each object stays in memory, and is looked up in the cluster.
_BYTES_PER_VALUE, _VALUES_PER_OBJECT = 100, 100
_GZIP_MAGIC = b"\x1f\x8b\x08"
_TAG_DIRECTIVE = re.compile(r"%TAG(?<![^\n\r\x85\u2028\u2029\ufeff]%TAG)[ \t]")


class OverLimit(Exception):
    """The text says which limit, and what to do."""


class Meter:
    """Counts the work on one record, and raises OverLimit if that is too much for a record or for its namespace."""

    def __init__(self, secret: Object, purpose: str, allowance: Allowance) -> None:
        self._namespace, self._purpose, self._allowance = secret.namespace, (purpose, secret.key), allowance
        self._cost = self._values = self._objects = self._characters = 0

    def unpacked(self, data: bytes) -> bytes:
        """The record's JSON. Helm reads one that is not compressed too."""
        if data.startswith(_GZIP_MAGIC):
            stream, unpacked = zlib.decompressobj(wbits=31), BytesIO()
            while not stream.eof and (part := stream.decompress(data, MIB)):
                unpacked.write(part)
                _require(unpacked.tell() / MIB, _MAX_RECORD_MIB, "MiB when it is unpacked")
                self._charge(len(part) // _BYTES_PER_VALUE)
                data = stream.unconsumed_tail
            if stream.unused_data:
                raise ValueError("Helm would unpack a second gzip stream too, of any size")
            data = unpacked.getvalue()
        _require(data.count(b","), _MOST_VALUES, "values")  # JSON has a comma for each.
        return data

    def parsed(self, manifest: str) -> list[Json]:
        self._characters += len(manifest)
        _require(self._characters, _MAX_MANIFEST, "characters of manifests")
        # The parser needs quadratic time for these. Helm splits a manifest at each ---, so they cannot work there.
        if _TAG_DIRECTIVE.search(manifest):
            raise ValueError("Helm did not install this")
        return [document.value for document in documents.parse(manifest, progress=self.count_values)]

    def count_values(self, more: int) -> None:
        self._values += more
        _require(self._values, _MOST_VALUES, "values")
        self._charge(more)

    def count_object(self, texts: Iterable[str]) -> None:
        """Count an object or a hook, and the texts that are kept of it."""
        self._objects += 1
        _require(self._objects, _MOST_OBJECTS, "objects and hooks")
        self._charge(_VALUES_PER_OBJECT + sum(len(text) + 1 for text in texts))

    def _charge(self, cost: int) -> None:
        self._cost += cost
        if not self._allowance.take(self._namespace, self._purpose, self._cost):
            problem = "needs more than is left of its namespace's share of this pass"
            raise OverLimit(f"{problem}: wait for a later pass, or uninstall it by hand")


def _require(count: float, most: int, what: str) -> None:
    if count > most:
        raise OverLimit(f"has more than the limit of {most:,} {what}: uninstall it by hand")
