"""Times whole processes, interleaved, and adds latency to a connection."""

import asyncio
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
print(time.perf_counter() - started, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


class Figure(NamedTuple):
    seconds: float
    mib: float


def compare(commands, env, runs, lines=None, prepare=None):
    """The median of each command, run in turns. Each must print `lines` lines, which shows that it did the job."""
    figures = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            if prepare:
                prepare()
            done = subprocess.run(
                [sys.executable, "-S", "-c", _METER, *map(str, command)], env=env, capture_output=True, text=True
            )
            seconds, mib, code = done.stderr.split()[-3:]
            expected = lines.get(name) if isinstance(lines, dict) else lines
            assert code == "0" and expected in (None, done.stdout.count("\n")), f"{name}: {done.stderr[-2000:]}"
            figures[name].append(Figure(float(seconds), float(mib)))
    return {name: Figure(*map(statistics.median, zip(*measured, strict=True))) for name, measured in figures.items()}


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
