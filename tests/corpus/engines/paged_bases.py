"""A paged scheduler with a prefix cache, and its overlapped form."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

EOS = 0


def cdiv(a, b):
    return -(-a // b)


def slot_mapping(block_ids, block_size):
    table = tuple(block_ids)
    return lambda position: table[position // block_size] * block_size + position % block_size


@dataclass(eq=False)
class Block:
    id: int
    refs: int = 0
    key: object = None


class BlockPool:
    """Counted blocks. A free block stays in the prefix cache until it is handed out again."""

    def __init__(self, num_blocks):
        self.free = OrderedDict((i, Block(i)) for i in range(num_blocks))
        self.cached = {}

    def take(self):
        _, block = self.free.popitem(last=False)
        self.evict(block)
        block.refs = 1
        return block

    def evict(self, block):
        self.cached.pop(block.key, None)
        block.key = None

    def touch(self, block):
        self.free.pop(block.id, None)
        block.refs += 1

    def release(self, block):
        block.refs -= 1
        if block.refs == 0:
            self.free[block.id] = block

    def publish(self, block, key):
        if block.key is None and key not in self.cached:
            block.key = key
            self.cached[key] = block


@dataclass(eq=False)
class Request:
    id: str
    tokens: list
    prompt_len: int
    max_tokens: int
    computed: int = 0
    placeholders: int = 0
    status: str = "waiting"
    blocks: list = field(default_factory=list)
    keys: list = field(default_factory=list)

    @property
    def num_output(self):
        return len(self.tokens) - self.prompt_len


class PagedScheduler:
    """One token budget for prompts and decodes. It pre-empts the newest request by recompute."""

    block_size = 4
    prefix_caching = True
    pool_class = BlockPool

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        self.model = model
        self.max_seqs = max_batch_size
        self.max_step_tokens = max_step_tokens or 256
        self.num_blocks = (kv_tokens or 2048) // self.block_size
        self.pool = self.pool_class(self.num_blocks)
        self.requests = {}
        self.waiting = deque()
        self.running = []

    def add(self, id, prompt, max_tokens):
        request = Request(id, list(prompt), len(prompt), max_tokens)
        self.requests[id] = request
        self.waiting.append(request)

    def abort(self, id):
        if request := self.requests.get(id):
            self.finish(request)

    def finish(self, request):
        self.dequeue(request)
        request.status = "finished"
        self.free_blocks(request)
        del self.requests[request.id]

    def dequeue(self, request):
        queue = self.running if request.status == "running" else self.waiting
        queue.remove(request)

    def free_blocks(self, request):
        # The tail goes first, so that it is evicted before the prefix.
        while request.blocks:
            self.pool.release(request.blocks.pop())

    def hash_block(self, parent, tokens):
        return hash((parent, *tokens))

    def block_keys(self, request, num_tokens):
        size, keys = self.block_size, request.keys
        for i in range(len(keys), num_tokens // size):
            parent = keys[-1] if keys else 0
            keys.append(self.hash_block(parent, request.tokens[i * size : (i + 1) * size]))
        return keys[: num_tokens // size]

    def max_hit_length(self, request):
        # The last token must be computed to get logits.
        return len(request.tokens) - 1

    def find_hits(self, request):
        hits = []
        for key in self.block_keys(request, self.max_hit_length(request)):
            if key not in self.pool.cached:
                break
            hits.append(self.pool.cached[key])
        return hits

    def cache_blocks(self, request, num_tokens):
        if self.prefix_caching:
            keys = self.block_keys(request, min(num_tokens, len(request.tokens)))
            for block, key in zip(request.blocks, keys, strict=False):
                self.pool.publish(block, key)

    def watermark(self, request):
        return 0

    def allocate(self, request, upto, hits=(), spare=0):
        needed = cdiv(upto, self.block_size) - len(request.blocks) - len(hits)
        revived = sum(block.refs == 0 for block in hits)
        if needed + revived + spare > len(self.pool.free):
            return False
        for block in hits:
            self.pool.touch(block)
        request.blocks += hits
        request.blocks += [self.pool.take() for _ in range(needed)]
        self.cache_blocks(request, upto)
        return True

    def preempt(self, request):
        self.free_blocks(request)
        request.computed = 0
        request.status = "preempted"
        self.waiting.appendleft(request)

    def chunk_size(self, request, start, budget):
        return min(len(request.tokens) - start, budget)

    def has_seat(self):
        return len(self.running) < self.max_seqs

    def schedule_running(self, plan):
        index, preempted = 0, False
        while index < len(self.running) and self.budget > 0:
            request = self.running[index]
            index += 1
            count = self.chunk_size(request, request.computed, self.budget)
            if count <= 0:
                continue
            while not self.allocate(request, request.computed + count):
                victim = self.running.pop()
                self.preempt(victim)
                preempted = True
                if victim is request:
                    return True
            plan[request] = count
            self.budget -= count
        return preempted

    def schedule_waiting(self, plan):
        while self.waiting and self.budget > 0 and self.has_seat():
            request = self.waiting[0]
            hits = self.find_hits(request)
            start = len(hits) * self.block_size
            count = self.chunk_size(request, start, self.budget)
            if count <= 0:
                break
            if not self.allocate(request, start + count, hits, self.watermark(request)):
                break
            request.computed, request.status = start, "running"
            self.running.append(self.waiting.popleft())
            plan[request] = count
            self.budget -= count

    def schedule(self):
        plan, self.budget = {}, self.max_step_tokens
        if not self.schedule_running(plan):
            self.schedule_waiting(plan)
        return plan

    def input_ids(self, request, count):
        return request.tokens[request.computed : request.computed + count]

    def should_sample(self, request):
        return request.computed >= len(request.tokens) + request.placeholders

    def execute(self, plan):
        rows = []
        for request, count in plan.items():
            slots = slot_mapping([block.id for block in request.blocks], self.block_size)
            rows.append((request.id, request.computed, self.input_ids(request, count), slots))
            request.computed += count
        sampled = zip(plan, self.model(rows) if rows else [], strict=True)
        return {request: token for request, token in sampled if self.should_sample(request)}

    def update(self, sampled):
        outputs = []
        for request, token in sampled.items():
            request.tokens.append(token)
            finished = token == EOS or request.num_output >= request.max_tokens
            outputs.append((request.id, token, finished))
            if finished:
                self.finish(request)
        return outputs

    def step(self):
        return self.update(self.execute(self.schedule()))


class OverlapScheduler(PagedScheduler):
    """It launches a step before it reads the results of the step before."""

    lag = 1
    block_size = 2

    def __init__(self, *args):
        super().__init__(*args)
        self.in_flight = {}

    def chunk_size(self, request, start, budget):
        if request.num_output + request.placeholders >= request.max_tokens:
            return 0
        return min(len(request.tokens) + request.placeholders - start, budget)

    def input_ids(self, request, count):
        if request.placeholders:
            # The token is still on the device.
            return [self.in_flight[request]]
        return super().input_ids(request, count)

    def is_stale(self, request):
        return request.status == "finished"

    def launch(self, plan):
        previous, self.in_flight = self.in_flight, self.execute(plan)
        for request in self.in_flight:
            request.placeholders += 1
        return previous

    def collect(self, results):
        for request in results:
            request.placeholders -= 1
        return self.update({r: token for r, token in results.items() if not self.is_stale(r)})

    def step(self):
        return self.collect(self.launch(self.schedule()))
