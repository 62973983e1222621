"""`make demo`: the main job on a throwaway control plane. The user's kubeconfig is never read."""

import os
import shlex
import signal
import subprocess
import sys
import time

from tests.harness.cli import ROOT
from tests.harness.control_plane import control_plane

EXAMPLES = ROOT / "docs/examples"
TOUR = (
    "sweeper plan -A",
    "sweeper explain secret/db -n shop",
    "sweeper run -A --yes --backup-dir backups",
    "kubectl get configmaps,secrets,deployments,roles,conditionalttls -n shop -o name",
    "helm list -n shop",
    "sweeper history backups",
    "sweeper restore backups helm/pr-7",
    "helm list -n shop",
)


def load_examples(plane):
    plane.tool("kubectl", "apply", "-f", "-", stdin=plane.tool("sweeper", "crd").stdout)
    plane.tool("kubectl", "wait", "--for=condition=established", "crd/conditionalttls.cleaner.vtex.io")
    plane.tool("kubectl", "apply", "-f", EXAMPLES / "labels.yaml", "-f", EXAMPLES / "preview.yaml")
    plane.tool("helm", "install", "pr-7", EXAMPLES / "preview-chart", "--namespace", "shop")
    time.sleep(1.1)  # for the TTLs of zero to pass


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting etcd, kube-apiserver and kube-controller-manager on loopback…", flush=True)
    with control_plane() as plane:
        print("Loading docs/examples…", flush=True)
        load_examples(plane)
        terminal = {name: os.environ[name] for name in ("TERM", "NO_COLOR", "LANG") if name in os.environ}
        for command in TOUR:
            print(f"\n$ {command}", flush=True)
            subprocess.run(shlex.split(command), env=plane.environment() | terminal, cwd=plane.folder, check=True)
    print("\nThe control plane is gone again.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The control plane is gone again.")
