"""A router that reserves all of a request's blocks, and grows and filters one batch."""

from collections import deque
from dataclasses import dataclass, field

from corpus.engines.paged_bases import EOS, cdiv, slot_mapping


@dataclass(eq=False)
class Entry:
    id: str
    ids: list
    input_length: int
    max_new_tokens: int
    cache_length: int = 0
    generated: int = 0
    closed: bool = False
    blocks: list = field(default_factory=list)


class Router:
    """Decodes go first and prompts fill the budget. An abort only closes the client's channel."""

    block_size = 2

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        self.model = model
        self.max_batch_size = max_batch_size
        self.token_budget = max_step_tokens or 256
        self.free_blocks = self.make_blocks((kv_tokens or 2048) // self.block_size)
        self.entries = {}
        self.queue = deque()
        self.batch = []

    def make_blocks(self, count):
        # Block 0 is kept for padding.
        return list(range(1, count + 1))

    def add(self, id, prompt, max_tokens):
        self.entries[id] = Entry(id, list(prompt), len(prompt), max_tokens)
        self.queue.append(self.entries[id])

    def abort(self, id):
        if entry := self.entries.pop(id, None):
            entry.closed = True

    def filter_batch(self):
        for entry in self.batch:
            if entry.closed:
                self.free_blocks += entry.blocks
        self.batch = [entry for entry in self.batch if not entry.closed]

    def filter_queue(self):
        self.queue = deque(entry for entry in self.queue if not entry.closed)

    def room(self):
        return self.max_batch_size - len(self.batch)

    def blocks_needed(self, entry):
        # The last token is never fed back.
        return cdiv(entry.input_length + entry.max_new_tokens - 1, self.block_size)

    def put_back(self, entry):
        self.queue.appendleft(entry)

    def next_batch(self, budget):
        """Return the entries to admit, each with the size of its first chunk."""
        admitted, room = [], self.room()
        while self.queue and len(admitted) < room:
            entry = self.queue.popleft()
            needed = self.blocks_needed(entry)
            if budget <= 0 or needed > len(self.free_blocks):
                self.put_back(entry)
                break
            entry.blocks = [self.free_blocks.pop() for _ in range(needed)]
            admitted.append((entry, min(entry.input_length, budget)))
            budget -= entry.input_length
        return admitted

    def decoding(self):
        return [entry for entry in self.batch if entry.generated]

    def prefill_budget(self, decodes):
        return self.token_budget - len(decodes)

    def plan(self):
        work = [(entry, 1) for entry in self.decoding()]
        budget = self.prefill_budget(work)
        for entry in self.batch:
            if not entry.generated and budget > 0:
                work.append((entry, min(entry.input_length - entry.cache_length, budget)))
                budget -= work[-1][1]
        admitted = self.next_batch(budget)
        self.batch += [entry for entry, _ in admitted]
        return work + admitted

    def slots(self, entry):
        return slot_mapping(entry.blocks, self.block_size)

    def forward(self, work):
        rows = [
            (e.id, e.cache_length, e.ids[e.cache_length : e.cache_length + n], self.slots(e))
            for e, n in work
        ]
        return self.model(rows) if rows else []

    def should_stop(self, entry, token):
        return token == EOS or entry.generated >= entry.max_new_tokens

    def step(self):
        self.filter_batch()
        self.filter_queue()
        work, generations = self.plan(), []
        for (entry, count), token in zip(work, self.forward(work), strict=True):
            entry.cache_length += count
            if entry.cache_length < len(entry.ids):
                continue
            entry.ids.append(token)
            entry.generated += 1
            stopped = self.should_stop(entry, token)
            if not entry.closed:
                generations.append((entry.id, token, stopped))
            if stopped:
                entry.closed = True
                self.entries.pop(entry.id, None)
        return generations
