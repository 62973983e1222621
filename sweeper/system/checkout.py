"""Finds a report's files in a CI job's checkout. A GitHub annotation needs a path from the repository's root."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sweeper.model.errors import UsageError
from sweeper.model.objects import field
from sweeper.system.files import read_documents

_DEEPEST_CHART = 4  # folders below the root


class Checkout:
    def __init__(self, root: str | None) -> None:
        self._root = Path(root).resolve() if root else None

    def path_of(self, path: str) -> str:
        """The path from the root. If no file or several files in the checkout match, `path` is returned unchanged."""
        if not self._root:
            return path
        # Helm starts a template's path with the chart's name, which need not be that of its folder.
        chart, _, template = path.partition("/")
        with suppress(OSError, ValueError):
            places = (
                [Path(path)] if Path(path).is_file() else [folder / template for folder in self._charts.get(chart, ())]
            )
            [found] = [place for place in places if place.is_file()]
            return found.resolve().relative_to(self._root).as_posix()
        return path

    @cached_property
    def _charts(self) -> dict[str, list[Path]]:
        """For each chart name, the folders that have such a chart."""
        charts: dict[str, list[Path]] = {}
        for depth in range(_DEEPEST_CHART + 1):
            for file in self._root.glob("*/" * depth + "Chart.yaml") if self._root else ():
                with suppress(UsageError):
                    for document in read_documents(file):
                        charts.setdefault(str(field(document.value, "name")), []).append(file.parent)
        return charts
