"""A one-node cluster with a real kubelet and containerd. It starts only inside the namespaces that node.sh prepares."""

import json
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import urllib3

from tests.e2e.machine import IMAGES, kubernetes_program
from tests.harness import binaries
from tests.harness.control_plane import ControlPlane
from tests.harness.kube import eventually

NODE_ADDRESS, API_ADDRESS = "10.88.0.1", "10.96.0.1"
BUSYBOX = "localhost/busybox:e2e"

NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": f"{API_ADDRESS}/32"}]},
        }
    ],
}

CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{sandbox}"
  restrict_oom_score_adj = true  # No Pod outranks the machine's other work.
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{networks}"}}
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 20000,
    "makeIPTablesUtilChains": False,
    "hairpinMode": "none",
    "resolvConf": "",
    "volumePluginDir": "/var/lib/kubelet/plugins-exec",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "100Mi"},
}


@contextmanager
def node(folder):
    plane = ControlPlane(folder, 443)
    plane.authority.issue_cert("127.0.0.1", API_ADDRESS).private_key_and_cert_chain_pem.write_to_path(plane.serving_pem)
    plane.authority.private_key_pem.write_to_path(folder / "accounts.key")
    (folder / "tokens.csv").write_text(f"{plane.admin_token},admin,1,system:masters\n")
    (folder / "pods.conflist").write_text(json.dumps(NETWORK))
    (folder / "containerd.toml").write_text(CONTAINERD.format(sandbox=BUSYBOX, networks=folder))
    (folder / "kubelet.yaml").write_text(json.dumps(KUBELET))

    with ExitStack() as stack:
        started = {}

        def start(program, flags):
            log = folder / f"{len(started)}.log"
            command = [program, *(f"--{name}={value}" for name, value in flags.items())]
            with open(log, "w") as output:
                process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
            stack.callback(process.kill)
            started[process] = log

        def wait_until(check):
            def holds():
                for process, log in started.items():
                    assert process.poll() is None, f"{process.args[0]} ended:\n{log.read_text()[-2000:]}"
                with suppress(urllib3.exceptions.HTTPError):
                    return check()

            eventually(holds, seconds=300)

        start(binaries.find("etcd"), {"data-dir": "etcd", "unsafe-no-fsync": "true"})
        start("containerd", {"config": "containerd.toml"})
        start(kubernetes_program("kube-apiserver"), _apiserver_flags(plane))
        wait_until(lambda: plane.admin.request("GET", "/readyz").status == 200)
        controller = {"kubeconfig": plane.admin_kubeconfig, "leader-elect": "false", "secure-port": 0}
        accounts = {"root-ca-file": plane.ca_file, "service-account-private-key-file": "accounts.key"}
        plugins = {"flex-volume-plugin-dir": KUBELET["volumePluginDir"]}
        start(kubernetes_program("kube-controller-manager"), controller | accounts | plugins)
        start(kubernetes_program("kube-scheduler"), controller)
        kubelet = {"config": "kubelet.yaml", "kubeconfig": plane.admin_kubeconfig}
        start(kubernetes_program("kubelet"), kubelet | {"node-ip": NODE_ADDRESS, "hostname-override": "node"})
        for archive in IMAGES.glob("*.tar"):
            subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", archive], check=True)
        # A Node is tainted until it is ready.
        wait_until(lambda: any(not node["spec"].get("taints") for node in plane.admin.list("Node")))
        wait_until(lambda: plane.admin.get("ServiceAccount", "default"))
        yield plane


def _apiserver_flags(plane):
    return {
        "etcd-servers": "http://127.0.0.1:2379",
        "advertise-address": NODE_ADDRESS,
        "secure-port": plane.port,
        "tls-cert-file": plane.serving_pem,
        "tls-private-key-file": plane.serving_pem,
        "service-cluster-ip-range": "10.96.0.0/16",
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "kubelet-preferred-address-types": "InternalIP",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
    }
