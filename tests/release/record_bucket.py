"""Records the backups that a release writes to S3 with encrypted Secrets: of a Namespace with a release, and of a CRD.

The namespace inside an encrypted Helm record cannot be renamed, so a test restores these under their recorded names.
Each name has the release's version in it, since the tests of all releases share a cluster and a bucket.
"""

import json

from pyrage import x25519

from sweeper import __version__
from tests.harness import objects
from tests.harness.kube import EXPIRED, TTL
from tests.harness.s3 import s3_server


def name_for(version):
    """The name of the saved Namespace and of the bucket's folder, and the start of the saved CRD's group."""
    return f"bucket-{version.replace('.', '-')}"


def bucket(plane, kube, sweeper, sink, folder):
    name, key = name_for(__version__), x25519.Identity.generate()
    (folder / "test-key.txt").write_text(f"# Made for these backups, which hold only test data.\n{key}\n")
    kube.create("Namespace", name, EXPIRED)
    group = f"{name}.example.org"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}}
    plane.tool("kubectl", "apply", "-n", name, "-f", "-", stdin=json.dumps(secret))
    for _ in range(2):
        objects.install_release(plane, sweeper.folder, name, "shop")
    kube.define("Keepsake", group)
    kube.create("Namespace", f"{name}-stays")
    kube.within(f"{name}-stays").create("Keepsake", "blue", spec={"colour": "blue"})
    kube.label("CustomResourceDefinition", f"keepsakes.{group}", {TTL: EXPIRED})

    with s3_server() as s3:
        url, env = f"{s3.url}/{name}", s3.environment
        flags = "-A", "-r", "namespaces,crds", "--backup-dir", url, "--backup-recipient", key.to_public()
        result = sweeper.run(*flags, config={"protect": {"except": ["customresourcedefinitions"]}}, env=env)
        assert result.states[name] == result.states[f"keepsakes.{group}"] == "deleted"
        for path in s3.names():
            (file := folder / "bucket" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(bytes(s3.client.get(path).bytes()))
        (folder / "bucket-history.json").write_text(sweeper("history", url, "-o", "json", env=env).out)
