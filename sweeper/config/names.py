"""The names and patterns that a config has, and what to say about one that is misspelt."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Meta

from sweeper.config.section import mistake
from sweeper.model.selector import is_label_key
from sweeper.model.text import quoted

_SMART_QUOTES = "“”„‘’‚«»"
_CHARACTERS = {",": "a comma", " ": "a space", "\n": "a line break", '"': "a quote", "'": "a quote"}


class Form(NamedTuple):
    """How one kind of name is written."""

    noun: str
    characters: str
    """A regular expression for one character that the name may have."""
    advice: str
    pattern: str = ""
    """A regular expression for the whole name, if its characters do not say it all."""

    @property
    def in_schema(self) -> Meta:
        """msgspec does not check this, since its error would show the expression and not the value."""
        return Meta(extra_json_schema={"pattern": f"^{self.pattern or self.characters + '+'}$"})

    def fits(self, value: str) -> bool:
        return bool(re.fullmatch(self.pattern or f"{self.characters}+", value))

    def check(self, key: str, value: str) -> None:
        if not self.fits(value):
            raise mistake(key, self.problem(value))

    def check_each(self, key: str, values: Iterable[str]) -> None:
        for number, value in enumerate(values):
            self.check(f"{key}[{number}]", value)

    def problem(self, value: str) -> str:
        stray = next((char for char in value if not re.fullmatch(self.characters, char)), None)
        cause = f", since it has {self._described(stray)}" if stray else ""
        # A URL may hold a token.
        return f"{'a URL' if '://' in value else quoted(value)} is not {self.noun}{cause}: {self.advice}"

    def _described(self, char: str) -> str:
        if char in _SMART_QUOTES:
            return "smart quotes, which YAML takes for part of the text"
        if char.isupper() and re.fullmatch(self.characters, char.lower()):
            return "a capital letter"
        if char.isascii() and (char.isprintable() or char in _CHARACTERS):
            return _CHARACTERS.get(char, quoted(char))
        return f"the character U+{ord(char):04X} ({unicodedata.name(char, 'unnamed').lower()})"


NAMESPACE_GLOB = Form(
    "a namespace or a glob", r"[-a-z0-9*?\[\]!]", "write one in each entry, in lower case, such as prod or prod-*"
)
HOST_GLOB = Form(
    "a host or a glob",
    r"[-\w.:*?\[\]!]",
    "write one in each entry, with no scheme, port or path, such as *.example.com",
    r"(?![^:]*:\d+$)[-\w.:*?\[\]!]+",
)
RESOURCE = Form("a resource", "[-A-Za-z0-9.]", "write one in each entry, as for kubectl, such as deployments.apps")
API_GROUP = Form("an API group", "[-a-z0-9.]", 'write one in each entry, in lower case, such as "*.example.com"')
ACCOUNT = Form(
    "the name of a ServiceAccount",
    "[-a-z0-9.]",
    "write the name alone, in lower case, with a letter or digit at each end",
    "[a-z0-9]([-a-z0-9.]*[a-z0-9])?",
)
FIELD_PATH = Form(
    "the path of a field",
    r"[-\w*.]",
    "write keys with one dot between them and no list index, such as spec.volumes.secret.secretName",
    r"[-\w*]+(\.[-\w*]+)*",
)
CEL_VARIABLE = Form(
    "a name that CEL can use",
    "[A-Za-z0-9_]",
    "write letters, digits and underscores, with no digit first, such as newer_jobs",
    "[A-Za-z_][A-Za-z0-9_]*",
)
KEY = Form(
    "the key of a label or annotation",
    "[-A-Za-z0-9_./]",
    "write NAME or DOMAIN/NAME, where NAME has up to 63 characters, with a letter or digit at each end",
)
_ENVIRONMENT_VARIABLE = Form("the name of an environment variable", r"\w", "write the name alone, such as SLACK_URL")


def check_label_key(key: str, value: str) -> None:
    if not is_label_key(value):
        raise mistake(key, KEY.problem(value))


def check_url_variable(key: str, value: str) -> None:
    if "/" in value or ":" in value:
        raise mistake(key, "it takes the name of an environment variable, not the URL itself")
    if not value.isidentifier():
        raise mistake(key, _ENVIRONMENT_VARIABLE.problem(value))
