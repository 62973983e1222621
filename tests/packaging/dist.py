"""`make dist`: builds the files of a release, which are the wheel, the sdist and the packaged chart."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from sweeper import __version__
from tests.harness import binaries
from tests.harness.cli import ROOT

PLACEHOLDER_IMAGE = "localhost/sweeper"


def build(destination, image=PLACEHOLDER_IMAGE):
    """Write the three files to `destination`. `image` becomes the chart's default for `image.repository`."""
    # Building from a copy keeps the leftovers of earlier builds out of the result, and the checkout unchanged.
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary)
        for folder in ("sweeper", "chart"):
            shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
        for file in ("setup.cfg", "pyproject.toml", "README.md"):
            shutil.copy(ROOT / file, source)
        values = source / "chart/values.yaml"
        values.write_text(values.read_text().replace(f"repository: {PLACEHOLDER_IMAGE}", f"repository: {image}"))

        # `build` makes the wheel from the sdist, so a file that the sdist lacks is missing from the wheel too.
        _run(sys.executable, "-m", "build", "--no-isolation", "--outdir", destination, source)
        _run(binaries.find("helm"), "package", source / "chart", "--destination", destination)


def version_mismatch(tag):
    """Say which versions differ, if the package, the chart and the tag do not all have the same one."""
    chart = yaml.safe_load((ROOT / "chart/Chart.yaml").read_text())
    versions = {
        "sweeper/__init__.py": __version__,
        "version in chart/Chart.yaml": chart["version"],
        "appVersion in chart/Chart.yaml": chart["appVersion"],
    }
    wrong = [f"{place} is {version}" for place, version in versions.items() if f"v{version}" != tag]
    return f"cannot release {tag}: {', '.join(wrong)}" if wrong else None


def _run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(done.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make dist", description=__doc__)
    parser.add_argument("--image", default=PLACEHOLDER_IMAGE, help="the chart's default image, as REGISTRY/NAME")
    parser.add_argument("--tag", default=f"v{__version__}", help="stop unless this is vVERSION")
    options = parser.parse_args()
    if mismatch := version_mismatch(options.tag):
        sys.exit(mismatch)
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    build(dist, options.image)
    print(*sorted(file.relative_to(ROOT) for file in dist.iterdir()), sep="\n")
