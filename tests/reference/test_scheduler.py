"""BatchScheduler: its behaviour, and its errors for arguments outside the preconditions."""

import math
from fractions import Fraction

import pytest

from batching_reference import BatchScheduler, FakeClock


@pytest.fixture
def clock():
    return FakeClock()


@pytest.mark.parametrize("size", [1, 2, 1000])
def test_add_emits_exactly_when_the_batch_is_full(clock, size):
    scheduler = BatchScheduler(size, 10, clock)
    for _ in range(2):
        results = [scheduler.add(number) for number in range(size)]
        assert results == [None] * (size - 1) + [list(range(size))]


def test_the_oldest_request_sets_the_deadline(clock):
    scheduler = BatchScheduler(max_batch_size=4, max_wait_ms=10, now_ms=clock)
    scheduler.add("a")
    clock.move_to(math.nextafter(10, 0))
    scheduler.add("b")
    assert scheduler.flush_due() is None
    assert scheduler.deadline_ms == 10
    clock.move_to(10)
    assert scheduler.flush_due() == ["a", "b"]


def test_a_late_arrival_emits_nothing_and_joins_the_due_batch(clock):
    scheduler = BatchScheduler(4, 10, clock)
    scheduler.add("a")
    clock.move_to(50)
    assert scheduler.add("b") is None
    assert scheduler.flush_due() == ["a", "b"]


@pytest.mark.parametrize(
    "emit",
    [lambda scheduler: scheduler.add("b"), BatchScheduler.flush_due, BatchScheduler.flush_all],
    ids=["add", "flush_due", "flush_all"],
)
def test_the_wait_starts_anew_at_the_arrival_after_an_emission(clock, emit):
    scheduler = BatchScheduler(2, 10, clock)
    scheduler.add("a")
    clock.move_to(10)
    assert emit(scheduler)
    assert scheduler.deadline_ms is None
    clock.move_to(25)
    scheduler.add("c")
    assert scheduler.deadline_ms == 35
    assert scheduler.flush_due() is None


def test_a_wait_of_zero_is_due_at_once_but_not_in_add(clock):
    scheduler = BatchScheduler(2, 0, clock)
    assert scheduler.add("a") is None
    assert scheduler.flush_due() == ["a"]


def test_empty_flushes_return_none(clock):
    scheduler = BatchScheduler(2, 0, clock)
    assert scheduler.flush_due() is None
    assert scheduler.flush_all() is None
    assert scheduler.deadline_ms is None


@pytest.mark.parametrize(
    ("start_ms", "wait_ms"), [(0.7, 0.1), (-10, 10), (1.7e12, 0.3), (2**70, 1), (Fraction(1, 3), 1)]
)
def test_advancing_by_the_wait_always_makes_the_batch_due(start_ms, wait_ms):
    clock = FakeClock(start_ms)
    scheduler = BatchScheduler(2, wait_ms, clock)
    scheduler.add("a")
    assert scheduler.flush_due() is None
    clock.advance(wait_ms)
    assert scheduler.flush_due() == ["a"]


def test_ids_come_back_as_they_went_in(clock):
    ids = [None, 0, False, "a", "a", [], math.nan, object()]
    scheduler = BatchScheduler(100, 10, clock)
    for request_id in ids:
        scheduler.add(request_id)
    assert list(map(id, scheduler.flush_all())) == list(map(id, ids))


def test_an_emitted_list_belongs_to_the_caller(clock):
    scheduler = BatchScheduler(1, 10, clock)
    batch = scheduler.add("a")
    batch.append("x")
    assert scheduler.add("b") == ["b"]
    assert batch == ["a", "x"]


def test_schedulers_share_nothing(clock):
    one, other = BatchScheduler(2, 10, clock), BatchScheduler(2, 10, clock)
    one.add("a")
    assert other.flush_all() is None
    assert one.flush_all() == ["a"]


@pytest.mark.parametrize(
    ("name", "value", "error", "requirement"),
    [
        ("max_batch_size", 0, ValueError, "at least 1"),
        ("max_batch_size", -1, ValueError, "at least 1"),
        ("max_batch_size", 2.0, TypeError, "an integer"),
        ("max_batch_size", True, TypeError, "an integer"),
        ("max_batch_size", "2", TypeError, "an integer"),
        ("max_wait_ms", -0.5, ValueError, "at least 0"),
        ("max_wait_ms", math.inf, ValueError, "finite"),
        ("max_wait_ms", -math.inf, ValueError, "finite"),
        ("max_wait_ms", math.nan, ValueError, "finite"),
        ("max_wait_ms", True, TypeError, "a number"),
        ("max_wait_ms", None, TypeError, "a number"),
        ("now_ms", 0, TypeError, "a callable that returns the time"),
    ],
)
def test_a_bad_argument_is_named(clock, name, value, error, requirement):
    with pytest.raises(error) as caught:
        BatchScheduler(**{"max_batch_size": 2, "max_wait_ms": 10, "now_ms": clock, name: value})
    assert str(caught.value) == f"{name} must be {requirement}, not {value!r}"


@pytest.mark.parametrize(
    ("reading", "error"), [(math.nan, ValueError), (math.inf, ValueError), (None, TypeError)]
)
def test_a_bad_clock_reading_is_refused_and_changes_nothing(reading, error):
    scheduler = BatchScheduler(3, 10, iter([reading, 0, reading]).__next__)
    with pytest.raises(error, match="the result of now_ms"):
        scheduler.add("a")
    scheduler.add("b")
    with pytest.raises(error, match="the result of now_ms"):
        scheduler.flush_due()
    assert scheduler.flush_all() == ["b"]
