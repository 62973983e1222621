"""Uninstalls a release with the real helm binary, on the sweeper's cluster and as its identity."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sweeper.model.errors import TimedOut, WriteFailed
from sweeper.model.text import clip
from sweeper.model.verdict import Uninstall
from sweeper.outside.deadline import Deadline
from sweeper.outside.kubeconfig import Context
from sweeper.outside.login import kubeconfig_for
from sweeper.outside.wire import Wire

TIME_LIMIT = 120


def uninstall(context: Context, wire: Wire, job: Uninstall, deadline: Deadline) -> bool:
    """False if there was no such release."""
    # Helm reports a hook that never ends better than we can, so its own timeout comes first.
    command = ["helm", "uninstall", f"--namespace={job.obj.namespace}", f"--timeout={TIME_LIMIT - 10}s"]
    # These would point Helm at another cluster, identity or store than the one that the plan was made from.
    env = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("HELM_KUBE", "HELM_DRIVER", "HELM_DEBUG"))
    }
    with TemporaryDirectory(prefix="sweeper-") as folder:
        (kubeconfig := Path(folder, "kubeconfig")).touch(0o600)
        kubeconfig.write_text(json.dumps(kubeconfig_for(context, job.user, wire.session(), TIME_LIMIT)))
        code, errors = _run([*command, "--", job.release], env | {"KUBECONFIG": str(kubeconfig)}, deadline)
    # Forbidden also begins "Release not loaded", and --ignore-not-found would call it a success.
    if code and f"Error: uninstall: Release not loaded: {job.release}: release: not found" in errors.splitlines():
        return False
    if code:
        failure = TimedOut if code < 0 or "timed out" in errors or "deadline exceeded" in errors else WriteFailed
        raise failure("HelmUninstallFailed", f"helm uninstall {job.release}: {clip(' '.join(errors.split()), 1000)}")
    return True


def _run(command: list[str], env: dict[str, str], deadline: Deadline) -> tuple[int, str]:
    try:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
    except OSError as error:
        raise WriteFailed("HelmSetupFailed", f"cannot run helm ({error.strerror}): put Helm 3 or 4 on PATH") from None
    give_up = time.monotonic() + TIME_LIMIT
    with process:
        while deadline.remaining and time.monotonic() < give_up:
            with suppress(subprocess.TimeoutExpired):
                errors = process.communicate(timeout=0.05)[1]
                return process.returncode, errors.decode(errors="replace")
        process.kill()
    return -1, f"it did not finish: {f'no result after {TIME_LIMIT}s' if deadline.remaining else deadline.reason}"
