"""mlx-lm decodes more sequences at once than its completion_batch_size. Public API only.

The gate finds this as a failure of `capacity`. When BatchGenerator admits sequences, it counts
those that decode, but not those whose prompts are under way.
"""

from mlx_lm.generate import BatchGenerator
from mlx_lm.models import llama

LIMIT = 2

tiny = llama.ModelArgs(
    model_type="llama",
    hidden_size=8,
    num_hidden_layers=1,
    intermediate_size=8,
    num_attention_heads=1,
    rms_norm_eps=1e-5,
    vocab_size=16,
)
generator = BatchGenerator(llama.Model(tiny), completion_batch_size=LIMIT, prefill_batch_size=LIMIT)
generator.insert([[1], [2, 2], [3]], max_tokens=[4, 4, 4])

widest = 0
while responses := generator.next_generated():
    widest = max(widest, len(responses))
print(f"completion_batch_size is {LIMIT}, and {widest} sequences were decoded at once")
