"""What virtual time cannot follow is never judged, and never green."""

import inspect
import queue
import sys
import threading
from contextlib import contextmanager
from operator import attrgetter
from types import ModuleType

import pytest

from batching_conformance import Unsupported, run_batcher
from corpus import unsupported_batchers
from gates import verdict_of

SHARED_LOOP = """
import asyncio, contextlib, threading
from corpus.async_batchers.bases import TimerBatcher

LOOP = asyncio.new_event_loop()
THREAD = threading.Thread(target=LOOP.run_forever, daemon=True)
THREAD.start()

def there(coroutine):
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, LOOP))

@contextlib.asynccontextmanager
async def adapter(*arguments):
    async def build():
        return TimerBatcher(*arguments)

    batcher = await there(build())
    yield lambda item: there(batcher.submit(item))
    await there(batcher.close())
"""


def place_of(text):
    lines = inspect.getsource(unsupported_batchers).splitlines()
    (number,) = [number for number, line in enumerate(lines, start=1) if text in line]
    return f"unsupported_batchers.py:{number}"


@pytest.mark.parametrize(
    ("name", "what", "line"),
    [
        ("DecodesInAProcess", "thread work starts a process", "pool.submit("),
        ("AsksAProgram", "the main thread starts a process", "create_subprocess_exec"),
        ("KeepsTimeWithSelect", "thread keep_time waits for real I/O", "select.select("),
        ("KeepsTimeWithASocket", "thread keep_time waits for real I/O", "  near.recv("),
    ],
)
def test_it_names_the_thread_and_the_line(name, what, line):
    with pytest.raises(Unsupported, match=f"not supported: {what}, at {place_of(line)};"):
        run_batcher(getattr(unsupported_batchers, name), 2, 10, [0])


def test_a_thread_that_blocks_in_real_time_fails_the_gate_and_breaks_no_rule():
    verdict = verdict_of("threaded", "corpus.unsupported_batchers:WakesThroughASocket")
    assert (verdict.word, verdict.findings) == ("fails", [])
    place = place_of("self.near.recv(")
    assert f"not supported: thread work blocks in real time, at {place};" in verdict.errors[0]


def test_a_thread_that_the_import_started_needs_a_process_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "shared_loop.py").write_text(SHARED_LOOP)
    monkeypatch.syspath_prepend(tmp_path)
    import shared_loop

    try:
        with pytest.raises(Unsupported, match="isolated=True"):
            run_batcher(shared_loop.adapter, 2, 10, [0])
        run = run_batcher(shared_loop.adapter, 2, 10, [0], isolated=True)
    finally:
        shared_loop.LOOP.call_soon_threadsafe(shared_loop.LOOP.stop)
        shared_loop.THREAD.join()
        shared_loop.LOOP.close()
    assert (run.outcomes, run.violations) == (["own result"], [])


LAZY_WORKER = """
import contextlib, queue, threading, time

jobs, is_started = queue.Queue(), False

def by_waiting():
    for job in iter(jobs.get, None):
        job()

def by_sleeping():
    while jobs.empty() or (job := jobs.get()) and not job():
        time.sleep(0.001)

class Service:
    def serve(self):
        by_waiting()

service = Service()

def adapter_with(work):
    @contextlib.contextmanager
    def adapter(size, wait, emit):
        global is_started
        service.last_handler = emit
        if not is_started:
            is_started = True
            threading.Thread(target=work, name="lazy", daemon=True).start()
        yield lambda item: jobs.put(lambda: emit([item]) and None)
    return adapter
"""


@pytest.mark.parametrize("work", ["by_waiting", "by_sleeping", "service.serve"])
def test_a_shared_worker_lives_on_in_real_time_so_a_later_run_needs_a_process(work, monkeypatch):
    module = ModuleType("lazy_worker")
    monkeypatch.setitem(sys.modules, "lazy_worker", module)
    exec(LAZY_WORKER, vars(module))
    adapter = module.adapter_with(attrgetter(work)(module))
    assert run_batcher(adapter, 1, 10, [0], tolerance_ms=1).violations == []
    (worker,) = [thread for thread in threading.enumerate() if thread.name == "lazy"]
    try:
        served = threading.Event()
        module.jobs.put(served.set)
        assert served.wait(30)
        with pytest.raises(Unsupported, match=r"(?s)'lazy'.*real\stime.*isolated=True"):
            run_batcher(adapter, 1, 10, [0])
    finally:
        module.jobs.put(None)
        worker.join()


def test_a_thread_that_one_batcher_never_stops_ends_with_its_run():
    @contextmanager
    def adapter(size, wait, emit):
        items = queue.Queue()
        threading.Thread(target=lambda: [emit([item]) for item in iter(items.get, None)]).start()
        yield items.put

    threads = threading.enumerate()
    for _ in range(2):
        assert run_batcher(adapter, 1, 10, [0]).violations == []
        assert threading.enumerate() == threads
