"""The files of a release work on their own, away from the checkout."""

import json
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import msgspec
import pytest

from sweeper import __version__
from tests.chart.support import pod_of, render
from tests.harness.cli import ROOT, Result
from tests.harness.kube import EXPIRED
from tests.packaging import dist

pytestmark = pytest.mark.cluster  # Helm is fetched.

WHEEL = f"sweeper-{__version__}-py3-none-any.whl"
SDIST, CHART = f"sweeper-{__version__}.tar.gz", f"sweeper-{__version__}.tgz"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    dist.build(folder, image="registry.example.com/team/sweeper")
    return folder


def test_there_are_three_files_and_the_wheel_has_every_source(built):
    assert {file.name for file in built.iterdir()} == {WHEEL, SDIST, CHART}
    sources = {file for file in (ROOT / "sweeper").rglob("*.*") if "__pycache__" not in file.parts}
    with zipfile.ZipFile(built / WHEEL) as wheel:
        assert {ROOT / name for name in wheel.namelist() if ".dist-info/" not in name} == sources


def test_the_packaged_chart_runs_the_released_image(built, tmp_path):
    [container] = pod_of(render(tmp_path, {}, chart=built / CHART)["CronJob"])["spec"]["containers"]
    assert container["image"] == f"registry.example.com/team/sweeper:{__version__}"


def test_a_tag_must_be_the_version_of_the_package_and_the_chart():
    assert dist.version_mismatch(f"v{__version__}") is None
    assert f"sweeper/__init__.py is {__version__}" in dist.version_mismatch("v99.0.0")


def test_the_installed_wheel_sweeps_a_cluster(built, plane, kube, tmp_path):
    installed = tmp_path / "installed"
    venv.create(installed)
    pip = [sys.executable, "-m", "pip", "--python", installed, "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, built / WHEEL], check=True, capture_output=True)
    # This lends the dependencies. Python runs no .pth file of a folder added so, which leaves the checkout out.
    [site_packages] = installed.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(str(Path(msgspec.__file__).parents[1]))
    environment = plane.environment()
    environment["PATH"] = f"{installed / 'bin'}:{environment['PATH']}"

    def run(*command):
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    assert run("python", "-c", "import sweeper; print(sweeper.__file__)").out.startswith(str(installed))
    assert {"sweeper", "kubectl-sweep"} < {file.name for file in (installed / "bin").iterdir()}

    kube.create("ConfigMap", "old", EXPIRED)
    kube.create("Secret", "idle")
    rule = {"name": "idle", "resource": "secrets", "when": 'object.metadata.name == "idle"', "ttl": "7d"}
    (tmp_path / "sweeper.yaml").write_text(json.dumps({"rules": [rule]}))
    flags = "-n", kube.namespace, "-r", "cm,secrets", "--config=sweeper.yaml", "-o", "json"
    assert run("kubectl", "sweep", "run", "--yes", *flags).states == {"old": "deleted", "idle": "pending"}
    assert not kube.names("ConfigMap")
