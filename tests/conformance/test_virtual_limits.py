"""What virtual time cannot follow is never judged, and never green."""

import inspect
import queue
import threading

import pytest

from batching_conformance import Unsupported, run_batcher
from corpus import unsupported_batchers
from corpus.async_batchers import valid_with_threads
from gates import verdict_of

SHARED_LOOP = """
import asyncio, contextlib, threading
from corpus.async_batchers.careful_bases import CarefulTimer

LOOP = asyncio.new_event_loop()
THREAD = threading.Thread(target=LOOP.run_forever, daemon=True)
THREAD.start()

def there(coroutine):
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, LOOP))

@contextlib.asynccontextmanager
async def adapter(*arguments):
    async def build():
        return CarefulTimer(*arguments)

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


def test_a_thread_that_an_earlier_run_started_needs_one_too(monkeypatch):
    adapter, threads = valid_with_threads.UsesLongLivedThread, threading.enumerate()
    monkeypatch.setattr(adapter, "thread", None)
    monkeypatch.setattr(adapter, "alarms", queue.Queue())
    assert run_batcher(adapter, 2, 10, [0]).violations == []
    assert threading.enumerate() == threads
    with pytest.raises(Unsupported, match=r"(?s)may need thread keep_time.*isolated=True"):
        run_batcher(adapter, 2, 10, [0])
