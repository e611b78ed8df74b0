"""A correct scheduler cut into small steps, so that a variant overrides just one of them."""


class Scheduler:
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self.size = max_batch_size
        self.wait = max_wait_ms
        self.clock = now_ms
        self.pending = []
        self.started = None
        self.setup()

    def add(self, request_id):
        if not self.pending:
            self.start()
        self.store(request_id)
        return self.emit() if self.full() else None

    def flush_due(self):
        return self.emit() if self.pending and self.due() else None

    def flush_all(self):
        return self.emit() if self.pending else None

    def setup(self):
        """Run at the end of the constructor."""

    def now(self):
        return self.clock()

    def start(self):
        self.started = self.now()

    def store(self, request_id):
        self.pending.append(request_id)

    def full(self):
        return len(self.pending) >= self.size

    def age(self):
        return self.now() - self.started

    def due(self):
        return self.age() >= self.wait

    def emit(self):
        batch, self.pending = self.pending, []
        return batch
