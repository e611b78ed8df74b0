"""The contract of an asyncio batcher that flushes itself on a timer."""
