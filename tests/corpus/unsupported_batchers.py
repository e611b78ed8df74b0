"""Batchers that are right on the real clock, but wait for what virtual time cannot follow."""

import asyncio
import select
import socket
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

from corpus.async_batchers.bases import TimerBatcher
from corpus.threaded_batchers.bases import QueueBatcher, RelayBatcher, WorkerBatcher


class DecodesInAProcess(WorkerBatcher):
    def run(self, batch):
        with ProcessPoolExecutor(1) as pool:
            return pool.submit(list, super().run(batch)).result()


class AsksAProgram(TimerBatcher):
    async def run(self, batch):
        program = await asyncio.create_subprocess_exec(sys.executable, "-c", "")
        await program.wait()
        return await super().run(batch)


class KeepsTimeWithSelect(RelayBatcher):
    def sleep_until(self, deadline):
        near, far = socket.socketpair()
        with near, far:
            select.select([near], [], [], max(0, deadline - time.monotonic()))


class KeepsTimeWithASocket(RelayBatcher):
    def sleep_until(self, deadline):
        near, far = socket.socketpair()
        with near, far, suppress(TimeoutError):
            near.settimeout(max(1e-6, deadline - time.monotonic()))
            near.recv(1)


class WakesThroughASocket(QueueBatcher):
    """Its worker reads the socket before any caller has had a turn to write to it."""

    def launch(self):
        self.near, self.far = socket.socketpair()
        super().launch()
        time.sleep(0.001)

    def work(self):
        self.near.recv(1)
        super().work()

    def add(self, request):
        super().add(request)
        self.far.send(b"x")

    def close(self):
        with self.near, self.far:
            super().close()
