"""FakeClock: it moves only when told to, only forward, and only among finite numbers."""

import math

import pytest

from batching_reference import FakeClock

NOT_TIMES = [
    (math.nan, ValueError, "must be finite"),
    (math.inf, ValueError, "must be finite"),
    (-math.inf, ValueError, "must be finite"),
    ("5", TypeError, "must be a number"),
    (None, TypeError, "must be a number"),
    (True, TypeError, "must be a number"),
]


def test_it_starts_at_zero_and_reading_does_not_move_it():
    clock = FakeClock()
    assert [clock(), clock()] == [0, 0]


def test_advance_is_relative_and_move_to_is_absolute():
    clock = FakeClock(start_ms=-5)
    clock.advance(7.5)
    assert clock() == 2.5
    clock.move_to(4)
    assert clock() == 4


def test_it_may_stand_still():
    clock = FakeClock(3)
    clock.advance(0)
    clock.move_to(3)
    assert clock() == 3


def test_integers_stay_exact():
    clock = FakeClock(2**53)
    clock.advance(1)
    assert clock() == 2**53 + 1


def test_repr_shows_the_reading():
    assert repr(FakeClock(1.5)) == "FakeClock(1.5)"


def test_it_refuses_to_run_backwards():
    clock = FakeClock(5)
    with pytest.raises(ValueError, match="cannot run backwards, from 5 to 4"):
        clock.move_to(4)
    with pytest.raises(ValueError, match="ms must be at least 0, not -1"):
        clock.advance(-1)
    assert clock() == 5


def test_it_refuses_to_overflow():
    clock = FakeClock(1e308)
    with pytest.raises(ValueError, match="reading must be finite"):
        clock.advance(1e308)
    assert clock() == 1e308


@pytest.mark.parametrize(("value", "error", "message"), NOT_TIMES)
def test_a_bad_start_is_refused(value, error, message):
    with pytest.raises(error, match=f"start_ms {message}"):
        FakeClock(value)


@pytest.mark.parametrize("move", [FakeClock.advance, FakeClock.move_to])
@pytest.mark.parametrize(("value", "error", "message"), NOT_TIMES)
def test_a_bad_move_is_refused_and_changes_nothing(move, value, error, message):
    clock = FakeClock()
    with pytest.raises(error, match=message):
        move(clock, value)
    assert clock() == 0
