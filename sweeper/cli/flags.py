"""Every flag, defined once. Each value is checked here, before the cluster or a manifest is read."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from sweeper.model.durations import Duration
    from sweeper.model.report import Report
    from sweeper.model.selector import Selector

Decorator = Callable[[Any], Any]

_FAIL_STATES = "pending waiting held invalid due deleted terminating failed planned applied skipped"


class Flags(NamedTuple):
    """The values of all flags. A command that does not take a flag gets the default that stands here."""

    kubeconfig: Path | None = None
    context: str | None = None
    impersonate: str | None = None
    namespace: tuple[str, ...] = ()
    all_namespaces: bool = False
    exclude_namespace: tuple[str, ...] = ()
    resource: tuple[str, ...] = ()
    exclude_resource: tuple[str, ...] = ()
    selector: "tuple[Selector, ...]" = ()
    shard: tuple[int, int] | None = None
    config: str | None = None
    output: str = "table"
    verbose: bool = False
    log_format: str = "text"
    fail_on: frozenset[str] | None = None
    max_deletions: int | None = None
    max_deletions_per_namespace: int | None = None
    batch: int | None = None
    wait: timedelta | None = None
    ignore_retry: bool = False
    concurrency: int = 16
    qps: float | None = None
    timeout: timedelta = timedelta(minutes=10)
    metrics_file: Path | None = None
    pushgateway: str | None = None
    metrics_job: str = "sweeper"
    filename: tuple[Path, ...] = ()
    evaluate: bool = False
    compare: "Report | None" = None
    at: datetime | timedelta | None = None
    yes: bool = False
    dry_run: str | None = None
    is_plan: bool = False
    """The command is `plan`. With a published policy, that shows more than `run --dry-run` does."""
    plan: Path | None = None
    backup_dir: str | None = None
    backup_keep: timedelta | None = None
    backup_group: str | None = None
    backup_recipient: tuple[str, ...] = ()
    backup_plaintext: bool = False
    keep_volumes: timedelta | None = None
    no_events: bool = False
    allow_unchecked: bool = False
    since: datetime | timedelta | None = None
    until: datetime | timedelta | None = None
    owner: tuple[str, ...] = ()
    by: str | None = None
    identity: tuple[Path, ...] = ()


class Parsed(click.ParamType[Any]):
    """A flag's value, read by a function that raises ValueError if the value is wrong. No value may be empty."""

    def __init__(self, name: str, parse: Callable[[str], Any] = str) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        try:
            if not value.strip():
                raise ValueError("it is empty; is a variable unset?")
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error) if self.name == "url" else f"{value!r}: {error}", param, ctx)  # A URL can be a secret.


class _File(Parsed):
    """A value that the shell completes as a path."""

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return click.Path().shell_complete(ctx, param, incomplete)


def _matching(pattern: str, advice: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return parse


def _namespace(text: str) -> str:
    from sweeper.model.selector import is_namespace_name

    if not is_namespace_name(text):
        raise ValueError("that is not the name of a namespace; for several, repeat -n")
    return text


def _selector(text: str) -> "Selector":
    from sweeper.model.selector import Selector

    return Selector.parse(text)


def _duration(text: str) -> timedelta:
    from sweeper.model.durations import parse_duration

    if (delta := parse_duration(text)) <= timedelta():
        raise ValueError("it must be longer than zero")
    return delta


def _age(text: str) -> "Duration":
    from sweeper.model.durations import Duration

    if (age := Duration(text)).delta < timedelta():
        raise ValueError("it must not be negative")
    return age


def _moment(text: str) -> datetime | timedelta:
    from sweeper.model import durations, times

    if text.startswith("+"):
        return durations.parse_duration(text[1:])
    try:
        return times.parse_rfc3339(text) if ":" in text else times.parse_label_time(text)
    except ValueError:
        raise ValueError("write +7d, 2027-01-31 or 2027-01-31T15:30:00Z") from None


def _past(text: str) -> datetime | timedelta:
    from sweeper.model import times

    try:
        return times.parse_rfc3339(text) if ":" in text else times.parse_ttl(text)
    except ValueError:
        raise ValueError("write 3d, 2027-01-31 or 2027-01-31T15:30:00Z") from None


def _location(text: str) -> str:
    if re.match(r"(?!s3://)(\w+://|s3:)", text):
        raise ValueError("write a folder or s3://BUCKET/FOLDER; AWS_ENDPOINT_URL names a store other than AWS")
    return text if text.startswith("s3://") else str(Path(text).expanduser())


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("write I/N with I from 0 to N-1, such as 0/3")
    return int(match[1]), int(match[2])


def _limit(text: str) -> int | None:
    return None if text == "none" else int(_matching(r"[0-9]{1,18}", "write a number, or none")(text))


def _rate(text: str) -> float:
    if not (rate := float(_matching(r"[0-9]{0,9}\.?[0-9]{1,9}", "write a number, such as 50")(text))):
        raise ValueError("it must be above zero")
    return rate


def _states(text: str) -> frozenset[str]:
    states = frozenset(state.strip() for state in text.split(","))
    if states != {"none"} and not states.issubset(_FAIL_STATES.split()):
        raise ValueError(f"write none, or some of {_FAIL_STATES.replace(' ', ',')}")
    return states


def _url(text: str) -> str:
    from sweeper.model.sinks import host_of

    host_of(url := text if "://" in text else f"http://{text}")
    return url


def _report(text: str) -> "Report":
    from sweeper.system.files import read_report

    return read_report(Path(text).expanduser())


def output(*formats: str) -> Decorator:
    """-o, with these formats besides the table."""
    choice = click.Choice(["table", *formats])
    return click.option("-o", "--output", type=choice, default="table", help="The format. [default: table]")


def _group(*options: Decorator) -> Decorator:
    """One decorator that adds all of these options, in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


DURATION = Parsed("duration", _duration)
PATH = _File("path", lambda text: Path(text).expanduser())
FILE = _File("file")
LOCATION = _File("path", _location)
NAMESPACE = Parsed("name", _namespace)
_GLOBS = Parsed("glob", _matching(r"[-a-z0-9*?\[\]!]+(,[-a-z0-9*?\[\]!]+)*", "that can match no namespace"))

verbose = click.option(
    "-v", "--verbose", is_flag=True, help="Show every row. Log each request, and the traceback of a bug."
)
connection = _group(
    click.option("--kubeconfig", type=PATH, help="As for kubectl."),
    click.option("--context", type=Parsed("name"), help="As for kubectl."),
    click.option("--as", "impersonate", type=Parsed("user"), help="Impersonate this user."),
    click.option(
        "--concurrency", type=click.IntRange(1, 256), metavar="N", default=16, help="Requests at once. [default: 16]"
    ),
    click.option("--qps", type=Parsed("n", _rate), help="Requests a second. [default: no limit]"),
    click.option("--timeout", type=DURATION, default="10m", help="Stop after this long. [default: 10m]"),
    verbose,
    click.option(
        "--log-format", type=click.Choice(["text", "json"]), default="text", help="The format of the log on stderr."
    ),
)
one_namespace = click.option(
    "-n", "--namespace", type=NAMESPACE, multiple=True, help="Look in this namespace. [default: the context's]"
)
by_labels = _group(
    click.option(
        "-l", "--selector", type=Parsed("selector", _selector), multiple=True, help="Select objects by label."
    ),
    click.option("-A", "--all-namespaces", is_flag=True, help="With -l: look in the whole cluster."),
)
scope = _group(
    click.option(
        "-n",
        "--namespace",
        type=NAMESPACE,
        multiple=True,
        help="Only this namespace. Repeatable. [default: the context's]",
    ),
    click.option("-A", "--all-namespaces", is_flag=True, help="All namespaces, and cluster-scoped objects."),
    click.option(
        "--exclude-namespace", type=_GLOBS, multiple=True, help="Leave these namespaces out, even if -n names them."
    ),
    click.option(
        "-r", "--resource", type=Parsed("type"), multiple=True, help="Only these kinds, as kubectl names them."
    ),
    click.option(
        "--exclude-resource", type=Parsed("type"), multiple=True, help="Leave these kinds out, even if -r names them."
    ),
    click.option(
        "-l", "--selector", type=Parsed("selector", _selector), multiple=True, help="Only objects with these labels."
    ),
    click.option("--shard", type=Parsed("i/n", _shard), help="Split the namespaces N ways, and take part I, from 0."),
)
config = click.option(
    "--config",
    type=FILE,
    help="A file, configmap:NAMESPACE/NAME, or none. [default: $SWEEPER_CONFIG, or the CronJob's published policy]",
)
owner = click.option(
    "--owner", type=Parsed("name", str.strip), multiple=True, help="Show only what this owner has. Repeatable."
)
until = click.option("--until", type=Parsed("duration|time", _past), help="Only what was deleted before then.")
_FORMATS_OF_A_PASS = ("json", "yaml", "markdown", "github", "junit", "name")
_results = _group(
    click.option(
        "--fail-on",
        type=Parsed("states", _states),
        help="Exit 4 if anything is in one of these states, or none. [default: failed; with -f, invalid]",
    ),
    click.option("--metrics-file", type=PATH, help="Write Prometheus metrics to this file."),
    click.option("--pushgateway", type=Parsed("url", _url), help="Push Prometheus metrics."),
    click.option(
        "--metrics-job", type=Parsed("name"), default="sweeper", help="The job to push as. [default: sweeper]"
    ),
)
reporting = _group(output(*_FORMATS_OF_A_PASS), _results)
reporting_deletions = _group(output(*_FORMATS_OF_A_PASS, "html", "csv"), _results)
limits = _group(
    click.option(
        "--max-deletions",
        type=Parsed("n", _limit),
        metavar="N|none",
        default="500",
        help="If more than N objects are due, delete nothing and exit 3. [default: 500]",
    ),
    click.option(
        "--max-deletions-per-namespace",
        type=Parsed("n", _limit),
        metavar="N|none",
        help="Delete nothing in a namespace that has more than N objects due, and sweep the others.",
    ),
    click.option("--batch", type=click.IntRange(1), metavar="N", help="Stop after N deletions, longest overdue first."),
    click.option(
        "--wait",
        type=DURATION,
        is_flag=False,
        flag_value="2m",
        metavar="[=DURATION]",
        help="Wait for deleted objects to go, then delete what only they were using. [without a value: 2m]",
    ),
    click.option(
        "--ignore-retry", is_flag=True, help="Evaluate every expired ConditionalTTL, despite its retry period."
    ),
)
files = click.option(
    "-f", "--filename", type=PATH, multiple=True, help="Read these files, folders or - (stdin), with no cluster."
)
older_than = click.option(
    "--older-than", type=Parsed("duration", _age), default="7d", help="Leave out younger objects. [default: 7d]"
)
offline = _group(
    files,
    click.option("--evaluate", is_flag=True, help="With -f: evaluate conditions against the files."),
    click.option("--at", type=Parsed("time|+duration", _moment), help="Decide as of another time."),
)
compare = click.option("--compare", type=_File("file", _report), help="Show only what differs from this JSON report.")
backup_choice = _group(
    click.argument("path", type=LOCATION),
    click.argument("targets", metavar="[TYPE/NAME]...", nargs=-1),
    click.option("-n", "--namespace", type=NAMESPACE, multiple=True, help="Only what was in these namespaces."),
    click.option("--since", type=Parsed("duration|time", _past), help="Only what was deleted since then."),
)
yes = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
dry_run = click.option(
    "--dry-run",
    type=click.Choice(["client", "server"]),
    metavar="[=client|server]",
    help="Change nothing. With server, the API server checks each write.",
)
keep_volumes = click.option(
    "--keep-volumes",
    type=Parsed("duration", lambda text: _age(text).delta),
    help="Keep the data of deleted claims this long; 0s turns that off. [default: with --backup-dir, 7d]",
)
running = _group(
    click.option("--plan", type=PATH, help="Do only what this saved plan lists, and only if it is still due."),
    click.option("--allow-unchecked", is_flag=True, help="Delete although a check lacks the right to read some kinds."),
    click.option("--backup-dir", type=LOCATION, help="Save each object in this folder or s3:// URL first."),
    click.option("--backup-keep", type=DURATION, help="Remove older backups. [default: keep all]"),
    click.option("--backup-group", type=Parsed("name"), help="A name that the shards of one pass share."),
    # The key is checked later: an error from here would repeat a private key that someone pasted by mistake.
    click.option(
        "--backup-recipient",
        multiple=True,
        type=Parsed("key"),
        help="Encrypt saved Secrets to this age public key. Repeatable.",
    ),
    click.option("--backup-plaintext", is_flag=True, help="Let Secrets go to an s3:// URL unencrypted."),
    keep_volumes,
    click.option("--no-events", is_flag=True, help="Create no Kubernetes Events."),
)
