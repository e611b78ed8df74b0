"""Asyncio batchers that virtual time cannot run to the end, or cannot judge.

The first three never finish. The last three are right on the real clock, but keep time on threads.
"""

import asyncio
import queue
import threading
import time
from contextlib import suppress

from corpus.batcher_bases import QueueBatcher, TimerBatcher


class SpinsWithoutAwaiting(TimerBatcher):
    async def submit(self, item):
        answer = self.enqueue(item).answer
        while not answer.done():
            pass
        return answer.result()


class DeadlocksInSubmit(TimerBatcher):
    def start(self):
        super().start()
        self.lock = asyncio.Lock()

    async def submit(self, item):
        async with self.lock:
            return await self.submit_under_lock(item)

    async def submit_under_lock(self, item):
        async with self.lock:
            return await super().submit(item)


class DeadlocksOnExit(QueueBatcher):
    async def close(self):
        await self.queue.join()  # The worker never calls task_done.
        await super().close()


class TimedOffLoop(TimerBatcher):
    """A subclass's `ring_later` has a thread call `ring` once the wait is over."""

    def arm(self):
        self.timer = alarm = self.loop.create_future()
        self.ring_later(alarm)

    def on_alarm(self, alarm):
        if alarm is self.timer:
            self.on_timer()

    def ring(self, alarm):
        with suppress(RuntimeError):  # The loop may have closed meanwhile.
            self.loop.call_soon_threadsafe(self.on_alarm, alarm)


class UsesThreadingTimer(TimedOffLoop):
    def ring_later(self, alarm):
        thread = threading.Timer(self.wait_s, self.ring, [alarm])
        thread.daemon = True
        thread.start()
        alarm.add_done_callback(lambda _: thread.cancel())


class UsesLongLivedThread(TimedOffLoop):
    """One thread serves every instance, so only the first use starts a thread."""

    alarms = queue.SimpleQueue()
    thread = None

    def ring_later(self, alarm):
        if UsesLongLivedThread.thread is None:
            UsesLongLivedThread.thread = threading.Thread(target=self.keep_time, daemon=True)
            UsesLongLivedThread.thread.start()
        self.alarms.put((time.monotonic() + self.wait_s, self, alarm))

    @classmethod
    def keep_time(cls):
        while True:
            deadline, batcher, alarm = cls.alarms.get()
            while not alarm.cancelled() and (left_s := deadline - time.monotonic()) > 0:
                time.sleep(min(left_s, 0.01))
            batcher.ring(alarm)


class SleepsInExecutor(TimerBatcher):
    def arm(self):
        self.timer = self.spawn(self.sleep_then_flush())

    async def sleep_then_flush(self):
        await self.loop.run_in_executor(None, time.sleep, self.wait_s)
        self.on_timer()
