"""Asyncio batchers that never finish."""

import asyncio

from corpus.async_batchers.bases import QueueBatcher, TimerBatcher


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
