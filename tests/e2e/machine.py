"""What the end-to-end run needs of this machine. Nothing is installed: all that is fetched stays in the cache."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness import binaries
from tests.harness.kube import eventually

HERE = Path(__file__).parent
CACHE = binaries.CACHE / "e2e"
TOOLS, IMAGES = CACHE / "tools", CACHE / "images"

PACKAGES = "buildah", "busybox-static", "containerd", "containernetworking-plugins", "debootstrap", "iproute2", "runc"
PROGRAMS = "apt-get", "bash", "dpkg-deb", "mount", "setpriv", "tar", "unshare"


def lacks():
    """Each thing that the run needs and this machine does not have."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        yield "Linux on amd64"
        return
    if absent := [program for program in PROGRAMS if not shutil.which(program)]:
        yield f"Debian 12, or a system like it: PATH has no {', '.join(absent)}"
    elif os.geteuid() or subprocess.run(["unshare", "--mount", "--net", "true"], capture_output=True).returncode:
        yield "root, with the right to make namespaces: try sudo, or a privileged container"
    if "memory" not in _current_cgroups():
        yield "cgroup v1: use a virtual machine that was booted with systemd.unified_cgroup_hierarchy=0"
    if "overlay" not in Path("/proc/filesystems").read_text().split():
        yield "the overlay file system: modprobe overlay"
    if absent := [str(path) for path in map(kubernetes_program, ("kubelet", "kube-scheduler")) if not path.exists()]:
        yield f"{' and '.join(absent)}; all is fetched if PATH and KUBEBUILDER_ASSETS have no kube-apiserver"


def kubernetes_program(name):
    """From the API server's folder, so that the versions agree."""
    return binaries.find("kube-apiserver").with_name(name)


def unpack_tools():
    """Unpacks Debian's packages, and those that they need and the machine lacks, so that no service starts."""
    if (TOOLS / "complete").exists():
        return
    print(f"Unpacking {', '.join(PACKAGES)} into {TOOLS}", flush=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        for part in ("lists", "archives"):
            Path(folder, part, "partial").mkdir(parents=True)
        settings = f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "APT::Sandbox::User=root"
        apt = ["apt-get", "-qq", *(f"-o={option}" for option in (*settings, "Debug::NoLocking=true"))]
        # An unrelated source may be down; the download shows whether it matters.
        subprocess.run([*apt, "update"], capture_output=True)
        download = "install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"
        if subprocess.run([*apt, *download, *PACKAGES]).returncode:
            sys.exit(f"make e2e cannot run here. It needs apt to fetch {', '.join(PACKAGES)}.")
        for name in ("bin", "lib", "sbin"):
            (TOOLS / "usr" / name).mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (TOOLS / name).symlink_to(f"usr/{name}")
        for package in Path(folder, "archives").glob("*.deb"):
            archive = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
            subprocess.run(["tar", "--extract", "--keep-directory-symlink"], input=archive, cwd=TOOLS, check=True)
    (TOOLS / "complete").touch()


def image_mib():
    """The archive holds the layers uncompressed."""
    return (IMAGES / "sweeper.tar").stat().st_size / 2**20


@contextmanager
def own_cgroups():
    """A child of our own cgroup in each hierarchy, which is all of the tree that the kubelet will see."""
    made = []
    try:
        for controller, parent in _current_cgroups().items():
            (child := parent / f"sweeper-e2e-{os.getpid()}").mkdir()
            made.append(child)
            if controller == "cpuset":  # A new one has no CPU and no memory.
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (child / name).write_text((parent / name).read_text())
        yield made
    finally:
        for cgroup in made:
            eventually(lambda cgroup=cgroup: _removed(cgroup))


def _current_cgroups():
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {name: Path(f"/sys/fs/cgroup/{name.removeprefix('name=')}{path}") for _, name, path in lines if name}


def _removed(cgroup):
    """A cgroup is busy until its last process has died."""
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
    return not cgroup.exists()
