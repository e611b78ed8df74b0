"""A prefill-first scheduler over a token pool and a radix tree."""

from dataclasses import dataclass, field

from corpus.engines.paged_bases import EOS


@dataclass(eq=False)
class Node:
    parent: object = None
    tokens: list = field(default_factory=list)
    slots: list = field(default_factory=list)
    children: dict = field(default_factory=dict)
    locks: int = 0
    used: int = 0


def common_length(a, b):
    pairs = enumerate(zip(a, b, strict=False))
    return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))


class RadixCache:
    """The tree owns the slots of the prefixes in it. Leaves with no lock can be evicted."""

    def __init__(self, size):
        self.free = list(range(size))
        self.root = Node()
        self.clock = 0

    def nodes(self):
        stack = list(self.root.children.values())
        while stack:
            node = stack.pop()
            stack += node.children.values()
            yield node

    def available(self):
        return len(self.free) + sum(len(node.slots) for node in self.nodes() if not node.locks)

    def split(self, node, at):
        head = Node(node.parent, node.tokens[:at], node.slots[:at], locks=node.locks)
        head.parent.children[head.tokens[0]] = head
        node.parent, node.tokens, node.slots = head, node.tokens[at:], node.slots[at:]
        head.children[node.tokens[0]] = node
        return head

    def match(self, tokens):
        self.clock += 1
        node, slots = self.root, []
        while len(slots) < len(tokens) and tokens[len(slots)] in node.children:
            node = node.children[tokens[len(slots)]]
            shared = common_length(node.tokens, tokens[len(slots) :])
            if shared < len(node.tokens):
                node = self.split(node, shared)
            node.used = self.clock
            slots += node.slots
        return node, slots

    def insert(self, tokens, slots):
        """Return how many of the tokens were in the tree already."""
        node, known = self.match(tokens)
        at = len(known)
        if at < len(tokens):
            node.children[tokens[at]] = Node(node, tokens[at:], slots[at:], used=self.clock)
        return at

    def lock(self, node, delta):
        while node is not self.root:
            node.locks += delta
            node = node.parent

    def alloc(self, count):
        while len(self.free) < count:
            leaves = [node for node in self.nodes() if not node.children and not node.locks]
            victim = min(leaves, key=lambda node: node.used)
            del victim.parent.children[victim.tokens[0]]
            self.free += victim.slots
        return [self.free.pop() for _ in range(count)]


@dataclass(eq=False)
class Req:
    id: str
    prompt: list
    max_new: int
    output: list = field(default_factory=list)
    slots: list = field(default_factory=list)
    node: Node = None
    shared: int = 0
    seat: int = None

    @property
    def fill_ids(self):
        return self.prompt + self.output

    @property
    def remaining(self):
        return self.max_new - len(self.output)


class RadixScheduler:
    """It admits on an estimate of future use, and retracts requests if the estimate was low."""

    new_token_ratio = 0.3
    cache_class = RadixCache

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        self.model = model
        self.max_running = max_batch_size
        self.chunk_tokens = max_step_tokens or float("inf")
        self.cache = self.cache_class(kv_tokens or 2048)
        self.seats = list(range(max_batch_size))
        self.queue, self.running = [], []
        self.chunked = None

    def add(self, id, prompt, max_tokens):
        self.queue.append(Req(id, list(prompt), max_tokens))

    def abort(self, id):
        self.queue = [req for req in self.queue if req.id != id]
        self.abort_chunked(id)
        for req in [req for req in self.running if req.id == id]:
            self.running.remove(req)
            self.release(req)

    def abort_chunked(self, id):
        if self.chunked and self.chunked.id == id:
            self.release(self.chunked)
            self.chunked = None

    def release_kv(self, req):
        self.cache.free += req.slots[req.shared :]
        self.cache.lock(req.node, -1)
        req.slots, req.node, req.shared = [], None, 0

    def release(self, req):
        self.release_kv(req)
        self.seats.append(req.seat)

    def free_duplicates(self, req, known):
        self.cache.free += req.slots[req.shared : known]

    def cache_request(self, req):
        tokens = req.fill_ids[: len(req.slots)]
        self.free_duplicates(req, self.cache.insert(tokens, req.slots))
        node, req.slots = self.cache.match(tokens)
        self.cache.lock(node, 1)
        self.cache.lock(req.node, -1)
        req.node, req.shared = node, len(tokens)

    def extend(self, req, count):
        start = len(req.slots)
        req.slots += self.cache.alloc(count)
        return req.id, start, req.fill_ids[start : start + count], list(req.slots).__getitem__

    def candidates(self):
        return list(self.queue)

    def try_admit(self, req, batch):
        node, prefix = self.cache.match(req.fill_ids[:-1])
        self.cache.lock(node, 1)
        reserved = sum(other.remaining for other in {*self.running, *batch, req})
        needed = len(req.fill_ids) - len(prefix) + int(reserved * self.new_token_ratio)
        if needed > self.cache.available():
            self.cache.lock(node, -1)
            return False
        req.node, req.slots, req.shared = node, prefix, len(prefix)
        req.seat = self.seats.pop()
        self.queue.remove(req)
        return True

    def prefill_batch(self):
        batch, budget = {}, self.chunk_tokens
        resumed, self.chunked = self.chunked, None
        for req in ([resumed] if resumed else []) + self.candidates():
            if req is not resumed and not (budget and self.seats and self.try_admit(req, batch)):
                break
            count = min(len(req.fill_ids) - len(req.slots), budget)
            batch[req] = self.extend(req, count)
            budget -= count
            if len(req.slots) < len(req.fill_ids):
                self.chunked = req
            else:
                self.running.append(req)
        return batch

    def retract(self, req):
        self.running.remove(req)
        self.release(req)
        self.queue.insert(0, req)

    def decode_batch(self):
        while self.cache.available() < len(self.running):
            self.retract(min(self.running, key=lambda req: (len(req.output), -len(req.prompt))))
        return {req: self.extend(req, 1) for req in self.running}

    def step(self):
        prefill = self.prefill_batch()
        batch = prefill or self.decode_batch()
        outputs = []
        for req, token in zip(batch, self.model(list(batch.values())), strict=True):
            if prefill:
                self.cache_request(req)
            if req is self.chunked:
                continue
            req.output.append(token)
            finished = token == EOS or req.remaining <= 0
            outputs.append((req.id, token, finished))
            if finished:
                self.running.remove(req)
                self.cache_request(req)
                self.release(req)
        return outputs
