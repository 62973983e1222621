"""Someone with nothing but Kubernetes' `admin` role in one namespace."""

from tests.harness.kube import eventually


def developer(plane, kube, folder, role="admin"):
    """The path of their kubeconfig."""
    kube.create("ServiceAccount", "developer")
    subjects = [{"kind": "ServiceAccount", "name": "developer", "namespace": kube.namespace}]
    kube.create("RoleBinding", "developer", subjects=subjects, roleRef={"kind": "ClusterRole", "name": role})
    for verb, resource in (("create", "configmaps"), ("get", "namespaces")):  # `admin` is aggregated from several
        asked = {"verb": verb, "resource": resource, "namespace": kube.namespace}
        review = {"spec": {"user": f"system:serviceaccount:{kube.namespace}:developer", "resourceAttributes": asked}}
        eventually(lambda it=review: kube.call("POST", kube.path("SubjectAccessReview"), it)["status"]["allowed"])
    return plane.write_kubeconfig(folder / "developer", {"token": kube.token("developer")}, namespace=kube.namespace)
