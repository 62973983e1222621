"""Times whole processes, in turns, and adds latency to a connection."""

import asyncio
import json
import random
import statistics
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small parent starts it and does the measuring.
_METER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = time.perf_counter() - started, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime
print(*figures, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


class Figure(NamedTuple):
    seconds: float
    mib: float
    cpu: float
    server_cpu: float
    etcd_cpu: float


def compare(title, commands, runs, due=None, cluster=None, prepare=None):
    """Runs the commands in turns, and prints and returns their figures. The first command is the baseline.

    Each must report `due` objects as due or deleted, which shows that it did the job. A dict gives one for each.
    """
    measured = {name: [] for name in commands}
    turns = random.Random(0)  # In a fixed order, the servers' periodic work can hit the same command in every round.
    for _ in range(runs):
        for name, command in turns.sample(list(commands.items()), len(commands)):
            if prepare:
                prepare()
            measured[name].append(measure(command, due.get(name) if isinstance(due, dict) else due, cluster))
    figures = {name: _typical(it) for name, it in measured.items()}
    base = next(iter(figures.values())).seconds
    print(f"\n{title} (runs: {runs})")
    print(f"  {'':30}{'wall s':>8}{'ratio':>7}{'MiB':>6}{'CPU s':>7}{'server':>8}{'etcd':>7}   wall s, least to most")
    for name, it in figures.items():
        walls = sorted(run.seconds for run in measured[name])
        print(
            f"  {name:30}{it.seconds:8.2f}{it.seconds / base:7.2f}{it.mib:6.0f}{it.cpu:7.2f}"
            f"{it.server_cpu:8.2f}{it.etcd_cpu:7.2f}   {walls[0]:.2f} to {walls[-1]:.2f}",
            flush=True,
        )
    return figures


def measure(command, due=None, cluster=None, env=None):
    spent = cluster.cpu_seconds if cluster else lambda: (0, 0)
    metered, before = [sys.executable, "-S", "-c", _METER, *map(str, command)], spent()
    done = subprocess.run(metered, env=cluster.env if cluster else env or {}, capture_output=True, text=True)
    servers = [now - then for now, then in zip(spent(), before, strict=True)]
    *own, code = done.stderr.split()[-4:]
    assert code == "0", f"{command}: {done.stderr[-2000:]}"
    if due is not None:
        summary = json.loads(done.stdout)["summary"]
        assert summary["due"] + summary.get("deleted", 0) == due, f"{command}: {summary}, but {due} are due"
    return Figure(*map(float, own), *servers)


def _typical(runs):
    """Medians, but means for CPU time.

    The servers collect garbage only now and then, and a median would leave that out. For the client, a ratio of medians
    varies nearly twice as much as one of means.
    """
    seconds, mib, *cpu = zip(*runs, strict=True)
    return Figure(*map(statistics.median, (seconds, mib)), *map(statistics.mean, cpu))


def distant(port, delay):
    """A loopback port that reaches `port` with `delay` seconds added to each round trip, handshakes included."""
    loop = asyncio.new_event_loop()

    async def relay(reader, writer, wait):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                loop.call_later(wait, writer.write, data)
        loop.call_later(wait, writer.close)

    async def connected(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(relay(client_reader, writer, delay), relay(reader, client_writer, 0))

    server = loop.run_until_complete(asyncio.start_server(connected, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]
