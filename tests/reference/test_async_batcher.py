"""AsyncBatcher on the real event loop. Nothing here depends on how fast the machine is."""

import asyncio
import contextvars
import functools
import gc
import sys
import threading
import weakref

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
        (lambda: None, TypeError, "not iterable"),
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
async def test_a_plain_function_runs_on_threads_and_a_slow_call_delays_no_other():
    count = 40  # more than the loop's own pool has threads
    everyone = threading.Barrier(count, timeout=20)

    def handler(items):
        everyone.wait()
        return [threading.current_thread()]

    async with AsyncBatcher(handler, 1, HOUR_MS) as batcher:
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
        (lambda: None, TypeError, "not iterable"),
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


async def upper(item):
    return item.upper()


def upper_all(items):
    return [item.upper() for item in items]


def as_future(items):
    future = asyncio.Future()
    future.set_result(upper_all(items))
    return future


def in_executor(items):
    return asyncio.get_running_loop().run_in_executor(None, upper_all, items)


@pytest.mark.parametrize(
    "function",
    [
        lambda items: Handler()(items),
        lambda items: asyncio.to_thread(upper_all, items),
        lambda items: asyncio.create_task(Handler()(items)),
        lambda items: asyncio.gather(*map(upper, items)),
        lambda items: in_executor(items),
        functools.partial(in_executor),
        as_future,
    ],
)
@in_event_loop
async def test_a_plain_function_may_return_an_awaitable(function):
    asyncio.get_running_loop().set_debug(True)  # It refuses calls from the wrong thread.
    async with AsyncBatcher(function, 2, HOUR_MS) as batcher:
        for _ in range(2):
            assert await asyncio.gather(*map(batcher.submit, "abcd")) == list("ABCD")


@in_event_loop
async def test_awaitables_begin_in_order_and_later_calls_stay_on_the_loop():
    handler, threads, first_may_return = Handler(), {}, threading.Event()

    def function(items):
        threads[items[0]] = threading.get_ident()
        if items == ["a"]:
            first_may_return.wait(20)
        return handler(items)

    async with AsyncBatcher(function, 1, HOUR_MS) as batcher:
        callers = await start(batcher, "ab")
        while "b" not in threads:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.01)
        first_may_return.set()
        await asyncio.gather(*callers)
        await batcher.submit("c")
    assert handler.batches == ["a", "b", "c"]
    assert threads["c"] == threading.get_ident()
