"""The API client reads from a near server on few threads."""

import math
from types import SimpleNamespace

import pytest

from sweeper.kube.api import Api
from sweeper.kube.kubeconfig import Context
from sweeper.kube.reply import Reply
from sweeper.system.clock import Clock
from sweeper.system.deadline import Deadline


class StandingClock(Clock):
    time = 0

    def monotonic(self):
        return self.time


@pytest.mark.parametrize(("round_trips", "gradual"), [([0.05, 0.002, 0.3], True), ([0.15, 0.05], False)])
def test_reads_start_on_few_threads_only_if_some_reply_was_quick(round_trips, gradual):
    clock, waits = StandingClock(), iter(round_trips)

    def send(*_):
        clock.time += next(waits)
        return Reply(200, b"{}")

    wire = SimpleNamespace(session=lambda: None, send=send)
    api = Api(Context("test", "default", {}, {}), wire, Deadline(math.inf, clock), 16, None)
    for _ in round_trips:
        api.request("GET", "/api")
    assert api.readers.gradual is gradual
