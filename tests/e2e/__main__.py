"""`make e2e`: builds the image, then runs check_chart.py on a one-node cluster. Arguments go to pytest."""

import fcntl
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e import machine
from tests.e2e.machine import CACHE, HERE, IMAGES, TOOLS
from tests.harness.cli import ROOT


def main(pytest_args):
    if missing := list(machine.lacks()):
        sys.exit("make e2e cannot run here. It needs:\n" + "\n".join(f"  - {need}" for need in missing))
    # So that the clean-up runs for these as it does for Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock, tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        fcntl.flock(lock, fcntl.LOCK_EX)
        machine.unpack_tools()
        build_images()
        pytest = sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", f"--basetemp={folder}/tests"
        with machine.own_cgroups() as cgroups:
            command = HERE / "node.sh", TOOLS, folder, *pytest, HERE / "check_chart.py", *pytest_args
            return isolated(["--net", "--uts", "--ipc"], command, cgroups=cgroups)


def build_images():
    log = CACHE / "build.log"
    print(f"Building the image, which takes a few minutes the first time. The log is {log}", flush=True)
    shutil.rmtree(IMAGES, ignore_errors=True)
    IMAGES.mkdir()
    with open(log, "w") as output:
        failed = isolated([], (HERE / "images.sh", TOOLS, CACHE, IMAGES), stdout=output, stderr=output)
    if failed:
        sys.exit("\n".join([*log.read_text().splitlines()[-30:], f"The image could not be built: see {log}"]))
    print(f"The image is {machine.image_mib():.0f} MiB.", flush=True)


def isolated(namespaces, command, cgroups=(), **streams):
    """Runs a command with mounts and processes of its own, all of which end when it does, or when we do."""
    dies_with_us = "setpriv", "--pdeathsig=KILL"
    unshare = "unshare", "--mount", "--propagation=private", "--pid", "--mount-proc", "--cgroup", "--kill-child"

    def join_cgroups():
        for cgroup in cgroups:
            Path(cgroup, "cgroup.procs").write_text("0")

    whole = [*dies_with_us, *unshare, *namespaces, *command]
    with subprocess.Popen(whole, cwd=ROOT, preexec_fn=join_cgroups, **streams) as process:
        try:
            return process.wait()
        finally:
            process.kill()


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Stopped, and cleaned up.")
