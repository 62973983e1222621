"""Labels that keep a mark and a notice on a Helm release's record.

Helm drops a record's annotations whenever it rewrites the record, as in `helm test`, but it keeps the labels. So each
of these annotations has a copy in a label with the same key. Helm also copies labels to the next revision, where they
must not count. So each value begins with a digest of its record's UID, as in `3fa9c1d2.2027-01-31T153000Z`. The
digest alone says that the annotation was removed.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from sweeper.model import keys
from sweeper.model.objects import Object
from sweeper.model.stamps import Notice, digest, parse_notice, stamp, stamp_notice
from sweeper.model.times import label_time, parse_label_time, parse_rfc3339, rfc3339

ANNOTATIONS = (keys.RULE, keys.MARKED_AT, keys.WARNED, keys.WARNED_TO, keys.WARNED_AT)
KEYS = (*ANNOTATIONS, keys.WARNED_FOR)

_LONGEST_LABEL = 63
_FITS_A_LABEL = re.compile(r"([-\w.]{0,53}[A-Za-z0-9])?", re.ASCII)


def own_copies(record: Object) -> dict[str, str]:
    """The copies that were written for this very record, without the digest. A removed annotation has an empty one."""
    parts = {key: record.labels[key].partition(".") for key in KEYS if key in record.labels}
    return {key: value for key, (prefix, _, value) in parts.items() if prefix == digest(record.uid)}


def as_labels(copies: Mapping[str, str], record: Object) -> dict[str, str]:
    return {key: f"{digest(record.uid)}.{value}".rstrip(".") for key, value in copies.items()}


def ttls_of(labels: Mapping[str, str]) -> list[str]:
    """The TTLs that a record's release has had, as far as this record knows, from the first to the present one."""
    return [ttl for ttl in (*labels.get(keys.FORMER_TTL, "").split("_"), labels.get(keys.TTL)) if ttl]


def as_former_ttls(ttls: Sequence[str]) -> str:
    """The value of `sweeper/former-ttl`. If not all fit into a label, it has the first TTL and the latest ones."""
    distinct = list(dict.fromkeys([*ttls[:1], *reversed(ttls)]))
    while len("_".join(distinct)) > _LONGEST_LABEL:
        distinct.pop()
    return "_".join([*distinct[:1], *reversed(distinct[1:])])


def labels_for(annotations: Mapping[str, str | None], record: Object) -> dict[str, str]:
    """The labels to write together with these annotations. None stands for an annotation that is removed."""
    copies = {}
    for key in filter(annotations.__contains__, ANNOTATIONS):
        text, copies[key] = annotations[key] or "", ""
        with suppress(ValueError):
            if key == keys.RULE:
                copies[key] = _short_name(text)
            elif key != keys.WARNED_AT:  # The receivers in `warned-to` do not fit, so they get the warning again.
                copies[key] = label_time(parse_rfc3339(text.partition(" ")[0]))
            elif notice := parse_notice(text, record):
                again = ".again" if notice.is_repeated else ""
                copies[key] = f"{label_time(notice.started)}.{label_time(notice.ends)}{again}"
                copies[keys.WARNED_FOR] = _short_name(notice.rule or "")
    return as_labels(copies, record)


def annotations_from(copies: Mapping[str, str], record: Object, rules: Iterable[str]) -> dict[str, str]:
    """The record's annotations, from their copies. `rules` are the names of the config's rules."""
    names = {_short_name(name): name for name in rules}
    annotations = {}
    for key in filter(copies.get, ANNOTATIONS):
        value = copies[key]
        with suppress(ValueError):
            if key == keys.RULE:
                annotations[key] = names.get(value, value)
            elif key == keys.MARKED_AT:
                annotations[key] = stamp(record, parse_label_time(value))
            elif key == keys.WARNED_AT:
                started, ends, *again = value.split(".")
                rule = copies.get(keys.WARNED_FOR, "")
                notice = Notice(parse_label_time(started), parse_label_time(ends), names.get(rule, rule), bool(again))
                annotations[key] = stamp_notice(record, notice)
            else:
                annotations[key] = rfc3339(parse_label_time(value))
    return annotations


def _short_name(rule: str) -> str:
    return rule if _FITS_A_LABEL.fullmatch(rule) else digest(rule)
