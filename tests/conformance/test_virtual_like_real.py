"""Virtual time accepts and refuses what real time does."""

import asyncio
import datetime
import itertools
import math
import os
import queue
import selectors
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing, contextmanager
from fractions import Fraction

import pytest

from batching_conformance import Unsupported, run_batcher
from batching_conformance._virtual.session import virtual_time
from batching_reference import AsyncBatcher


@contextmanager
def episode():
    with virtual_time() as session, session.episode(slack=0, on_switch=tuple) as under_way:
        under_way.world.limit_ns = under_way.world.clock.now_ns + 10**12
        yield under_way


def on_a_condition(timeout):
    with (condition := threading.Condition()):
        condition.wait(timeout)


def on_an_owned_lock(timeout):
    with (lock := threading.RLock()):
        lock.acquire(timeout=timeout)
        lock.release()


def on_a_queue_with_an_item(timeout):
    (items := queue.SimpleQueue()).put(1)
    items.get(timeout=timeout)


def on_a_thread(timeout):
    may_end = threading.Event()
    (thread := threading.Thread(target=may_end.wait)).start()
    try:
        thread.join(timeout)
    finally:
        may_end.set()
        thread.join()


def on_a_selector(timeout):
    near, far = socket.socketpair()
    with near, far, selectors.DefaultSelector() as selector:
        selector.register(near, selectors.EVENT_READ)
        selector.select(timeout)


WAITS = {
    "sleep": lambda timeout: time.sleep(timeout),
    "free lock": lambda timeout: threading.Lock().acquire(timeout=timeout),
    "lock, not blocking": lambda timeout: threading.Lock().acquire(False, timeout),
    "owned lock": on_an_owned_lock,
    "Condition": on_a_condition,
    "Event": lambda timeout: threading.Event().wait(timeout),
    "Semaphore": lambda timeout: threading.Semaphore(0).acquire(timeout=timeout),
    "Queue": lambda timeout: queue.Queue().get(timeout=timeout),
    "SimpleQueue": lambda timeout: queue.SimpleQueue().get(timeout=timeout),
    "SimpleQueue with an item": on_a_queue_with_an_item,
    "Future": lambda timeout: Future().result(timeout),
    "join": on_a_thread,
    "select": on_a_selector,
}


def error_of(wait, timeout):
    try:
        wait(timeout)
    except Exception as error:
        return type(error)
    return None


@pytest.mark.parametrize("name", WAITS)
def test_a_timeout_gets_the_error_that_the_real_call_gives(name):
    timeouts = [math.inf, 1e30, sys.maxsize, -2, -1, 0, 0.001, "1", Fraction(1, 1000)]
    if name not in ("Queue", "Semaphore"):  # They take NaN for no time, and ask again for ever.
        timeouts.append(math.nan)
    real = [error_of(WAITS[name], timeout) for timeout in timeouts]
    with episode():
        assert [error_of(WAITS[name], timeout) for timeout in timeouts] == real
    assert real[0] is not None


CLOCKS = {
    "time": time.time,
    "time_ns": time.time_ns,
    "monotonic": lambda: time.monotonic(),
    "perf_counter_ns": lambda: time.perf_counter_ns(),
    "loop": lambda: asyncio.get_running_loop().time(),
    "datetime": lambda: datetime.datetime.now().timestamp(),
}


@pytest.mark.parametrize("name", [name for name in CLOCKS if name != "datetime"])
def test_two_readings_in_a_row_differ(name):
    async def read():
        return [CLOCKS[name]() for _ in range(20)]

    with episode():
        readings = asyncio.run(read())
    assert all(earlier < later for earlier, later in itertools.pairwise(readings))


@pytest.mark.parametrize("name", CLOCKS)
def test_a_handler_may_divide_by_the_time_that_it_took_however_large_the_burst(name):
    @asynccontextmanager
    async def adapter(size, wait, emit):
        async def handler(items):
            began = CLOCKS[name]()
            results = await emit(items)
            assert len(items) / (CLOCKS[name]() - began) > 0
            return results

        async with AsyncBatcher(handler, size, wait) as batcher:
            yield batcher.submit

    run = run_batcher(adapter, 2, 10, [0] * 401)
    assert (run.violations, run.batches[-1][0]) == ([], pytest.approx(10, abs=0.01))


@pytest.mark.parametrize(("factor", "rules"), [(1, []), (1.1, ["never-late"])])
def test_readings_that_run_ahead_invent_no_lateness_and_hide_little(factor, rules):
    @asynccontextmanager
    async def adapter(size, wait, emit):
        pending, loop = [], asyncio.get_running_loop()

        def flush_at(batch, deadline):
            if (left := deadline - time.time()) > 1e-6:
                loop.call_later(left, flush_at, batch, deadline)
            elif pending and pending[0] == batch:
                flush()

        def flush():
            emit(pending.copy())
            pending.clear()

        def submit(item):
            pending.append(item)
            if len(pending) == size:
                flush()
            elif len(pending) == 1:
                loop.call_later(0.001, flush_at, item, time.time() + factor * wait / 1000)

        yield submit

    for arrivals in ([0], [0] * 201):
        violations = run_batcher(adapter, 2, 10, arrivals).violations
        assert [violation.partition(":")[0] for violation in violations] in (
            rules,
            ["deadline-reset"] * len(rules),
        )


def test_a_step_moves_only_the_wall_clock_and_ends_with_the_case():
    def read():
        return time.time(), datetime.datetime.now().timestamp(), time.monotonic()

    with virtual_time() as session:
        with session.episode(slack=0, on_switch=tuple) as under_way:
            wall, _, steady = read()
            under_way.world.clock.step_wall(-3600)
            assert read() == pytest.approx((wall - 3600, wall - 3600, steady), abs=1e-4, rel=0)
        assert read() == pytest.approx((wall, wall, steady), abs=1e-4, rel=0)


@pytest.mark.skipif(sys.platform != "linux", reason="the names of the clocks are Linux's")
def test_a_clock_that_is_asked_for_by_number_is_the_one_asked_for():
    clocks = time.CLOCK_REALTIME, time.CLOCK_MONOTONIC, time.CLOCK_THREAD_CPUTIME_ID
    with episode():
        before = list(map(time.clock_gettime, clocks))
        time.sleep(100)
        after = list(map(time.clock_gettime, clocks))
    assert [round(end - start) for start, end in zip(before, after, strict=True)] == [100, 100, 0]


def test_another_thread_keeps_the_real_clocks():
    def read():
        return time.time(), datetime.datetime.now().timestamp(), time.monotonic()

    questions, answers, before = queue.SimpleQueue(), queue.SimpleQueue(), read()
    bystander = threading.Thread(target=lambda: answers.put(questions.get()()))
    bystander.start()
    with episode():
        time.sleep(500)
        questions.put(read)
        during = answers.get()
    bystander.join()
    for first, second, third in zip(before, during, read(), strict=True):
        assert first - 0.01 <= second <= third + 0.01


def test_a_socket_pair_that_is_made_as_on_windows_is_no_real_wait():
    with (
        episode() as under_way,
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
        closing(listener.accept()[0]),
    ):
        assert under_way.unsupported_reason is None


def test_a_program_that_a_thread_runs_to_its_end_takes_no_time():
    def ask():
        answers.append(subprocess.check_output([sys.executable, "-S", "-c", "print(1)"]).strip())

    with episode():
        answers, began = [], time.monotonic()
        (thread := threading.Thread(target=ask)).start()
        thread.join(1)
        assert (answers, time.monotonic()) == ([b"1"], pytest.approx(began, abs=1e-5, rel=0))


@pytest.mark.skipif(sys.platform == "win32", reason="symlinks need a privilege there")
def test_a_standard_library_behind_a_symlink_is_not_the_users(tmp_path):
    (tmp_path / "linked").symlink_to(os.path.dirname(threading.__file__))
    code = (
        "import queue; from batching_conformance._virtual.files import is_own_file;"
        "print('linked' in queue.__file__, is_own_file(queue.__file__), is_own_file('/mine.py'))"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "linked")}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.split() == ["True", "False", "True"]


def on_trio(trio, seconds, function):
    async def timer():
        await trio.sleep(seconds)
        function()

    threading.Thread(target=trio.run, args=[timer]).start()


def on_gevent(gevent, seconds, function):
    gevent.spawn_later(seconds, function)


def on_uvloop(uvloop, seconds, function):
    async def timer():
        await asyncio.sleep(seconds)
        function()

    threading.Thread(target=uvloop.run, args=[timer()]).start()


TIMERS = {"trio": on_trio, "gevent": on_gevent, "uvloop": on_uvloop}


@pytest.mark.parametrize("library", TIMERS)
def test_another_librarys_timer_is_not_supported(library):
    module, start_timer = pytest.importorskip(library), TIMERS[library]

    @contextmanager
    def adapter(size, wait, emit):
        yield lambda item: start_timer(module, wait / 1000, lambda: emit([item]))

    with pytest.raises(Unsupported, match=f"uses {library}, whose timers run in real time"):
        run_batcher(adapter, 2, 1, [0])
