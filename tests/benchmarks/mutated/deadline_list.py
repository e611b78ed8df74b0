"""A list and a stored deadline."""


class Scheduler:
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self.size, self.wait, self.now = max_batch_size, max_wait_ms, now_ms
        self.pending = []
        self.deadline = None

    def add(self, request_id):
        if self.deadline is None:
            self.deadline = self.now() + self.wait
        self.pending.append(request_id)
        if len(self.pending) >= self.size:
            return self.flush_all()
        return None

    def flush_due(self):
        if self.deadline is not None and self.now() >= self.deadline:
            return self.flush_all()
        return None

    def flush_all(self):
        if not self.pending:
            return None
        batch, self.pending, self.deadline = self.pending, [], None
        return batch
