"""What the search for use knows about particular projects, apart from their references (see config/add_ons).

Each entry is a pattern, in which * stands for any text.
"""

# Kinds that describe other objects. They name everything, need nothing, and are numerous and large, so they are not
# read when looking for use.
REPORTS = (
    "*.wgpolicyk8s.io",
    "*.openreports.io",
    "*reports.kyverno.io",
    "*reportchangerequests.kyverno.io",
    "updaterequests.kyverno.io",
    "*reports.aquasecurity.github.io",
    "*.spdx.softwarecomposition.kubescape.io",
    "*.status.gatekeeper.sh",
    "imagemanifestvulns.secscan.quay.redhat.com",
    "compliancecheckresults.compliance.openshift.io",
    "clusterscanreports.cis.cattle.io",
    "results.core.k8sgpt.ai",
)

# Keys of labels and annotations by which a program finds a ConfigMap or Secret, whatever its name.
LOADERS = (
    # Sidecars that load dashboards, rules and settings
    "grafana_*",
    "loki_rule",
    "prometheus_rule",
    "*-jenkins-config",
    "jenkins.io/credentials-type",
    "console.openshift.io/dashboard",
    "openpolicyagent.org/policy",
    "openpolicyagent.org/data",
    # Delivery tools
    "argocd.argoproj.io/secret-type",
    "workflows.argoproj.io/configmap-type",
    "workflows.argoproj.io/default-artifact-repository",
    "kargo.akuity.io/cred-type",
    "tekton.dev/git-*",
    "tekton.dev/docker-*",
    "build.openshift.io/source-secret-match-uri-*",
    # Tools that copy an object into other namespaces
    "reflector.v1.k8s.emberstack.com/*",
    "replicator.v1.mittwald.de/*",
    "kubed.appscode.com/sync",
    # Operators that find their keys or their clusters by a label
    "sealedsecrets.bitnami.com/sealed-secrets-key",
    "istio/multiCluster",
    "cluster.x-k8s.io/cluster-name",
    "cert-manager.io/allow-direct-injection",
    "external-secrets.io/type",
)

# What an add-on puts into every namespace, and puts back when it is deleted.
INJECTED = (
    "configmaps/istio-ca-root-cert",
    "configmaps/istio-ca-crl",
    "configmaps/openshift-service-ca.crt",
    "serviceaccounts/builder",
    "serviceaccounts/deployer",
)
