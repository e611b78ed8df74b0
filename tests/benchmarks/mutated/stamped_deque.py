"""Closures over a deque of stamped requests, with a countdown of the room that is left."""

from collections import deque
from types import SimpleNamespace


def Scheduler(max_batch_size, max_wait_ms, now_ms):
    queue = deque()
    room = max_batch_size

    def flush_all():
        nonlocal room
        batch = []
        while queue:
            batch.append(queue.popleft()[1])
            room = room + 1
        return batch or None

    def add(request_id):
        nonlocal room
        queue.append((now_ms(), request_id))
        room = room - 1
        return flush_all() if room == 0 else None

    def flush_due():
        if len(queue) == 0 or now_ms() - queue[0][0] < max_wait_ms:
            return None
        return flush_all()

    return SimpleNamespace(add=add, flush_due=flush_due, flush_all=flush_all)
