"""Likely mistakes in setting the gate up get a hint."""

import pytest

MISTAKES = """
from contextlib import asynccontextmanager

class Swapped(Scheduler):
    def __init__(self, max_wait_ms, max_batch_size, now_ms):
        super().__init__(max_batch_size, max_wait_ms, now_ms)

class Awaitable(Scheduler):
    async def add(self, request_id):
        return super().add(request_id)

async def undecorated(max_batch_size, max_wait_ms, emit):
    yield print

@asynccontextmanager
async def yields_no_function(max_batch_size, max_wait_ms, emit):
    yield object()
"""


@pytest.mark.parametrize(
    ("option", "hint"),
    [
        ("--batching-impl=mine:Swapped", "in the order (max_batch_size, max_wait_ms, now_ms)"),
        ("--batching-impl=mine:Awaitable", "use --batching-async"),
        ("--batching-impl=mine:undecorated", "use --batching-async"),
        ("--batching-sim=mine:Scheduler", "use --batching-impl"),
        ("--batching-sim=traffic.csv", "--batching-trace"),
        ("--batching-impl=node adapter.js", "use --batching-cmd"),
        ("--batching-threaded=mine:yields_no_function", "--batching-async"),
        ("--batching-async=mine:undecorated", "@contextlib.asynccontextmanager"),
        ("--batching-async=mine:yields_no_function", "not a submit function"),
    ],
)
def test_a_mistake_gets_a_hint(project, option, hint):
    project.schedulers(MISTAKES)
    run = project.gate(option, "-x", "-k", "not differential")
    assert run.status != 0
    assert hint in run.prose
