"""Runs the command as a user would, and reads what it prints."""

import json
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import yaml

from tests.harness import forked

ROOT = Path(__file__).parents[2]
SWEEPER = Path(sys.executable).with_name("sweeper")
_TIMEOUT = 180  # seconds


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
        """Starts the installed command. `config` is a dict or YAML text."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen
        environment = self.environment | (env or {})
        return subprocess.Popen(self._argv(args, config), env=environment, cwd=self.folder, **streams)

    def __call__(self, *args, code=0, stdin=b"", config=None, env=None, **popen):
        """Expects the exit code `code`, unless that is None."""
        environment = self.environment | (env or {})
        if popen or not forked.can_run_in(environment):
            return self.finish(self.start(*args, config=config, env=env, **popen), code, stdin)
        return _result(code, *forked.run(self._argv(args, config), environment, self.folder, _bytes(stdin), _TIMEOUT))

    def finish(self, process, code=0, stdin=b""):
        with process:
            try:
                out, err = process.communicate(_bytes(stdin), timeout=_TIMEOUT)
            finally:
                process.kill()
        return _result(code, process.returncode, out, err)

    def plan(self, *args, **options):
        return self("plan", "-o", "json", *args, **options)

    def run(self, *args, **options):
        return self("run", "--yes", "-o", "json", *args, **options)

    def _argv(self, args, config):
        if config is not None:
            path = self.folder / "sweeper-config.yaml"
            path.write_text(config if isinstance(config, str) else yaml.safe_dump(config))
            args = (*args, "--config", path)
        return [str(word) for word in (SWEEPER, *args)]


def _bytes(text):
    return text.encode() if isinstance(text, str) else text or b""


def _result(expected_code, code, out, err):
    result = Result(code, out.decode(), err.decode())
    assert expected_code in (None, code), f"exit {code}\n{result.err}\n{result.out[-3000:]}"
    return result
