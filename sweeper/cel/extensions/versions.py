"""`semver("1.2.3")` and its methods."""

import re
from dataclasses import dataclass

from sweeper.cel.extensions.common import comparisons, parsers
from sweeper.cel.overloads import Overload
from sweeper.cel.typesystem import BOOL, INT, Type
from sweeper.cel.values import MAX_UINT, checked_int, opaque

SEMVER = Type("kubernetes.Semver")

_NUMBER = re.compile(r"0|[1-9][0-9]{0,19}")
_WORDS = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_FORM = re.compile(rf"([0-9]++\.[0-9]++\.[0-9]++)(?:-({_WORDS}))?(?:\+{_WORDS})?")
_EXAMPLE = "a version such as 1.2.3; for one like v1.2, write semver(text, true)"


@opaque(SEMVER)
@dataclass(frozen=True, slots=True)
class Version:
    numbers: tuple[int, ...]
    # Text that sorts as the pre-release does, so that comparing even a long one takes no time.
    stage: str


def _parse(text: str, normalize: bool = False) -> Version | None:
    if not (match := _FORM.fullmatch(_normalized(text) if normalize else text)):
        return None
    numbers, words = match[1].split("."), match[2].split(".") if match[2] else []
    if not all(_NUMBER.fullmatch(each) and int(each) <= MAX_UINT for each in numbers + words if each.isdigit()):
        return None
    # Numbers come before words, and a release after all of its pre-releases.
    stage = " ".join(f"0{word:0>20}" if word.isdigit() else f"1{word}" for word in words) or "2"
    return Version(tuple(map(int, numbers)), stage)


def _normalized(text: str) -> str:
    """Without a leading v or leading zeros, and with a minor and a patch number."""
    parts = [_without_zeros(part) for part in text.removeprefix("v").split(".", 2)]
    is_short_with_suffix = len(parts) < 3 and not parts[-1].isdigit()
    return "" if is_short_with_suffix else ".".join([*parts, "0", "0"][:3])


def _without_zeros(part: str) -> str:
    rest = part.lstrip("0")
    return part if len(part) < 2 else rest if rest[:1].isdigit() else f"0{rest}"


def _number(name: str, place: int) -> Overload:
    return Overload(name, (SEMVER,), INT, lambda _, version: checked_int(version.numbers[place]))


OVERLOADS = [
    *parsers("semver", "isSemver", SEMVER, _parse, _EXAMPLE),
    *parsers("semver", "isSemver", SEMVER, _parse, _EXAMPLE, BOOL),
    *comparisons(SEMVER, lambda version: (version.numbers, version.stage)),
    *(_number(name, place) for place, name in enumerate((".major", ".minor", ".patch"))),
]
