"""Compare `AsyncBatcher` with a plain queue and worker, async-batcher and batched.

    pip install --group batchers
    python tests/benchmarks/async_batcher_speed.py

Each runs one batch at a time. Overhead is CPU time with a handler that does nothing, the best of
interleaved rounds. Latency is on the real clock, with the same Poisson arrivals for each.
"""

import asyncio
import gc
import itertools
import random
import statistics
import time
from contextlib import asynccontextmanager

import async_batcher.batcher
import batched.aio

from batching_reference import AsyncBatcher

SIZE, WAIT_MS = 32, 5
ROUNDS, REQUESTS = 25, 8192
# Enough callers to fill one batch, and enough to keep a backlog.
CALLERS = (32, 256)
KEYS, REQUESTS_AT_ONCE = (10, 10_000), 40_000
# The model takes a fixed time for a batch, and a little more for each item.
BATCH_SECONDS, ITEM_SECONDS = 0.020, 0.0005
CAPACITY = SIZE / (BATCH_SECONDS + SIZE * ITEM_SECONDS)
LOADS, SECONDS_OF_TRAFFIC = (0.02, 0.25, 0.8), 5


@asynccontextmanager
async def reference(handler):
    async with AsyncBatcher(handler, SIZE, WAIT_MS, max_concurrency=1) as batcher:
        yield batcher.submit


@asynccontextmanager
async def queue_and_worker(handler):
    """What one would write by hand, with no care for errors, cancellation or closing."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue()

    async def work():
        while True:
            batch = [await queue.get()]
            try:
                async with asyncio.timeout_at(batch[0][2]):
                    while len(batch) < SIZE:
                        batch.append(await queue.get())
            except TimeoutError:
                pass
            results = await handler([item for item, _, _ in batch])
            for (_, answer, _), result in zip(batch, results, strict=True):
                answer.set_result(result)

    async def submit(item):
        answer = loop.create_future()
        queue.put_nowait((item, answer, loop.time() + WAIT_MS / 1000))
        return await answer

    worker = asyncio.create_task(work())
    yield submit
    worker.cancel()


@asynccontextmanager
async def with_async_batcher(handler):
    class Batcher(async_batcher.batcher.AsyncBatcher):
        async def process_batch(self, batch):
            return await handler(batch)

    batcher = Batcher(max_batch_size=SIZE, max_queue_time=WAIT_MS / 1000)
    yield batcher.process
    await batcher.stop(force=True)


@asynccontextmanager
async def with_batched(handler):
    yield batched.aio.dynamically(handler, batch_size=SIZE, timeout_ms=WAIT_MS)


BATCHERS = {
    "AsyncBatcher": reference,
    "queue and worker": queue_and_worker,
    "async-batcher": with_async_batcher,
    "batched": with_batched,
}


async def cpu_per_request(batcher, callers):
    async def echo(items):
        return items

    async def caller(submit):
        for item in range(REQUESTS // callers):
            assert await submit(item) == item

    async with batcher(echo) as submit:
        gc.collect()
        started = time.process_time()
        await asyncio.gather(*(caller(submit) for _ in range(callers)))
        return (time.process_time() - started) / REQUESTS


async def cpu_with_keys(keys):
    """The keys take turns. Only their number varies: the callers and the batches are as many."""

    async def echo(items):
        return items

    size = REQUESTS_AT_ONCE // max(KEYS)
    options = {"key": lambda item: item % keys, "max_batch_weight": 100, "weight": lambda item: 1}
    async with AsyncBatcher(echo, size, 60_000, max_concurrency=1, **options) as batcher:
        gc.collect()
        started = time.process_time()
        await asyncio.gather(*map(batcher.submit, range(REQUESTS_AT_ONCE)))
        return (time.process_time() - started) / REQUESTS_AT_ONCE


async def behind_a_model(batcher, arrivals):
    """Each request's latency in seconds, and each batch's size."""
    loop, sizes, latencies = asyncio.get_running_loop(), [], []

    async def model(items):
        sizes.append(len(items))
        await asyncio.sleep(BATCH_SECONDS + len(items) * ITEM_SECONDS)
        return items

    async def request(submit, item, at):
        assert await submit(item) == item
        latencies.append(loop.time() - at)

    async with batcher(model) as submit, asyncio.TaskGroup() as requests:
        started = loop.time()
        for item, offset in enumerate(arrivals):
            if (delay := started + offset - loop.time()) > 0:
                await asyncio.sleep(delay)
            requests.create_task(request(submit, item, started + offset))
    return latencies, sizes


async def side_by_side(arrivals):
    """All at once, each with its own model, so that a stall of the machine hits them alike."""
    return await asyncio.gather(*(behind_a_model(one, arrivals) for one in BATCHERS.values()))


def main():
    for callers in CALLERS:
        rounds = [
            [asyncio.run(cpu_per_request(one, callers)) for one in BATCHERS.values()]
            for _ in range(ROUNDS)
        ]
        best = [min(times) for times in zip(*rounds, strict=True)]
        print(f"CPU time for each request, with {callers} callers")
        for name, taken in zip(BATCHERS, best, strict=True):
            print(f"  {name:<24}{taken * 1e6:>6.1f} us{taken / best[0]:>7.2f} times the first")

    rounds = [[asyncio.run(cpu_with_keys(keys)) for keys in KEYS] for _ in range(5)]
    print(f"CPU time for each request and its task, with {REQUESTS_AT_ONCE:,} at once")
    for keys, times in zip(KEYS, zip(*rounds, strict=True), strict=True):
        print(f"  {f'{keys:,} keys':<24}{min(times) * 1e6:>6.1f} us")

    for load in LOADS:
        generator, rate = random.Random(0), load * CAPACITY
        gaps = (generator.expovariate(rate) for _ in range(round(rate * SECONDS_OF_TRAFFIC)))
        results = asyncio.run(side_by_side(list(itertools.accumulate(gaps))))
        print(f"Latency in ms at {load:.0%} of capacity ({rate:.0f} requests a second)")
        for name, (latencies, sizes) in zip(BATCHERS, results, strict=True):
            mean, p99 = statistics.mean(latencies), statistics.quantiles(latencies, n=100)[-1]
            figures = f"mean {mean * 1000:>6.1f}   p99 {p99 * 1000:>6.1f}"
            print(f"  {name:<24}{figures}   mean batch {statistics.mean(sizes):>4.1f}")


if __name__ == "__main__":
    main()
