"""Stands in for vLLM's worker, with the kit's model for the GPU.

Like the real worker, it knows only what the scheduler's output tells it, and does as it is told.
So a mistake in that output shows.
"""

from collections import deque

from vllm.v1.outputs import KVConnectorOutput, ModelRunnerOutput
from vllm.v1.simple_kv_offload.metadata import SimpleCPUOffloadWorkerMetadata

# What a row gets for a position that its request has no token for. No model gives this one.
NO_TOKEN = -1
# A transfer to or from the host lands this many steps after the one that asks for it.
TRANSFER_STEPS = 2


class Worker:
    """Keeps its own copy of each request's tokens and blocks: the scheduler sends only changes."""

    def __init__(self, model, block_size, has_state):
        self.model, self.block_size, self.has_state = model, block_size, has_state
        self.tokens = {}
        # For each request, a block table for attention, and one for Mamba if the model has it.
        self.tables = {}
        self.transfers = deque()

    def execute(self, plan):
        starts = self.update_requests(plan)
        offloading = plan.kv_connector_metadata
        landed = self.land_transfers(keep=0) if offloading and offloading.need_flush else []
        for block in plan.new_block_ids_to_zero or ():
            self.model.copy(("zeros", slot) for slot in self.slots_of(block))
        self.copy_blocks(
            (self.slots_of(source), self.slots_of(target))
            for source, target in plan.kv_cache_block_copies or ()
        )

        rows = [self.row(id, starts[id], count) for id, count in plan.num_scheduled_tokens.items()]
        sampled = []
        for (id, start, tokens, *_), token in zip(rows, self.model(rows), strict=True):
            # A chunk that stops short of the prompt's end gives no token.
            sampled.append([token] if start + len(tokens) >= len(self.tokens[id]) else [])
            self.tokens[id] += sampled[-1]

        output = ModelRunnerOutput(req_ids=[row[0] for row in rows], sampled_token_ids=sampled)
        if offloading:
            self.transfers.append(offloading)
            landed += self.land_transfers(keep=TRANSFER_STEPS)
            output.kv_connector_output = report(landed, offloading.load_event_to_reqs)
        return output

    def update_requests(self, plan):
        """Return the position from which each request runs."""
        for id in plan.finished_req_ids | (plan.preempted_req_ids or set()):
            self.tokens.pop(id, None)
            self.tables.pop(id, None)
        starts = {}
        for new in plan.scheduled_new_reqs:  # A request that is resumed comes as a new one.
            self.tokens[new.req_id] = list(new.prefill_token_ids)
            self.tables[new.req_id] = [list(table) for table in new.block_ids]
            starts[new.req_id] = new.num_computed_tokens
        known = plan.scheduled_cached_reqs
        for id, start, added in zip(
            known.req_ids, known.num_computed_tokens, known.new_block_ids, strict=True
        ):
            for table, blocks in zip(self.tables[id], added or (), strict=False):
                table += blocks
            starts[id] = start
        return starts

    def row(self, id, start, count):
        size, tables = self.block_size, self.tables[id]
        # A plain slice would hide a plan that runs past the end of the request.
        tokens = self.tokens[id][start : start + count]
        tokens += [NO_TOKEN] * (count - len(tokens))

        def slot(position):
            return tables[0][position // size] * size + position % size

        if not self.has_state:
            return id, start, tokens, slot
        # The state after a position is in the block of that position.
        source = ("state", tables[1][(start - 1) // size]) if start else None
        return id, start, tokens, slot, (source, ("state", tables[1][(start + count - 1) // size]))

    def slots_of(self, block):
        """All that a block may hold: the KV of its positions, or a state."""
        slots = range(block * self.block_size, (block + 1) * self.block_size)
        return [*slots, ("state", block)] if self.has_state else slots

    def host_slots_of(self, block):
        return [("host", slot) for slot in self.slots_of(block)]

    def copy_blocks(self, blocks):
        pairs = [pair for source, target in blocks for pair in zip(source, target, strict=True)]
        self.model.copy(pairs)

    def land_transfers(self, keep):
        """Carry out the loads and stores of all but the last ``keep`` steps."""
        landed = []
        while len(self.transfers) > keep:
            landed.append(transfer := self.transfers.popleft())
            stores = zip(transfer.store_gpu_blocks, transfer.store_cpu_blocks, strict=True)
            loads = zip(transfer.load_cpu_blocks, transfer.load_gpu_blocks, strict=True)
            self.copy_blocks((self.slots_of(gpu), self.host_slots_of(cpu)) for gpu, cpu in stores)
            self.copy_blocks((self.host_slots_of(cpu), self.slots_of(gpu)) for cpu, gpu in loads)
        return landed


def report(landed, waiting_for):
    """``waiting_for`` says which requests wait for each load, as of this step."""
    loaded = {id for transfer in landed for id in waiting_for.get(transfer.load_event, ())}
    stored = {transfer.store_event: 1 for transfer in landed if transfer.store_gpu_blocks}
    return KVConnectorOutput(
        finished_recving=loaded or None,
        kv_connector_worker_meta=SimpleCPUOffloadWorkerMetadata(stored) if stored else None,
    )
