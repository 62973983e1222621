"""Every call from the generated and simulated tests into the product.

The tests run the real command line in this process, and read its JSON. Only the product's ways to the outside are
replaced: the connection to the API server, the clock, Helm, webhooks, signals and the prompt.
"""

import io
import logging
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from sweeper.cli.commands import sweeper
from sweeper.kube.reply import Reply
from sweeper.model.errors import ClusterError, NotBegun, Stopped, TimedOut, UsageError, WriteFailed
from sweeper.model.helm import Uninstalled
from sweeper.sweep.sweep import Sweep
from tests.generated.helm import UninstallError


def run_command(arguments, *, may_be_wrong=False):
    """Run `sweeper ARGUMENTS` and return its exit code. A usage error is mostly a fault of the test, and is raised."""
    try:
        sweeper.main([*map(str, arguments)], "sweeper", standalone_mode=False)
    except SystemExit as ending:
        return ending.code
    except (ClusterError, Stopped):
        return 1
    except UsageError:
        if not may_be_wrong:
            raise
        return 2
    return 0


@contextmanager
def connected(running):
    """Connect the product to the simulation. `running()` returns the simulated process whose turn it is."""

    class Watched(Sweep):
        def carry_out(self, senders):
            running().shown.append(_as_json(self.report(dry_run=True, cluster=None)))
            super().carry_out(senders)

    replacements = {
        "sweeper.cli.connection.Wire": lambda *_: _Wire(running()),
        "sweeper.system.deadline.Clock": lambda: running().clock,
        "sweeper.kube.helm.uninstall": partial(_uninstall, running),
        "sweeper.system.webhooks.post_to_sink": partial(_post, running),
        "sweeper.notify.formats.notifier.post_to_webhook": partial(_post, running),
        "sweeper.cli.prompt.confirm": lambda plan, *_: running().confirm(_as_json(plan)),
        "sweeper.cli.sweep_cluster.Sweep": Watched,
        "signal.signal": lambda number, handler: running().signal_handlers.update({number: handler}),
        "socket.getaddrinfo": _refuse_the_network,
        "sys.stdin": SimpleNamespace(isatty=lambda: running().has_terminal),
        "sys.stdout": _Stdout(running),
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        logging.disable()  # The log of hundreds of passes would bury a failure.
        stack.callback(logging.disable, logging.NOTSET)
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())  # `restore` raises the limit.
        yield


class _Stdout(io.TextIOBase):
    """Keeps apart the output of processes that run at the same time."""

    encoding = "utf-8"

    def __init__(self, running):
        self._running = running

    def write(self, text):
        return self._running().stdout.write(text)


class _Wire:
    def __init__(self, process):
        self._process = process

    def session(self):
        return SimpleNamespace(authority=lambda: None)

    def send(self, session, method, path, headers, data, seconds, most_bytes):
        return Reply(**self._process.request(method, path, data and msgspec.json.decode(data), seconds))


def _uninstall(running, context, wire, uninstall, deadline, after_hook):
    seconds = min(uninstall.timeout, deadline.remaining)
    after_hook = after_hook if uninstall.has_hooks else lambda: None
    try:
        was_there = running().uninstall(uninstall.obj.namespace, uninstall.release, seconds, after_hook)
        return Uninstalled() if was_there else None
    except PermissionError as error:
        raise NotBegun("HelmUninstallFailed", str(error)) from None
    except UninstallError as error:
        raise WriteFailed("HelmUninstallFailed", str(error)) from None
    except TimeoutError:
        raise TimedOut("HelmUninstallFailed", "it did not finish; it may have taken effect") from None


def _post(running, url, post):
    if not running().post(url, post.headers["ce-type"], msgspec.json.decode(post.body)):
        raise WriteFailed("EventDeliveryFailed", "no reply within 10s")


def _as_json(report):
    return msgspec.json.decode(msgspec.json.encode(report))


def _refuse_the_network(host, *_, **__):
    raise AssertionError(f"the product tried to reach {host}, so adapter.py is out of date")
