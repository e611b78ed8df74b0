"""Correct engines that use the extensions of the model, cut into steps like those of `bases`."""

from collections import OrderedDict
from dataclasses import dataclass

from corpus.engines.bases import ChunkByChunk, Engine, PrefixCaching, Request


class WholePrompts(Engine):
    """Has no chunked prefill. A prompt waits for a step with enough of the budget left."""

    splits_prompts = False

    def chunk(self, request):
        return request.remaining if request.remaining <= self.budget() else 0

    def start(self, request):
        return self.chunk(request) > 0 and super().start(request)


class SeparateCalls(Engine):
    """Runs the step's prompts in one forward pass, and its decodes in another."""

    def groups(self, rows):
        decodes = [row for row in rows if self.requests[row[0]].decoding]
        return [row for row in rows if row not in decodes], decodes

    def call(self, rows):
        tokens = {}
        for group in filter(None, self.groups(rows)):
            tokens.update(zip([row[0] for row in group], self.model(group), strict=True))
        return [tokens[row[0]] for row in rows]


class MultiStep(Engine):
    """Follows each step with more rounds of decoding, for which it does not look at its queue."""

    rounds = 3

    def step(self):
        outputs = super().step()
        for _ in range(self.rounds - 1):
            self.batch = {}
            self.advance(self.next_round())
            outputs += self.deliver(self.execute())
        return outputs

    def next_round(self):
        return [request for request in self.running if request.decoding]


class Copying(Engine):
    def device(self, block):
        return range(block * self.block_size, (block + 1) * self.block_size)

    def host(self, name):
        return [("host", name, offset) for offset in range(self.block_size)]

    def copy(self, sources, targets):
        self.model.copy(zip(sources, targets, strict=True))


class CopyOnWrite(Copying, PrefixCaching):
    """A prefix hit may end inside a cached block. The request then goes on in a copy of it."""

    def setup(self):
        super().setup()
        self.contents = {}  # From a key to its parent's, and the tokens of its block.

    def key(self, parent, tokens):
        key = super().key(parent, tokens)
        self.contents[key] = parent, list(tokens)
        return key

    def start(self, request):
        self.attach(request)
        source, shared = self.partial_hit(request)
        request.computed += shared
        if not Engine.start(self, request):
            self.detach(request)
            return False
        if shared:
            self.fork(request, source, shared)
        return True

    def partial_hit(self, request):
        """The cached block that continues the request's hit furthest, and how far."""
        parent = self.key_of[request.blocks[-1]] if request.blocks else 0
        rest = self.reusable(request)[request.computed :]
        hits = [
            (block, common_length(self.contents[key][1], rest))
            for key, block in self.block_of.items()
            if self.contents[key][0] == parent
        ]
        return max(hits, key=lambda hit: hit[1], default=(None, 0))

    def fork(self, request, source, shared):
        # The source may just have been evicted, but nothing is written before the model runs.
        target = request.blocks[(request.computed - shared) // self.block_size]
        self.copy(self.device(source), self.device(target))


def common_length(first, second):
    pairs = zip(first, second, strict=False)
    return next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


class Swapping(Copying):
    """A victim's blocks go to the host and come back, so nothing is computed twice."""

    def setup(self):
        self.swapped = {}  # From a request to its number of blocks on the host.

    def preempt(self, request):
        self.swap_out(request)
        super().preempt(request)

    def swap_out(self, request):
        for index, block in enumerate(request.blocks):
            self.copy(self.device(block), self.host((request.id, index)))
        self.swapped[request] = len(request.blocks)

    def rewind(self, request):
        pass

    def start(self, request):
        started = super().start(request)
        if started:
            self.swap_in(request, self.swapped.pop(request, 0))
        return started

    def swap_in(self, request, count):
        for index, block in enumerate(request.blocks[:count]):
            self.copy(self.host((request.id, index)), self.device(block))


@dataclass(eq=False)
class Load:
    request: Request
    keys: list
    blocks: list
    steps_left: int


class Offloading(Copying, PrefixCaching):
    """Evicted blocks go to the host. A request that needs some waits while they are loaded.

    A load takes time, so it keeps its target blocks until it has landed, whatever its request does.
    """

    load_steps = 2
    host_blocks = 64

    def setup(self):
        super().setup()
        self.on_host = OrderedDict()
        self.loads = []

    def forget(self, block):
        self.store(block, self.key_of[block])
        super().forget(block)

    def store(self, block, key):
        self.copy(self.device(block), self.host(key))
        self.on_host[key] = None
        if len(self.on_host) > self.host_blocks:
            self.on_host.popitem(last=False)

    def start(self, request):
        if not super().start(request):
            return False
        first = request.computed // self.block_size
        keys = []
        for key in list(self.keys(self.reusable(request)))[first:]:
            if key not in self.on_host:
                break
            keys.append(key)
        if keys:
            del self.batch[request]
            self.begin(Load(request, keys, request.blocks[first:][: len(keys)], self.load_steps))
        return True

    def begin(self, load):
        self.loads.append(load)
        for block in load.blocks:
            self.share(block)

    def runnable(self, request):
        is_loading = any(load.request is request for load in self.loads)
        return not is_loading and super().runnable(request)

    def step(self):
        outputs = super().step()
        for load in list(self.loads):
            load.steps_left -= 1
            if load.steps_left <= 0:
                self.land(load)
                self.end(load)
        return outputs

    def land(self, load):
        for key, block in zip(load.keys, load.blocks, strict=True):
            self.copy(self.host(key), self.device(block))
        self.loads.remove(load)
        if load.request in self.running and load.blocks[0] in load.request.blocks:
            load.request.computed = self.loaded_up_to(load)

    def loaded_up_to(self, load):
        return (load.request.blocks.index(load.blocks[-1]) + 1) * self.block_size

    def end(self, load):
        for block in load.blocks:
            self.give_back(block)


class HostCacheOnly(Offloading):
    """The device keeps no block that nobody uses, so each hit on an idle prefix needs a load."""

    def give_back(self, block):
        super().give_back(block)
        if block in self.unused:
            self.free.append(self.evict())


class SlidingWindow(ChunkByChunk):
    """Frees each block that has left the window. Its place in the block table holds None."""

    window = 6

    def first_attended(self, request):
        return request.computed - self.window + 1

    def schedule(self):
        for request in self.running:
            self.slide(request)
        super().schedule()

    def slide(self, request):
        for index in range(max(self.first_attended(request), 0) // self.block_size):
            if request.blocks[index] is not None:
                self.drop(request, index)

    def drop(self, request, index):
        self.give_back(request.blocks[index])
        request.blocks[index] = None

    def fits(self, request, count):
        return super().fits(request, request.remaining)

    def release(self, request):
        request.blocks = [block for block in request.blocks if block is not None]
        super().release(request)


class CachedWindow(SlidingWindow, PrefixCaching):
    """A prefix is a hit if the blocks in its last window are cached. Earlier ones may be gone."""

    def hits(self, request):
        blocks = [self.block_of.get(key) for key in self.keys(self.reusable(request))]
        while blocks and None in blocks[self.blocks_not_needed(len(blocks)) :]:
            blocks.pop()
        skipped = self.blocks_not_needed(len(blocks))
        return [None] * skipped + blocks[skipped:]

    def blocks_not_needed(self, hit_blocks):
        return max(hit_blocks * self.block_size - self.window + 1, 0) // self.block_size

    def share(self, block):
        if block is not None:
            super().share(block)

    def publish(self, request, length):
        for key, block in zip(self.keys(request.tokens[:length]), request.blocks, strict=False):
            if block is not None and key not in self.block_of and block not in self.key_of:
                self.block_of[key], self.key_of[block] = block, key


class Recurrent(Engine):
    """Beside its KV, each running request has one slot of state, which is updated in place."""

    def setup(self):
        super().setup()
        self.free_states = [("state", n) for n in range(self.max_batch_size)]
        self.state_of = {}

    def has_slot(self):
        return bool(self.free_states) and super().has_slot()

    def start(self, request):
        started = super().start(request)
        if started:
            self.state_of[request] = self.free_states.pop()
        return started

    def release(self, request):
        super().release(request)
        self.release_state(request)

    def release_state(self, request):
        if request in self.state_of:
            self.free_states.append(self.state_of.pop(request))

    def source(self, request):
        return self.state_of[request] if request.computed else None

    def row(self, request, count):
        return *super().row(request, count), (self.source(request), self.state_of[request])


class Checkpointing(Recurrent, PrefixCaching):
    """Saves the state where a chunk ends on the edge of a block. A hit resumes from such a one."""

    def setup(self):
        super().setup()
        self.checkpoints = set()

    def chunk(self, request):
        """A prompt stops at its last edge, so that there is a state to save."""
        count = super().chunk(request)
        aligned = count - (request.computed + count) % self.block_size
        return aligned if aligned > 0 else count

    def mark_computed(self, request, count):
        super().mark_computed(request, count)
        if self.is_at_an_edge(request, count):
            *_, key = self.keys(request.tokens[: request.computed])
            self.model.copy([(self.state_of[request], ("checkpoint", key))])
            self.checkpoints.add(key)

    def is_at_an_edge(self, request, count):
        return request.computed % self.block_size == 0

    def hits(self, request):
        blocks = super().hits(request)
        while blocks and self.key_of[blocks[-1]] not in self.checkpoints:
            blocks.pop()
        return blocks

    def start(self, request):
        started = super().start(request)
        if started and request.computed:
            self.restore(
                request, self.key_of[request.blocks[request.computed // self.block_size - 1]]
            )
        return started

    def restore(self, request, key):
        self.model.copy([(("checkpoint", key), self.state_of[request])])
