"""`declare`, and the bounds that each declaration is judged by."""

import functools
import inspect
from contextlib import asynccontextmanager

import pytest

from batching_conformance import declare, run_batcher
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._declaration import Declaration, declaration_of
from corpus.async_batchers.reference import adapter
from recorded import kinds_in, recorded, timeline_of


@pytest.mark.parametrize(
    ("keywords", "error", "complaint"),
    [
        ({"timr": "idle"}, TypeError, "no keyword 'timr'; did you mean timer"),
        ({"timer": "tick"}, ValueError, "timer must be one of 'oldest', "),
        ({"keys": 1}, ValueError, "keys must be one of False, True, not 1"),
        ({"weights": True}, ValueError, "weights must be one of None, 'sum', 'padded'"),
        ({"tolerance_ms": -1}, ValueError, "tolerance_ms must be a number from 0"),
        ({"tolerance_ms": float("nan")}, ValueError, "tolerance_ms must be a number"),
        ({"tolerance_ms": True}, ValueError, "tolerance_ms must be a number"),
    ],
)
def test_a_wrong_declaration_raises_at_once(keywords, error, complaint):
    with pytest.raises(error, match=complaint):
        declare(**keywords)


def test_it_leaves_the_old_adapter_alone_and_the_outer_keywords_win():
    inner = declare(timer="idle", keys=True)(adapter)
    outer = declare(timer="none")(inner)
    assert declaration_of(adapter) == Declaration()
    assert declaration_of(inner) == Declaration(timer="idle", keys=True)
    assert declaration_of(functools.partial(outer)) == Declaration(timer="none", keys=True)
    assert inspect.signature(outer) == inspect.signature(adapter)


def test_a_declared_class_is_a_class_whose_heirs_keep_the_declaration():
    class Plain:
        pass

    class Heir(declare(timer="idle")(Plain)):
        pass

    assert (declaration_of(Plain).timer, declaration_of(Heir).timer) == ("oldest", "idle")


def test_it_also_works_below_the_context_manager():
    @asynccontextmanager
    @declare(timer="none")
    async def at_once(size, wait, emit):
        async def submit(item):
            return (await emit([item]))[0]

        yield submit

    assert run_batcher(at_once, 2, 10, [0, 3]).violations == []


# The size is 3 and the wait 10. Requests are a, b, c... and "ab@13" is a batch that leaves at 13.
@pytest.mark.parametrize(
    ("design", "arrivals", "batches", "wrong"),
    [
        ({"timer": "idle"}, [0, 3], "ab@10", []),
        ({"timer": "idle"}, [0, 3], "ab@13", []),
        ({"timer": "idle"}, [0, 3], "ab@14", ["late"]),
        ({"timer": "idle"}, [0, 3], "ab@9", ["early"]),
        # An arrival that comes when the batch is overdue already is no excuse.
        ({"timer": "idle"}, [0, 15], "ab@25", ["late"]),
        ({"timer": "periodic"}, [7, 12], "a@10 b@20", []),
        ({"timer": "periodic"}, [7, 12], "a@10 b@15", ["early"]),
        ({"timer": "periodic"}, [7, 12], "a@10 b@23", ["late"]),
        ({"timer": "periodic"}, [7, 11, 11, 11, 12], "a@10 bcd@11 e@20", []),
        ({"timer": "periodic"}, [7, 10], "a@10 b@10", []),
        ({"timer": "adaptive"}, [0, 1, 2], "a@2 bc@11", []),
        ({"timer": "adaptive"}, [0, 1], "a@2 b@12", ["late"]),
        ({"timer": "adaptive"}, [0, 1, 2], "abc@5", ["full batch waits"]),
        ({"timer": "none"}, [0, 3], "a@0 b@3", []),
        ({"timer": "none"}, [0], "a@1", ["late"]),
        ({"full_batch_waits": True}, [0, 1, 2], "abc@10", []),
        ({"full_batch_waits": True}, [0, 1, 2], "abc@11", ["late"]),
        ({"full_batch_waits": True}, [0, 1, 2, 3], "abc@10 d@10", []),
        ({"full_batch_waits": True}, [0, 1, 2, 3], "abc@3 d@3", ["early"]),
        ({"tolerance_ms": 1}, [0], "a@11.001", []),
        ({"tolerance_ms": 1}, [0], "a@11.1", ["late"]),
        ({"timer": "adaptive", "tolerance_ms": 1}, [0], "a@20000", ["late", "stall"]),
    ],
)
def test_the_bounds_of_each_design(design, arrivals, batches, wrong):
    assert kinds_in(3, arrivals, batches, design) == wrong


@pytest.mark.parametrize(("on_threads", "wrong"), [(True, []), (False, ["late"])])
def test_on_threads_the_rest_may_hold_the_oldest_request(on_threads, wrong):
    scenario, run = recorded(2, [0, 0, 0], "a@10 bc@10", {"full_batch_waits": True})
    run = run._replace(traits=run.traits._replace(emits_on_threads=on_threads))
    assert [mismatch.kind for mismatch in judge(scenario, run)] == wrong


SUM, PADDED, KEYS = {"weights": "sum"}, {"weights": "padded"}, {"keys": True}


# The budget is 4.
@pytest.mark.parametrize(
    ("design", "arrivals", "weights", "batches", "wrong"),
    [
        (SUM, [0, 1], [2, 2], "ab@1", []),
        (SUM, [0, 1], [2, 2], "ab@10", []),
        (SUM, [0, 1], [2, 2], "a@1 b@11", ["split"]),
        (SUM | {"timer": "periodic"}, [0, 1], [2, 2], "a@1 b@11", []),
        (SUM, [0, 1], [2, 1], "ab@1", ["early"]),
        (SUM, [0, 1], [3, 2], "ab@1", ["too heavy"]),
        (SUM, [0, 1], [3, 3], "a@10 b@11", []),
        (SUM, [0, 1], [3, 3], "a@10 b@20", ["late"]),
        (SUM, [0, 1], [5, 1], "a@0 b@11", []),
        (SUM, [0, 1], [5, 1], "b@11 a@11", ["order", "late"]),
        (SUM, [0, 1], [3, 1], "ab@10", []),
        (PADDED, [0, 1], [3, 1], "ab@10", ["too heavy"]),
        # No request could join this one.
        (PADDED, [0], [3], "a@0", []),
        (PADDED, [0], [2], "a@0", ["early"]),
    ],
)
def test_a_budget(design, arrivals, weights, batches, wrong):
    assert kinds_in(3, arrivals, batches, design, weights=weights, max_batch_weight=4) == wrong


@pytest.mark.parametrize(
    ("arrivals", "batches", "wrong"),
    [
        ([0, 1], "a@10 b@11", []),
        ([0, 1], "b@1 a@1", []),
        ([0, 1], "ab@10", ["mixed keys"]),
        ([0, 1], "a@10 b@20", ["late"]),
        ([0, 20], "a@10 b@25", ["early"]),
    ],
)
def test_two_keys(arrivals, batches, wrong):
    assert kinds_in(3, arrivals, batches, KEYS, keys=["p", "q"]) == wrong


def test_a_timeline_shows_the_window_of_a_declared_design():
    assert timeline_of(3, [0, 3], "ab@14", {"timer": "idle"})[1:] == [
        'It declares timer="idle".',
        "ms event batch could leave its caller",
        "0 submit(a) got its result at 14",
        "3 submit(b) got its result at 14",
        "14 [a b] 10 to 13",
    ]


def test_a_timeline_shows_weights_and_keys_only_where_they_matter():
    both = SUM | KEYS
    assert "submit(a) " in timeline_of(3, [0], "a@10", both)[2]
    assert (
        "submit(a, weight=3) "
        in timeline_of(3, [0], "a@10", both, weights=[3], max_batch_weight=4)[2]
    )
    assert "submit(a, key=p) " in timeline_of(3, [0, 1], "a@10 b@11", both, keys=["p", "q"])[2]


def test_a_timeline_shows_that_two_batches_of_one_instant_swapped_places():
    assert timeline_of(1, [0, 0], "b@0 a@0", {})[2:] == [
        "0 submit(a) [a] got its result at 0",
        "0 submit(b) [b] [b] got its result at 0",
        "0 [a]",
    ]
