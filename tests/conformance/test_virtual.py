"""Virtual time by itself: the standard library's ways to wait, and what is left afterwards."""

import _thread
import asyncio
import concurrent.futures.thread
import datetime
import os
import queue
import select
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.pool import ThreadPool
from time import monotonic, perf_counter

import pytest

from batching_conformance import run_batcher
from batching_conformance._virtual import patches
from batching_conformance._virtual.event_loop import VirtualLoop
from batching_conformance._virtual.session import virtual_time
from batching_conformance._virtual.world import Stuck

HOUR = 3600


@contextmanager
def episode():
    with virtual_time() as session, session.episode(slack=0, on_switch=tuple) as under_way:
        under_way.world.limit_ns = under_way.world.clock.now_ns + 100 * HOUR * 10**9
        yield under_way


def virtual_runner(under_way):
    return asyncio.Runner(loop_factory=lambda: VirtualLoop(under_way.world.clock))


def started(function, *args):
    thread = threading.Thread(target=function, args=args)
    thread.start()
    return thread


def on_a_lock():
    lock = threading.Lock()
    lock.acquire()
    assert not lock.acquire(timeout=HOUR)


def on_a_reentrant_lock():
    lock, is_taken = threading.RLock(), threading.Event()

    def hold():
        with lock, lock:
            is_taken.set()
            time.sleep(HOUR)

    started(hold)
    is_taken.wait()
    with lock:
        pass


def on_a_condition():
    with (condition := threading.Condition()):
        condition.wait(HOUR)


def on_a_queue(name):
    with suppress(queue.Empty):
        getattr(queue, name)().get(timeout=HOUR)


def on_a_timer():
    rung = threading.Event()
    threading.Timer(HOUR, rung.set).start()
    rung.wait()


def on_a_thread():
    thread = started(time.sleep, HOUR)
    thread.join(1)
    assert thread.is_alive()
    thread.join()
    assert not thread.is_alive()


def on_a_pool():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(time.sleep, [HOUR / 2] * 4))


def on_a_pool_of_multiprocessing():
    with ThreadPool(2) as pool:
        pool.map(time.sleep, [HOUR] * 2)


def on_anyio():
    anyio = pytest.importorskip("anyio")
    anyio.run(anyio.to_thread.run_sync, time.sleep, HOUR)


WAITS = {
    "Lock": on_a_lock,
    "RLock": on_a_reentrant_lock,
    "Condition": on_a_condition,
    "Event": lambda: threading.Event().wait(HOUR),
    "Semaphore": lambda: threading.Semaphore(0).acquire(timeout=HOUR),
    "Queue": lambda: on_a_queue("Queue"),
    "SimpleQueue": lambda: on_a_queue("SimpleQueue"),
    "Timer": on_a_timer,
    "join": on_a_thread,
    "pool": on_a_pool,
    "ThreadPool": on_a_pool_of_multiprocessing,
    "loop": lambda: asyncio.run(asyncio.sleep(HOUR)),
    "to_thread": lambda: asyncio.run(asyncio.to_thread(time.sleep, HOUR)),
    "loop on a thread": lambda: started(asyncio.run, asyncio.sleep(HOUR)).join(),
    "anyio": on_anyio,
}


@pytest.mark.parametrize("name", WAITS)
def test_each_way_to_wait_takes_virtual_time_and_leaves_no_thread(name):
    threads = threading.enumerate()
    with episode() as under_way:
        before = time.monotonic()
        WAITS[name]()
        assert time.monotonic() - before == pytest.approx(HOUR, abs=1e-4)
    assert (under_way.errors, under_way.is_surely_unsupported) == ([], False)
    assert threading.enumerate() == threads


def test_every_clock_moves_together_however_it_was_imported():
    class Reader:
        clock = time.monotonic
        static = staticmethod(time.monotonic)

    def by_default(clock=time.perf_counter):
        return clock()

    def read():
        return (
            *(
                time.time(),
                time.monotonic(),
                time.monotonic_ns() / 1e9,
                monotonic(),
                perf_counter(),
            ),
            *(datetime.datetime.now().timestamp(), Reader().clock(), Reader.static(), by_default()),
        )

    with episode():
        before = read()
        time.sleep(HOUR)
        elapsed = [after - start for after, start in zip(read(), before, strict=True)]
    assert elapsed == pytest.approx([HOUR] * 9, abs=1e-5)
    assert type(time.monotonic) is type(monotonic) is type(Reader.clock) is type(len)


def test_threads_run_one_at_a_time_in_a_fixed_order():
    seen = []

    def work(name):
        for _ in range(2):
            seen.extend([name] * 2 if sum(range(200_000)) else [])  # longer than a GIL interval
            time.sleep(1)

    with episode():
        for thread in [started(work, name) for name in "abc"]:
            thread.join()
    assert "".join(seen) == "aabbccaabbcc"


def test_a_thread_that_spins_on_the_clock_gets_there():
    with episode() as under_way:
        deadline = time.monotonic() + 0.5
        while time.monotonic() < deadline:
            pass
        assert under_way.world.clock.was_nudged


def test_a_deadlock_ends_at_the_limit_and_its_threads_are_ended():
    threads = threading.enumerate()
    with episode() as under_way:
        with pytest.raises(Stuck):
            started(lambda: threading.Event().wait()).join()
        (line,) = under_way.waiting_threads()
    assert line.startswith("thread <lambda> waits at test_virtual.py:")
    assert threading.enumerate() == threads


def test_a_pool_that_the_import_warmed_up_loads_its_model_once():
    with virtual_time() as session:
        pool = ThreadPoolExecutor(1, initializer=time.sleep, initargs=(HOUR,))
        pool.submit(int).result()
        for _ in range(20):
            with session.episode(slack=0, on_switch=tuple):
                assert pool.submit(int).result(timeout=1) == 0
        pool.shutdown()


def test_a_leftover_thread_is_ended_once_it_is_started_again_but_a_shared_one_is_kept():
    def poll(owner):
        while True:
            time.sleep(1)

    private = []
    with virtual_time() as session:
        for number in range(2):
            with session.episode(slack=0, on_switch=tuple) as under_way:
                private.append(started(poll, under_way))
                if number == 0:
                    shared = started(threading.Event().wait)
        assert [thread.is_alive() for thread in (*private, shared)] == [False, False, True]


def test_a_thread_that_swallows_every_exception_is_ended_too():
    def work():
        while True:
            try:  # noqa: SIM105
                queue.Queue().get()
            except BaseException:
                pass

    with episode():
        thread = started(work)
    assert not thread.is_alive()


def test_a_pool_that_outlives_a_case_works_in_the_next_and_in_real_time():
    local = threading.local()
    with ThreadPoolExecutor(1, initializer=setattr, initargs=(local, "model", "loaded")) as pool:
        for _ in range(2):
            with episode():
                assert pool.submit(getattr, local, "model").result() == "loaded"
        assert pool.submit(getattr, local, "model").result(timeout=60) == "loaded"


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot send a signal to a thread")
def test_ctrl_c_ends_a_run_while_another_thread_has_the_turn(request):
    # A shell starts a background job with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    @contextmanager
    def interrupted(size, wait, emit):
        def submit(item):
            until_closed.acquire(timeout=0.2)  # time for the main thread to wait for its turn
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            until_closed.acquire()

        until_closed = _thread.allocate_lock()  # a real lock, so that the caller keeps its turn
        until_closed.acquire()
        try:
            yield submit
        finally:
            until_closed.release()

    with pytest.raises(KeyboardInterrupt):
        run_batcher(interrupted, 2, 10, [0])
    assert type(time.monotonic) is type(len)


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot send a signal to a thread")
@pytest.mark.parametrize("can_be_ended", [True, False])
def test_ctrl_c_ends_a_thread_that_spins_or_says_that_it_could_not(request, can_be_ended):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    in_c, threads = _thread.allocate_lock(), []
    in_c.acquire()

    def spin():
        threads.append(threading.current_thread())
        in_c.acquire(timeout=0.2)  # time for the main thread to wait for its turn
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while can_be_ended:
            pass
        in_c.acquire()

    with pytest.raises(KeyboardInterrupt) as caught, episode():
        started(spin).join()
    is_alive = threads[0].is_alive()
    in_c.release()
    threads[0].join()
    notes = "".join(getattr(caught.value, "__notes__", []))
    assert is_alive == ("thread spin could not be ended" in notes)
    assert not (is_alive and can_be_ended)


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot send a signal to a thread")
def test_a_timeout_ends_a_spin_also_in_an_async_test(request):
    def time_out(*arguments):
        raise TimeoutError

    before = signal.signal(signal.SIGUSR1, time_out)
    request.addfinalizer(lambda: signal.signal(signal.SIGUSR1, before))

    @contextmanager
    def spins(size, wait, emit):
        def submit(item):
            pause = _thread.allocate_lock()
            pause.acquire()
            pause.acquire(timeout=0.2)  # time for the test's thread to begin its wait
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            while True:
                pass

        yield submit

    async def test():
        run_batcher(spins, 2, 10, [0])

    threads = threading.enumerate()
    with pytest.raises(TimeoutError):
        asyncio.run(test())
    assert threading.enumerate() == threads


def test_nothing_stays_patched():
    owners = [
        *(time, threading, queue, select, concurrent.futures.thread, socket.socket),
        *(threading.Thread, selectors.DefaultSelector, asyncio.BaseEventLoop),
        *(ThreadPoolExecutor, subprocess.Popen),
    ]
    before, trace = [dict(vars(owner)) for owner in owners], sys.gettrace()
    with pytest.raises(ZeroDivisionError), episode() as under_way:  # noqa: PT012
        under_way.trace([], lists_points=True)
        assert type(threading.Lock()) is not _thread.LockType
        raise ZeroDivisionError
    assert [dict(vars(owner)) for owner in owners] == before
    assert sys.gettrace() is trace


def test_a_module_that_was_imported_in_virtual_time_gets_the_real_names(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("from time import sleep\nfrom threading import Lock")
    monkeypatch.syspath_prepend(tmp_path)
    with episode():
        import imported_late
    del sys.modules["imported_late"]
    assert (imported_late.sleep, imported_late.Lock) == (time.sleep, threading.Lock)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked")
def test_threads_share_one_processor_during_a_case_and_do_not_see_it():
    real_affinity, seen = os.sched_getaffinity, []
    before = os.sched_getaffinity(0), os.sched_getscheduler(0)
    with virtual_time(pins_threads=True) as session:
        with session.episode(slack=0, on_switch=tuple):
            started(lambda: seen.extend([len(real_affinity(0)), os.sched_getaffinity(0)])).join()
        assert (real_affinity(0), os.sched_getscheduler(0)) == before
    assert seen == [1, before[0]]


def test_the_drivers_loop_is_woken_by_threads_and_sockets_like_a_stock_one():
    async def main():
        loop, began = asyncio.get_running_loop(), time.monotonic()
        await asyncio.to_thread(time.sleep, HOUR)
        near, far = socket.socketpair()
        with near, far:
            near.setblocking(False)
            loop.call_later(HOUR, far.send, b"x")
            return await loop.sock_recv(near, 1), time.monotonic() - began

    with episode() as under_way, virtual_runner(under_way) as runner:
        assert runner.run(main()) == (b"x", pytest.approx(2 * HOUR, abs=1e-4))
        assert "waits for real I/O" in under_way.unsupported_reason


@pytest.mark.skipif(sys.platform == "win32", reason="its loops take no signals")
def test_the_drivers_loop_takes_signals():
    async def main():
        received = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, received.set)
        signal.raise_signal(signal.SIGUSR1)
        await received.wait()

    with episode() as under_way, virtual_runner(under_way) as runner:
        runner.run(main())
        assert under_way.unsupported_reason is None


def test_the_private_names_that_are_patched_exist_in_this_python():
    assert threading._CRLock is _thread.RLock
    assert threading._allocate_lock is _thread.allocate_lock
    assert isinstance(threading._PyRLock()._block, _thread.LockType)
    assert isinstance(queue._PySimpleQueue()._count, threading.Semaphore)
    assert isinstance(concurrent.futures.thread._global_shutdown_lock, _thread.LockType)
    assert threading.Thread(target=len)._target is len
    with ThreadPoolExecutor(1) as pool:
        patches.give_back(pool, patches.borrow(pool))
    loop = asyncio.SelectorEventLoop()
    loop.close()
    assert {"_clock_resolution", "_thread_id", "_ready", "_scheduled"} <= set(vars(loop))
    assert {"_make_self_pipe", "_close_self_pipe", "_write_to_self"} <= set(dir(loop))
