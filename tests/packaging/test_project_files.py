"""setup.cfg, the image's pins and the GitHub workflows agree with each other and with the source."""

import configparser
import re
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import binaries
from tests.harness.cli import ROOT

WORKFLOWS = ROOT / ".github/workflows"
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def run_time_requirements():
    extras = [text for name, text in SETUP["options.extras_require"].items() if name != "dev"]
    return [Requirement(text) for text in " ".join([SETUP["options"]["install_requires"], *extras]).split()]


def test_every_library_that_the_source_imports_is_a_requirement():
    graph = grimp.build_graph(
        "sweeper", include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    imported = {module.partition(".")[0] for module in graph.modules}
    required = {canonicalize_name(requirement.name) for requirement in run_time_requirements()}
    providers = packages_distributions()
    libraries = imported - {"sweeper"} - sys.stdlib_module_names
    assert {name for name in libraries if required.isdisjoint(map(canonicalize_name, providers[name]))} == set()


def test_the_image_pins_every_requirement_by_hash_within_its_range():
    lines = (ROOT / "requirements.txt").read_text().replace("\\\n", "").splitlines()
    pinned = [re.fullmatch(r"([-\w]+)==(\S+)( +--hash=sha256:\w{64})+ *", line) for line in lines if line[0] != "#"]
    assert all(pinned), "every line is a pin with hashes"
    pins = {pin[1]: pin[2] for pin in pinned}
    for wanted in run_time_requirements():
        assert pins[wanted.name] in wanted.specifier, "run make pins"


@pytest.mark.cluster
def test_the_workflows_pass_actionlint():
    actionlint = shutil.which("actionlint") or binaries.fetch("actionlint=1.7.12") / "actionlint"
    done = subprocess.run([actionlint, *WORKFLOWS.iterdir()], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_workflow_tests_each_python_that_the_classifiers_name():
    tested = yaml.safe_load((WORKFLOWS / "test.yaml").read_text())["jobs"]["test"]["strategy"]["matrix"]["python"]
    assert tested == re.findall(r"Python :: (3\.\d+)", SETUP["metadata"]["classifiers"])
    assert SETUP["options"]["python_requires"] == f">={tested[0]}"
