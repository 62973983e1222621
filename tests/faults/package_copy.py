"""Copies of the package for the command to run instead of the installed one."""

import shutil

from tests.harness.cli import ROOT


def package_copy(folder, file=None, replacements=None):
    """Returns the environment variables that select the copy. The replacements are made in its `file`."""
    shutil.copytree(ROOT / "sweeper", folder / "sweeper")
    for old, new in (replacements or {}).items():
        path = folder / "sweeper" / file
        assert path.read_text().count(old) == 1, f"{file} must hold {old!r} exactly once"
        path.write_text(path.read_text().replace(old, new))
    return {"PYTHONPATH": str(folder)}
