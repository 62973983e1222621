"""Runs the installed command as a user would."""

import json
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
SWEEPER = Path(sys.executable).with_name("sweeper")


class Result:
    def __init__(self, code, out, err):
        assert "Traceback" not in err and "did not foresee" not in out + err, out + err
        self.code, self.out, self.err = code, out, err

    @cached_property
    def report(self):
        return json.loads(self.out)

    def item(self, name, kind=None):
        [item] = [it for it in self.report["items"] if it["name"] == name and kind in (None, it["kind"])]
        return item

    def verdict(self, name, kind=None):
        item = self.item(name, kind)
        return item["state"], item["reason"]

    @property
    def states(self):
        return {item["name"]: item["state"] for item in self.report["items"]}

    @property
    def changes(self):
        return [(change["name"], change["change"], change["state"]) for change in self.report["changes"]]

    @property
    def skipped(self):
        return {entry["resource"]: entry["reason"] for entry in self.report["skipped"]}


class Sweeper:
    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder

    def start(self, *args, config=None, env=None, **popen):
        """`config` is a dict or YAML text."""
        if config is not None:
            path = self.folder / "sweeper-config.yaml"
            path.write_text(config if isinstance(config, str) else yaml.safe_dump(config))
            args = (*args, "--config", path)
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen
        return subprocess.Popen(
            [SWEEPER, *map(str, args)], env=self.environment | (env or {}), cwd=self.folder, **streams
        )

    def __call__(self, *args, code=0, stdin=b"", **options):
        """Expects the exit code `code`, unless that is None."""
        return self.finish(self.start(*args, **options), code, stdin)

    def finish(self, process, code=0, stdin=b""):
        with process:
            try:
                out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout=180)
            finally:
                process.kill()
        result = Result(process.returncode, out.decode(), err.decode())
        assert code in (None, result.code), f"exit {result.code}\n{result.err}\n{result.out[-3000:]}"
        return result

    def plan(self, *args, **options):
        return self("plan", "-o", "json", *args, **options)

    def run(self, *args, **options):
        return self("run", "--yes", "-o", "json", *args, **options)
