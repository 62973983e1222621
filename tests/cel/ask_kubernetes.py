"""Puts the cases of kubernetes.txt to a real kube-apiserver as admission policies, and prints those it disputes."""

import sys

from tests.cel.support import CONFIG_VARIABLES, read_cases
from tests.harness.control_plane import control_plane
from tests.harness.kube import eventually

RULE = {"apiGroups": ["example.com"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["samples"]}


def answers(texts):
    """For each expression, its outcome and the server's message."""
    with control_plane() as plane:
        namespace = CONFIG_VARIABLES["namespaceObject"]["metadata"]
        kube = plane.admin.within(namespace["name"])
        kube.create("Namespace", namespace["name"], labels=namespace["labels"])
        kube.define("Sample")
        refusals = [_create_policy(kube, f"case-{number}", text) for number, text in enumerate(texts)]
        _create_policy(kube, "last", "false")
        eventually(lambda: _ask(kube, "last")[0] is False, seconds=600)
        return [refusal or _ask(kube, f"case-{number}") for number, refusal in enumerate(refusals)]


def _create_policy(kube, name, text):
    spec = {
        "matchConstraints": {"resourceRules": [RULE | {"resourceNames": [name]}]},
        "validations": [{"expression": f"dyn({text}\n) ? true : false", "message": "it is false"}],
    }
    reply = kube.request("POST", kube.path("ValidatingAdmissionPolicy"), {"metadata": {"name": name}, "spec": spec})
    if reply.status != 201:
        return "compile-error", reply.json()["message"].rpartition("ERROR: ")[2].partition("\n")[0]
    kube.create("ValidatingAdmissionPolicyBinding", name, spec={"policyName": name, "validationActions": ["Deny"]})
    return None


def _ask(kube, name):
    sample = CONFIG_VARIABLES["object"]
    body = sample | {"metadata": sample["metadata"] | {"name": name}}
    reply = kube.request("POST", kube.path("Sample") + "?dryRun=All", body)
    if reply.status == 201:
        return True, ""
    message = reply.json()["message"].partition("denied request: ")[2]
    return False if message == "it is false" else "eval-error", message


if __name__ == "__main__":
    cases = dict(read_cases("kubernetes.txt"))
    found = dict(zip(cases, answers(list(cases)), strict=True))
    wrong = [text for text, outcomes in cases.items() if found[text][0] != outcomes[-1]]
    for text in wrong:
        print(text, f"recorded {cases[text][-1]}, answered {found[text]}", sep="\n    ")
    print(f"{len(cases) - len(wrong)} of {len(cases)} cases have the recorded outcome")
    sys.exit(bool(wrong))
