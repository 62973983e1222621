"""A real S3 server, SeaweedFS, on loopback. It reports to nobody, and its clients have static credentials."""

import json
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import urllib3
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.harness import binaries
from tests.harness.kube import eventually
from tests.harness.servers import Response, Sink

_KEY, _SECRET, _BUCKET = "test-key", "test-secret", "backups"
_PARTS = ("master", "volume", "filer", "s3")


class S3:
    """`environment` points the sweeper at it, and `client` sees the bucket at `url`."""

    def __init__(self, port):
        endpoint = f"http://127.0.0.1:{port}"
        self.url, self._port = f"s3://{_BUCKET}", port
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_REGION": "us-east-1",
        }
        self.client = S3Store(
            _BUCKET,
            endpoint=endpoint,
            aws_endpoint_url_s3=endpoint,
            access_key_id=_KEY,
            secret_access_key=_SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def names(self, prefix=None):
        return sorted(file["path"] for file in self.client.list(prefix).collect())

    @contextmanager
    def behind(self, rule):
        """Give the environment for this server behind a proxy that plays another store.

        `rule` takes a request and `forward`, which gets the real server's response, and returns the response to send.
        """

        def forward(request):  # The Host header stays the proxy's, since the signature covers it.
            reply = upstream.urlopen(request.method, request.path, request.body, request.headers, redirect=False)
            framing = ("content-length", "transfer-encoding")
            headers = {name: value for name, value in reply.headers.items() if name.lower() not in framing}
            return Response(reply.status, reply.data, headers)

        with (
            Sink() as proxy,
            urllib3.HTTPConnectionPool("127.0.0.1", self._port, maxsize=16, retries=False) as upstream,
        ):
            proxy.response = lambda request: rule(request, lambda: forward(request))
            yield self.environment | {"AWS_ENDPOINT_URL": proxy.url}


@contextmanager
def s3_server():
    with tempfile.TemporaryDirectory(prefix="sweeper-s3-") as folder:
        names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
        with ExitStack() as held:
            ports = {
                name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names
            }
        user = {"name": "test", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
        Path(folder, "users.json").write_text(json.dumps({"identities": [user]}))
        flags = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder,
            "master.telemetry": "false",
            "master.telemetry.url": "",
            "master.peers": "none",
            "volume.max": 32,
            "volume.minFreeSpace": "0",
            "filer.localSocket": f"{folder}/filer.sock",
            "s3": "true",
            "s3.config": "users.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": f"{folder}/s3.sock",
        }
        command = [binaries.find("weed"), f"-logdir={folder}", "server", *(f"-{k}={v}" for k, v in flags.items())]
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(command, cwd=folder, env={"HOME": folder}, start_new_session=True, **silent) as process:
            try:
                server = S3(ports["s3.port"])
                eventually(lambda: _ready(server, process), 120)
                yield server
            finally:
                process.kill()
                for part in _PARTS:  # It has no flag for where these go.
                    Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def _ready(server, process):
    """An admin's first upload makes the bucket."""
    assert process.poll() is None, "weed has ended"
    with suppress(BaseError, OSError):
        server.client.put("ready", b"yes")
        server.client.delete("ready")
        return True
