"""Correct engines cut into small steps, so that a variant overrides just one of them.

`Engine` mixes prompts with decoding, splits prompts to fit the budget, and pre-empts its newest
request when the cache is full. The classes after it each change one part of that design, and can
be combined.
"""

import math
from collections import Counter, deque
from dataclasses import dataclass, field

EOS = 0


@dataclass(eq=False)
class Request:
    id: str
    tokens: list  # The prompt, then what the model gave.
    prompt_length: int
    max_tokens: int
    computed: int = 0
    sent: int = 0
    preemptions: int = 0
    ended: bool = False
    blocks: list = field(default_factory=list)

    @property
    def output(self):
        return self.tokens[self.prompt_length :]

    @property
    def remaining(self):
        return len(self.tokens) - self.computed

    @property
    def decoding(self):
        return self.remaining == 1 and self.computed >= self.prompt_length


class Engine:
    block_size = 4
    max_chunk = math.inf

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        self.model = model
        self.max_batch_size = max_batch_size
        self.max_step_tokens = max_step_tokens or math.inf
        self.total_blocks = kv_tokens // self.block_size if kv_tokens else math.inf
        self.blocks_made = 0
        self.free = []
        self.requests = {}
        self.waiting = deque()
        self.running = []
        self.batch = {}  # From a request to the number of its tokens in this step.
        self.setup()

    def setup(self):
        """Run before the first call."""

    def add(self, id, prompt, max_tokens):
        self.requests[id] = Request(id, list(prompt), len(prompt), max_tokens)
        self.enqueue(self.requests[id])

    def abort(self, id):
        if id in self.requests:
            self.cancel(self.requests[id])

    def step(self):
        self.batch = {}
        self.schedule()
        return self.deliver(self.execute())

    # Who runs

    def enqueue(self, request):
        self.waiting.append(request)

    def schedule(self):
        self.advance(self.running)
        self.admit()

    def advance(self, requests):
        for request in list(requests):
            if request in self.running and self.runnable(request):
                count = self.chunk(request)
                if count > 0 and self.make_room(request, count):
                    self.plan(request, count)

    def runnable(self, request):
        return True

    def budget(self):
        return self.max_step_tokens - sum(self.batch.values())

    def chunk(self, request):
        return min(request.remaining, self.budget(), self.max_chunk)

    def plan(self, request, count):
        self.batch[request] = count

    def admit(self):
        while self.waiting and self.has_slot() and self.budget() > 0:
            if not self.start(self.next_up()):
                break

    def has_slot(self):
        return len(self.running) < self.max_batch_size

    def next_up(self):
        return self.waiting[0]

    def start(self, request):
        count = self.chunk(request)
        if not self.fits(request, count):
            return False
        self.waiting.remove(request)
        self.running.append(request)
        self.grow(request, count)
        self.plan(request, count)
        return True

    def make_room(self, request, count):
        while self.missing(request, count) > self.available():
            victim = self.victim(request)
            self.preempt(victim)
            if victim is request:
                return False
        self.grow(request, count)
        return True

    def victim(self, needy):
        return self.running[-1]

    def preempt(self, request):
        self.running.remove(request)
        self.batch.pop(request, None)
        request.preemptions += 1
        self.release(request)
        self.rewind(request)
        self.requeue(request)

    def rewind(self, request):
        request.computed = 0

    def requeue(self, request):
        self.waiting.appendleft(request)

    # The cache

    def wanted(self, request, count):
        """The number of positions that `request` holds when it is to compute `count` more."""
        return len(request.tokens)

    def missing(self, request, count):
        return math.ceil(self.wanted(request, count) / self.block_size) - len(request.blocks)

    def available(self):
        return len(self.free) + self.total_blocks - self.blocks_made

    def fits(self, request, count):
        return self.missing(request, count) <= self.available()

    def grow(self, request, count):
        request.blocks += [self.take_block() for _ in range(self.missing(request, count))]

    def take_block(self):
        return self.free.pop() if self.free else self.new_block()

    def new_block(self):
        self.blocks_made += 1
        return self.blocks_made - 1

    def release(self, request):
        for block in reversed(request.blocks):
            self.give_back(block)
        request.blocks = []

    def give_back(self, block):
        self.free.append(block)

    # The model

    def execute(self):
        """Run the batch, and return each request that has a new token, with that token."""
        if not self.batch:
            return []
        tokens = self.call([self.row(request, count) for request, count in self.batch.items()])
        results = []
        for (request, count), token in zip(self.batch.items(), tokens, strict=True):
            self.mark_computed(request, count)
            if self.samples(request):
                request.tokens.append(token)
                results.append((request, token))
        return results

    def call(self, rows):
        return self.model(rows)

    def row(self, request, count):
        start = request.computed
        return request.id, start, request.tokens[start : start + count], self.slots(request)

    def slots(self, request):
        blocks, size = request.blocks, self.block_size
        return lambda position: blocks[position // size] * size + position % size

    def mark_computed(self, request, count):
        request.computed += count

    def samples(self, request):
        return request.remaining == 0

    # The clients

    def deliver(self, results):
        return [self.send(request, token) for request, token in results if not request.ended]

    def send(self, request, token):
        request.sent += 1
        finished = self.is_last(request, token)
        if finished:
            self.finish(request)
        return request.id, token, finished

    def is_last(self, request, token):
        return token == EOS or request.sent >= request.max_tokens

    def finish(self, request):
        self.retire(request)

    def cancel(self, request):
        self.retire(request)

    def retire(self, request):
        request.ended = True
        del self.requests[request.id]
        self.unlist(request)
        self.release(request)

    def unlist(self, request):
        (self.running if request in self.running else self.waiting).remove(request)


class PromptsFirst(Engine):
    """Decodes only in a step that has no prompt to work on."""

    def schedule(self):
        self.advance(request for request in self.running if not request.decoding)
        self.admit()
        if not self.batch:
            self.advance(self.running)


class ChunkByChunk(Engine):
    """Takes blocks as it computes, so a prompt can run out of room half way."""

    def wanted(self, request, count):
        return request.computed + count


class OneStepLate(Engine):
    """Launches a step before it reads the results of the one before."""

    lag = 1
    in_flight = ()

    def runnable(self, request):
        # The length limit can be foreseen. An end token cannot, so it is fed to the model.
        return len(request.output) < request.max_tokens

    def deliver(self, results):
        arrived, self.in_flight = self.in_flight, results
        return super().deliver(arrived)

    def is_in_flight(self, request):
        return any(other is request for other, _ in self.in_flight)


class PrefixCaching(Engine):
    """Shares full blocks by reference count, and evicts the one that has been unused longest."""

    def setup(self):
        self.references = Counter()
        self.block_of = {}
        self.key_of = {}
        self.unused = {}  # An ordered set.

    def key(self, parent, tokens):
        return hash((parent, *tokens))

    def keys(self, tokens):
        key, size = 0, self.block_size
        for end in range(size, len(tokens) + 1, size):
            key = self.key(key, tokens[end - size : end])
            yield key

    def reusable(self, request):
        # The last token must be computed, or there would be no next token.
        return request.tokens[:-1]

    def hits(self, request):
        blocks = []
        for key in self.keys(self.reusable(request)):
            if key not in self.block_of:
                break
            blocks.append(self.block_of[key])
        return blocks

    def start(self, request):
        self.attach(request)
        started = super().start(request)
        if not started:
            self.detach(request)
        return started

    def attach(self, request):
        request.blocks = self.hits(request)
        request.computed = len(request.blocks) * self.block_size
        for block in request.blocks:
            self.share(block)

    def detach(self, request):
        self.release(request)
        request.computed = 0

    def share(self, block):
        self.references[block] += 1
        self.unused.pop(block, None)

    def mark_computed(self, request, count):
        super().mark_computed(request, count)
        if request.computed % self.block_size < count:  # A block has filled up.
            self.publish(request, request.computed)

    def publish(self, request, length):
        for key, block in zip(self.keys(request.tokens[:length]), request.blocks, strict=False):
            if key not in self.block_of and block not in self.key_of:
                self.block_of[key], self.key_of[block] = block, key

    def available(self):
        return super().available() + len(self.unused)

    def take_block(self):
        block = super().take_block() if super().available() > 0 else self.evict()
        self.references[block] = 1
        return block

    def evict(self):
        block = next(iter(self.unused))
        del self.unused[block]
        self.forget(block)
        return block

    def forget(self, block):
        del self.block_of[self.key_of.pop(block)]

    def give_back(self, block):
        self.references[block] -= 1
        if self.references[block] > 0:
            return
        if block in self.key_of:
            self.unused[block] = None
        else:
            super().give_back(block)
