"""mlx-lm's BatchGenerator and its batched KV cache, unmodified, on the CPU and with no weights.

In one step it decodes, then feeds the last token of each prompt that is ready, and then computes
prompts: three calls of the model. It runs one token ahead of its clients, which is a lag of 1.
"""

import os

os.environ["HF_HUB_OFFLINE"] = "1"  # transformers reads these as mlx-lm imports it.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import mlx.core as mx
from mlx_lm.generate import BatchGenerator
from mlx_lm.models.cache import KVCache

VOCABULARY = 1000


class Owners:
    """A layer of cache that holds each row's ID, since mlx-lm does not tell the model whose it is.

    mlx-lm merges, filters and extends it with the real layer, and tells it of any padding.
    """

    state = ()

    def __init__(self, ids):
        self.ids, self.lengths = ids, None

    def merge(self, layers):
        return Owners([id for layer in layers for id in layer.ids])

    def extend(self, other):
        self.ids += other.ids

    def filter(self, keep):
        self.ids = [self.ids[index] for index in keep]

    def extract(self, index):
        return Owners([self.ids[index]])

    def prepare(self, lengths, right_padding):
        self.lengths = lengths

    def finalize(self):
        self.lengths = None


class Engine:
    lag = 1

    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        # It has no limit on its cache, and no budget but a number of prompts and a size of chunk.
        self.generator = BatchGenerator(
            self.forward,
            stop_tokens=[[0]],
            completion_batch_size=max_batch_size,
            prefill_batch_size=max_batch_size,
            prefill_step_size=(max_step_tokens or 256) // max_batch_size,
        )
        self.model = model
        self.uids, self.ids = {}, {}

    def add(self, id, prompt, max_tokens):
        [uid] = self.generator.insert([prompt], [max_tokens], caches=[[KVCache(), Owners([id])]])
        self.uids[id], self.ids[uid] = uid, id

    def abort(self, id):
        self.generator.remove([self.uids[id]])

    def step(self):
        _, responses = self.generator.next()
        return [(self.ids[one.uid], one.token, one.finish_reason is not None) for one in responses]

    def forward(self, inputs, cache):
        """Each token is its own key and value, so the real cache shows what a row attends to."""
        layer, owners = cache
        width = inputs.shape[1]
        starts, paddings = layer.offset.tolist(), layer.left_padding.tolist()
        as_keys = inputs.astype(mx.float32)[:, None, :, None]
        keys, _ = layer.update_and_fetch(as_keys, as_keys)
        cached = keys[:, 0, :, 0].astype(mx.int32).tolist()

        rows = []
        for index, (id, tokens) in enumerate(zip(owners.ids, inputs.tolist(), strict=True)):
            if owners.lengths:
                tokens = tokens[: owners.lengths[index]]
            # The cache has no slots that stay put. So a row's context goes in as a state, in a
            # slot that is named by what the cache holds: a wrong context names a wrong slot.
            before = tuple(cached[index][paddings[index] : -width])
            state = (before if starts[index] else None, (*before, *tokens))
            rows.append((id, starts[index], tokens, None, state))
        next_tokens = mx.array(self.model(rows))
        return (mx.arange(VOCABULARY) == next_tokens[:, None, None]).astype(mx.float32)


def adapter(model, max_batch_size, max_step_tokens, kv_tokens):
    return Engine(model, max_batch_size, max_step_tokens, kv_tokens)
