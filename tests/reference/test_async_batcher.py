"""AsyncBatcher on the real event loop. Nothing here depends on how fast the machine is."""

import asyncio
import contextvars
import functools
import gc
import inspect
import math
import random
import sys
import threading
import time
import weakref
from unittest import mock

import pytest

from batching_reference import AsyncBatcher, Overloaded

HOUR_MS = 3_600_000


def in_event_loop(test):
    """Run an async test, and fail it on a hang, a leftover task or anything the loop would log."""

    async def run_watched(arguments):
        logged = []
        asyncio.get_running_loop().set_exception_handler(lambda _, event: logged.append(event))
        async with asyncio.timeout(30):
            await test(**arguments)
        await settle()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        gc.collect()
        assert logged == []

    @functools.wraps(test)
    def run(**arguments):
        asyncio.run(run_watched(arguments))

    return run


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


async def start(batcher, items):
    callers = [asyncio.create_task(batcher.submit(item)) for item in items]
    await settle()
    return callers


class Handler:
    """Records its batches, and answers in upper case while `may_answer` is set."""

    def __init__(self, *, held=False):
        self.batches = []
        self.may_answer = asyncio.Event()
        if not held:
            self.may_answer.set()

    async def __call__(self, items):
        self.batches.append("".join(items))
        await self.may_answer.wait()
        return [item.upper() for item in items]


def record_timers(monkeypatch):
    """From now on, list each timer of the running loop as (handle, callback)."""
    loop = asyncio.get_running_loop()
    call_at, timers = loop.call_at, []

    def recording_call_at(when, callback):
        timers.append((call_at(when, callback), callback))
        return timers[-1][0]

    monkeypatch.setattr(loop, "call_at", recording_call_at)
    return timers


@pytest.mark.parametrize(("size", "batches"), [(1, list("abab")), (2, ["ab", "ab"])])
@in_event_loop
async def test_full_batches_leave_without_waiting(size, batches):
    handler = Handler()
    callers = await start(AsyncBatcher(handler, size, HOUR_MS), "abab")
    assert await asyncio.gather(*callers) == list("ABAB")
    assert handler.batches == batches


@pytest.mark.parametrize("wait_ms", [0, 0.1, 1])
@in_event_loop
async def test_partial_batches_leave_by_timer(wait_ms):
    batcher = AsyncBatcher(Handler(), 5, wait_ms)
    assert [await batcher.submit(item) for item in "abc"] == list("ABC")


@in_event_loop
async def test_one_timer_is_set_for_the_oldest_request_and_disarmed_by_size(monkeypatch):
    timers, loop = record_timers(monkeypatch), asyncio.get_running_loop()
    now = round(loop.time())
    monkeypatch.setattr(loop, "time", lambda: now)
    batcher = AsyncBatcher(Handler(), 3, 2000)
    await start(batcher, "a")
    now += 1
    await start(batcher, "b")
    [(timer, _)] = timers
    assert timer.when() == now + 1
    assert not timer.cancelled()
    await batcher.submit("c")
    assert timer.cancelled()


@in_event_loop
async def test_a_timer_that_fires_early_strands_nobody(monkeypatch):
    timers = record_timers(monkeypatch)
    [caller] = await start(AsyncBatcher(Handler(), 2, HOUR_MS), "a")
    [(_, fire)] = timers
    fire()
    assert await caller == "A"


@in_event_loop
async def test_a_slow_batch_delays_no_other():
    handler = Handler(held=True)
    async with AsyncBatcher(handler, 1, HOUR_MS) as batcher:
        await start(batcher, "ab")
        assert handler.batches == ["a", "b"]
        handler.may_answer.set()


def raise_key_error():
    raise KeyError("no such model")


@pytest.mark.parametrize(
    ("misbehave", "error", "message"),
    [
        (raise_key_error, KeyError, "no such model"),
        (lambda: [1], ValueError, "one result per item: 2, not 1"),
        (lambda: [1, 2, 3], ValueError, "one result per item: 2, not 3"),
        (lambda: None, TypeError, "must return a list.*it returned NoneType"),
        (lambda: next(iter([])), RuntimeError, "StopIteration"),
        (lambda: asyncio.current_task().cancel(), RuntimeError, "handler was cancelled"),
    ],
)
@in_event_loop
async def test_a_failure_reaches_its_own_batch_only(misbehave, error, message):
    async def handler(items):
        results = misbehave() if "a" in items else items
        await asyncio.sleep(0)
        return results

    callers = await start(AsyncBatcher(handler, 2, HOUR_MS), "abcd")
    for caller in callers[:2]:
        with pytest.raises(error, match=message):
            await caller
    assert await asyncio.gather(*callers[2:]) == ["c", "d"]


@in_event_loop
async def test_a_handler_cancelled_before_it_starts_strands_nobody():
    handler = Handler()
    caller = asyncio.create_task(AsyncBatcher(handler, 1, HOUR_MS).submit("a"))
    await asyncio.sleep(0)
    [handler_task] = asyncio.all_tasks() - {caller, asyncio.current_task()}
    handler_task.cancel()
    with pytest.raises(RuntimeError, match="handler was cancelled"):
        await caller
    assert handler.batches == []


@in_event_loop
async def test_the_handler_may_change_its_list():
    async def handler(items):
        return (items.pop(0) * 2 for _ in range(len(items)))

    callers = await start(AsyncBatcher(handler, 2, HOUR_MS), "ab")
    assert await asyncio.gather(*callers) == ["aa", "bb"]


@in_event_loop
async def test_the_handler_sees_no_callers_context():
    owner = contextvars.ContextVar("owner")

    async def handler(items):
        seen = owner.get()
        owner.set("an earlier batch")
        return [seen]

    owner.set("server")
    batcher = AsyncBatcher(handler, 1, HOUR_MS)
    owner.set("caller")
    assert [await batcher.submit(item) for item in "ab"] == ["server", "server"]


@in_event_loop
async def test_a_request_cancelled_while_pending_is_left_out():
    handler = Handler()
    batcher = AsyncBatcher(handler, 3, HOUR_MS)
    a, b = await start(batcher, "ab")
    a.cancel()
    assert await asyncio.gather(b, batcher.submit("c")) == ["B", "C"]
    assert handler.batches == ["bc"]


@in_event_loop
async def test_a_batch_of_cancelled_requests_never_reaches_the_handler():
    handler = Handler()
    async with AsyncBatcher(handler, 3, HOUR_MS) as batcher:
        for caller in await start(batcher, "ab"):
            caller.cancel()
    assert handler.batches == []


@pytest.mark.parametrize("quitter", [0, 1])
@in_event_loop
async def test_a_caller_cancelled_during_the_handler_harms_nobody(quitter):
    handler = Handler(held=True)
    callers = await start(AsyncBatcher(handler, 2, HOUR_MS), "aa")
    callers.pop(quitter).cancel()
    await settle()
    handler.may_answer.set()
    assert await asyncio.gather(*callers) == ["A"]


@pytest.mark.parametrize("steps_before_cancelling", range(5))
@in_event_loop
async def test_a_failure_that_nobody_waits_for_is_not_logged(steps_before_cancelling):
    async def handler(items):
        await asyncio.sleep(0)
        raise_key_error()

    async with AsyncBatcher(handler, 1, HOUR_MS) as batcher:
        caller = asyncio.create_task(batcher.submit("a"))
        for _ in range(steps_before_cancelling):
            await asyncio.sleep(0)
        assert caller.cancel()


@in_event_loop
async def test_closing_flushes_and_waits_for_the_handlers():
    handler = Handler(held=True)
    batcher = AsyncBatcher(handler, 2, HOUR_MS)
    callers = await start(batcher, "abc")
    closing = asyncio.create_task(batcher.aclose())
    await settle()
    assert handler.batches == ["ab", "c"]
    assert not closing.done()
    handler.may_answer.set()
    await closing
    assert [caller.result() for caller in callers] == list("ABC")


@in_event_loop
async def test_closing_can_be_cancelled_and_repeated():
    handler = Handler(held=True)
    batcher = AsyncBatcher(handler, 2, HOUR_MS)
    [caller] = await start(batcher, "a")
    closing = asyncio.create_task(batcher.aclose())
    await settle()
    closing.cancel()
    await settle()
    handler.may_answer.set()
    await batcher.aclose()
    assert await caller == "A"


@in_event_loop
async def test_a_handler_may_close_its_batcher():
    async def handler(items):
        await batcher.aclose()
        return items

    batcher = AsyncBatcher(handler, 1, HOUR_MS)
    assert await batcher.submit("a") == "a"


@pytest.mark.parametrize("max_concurrency", [None, 1, 2])
@in_event_loop
async def test_every_handler_may_close_its_batcher(max_concurrency):
    async def handler(items):
        await asyncio.sleep(0)
        await batcher.aclose()
        return items

    batcher = AsyncBatcher(handler, 1, HOUR_MS, max_concurrency=max_concurrency)
    assert await asyncio.gather(*map(batcher.submit, "abc")) == list("abc")


@in_event_loop
async def test_a_handler_that_closes_waits_for_one_that_does_not():
    slow = Handler(held=True)

    async def handler(items):
        if items == ["b"]:
            await batcher.aclose()
            return items
        return await slow(items)

    batcher = AsyncBatcher(handler, 1, HOUR_MS)
    a, b = await start(batcher, "ab")
    assert not b.done()
    slow.may_answer.set()
    assert await asyncio.gather(a, b) == ["A", "b"]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs eager tasks")
@in_event_loop
async def test_an_eager_handler_may_close_its_batcher():
    async def handler(items):
        await batcher.aclose()
        return items

    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    batcher = AsyncBatcher(handler, 1, HOUR_MS)
    assert await batcher.submit("a") == "a"


@in_event_loop
async def test_an_error_in_the_block_flushes_and_propagates():
    batcher = AsyncBatcher(Handler(), 2, HOUR_MS)
    [caller] = await start(batcher, "a")
    with pytest.raises(KeyError):
        async with batcher:
            raise_key_error()
    assert await caller == "A"


@in_event_loop
async def test_submit_after_close_is_refused():
    async with AsyncBatcher(Handler(), 2, HOUR_MS) as batcher:
        pass
    with pytest.raises(RuntimeError, match="is closed"):
        await batcher.submit("a")


@in_event_loop
async def test_an_answered_request_is_not_kept():
    class Payload:
        pass

    async def echo(items):
        return items

    async with AsyncBatcher(echo, 2, 0) as batcher:
        payload = weakref.ref(await batcher.submit(Payload()))
        await settle()
        gc.collect()
        assert payload() is None


def test_a_second_event_loop_is_refused():
    batcher = AsyncBatcher(Handler(), 1, HOUR_MS)
    assert asyncio.run(batcher.submit("a")) == "A"
    for call in (batcher.submit("b"), batcher.aclose()):
        with pytest.raises(RuntimeError, match="another event loop"):
            asyncio.run(call)


@pytest.mark.parametrize(
    ("arguments", "error", "name"),
    [
        ((None, 1, 1), TypeError, "handler"),
        ((Handler(), 0, 1), ValueError, "max_batch_size"),
        ((Handler(), 1, -1), ValueError, "max_wait_ms"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, name):
    with pytest.raises(error, match=f"^{name} must be"):
        AsyncBatcher(*arguments)


@pytest.mark.parametrize("name", ["max_concurrency", "max_pending"])
@pytest.mark.parametrize(("value", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_bad_limits_are_refused(name, value, error):
    with pytest.raises(error, match=f"^{name} must be"):
        AsyncBatcher(Handler(), 1, 1, **{name: value})


# max_concurrency


@pytest.mark.parametrize("limit", [1, 2, 3])
@in_event_loop
async def test_no_more_handlers_run_than_allowed(limit):
    handler = Handler(held=True)
    callers = await start(AsyncBatcher(handler, 2, HOUR_MS, max_concurrency=limit), "abcdefgh")
    assert handler.batches == ["ab", "cd", "ef"][:limit]
    handler.may_answer.set()
    assert await asyncio.gather(*callers) == list("ABCDEFGH")
    assert handler.batches == ["ab", "cd", "ef", "gh"]


@in_event_loop
async def test_a_batch_is_cut_when_a_handler_is_free_and_without_those_who_gave_up():
    handler = Handler(held=True)
    batcher = AsyncBatcher(handler, 3, 0, max_concurrency=1)
    a, b, c, d, e, f = [(await start(batcher, item))[0] for item in "abcdef"]
    c.cancel()
    handler.may_answer.set()
    assert await asyncio.gather(a, b, d, e, f) == list("ABDEF")
    assert handler.batches == ["a", "bde", "f"]


@pytest.mark.parametrize("gives_up", [False, True])
@in_event_loop
async def test_a_request_left_behind_keeps_its_own_deadline(monkeypatch, gives_up):
    timers, loop = record_timers(monkeypatch), asyncio.get_running_loop()
    began = now = round(loop.time())
    monkeypatch.setattr(loop, "time", lambda: now)
    handler = Handler(held=True)
    async with AsyncBatcher(handler, 3, 5000, max_concurrency=1) as batcher:
        callers = await start(batcher, "abcd")
        now += 1
        await start(batcher, "e" if gives_up else "ef")
        now += 1
        await start(batcher, "g")
        if gives_up:
            callers[3].cancel()
        await settle()
        now += 1
        handler.may_answer.set()
        await settle()
        assert handler.batches == (["abc"] if gives_up else ["abc", "def"])
        [deadline] = [timer.when() for timer, _ in timers if not timer.cancelled()]
        assert deadline == began + (6 if gives_up else 7)


@in_event_loop
async def test_a_failure_frees_its_handler():
    async def handler(items):
        return raise_key_error() if items != ["d"] else items

    callers = await start(AsyncBatcher(handler, 1, HOUR_MS, max_concurrency=1), "abcd")
    *errors, result = await asyncio.gather(*callers, return_exceptions=True)
    assert (list(map(type, errors)), result) == ([KeyError] * 3, "d")


@in_event_loop
async def test_closing_serves_the_backlog_within_the_limit():
    handler = Handler(held=True)
    batcher = AsyncBatcher(handler, 2, HOUR_MS, max_concurrency=1)
    callers = await start(batcher, "abcde")
    closing = asyncio.create_task(batcher.aclose())
    await settle()
    assert handler.batches == ["ab"]
    handler.may_answer.set()
    await closing
    assert [caller.result() for caller in callers] == list("ABCDE")


# max_pending


@pytest.mark.parametrize(("max_concurrency", "accepted"), [(1, "abcde"), (None, "abc")])
@in_event_loop
async def test_a_request_beyond_max_pending_is_refused_at_once(max_concurrency, accepted):
    handler = Handler(held=True)
    batcher = AsyncBatcher(handler, 2, 0, max_concurrency=max_concurrency, max_pending=3)
    callers = await start(batcher, accepted)
    with pytest.raises(Overloaded, match="max_pending=3"):
        batcher.submit("x").send(None)
    handler.may_answer.set()
    await asyncio.gather(*callers)
    await settle()
    assert await asyncio.gather(*map(batcher.submit, "xyz")) == list("XYZ")
    assert "".join(handler.batches) == accepted + "xyz"


@pytest.mark.parametrize("max_concurrency", [None, 1])
@in_event_loop
async def test_an_answered_caller_finds_room_for_its_next_request(max_concurrency):
    batcher = AsyncBatcher(Handler(), 1, 0, max_concurrency=max_concurrency, max_pending=1)
    assert [await batcher.submit(item) for item in "abc"] == list("ABC")


@in_event_loop
async def test_a_caller_that_gives_up_makes_room_and_is_not_kept():
    class Payload:
        pass

    handler = Handler(held=True)
    async with AsyncBatcher(handler, 1, HOUR_MS, max_concurrency=1, max_pending=1) as batcher:
        payloads = [Payload()]
        payload = weakref.ref(payloads[0])
        (await start(batcher, ["a", payloads.pop()]))[1].cancel()
        await settle()
        gc.collect()
        assert payload() is None
        await start(batcher, "c")
        handler.may_answer.set()
    assert handler.batches == ["a", "c"]


# Plain functions


@in_event_loop
async def test_a_plain_function_gets_as_many_threads_as_max_concurrency_asks_for():
    count = 40  # more than the loop's own pool has threads
    everyone = threading.Barrier(count, timeout=20)

    def handler(items):
        everyone.wait()
        return [threading.current_thread()]

    async with AsyncBatcher(handler, 1, HOUR_MS, max_concurrency=count) as batcher:
        threads = set(await asyncio.gather(*map(batcher.submit, range(count))))
    assert len(threads - {threading.current_thread()}) == count
    for thread in threads:
        thread.join(20)
        assert not thread.is_alive()


@in_event_loop
async def test_one_at_a_time_a_generator_stays_on_one_thread_with_the_batchers_context():
    owner = contextvars.ContextVar("owner")

    def handler(items):
        yield threading.get_ident(), owner.get()

    owner.set("server")
    async with AsyncBatcher(handler, 1, HOUR_MS, max_concurrency=1) as batcher:
        owner.set("caller")
        [(thread, seen)] = set(await asyncio.gather(*map(batcher.submit, "abc")))
    assert thread != threading.get_ident()
    assert seen == "server"


def raise_runtime_error():
    raise RuntimeError("out of memory")


@pytest.mark.parametrize(
    ("misbehave", "error", "message"),
    [
        (raise_key_error, KeyError, "no such model"),
        (raise_runtime_error, RuntimeError, "out of memory"),
        (lambda: [], ValueError, "one result per item: 1, not 0"),
        (lambda: None, TypeError, "must return a list.*it returned NoneType"),
        (lambda: next(iter([])), RuntimeError, "StopIteration"),
    ],
)
@in_event_loop
async def test_a_failure_on_a_thread_reaches_its_own_batch_only(misbehave, error, message):
    calls = []

    def handler(items):
        calls.extend(items)
        return misbehave() if items == ["a"] else items

    async with AsyncBatcher(handler, 1, HOUR_MS) as batcher:
        with pytest.raises(error, match=message):
            await batcher.submit("a")
        assert await batcher.submit("b") == "b"
    assert calls == ["a", "b"]


@in_event_loop
async def test_a_plain_handler_need_not_be_thread_safe():
    buffer, threads = [], set()

    def predict(items):
        threads.add(threading.current_thread())
        buffer[:] = items
        time.sleep(0.0005)
        return [2 * item for item in buffer]

    async with AsyncBatcher(predict, 2, 5) as batcher:
        assert await asyncio.gather(*map(batcher.submit, range(100))) == list(range(0, 200, 2))
    assert len(threads - {threading.current_thread()}) == len(threads) == 1


@pytest.mark.parametrize("ask", [asyncio.get_event_loop, asyncio.get_running_loop, asyncio.Future])
@in_event_loop
async def test_a_plain_handler_that_needs_the_loop_is_called_once_and_told_why(ask):
    charged = []

    def charge(items):
        charged.extend(items)
        return [ask()]

    async with AsyncBatcher(charge, 1, HOUR_MS) as batcher:
        for item in "ab":
            with pytest.raises(RuntimeError, match="define it with async def"):
                await batcher.submit(item)
    assert charged == ["a", "b"]


@in_event_loop
async def test_a_blocking_handler_stays_off_the_loop_whatever_names_it_uses():
    class Tracker:
        def create_task(self, title):
            return threading.current_thread()

    async with AsyncBatcher(lambda titles: list(map(Tracker().create_task, titles)), 1, 5) as one:
        assert await one.submit("x") is not threading.current_thread()


def no_more_threads():
    error = RuntimeError("can't start new thread")
    return mock.patch.object(threading.Thread, "start", side_effect=error)


@in_event_loop
async def test_an_item_that_failed_for_want_of_a_thread_is_not_handled():
    handled = []
    async with AsyncBatcher(lambda items: handled.extend(items) or items, 1, 5) as batcher:
        with no_more_threads(), pytest.raises(RuntimeError, match="can't start new thread"):
            await batcher.submit("x")
        await batcher.submit("y")
    assert handled == ["y"]


@in_event_loop
async def test_nothing_is_handled_after_aclose():
    handled, threads, may_answer = [], [], threading.Event()

    def predict(items):
        threads.append(threading.current_thread())
        may_answer.wait(20)
        handled.extend(items)
        return items

    async with AsyncBatcher(predict, 1, 5, max_concurrency=2) as batcher:
        await start(batcher, "x")
        with no_more_threads(), pytest.raises(RuntimeError, match="can't start new thread"):
            await batcher.submit("y")
        may_answer.set()
    threads[0].join(20)
    assert handled == ["x"]


@pytest.mark.parametrize(("limit", "started"), [(None, ["ab", "cd", "ef"]), (1, ["ab"])])
@in_event_loop
async def test_an_awaitable_from_a_plain_function_is_limited_like_an_async_def(limit, started):
    asyncio.get_running_loop().set_debug(True)  # It refuses calls from the wrong thread.
    handler, threads = Handler(held=True), set()

    def function(items):
        threads.add(threading.current_thread())
        return handler(items)

    async with AsyncBatcher(function, 2, HOUR_MS, max_concurrency=limit) as batcher:
        callers = await start(batcher, "abcdef")
        while len(handler.batches) < len(started):
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.01)
        assert handler.batches == started
        handler.may_answer.set()
        assert await asyncio.gather(*callers) == list("ABCDEF")
    assert len(threads - {threading.current_thread()}) == len(threads) == 1


def marked(function):
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    function._is_coroutine = asyncio.coroutines._is_coroutine
    return function


@pytest.mark.parametrize(
    "make",
    [
        lambda: Handler().__call__,
        lambda: functools.partial(Handler()),
        lambda: functools.partial(Handler.__call__, Handler()),
        lambda: mock.AsyncMock(return_value=["A"]),
        lambda: functools.partial(marked(lambda items: asyncio.create_task(Handler()(items)))),
    ],
)
@in_event_loop
async def test_whatever_is_defined_or_marked_as_async_needs_no_thread(make):
    with no_more_threads():
        assert await AsyncBatcher(make(), 1, HOUR_MS).submit("a") == "A"


class Table(list):
    columns = ("label", "score")


@pytest.mark.parametrize("outcome", [{"a": 1, "b": 2}, {1, 2}, "ab", b"ab", Table("ab"), 2])
@pytest.mark.parametrize("kind", [mock.Mock, mock.AsyncMock])
@in_event_loop
async def test_what_is_no_list_of_results_is_an_error(kind, outcome):
    async with AsyncBatcher(kind(return_value=outcome), 2, HOUR_MS) as batcher:
        for caller in await start(batcher, "xy"):
            with pytest.raises(TypeError, match=f"must return a list.*{type(outcome).__name__}$"):
                await caller


# Weights and keys


def weighed(handler, budget, weights, size=10, wait_ms=HOUR_MS, **options):
    """A batcher of the items a, b, c and so on, which have these weights."""
    weight = dict(zip("abcdefgh", weights, strict=False)).__getitem__
    return AsyncBatcher(handler, size, wait_ms, max_batch_weight=budget, weight=weight, **options)


@pytest.mark.parametrize(
    ("weights", "at_once", "on_closing"),
    [
        ([4], ["a"], []),
        ([1, 2, 1, 1], ["abc"], ["d"]),
        ([3, 2, 1], ["a"], ["bc"]),
        ([1, 5, 1], ["a", "b"], ["c"]),
        ([0, 5, 0, 0], ["a", "b"], ["cd"]),
        ([0.5, math.inf, 10**400, 1.5, 2.5], ["a", "b", "c", "de"], []),
    ],
)
@in_event_loop
async def test_a_batch_keeps_to_its_budget_and_a_heavier_request_leaves_alone(
    weights, at_once, on_closing
):
    handler = Handler()
    async with weighed(handler, 4, weights) as batcher:
        await start(batcher, "abcdefgh"[: len(weights)])
        assert handler.batches == at_once
    assert handler.batches == at_once + on_closing


@in_event_loop
async def test_a_request_that_did_not_fit_keeps_its_own_deadline(monkeypatch):
    timers, loop = record_timers(monkeypatch), asyncio.get_running_loop()
    began = now = round(loop.time())
    monkeypatch.setattr(loop, "time", lambda: now)
    handler = Handler(held=True)
    async with weighed(handler, 4, [4, 3, 3], wait_ms=5000, max_concurrency=1) as batcher:
        for item in "abc":
            await start(batcher, item)
            now += 1
        handler.may_answer.set()
        await settle()
        assert handler.batches == ["a", "b"]
        assert [timer.when() for timer, _ in timers if not timer.cancelled()] == [began + 7]


@in_event_loop
async def test_a_caller_that_gives_up_frees_its_share_of_the_budget():
    handler = Handler()
    async with weighed(handler, 4, [2, 1, 3]) as batcher:
        (await start(batcher, "ab"))[0].cancel()
        await settle()
        assert await batcher.submit("c") == "C"
    assert handler.batches == ["bc"]


@pytest.mark.parametrize(
    ("name", "misbehave", "error", "message"),
    [
        ("weight", raise_key_error, KeyError, "no such model"),
        ("weight", lambda: -1, ValueError, "at least 0, not -1"),
        ("weight", lambda: math.nan, ValueError, "at least 0, not nan"),
        ("weight", lambda: "1", TypeError, "a number, not '1'"),
        ("key", raise_key_error, KeyError, "no such model"),
        ("key", list, TypeError, "unhashable"),
    ],
)
@in_event_loop
async def test_a_bad_weight_or_key_fails_its_caller_alone(name, misbehave, error, message):
    functions = {"weight": len, "key": len, name: lambda item: misbehave() if item == "b" else 1}
    batcher = AsyncBatcher(Handler(), 2, HOUR_MS, max_pending=2, max_batch_weight=9, **functions)
    a, b, c = await start(batcher, "abc")
    assert await asyncio.gather(a, c) == ["A", "C"]
    with pytest.raises(error, match=message):
        await b


@pytest.mark.parametrize(
    ("options", "error", "name"),
    [
        ({"weight": len}, ValueError, "weight"),
        ({"max_batch_weight": 4}, ValueError, "max_batch_weight"),
        ({"max_batch_weight": 0, "weight": len}, ValueError, "max_batch_weight"),
        ({"max_batch_weight": math.nan, "weight": len}, ValueError, "max_batch_weight"),
        ({"max_batch_weight": 4, "weight": 1}, TypeError, "weight"),
        ({"key": "model"}, TypeError, "key"),
        ({"key": Handler()}, TypeError, "key"),
    ],
)
def test_bad_budgets_and_keys_are_refused(options, error, name):
    with pytest.raises(error, match=f"^{name} must be"):
        AsyncBatcher(Handler(), 1, 1, **options)


@in_event_loop
async def test_no_key_starves_behind_a_busy_one():
    handler = Handler(held=True)
    batcher = AsyncBatcher(handler, 2, 0, key=str, max_concurrency=1)
    callers = await start(batcher, "aaaaaaaabcc")
    handler.may_answer.set()
    await asyncio.gather(*callers)
    assert handler.batches == ["aa", "aa", "cc", "b", "aa", "aa"]


@pytest.mark.parametrize("gives_up", [False, True])
@in_event_loop
async def test_a_key_with_nothing_pending_is_not_kept(gives_up):
    class Key:
        pass

    async def handler(items):
        return [None] * len(items)

    keys = [Key()]
    key = weakref.ref(keys[0])
    async with AsyncBatcher(handler, 2, HOUR_MS, key=lambda item: keys[0]) as batcher:
        (await start(batcher, "a" if gives_up else "ab"))[0].cancel()
        keys.clear()
        await settle()
        gc.collect()
        assert key() is None


@pytest.mark.parametrize("seed", range(6))
@in_event_loop
async def test_any_mix_of_weights_keys_and_cancellations_keeps_the_limits_and_the_order(seed):
    draw, batches, callers = random.Random(seed), [], {}

    async def handler(items):
        batches.append(items)
        for _ in range(draw.randrange(6)):
            await asyncio.sleep(0)
        return items

    options = {"max_batch_weight": 6, "weight": lambda item: item[2], "key": lambda item: item[1]}
    limit = [None, 1, 2][seed % 3]
    async with AsyncBatcher(handler, 3, HOUR_MS, max_concurrency=limit, **options) as batcher:
        for number in range(300):
            item = number, draw.choice("xyz"), draw.choice([0, 1, 1, 2, 3, 6, 7])
            callers[item] = asyncio.create_task(batcher.submit(item))
            if draw.random() < 0.5:
                await asyncio.sleep(0)
            if draw.random() < 0.2:
                draw.choice(list(callers.values())[-5:]).cancel()
        await settle()
    for batch in batches:
        assert len(batch) == 1 or (len(batch) <= 3 and sum(item[2] for item in batch) <= 6)
        assert len({item[1] for item in batch}) == 1
    for key in "xyz":
        handled = [item for batch in batches for item in batch if item[1] == key]
        assert handled == sorted(set(handled))
    assert all(caller.cancelled() or caller.result() == item for item, caller in callers.items())
