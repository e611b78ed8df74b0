"""The contract of a batcher that flushes itself on a timer, on asyncio or on threads."""
