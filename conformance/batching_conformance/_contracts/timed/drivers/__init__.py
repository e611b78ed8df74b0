"""The ways to play a scenario on a batcher: on asyncio, and on threads."""
