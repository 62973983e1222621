"""Finds the programs that tests run: in KUBEBUILDER_ASSETS, on PATH, or fetched from conda-forge into the cache."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sweeper"
_PACKAGES = {
    "etcd": "etcd=3.4.16",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kube-controller-manager": "kubernetes-server=1.34.3",
    "kubectl": "kubernetes-client=1.34.3",
    "helm": "kubernetes-helm=4.2.0",
    "weed": "seaweedfs=4.18",
    "age": "age=1.3.1",
    "age-keygen": "age=1.3.1",
}
HELM_PACKAGES = {3: "kubernetes-helm=3.19.0", 4: _PACKAGES["helm"]}


def find(name):
    places = os.pathsep.join(filter(None, (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"))))
    return Path(shutil.which(name, path=places) or fetch(_PACKAGES[name]) / name)


def fetch(package):
    """The folder with the package's programs."""
    prefix = CACHE / package.replace("=", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Fetching {package} into {CACHE}", file=sys.stderr)
            asyncio.run(_install(package, prefix))
            (prefix / "complete").touch()
    return prefix / "bin"


async def _install(package, prefix):
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    for program in _PACKAGES:
        find(program)
    for helm in HELM_PACKAGES.values():
        fetch(helm)
