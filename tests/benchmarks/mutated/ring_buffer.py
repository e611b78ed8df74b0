"""A ring buffer with a head and a count, and a cutoff in place of a deadline."""


class Scheduler:
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self.size, self.wait, self.now = max_batch_size, max_wait_ms, now_ms
        self.slots = [None] * max_batch_size
        self.head = 0
        self.count = 0
        self.waiting = False

    def add(self, request_id):
        if not self.waiting:
            self.waiting, self.oldest = True, self.now()
        self.slots[(self.head + self.count) % self.size] = request_id
        self.count = self.count + 1
        return None if self.count < self.size else self.flush_all()

    def flush_due(self):
        return self.flush_all() if self.waiting and self.oldest <= self.now() - self.wait else None

    def flush_all(self):
        if self.count < 1:
            return None
        batch = [self.slots[(self.head + n) % self.size] for n in range(self.count)]
        self.head = (self.head + self.count) % self.size
        self.count, self.waiting = 0, False
        return batch
