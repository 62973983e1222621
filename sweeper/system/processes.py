"""Finds what a process of ours has started, so that it can be ended too."""

import os
from contextlib import suppress
from pathlib import Path


def family_of(pid: int) -> list[int]:
    """A process and, on Linux, its descendants. One that left our process group, such as an agent, means to stay."""
    children: dict[int, list[int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            _state, parent, group, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if int(group) == os.getpgrp():
                children.setdefault(int(parent), []).append(int(folder.name))
    family = [pid]
    for member in family:
        family += children.pop(member, [])
    return family
