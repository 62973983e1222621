"""Reads YAML and JSON into plain data, within limits, and remembers the line of each object."""

import json
import re
from collections import deque
from itertools import islice

from sweeper.model.documents.document import MAX_BYTES, Document, DocumentError, Progress, Repeat
from sweeper.model.documents.json_stream import JsonStream

__all__ = [
    "MAX_BYTES",
    "UNRENDERED",
    "Document",
    "DocumentError",
    "Progress",
    "Repeat",
    "decode",
    "helm_remark",
    "parse",
]

UNRENDERED = "this looks like an unrendered template: render it first, for example with helm template"
_HELM_FETCHED = (
    "Helm prints lines such as `Pulled:` and `Digest:` when it fetches a chart. Remove them with sed -n '/^---/,$p'"
)
_HELM_REMARKS = {
    "Pulled": _HELM_FETCHED,
    "Digest": _HELM_FETCHED,
    "LAST DEPLOYED": "These lines are Helm's summary of a release. Use `helm template` or `helm get manifest`",
    "WARNING": "This line is a warning of the command that printed the manifests. Leave its stderr out of the input",
}
_LIKELY_CAUSES = {
    r"^(Pulled|Digest): ": f"it is not YAML. {_HELM_FETCHED}",
    r"\{\{": UNRENDERED,
    r"^ *\t": "it is indented with a tab, but YAML takes only spaces",
    r"^\s*\xa0|:\xa0": "it has a no-break space, as pasted from a web page: type a plain one",
    r"^```": "it has a Markdown fence: remove the ``` lines",
    r"^\s*//": "it has a // comment, which neither YAML nor JSON takes",
}


def decode(data: bytes) -> str:
    """Decodes UTF-8, or the encoding that a byte order mark names."""
    if len(data) > MAX_BYTES:
        raise DocumentError(1, "it is larger than 1 GiB: split it")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise DocumentError(data.count(b"\n", 0, error.start) + 1, "it is not UTF-8 or UTF-16 text") from None


def parse(text: str, *, unique_keys: bool = False, progress: Progress = lambda values: None) -> list[Document]:
    """Every document that is not empty. As in kubectl, the last of two equal keys wins, unless `unique_keys` is set."""
    try:
        if not unique_keys and re.match(r'\s*\{\s*"', text):
            progress(sum(map(text.count, ",:[")))  # JSON is decoded in one go, so its values are counted first.
            try:
                return list(JsonStream(text).documents())
            except json.JSONDecodeError:
                pass  # YAML's flow style starts the same way; if it is not that either, YAML names the line.
        return _yaml_documents(text, unique_keys, progress)
    except DocumentError as error:
        # A parser often stumbles only on the line after the mistake.
        lines = enumerate((match[0] for match in re.finditer("^.*", text, re.MULTILINE)), 1)
        for number, line in reversed(deque(islice(lines, error.line), 2) if error.malformed else ()):
            for pattern, cause in _LIKELY_CAUSES.items():
                if re.search(pattern, line):
                    raise DocumentError(number, cause) from None
        raise


def helm_remark(value: object) -> str | None:
    """If a document is only the lines that Helm prints around its manifests, says what they are."""
    keys = value if isinstance(value, dict) else ()
    return next((remark for key, remark in _HELM_REMARKS.items() if key in keys), None)


def _yaml_documents(text: str, unique_keys: bool, progress: Progress) -> list[Document]:
    # A pass in a Pod that has no config reads no YAML, and is spared the library.
    from sweeper.model.documents.helm_sources import with_templates
    from sweeper.model.documents.yaml_stream import YamlStream

    found = [document for document in YamlStream(progress).documents(text) if document.value is not None]
    if unique_keys and (repeat := next((repeat for document in found for repeat in document.repeats), None)):
        raise DocumentError(repeat.line, f"{repeat}: join the two")
    return with_templates(found, text)
