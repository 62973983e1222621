"""Renders and installs the chart with real Helm, and stands in for the kubelet that the control plane lacks."""

import base64
import json
import os
import re
import subprocess

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import binaries
from tests.harness.cli import ROOT, Sweeper
from tests.harness.kube import TTL, eventually

CHART = ROOT / "chart"


def helm_program(major):
    return binaries.fetch(binaries.HELM_PACKAGES[major]) / "helm"


def template(folder, values, *flags, major=4, release="sweeper", chart=CHART):
    command = [helm_program(major), "template", release, chart, "--namespace=ops", "--values=-", *flags]
    env = {"PATH": os.defpath, "HOME": str(folder)}
    return subprocess.run(command, input=json.dumps(values), env=env, capture_output=True, text=True, timeout=120)


def render(folder, values, *flags, **options):
    """The chart's objects, by kind. Of several with one kind, it gives the first."""
    done = template(folder, values, *flags, **options)
    assert done.returncode == 0, done.stderr
    return {obj["kind"]: obj for obj in reversed(list(yaml.load_all(done.stdout, yaml.CSafeLoader))) if obj}


def pod_of(cron_job):
    return cron_job["spec"]["jobTemplate"]["spec"]["template"]


def grants(rules):
    """Each verb, with the resources that it is granted on, as RESOURCE:NAME if on just one object."""
    granted = {}
    for rule in rules:
        names = {".".join(filter(None, (plural, group))) for plural in rule["resources"] for group in rule["apiGroups"]}
        if "resourceNames" in rule:
            names = {f"{resource}:{name}" for resource in names for name in rule["resourceNames"]}
        for verb in rule["verbs"]:
            granted.setdefault(verb, set()).update(names)
    return granted


def warnings(kube, kind, body):
    """What kubectl would print as warnings on creating this object."""
    reply = kube.request("POST", kube.path(kind) + "?dryRun=All", body)
    assert reply.status == 201, reply.data
    return reply.headers.getlist("Warning")


class Metrics:
    def __init__(self, text):
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels. None if there are none."""
        found = [
            sample.value
            for sample in self.samples
            if sample.name == f"sweeper_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None


class Release:
    """The chart in a namespace of its own. What it sweeps carries the test's label."""

    def __init__(self, plane, kube, folder):
        self.plane, self.folder, self.namespace = plane, folder, f"{kube.namespace}-ops"
        self.kube = kube.within(self.namespace)
        self.kube.create("Namespace", self.namespace, labels={"pod-security.kubernetes.io/enforce": "restricted"})
        self.user = f"system:serviceaccount:{self.namespace}:sweeper"
        # The API server takes a second to drop an admission policy, so only the tests that are about it have one.
        self._values = {"selector": f"test={kube.namespace}", "output": "json", "admissionPolicy": {"enabled": False}}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # The sweeper's roles can stay, but the policies and the wider `view` role would reach later tests.
        name = f"sweeper.{self.namespace}"
        for kind, suffix in (("ConfigMap", ""), ("RoleBinding", ":policy")):
            self.kube.request("DELETE", self.kube.path(kind, name + suffix, "kube-public"))
        self.kube.request("DELETE", self.kube.path("ClusterRole", f"{name}:view"))
        for policy in (name, f"{name}.invalid-ttl.in-spec", f"{name}.invalid-ttl"):
            for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
                self.kube.request("DELETE", self.kube.path(kind, policy))
        eventually(
            lambda: not self.is_policed() and "conditionalttls" not in str(self.kube.get("ClusterRole", "admin"))
        )

    def is_policed(self):
        """Whether the cluster-wide admission policies are in effect. Helm creates the one that warns last."""
        return bool(warnings(self.kube, "ConfigMap", {"metadata": {"name": "probe", "labels": {TTL: "typo"}}}))

    def helm(self, *args, major=4, **options):
        return self.plane.tool(helm_program(major), *args, f"--namespace={self.namespace}", **options)

    def install(self, *flags, major=4, chart=CHART, **values):
        command = "upgrade", "--install", "sweeper", chart, "--skip-crds", "--values=-", *flags
        notes = self.helm(*command, major=major, stdin=json.dumps(self._values | values)).stdout
        for namespace in values.get("namespaces", [self.namespace]):
            eventually(lambda namespace=namespace: self.may("get", "namespaces", namespace))
        return notes

    def may(self, verb, resource, namespace="", name="", user=None):
        resource, _, part = resource.partition("/")
        plural, _, group = resource.partition(".")
        asked = {"verb": verb, "resource": plural, "subresource": part, "group": group}
        asked |= {"namespace": namespace, "name": name}
        review = {"spec": {"user": user or self.user, "resourceAttributes": asked}}
        return self.kube.call("POST", self.kube.path("SubjectAccessReview"), review)["status"]["allowed"]

    @property
    def cron_job(self):
        return self.kube.get("CronJob", "sweeper")

    def run(self, code=0):
        sweeper, args = self._command(0)
        return sweeper(*args, code=code)

    def start(self, index):
        """Starts one shard. Returns how to finish it."""
        sweeper, args = self._command(index)
        process = sweeper.start(*args)
        return lambda: sweeper.finish(process)

    def _command(self, index):
        """The container's command, with the Pod's token, environment and volumes, and its arguments."""
        pod = pod_of(self.cron_job)["spec"]
        [container] = pod["containers"]
        mounts = {mount["mountPath"]: self._volume(pod, mount["name"]) for mount in container["volumeMounts"]}

        def on_this_host(text):
            return re.sub(rf"(^|=)({'|'.join(mounts)})(?=/|$)", lambda match: f"{match[1]}{mounts[match[2]]}", text)

        env = {}
        for source in container.get("envFrom", ()):
            env |= self._secret(source["secretRef"]["name"])
        for variable in container["env"]:
            if (value := self._value(variable)) is not None:
                env[variable["name"]] = on_this_host(value)
        if self.cron_job["spec"]["jobTemplate"]["spec"].get("completionMode") == "Indexed":
            env["JOB_COMPLETION_INDEX"] = str(index)
        args = [
            on_this_host(
                re.sub(r"\$\$|\$\((\w+)\)", lambda match: env.get(match[1], match[0]) if match[1] else "$", arg)
            )
            for arg in container["args"]
        ]
        user = {"token": self.kube.token(pod["serviceAccountName"])}
        kubeconfig = self.plane.write_kubeconfig(self.folder / f"pod-{index}", user, namespace=self.namespace)
        return Sweeper(self.plane.environment(kubeconfig) | env, self.folder), args

    def _volume(self, pod, name):
        [volume] = [volume for volume in pod["volumes"] if volume["name"] == name]
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        if "configMap" in volume:
            for key, text in self.kube.get("ConfigMap", volume["configMap"]["name"])["data"].items():
                (self.folder / "next").write_text(text)
                (self.folder / "next").replace(folder / key)  # Another shard may be reading it.
        return folder

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        if "fieldRef" in variable["valueFrom"]:  # Only `make e2e` has a Job, and a kubelet to fill this in.
            return variable["name"].lower()
        source = variable["valueFrom"]["secretKeyRef"]
        secret = self._secret(source["name"])
        return secret.get(source["key"]) if source.get("optional") else secret[source["key"]]

    def _secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.kube.get("Secret", name)["data"].items()}
