"""A small scheduler that conforms."""


class Scheduler:
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self.max_batch_size = max_batch_size
        self.max_wait_ms = max_wait_ms
        self.now_ms = now_ms
        self.pending = []
        self.deadline = None

    def add(self, request_id):
        if not self.pending:
            self.deadline = self.now_ms() + self.max_wait_ms
        self.pending.append(request_id)
        return self.flush_all() if len(self.pending) == self.max_batch_size else None

    def flush_due(self):
        return self.flush_all() if self.pending and self.now_ms() >= self.deadline else None

    def flush_all(self):
        batch, self.pending = self.pending, []
        return batch or None


class StaleTimer(Scheduler):
    """A common bug: the deadline outlives a batch that left because it was full."""

    def add(self, request_id):
        if self.deadline is None:
            self.deadline = self.now_ms() + self.max_wait_ms
        self.pending.append(request_id)
        return super().flush_all() if len(self.pending) == self.max_batch_size else None

    def flush_all(self):
        self.deadline = None
        return super().flush_all()
