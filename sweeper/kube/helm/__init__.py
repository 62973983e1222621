"""Uninstalls a release with the real helm binary, which reaches the cluster only through our relay."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from sweeper.kube.helm.permit import Refused
from sweeper.kube.helm.relay import Relay
from sweeper.kube.kubeconfig import Context, single_context
from sweeper.kube.login import impersonation
from sweeper.kube.wire import Wire
from sweeper.model.errors import NotBegun, TimedOut, WriteFailed
from sweeper.model.helm import Uninstalled, hook_wait
from sweeper.model.text import clip, some
from sweeper.model.verdict import Uninstall
from sweeper.system.deadline import Deadline
from sweeper.system.portability import end_process, find_program, private_file

# These would point Helm at another cluster, identity or store than the one that the plan was made from.
_NOT_INHERITED = ("HELM_KUBE", "KUBERNETES_", "HELM_DRIVER", "HELM_DEBUG")
_TIMED_OUT = re.compile("timed out|deadline exceeded")
_DEBUG = re.compile(r"\[debug\] |^level=DEBUG ")
# "Error: failed to delete release: NAME" is all that Helm says without --debug.
_CAUSE = re.compile(r"uninstall: Failed to delete release[^\[]*\[(.*)\]")
_LISTED = re.compile(r"^\[(\w+)\] (\S+?)(?:: .*)?$", re.MULTILINE)


class _Ended(NamedTuple):
    code: int | None
    """Helm's exit code, or None if we had to stop Helm."""
    output: str
    errors: str


def uninstall(
    context: Context, wire: Wire, removal: Uninstall, deadline: Deadline, after_hook: Callable[[], None]
) -> Uninstalled | None:
    """Runs `helm uninstall`. Returns None if there was no such release.

    Raises WriteFailed if Helm fails, and whatever `after_hook` raises to stop it.
    """
    deadline.check()
    seconds = min(removal.timeout, deadline.remaining)
    try:
        relay = Relay(wire, impersonation(context, removal.user), removal, seconds, after_hook)
    except OSError as error:
        raise NotBegun("HelmSetupFailed", f"cannot listen on 127.0.0.1 for Helm ({error.strerror})") from None
    kubeconfig = json.dumps(single_context({"server": relay.url}, user={}))
    with relay.serving(), private_file(kubeconfig.encode()) as path:
        ended = _run(_command(removal, seconds), path, seconds, deadline)
    failure = WriteFailed if relay.may_have_written else NotBegun
    if isinstance(relay.stopped_by, Refused):
        raise failure("HelmUnsafe", str(relay.stopped_by))
    if relay.stopped_by:
        raise relay.stopped_by
    ended = ended._replace(errors=ended.errors.replace(relay.url, context.server))
    # Forbidden also begins "Release not loaded", and --ignore-not-found would call it a success.
    missing = f"Error: uninstall: Release not loaded: {removal.release}: release: not found"
    if ended.code and missing in ended.errors.splitlines():
        return None
    if ended.code == 0 and relay.permit.has_left_newest_record:  # Helm skips a record that it cannot decode.
        raise WriteFailed("HelmUnsafe", f"Helm cannot read the record {removal.obj.name}: uninstall it by hand")
    if ended.code == 0:
        skipped = some(skipped_in(ended.output), 10)
        return Uninstalled(skipped and f"Helm skipped what it could not tell to be the release's: {skipped}")
    problem = "helm uninstall did not finish" if ended.code is None else failure_in(ended.errors, ended.code)
    if relay.permit.has_deleted_newest_record:  # as after a post-delete hook that failed
        raise WriteFailed("HelmUninstallFailed", f"the release is uninstalled, so no pass tries again, but: {problem}")
    if ended.code is None or _TIMED_OUT.search(problem):
        own_limit = seconds == removal.timeout and not deadline.interruption
        giver = "its turn among the releases with hooks" if removal.is_rationed else "helmTimeout"
        given = f"{giver} gave it {seconds:g}s"
        limit = given if own_limit else deadline.interruption or "the pass's --timeout is up"
        hook = "; a hook that is running is left to finish" if removal.has_hooks else ""
        raise TimedOut("HelmUninstallFailed", f"{problem}; {limit}{hook}")
    raise failure("HelmUninstallFailed", problem)


def failure_in(errors: str, code: int) -> str:
    """Sums up Helm's stderr: the error, then its cause if only the debug log has that, and then any warnings."""
    lines = errors.splitlines()
    start = next((index for index, line in enumerate(lines) if line.startswith("Error: ")), len(lines))
    error = (
        " ".join(takewhile(lambda line: not _DEBUG.search(line), lines[start:])).strip()
        or f"helm ended with code {code}"
    )
    causes = [found[1].replace('\\"', '"') for line in lines[:start] if (found := _CAUSE.search(line))]
    text = "; ".join([error, *causes])
    text = clip(text, 800) + (" (Forbidden)" if " is forbidden: " in text else "")
    warnings = [line for line in lines[:start] if line.strip() and not _DEBUG.search(line)]
    return clip(" ".join("; ".join([text, *warnings]).split()), 1000)


def skipped_in(output: str) -> list[str]:
    """The objects that a newer Helm did not delete because it could not tell that they are the release's."""
    skipped = output.partition("were not deleted because")[2]
    return [f"{kind} {name}" for kind, name in _LISTED.findall(skipped)]


def _command(removal: Uninstall, seconds: float) -> list[str]:
    # Helm's own timeout names what it was waiting for, so we let that fire before ours, unless it would do harm.
    wait = 2 * seconds if removal.stop_helm_first else hook_wait(seconds)
    flags = [f"--namespace={removal.obj.namespace}", f"--timeout={max(wait, 0.1):.1f}s", "--debug"]
    return [
        find_program("helm"),
        "uninstall",
        *flags,
        *(["--no-hooks"] if removal.skips_hooks else []),
        "--",
        removal.release,
    ]


def _run(command: list[str], kubeconfig: Path, seconds: float, deadline: Deadline) -> _Ended:
    env = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
    # With a stale cache, Helm takes an object whose API version is no longer served to be gone, and leaves it.
    env |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(kubeconfig.with_name("cache"))}
    # Helm writes to files, since it would stall on a full pipe.
    output, errors = kubeconfig.with_name("output"), kubeconfig.with_name("errors")
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        try:
            process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        except OSError as error:
            problem = f"cannot run helm ({error.strerror}): put Helm 3 or 4 on PATH"
            raise NotBegun("HelmSetupFailed", problem) from None
    give_up = time.monotonic() + seconds
    while (code := process.poll()) is None and deadline.remaining and time.monotonic() < give_up:
        time.sleep(0.02)
    if code is None:
        end_process(process)  # An uninstall has nothing to tidy up, so Helm gets no grace.
    return _Ended(code, output.read_text("utf-8", "replace"), errors.read_text("utf-8", "replace"))
