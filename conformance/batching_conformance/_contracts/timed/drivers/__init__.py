"""The ways to play a scenario on a batcher: on asyncio, on threads, and in a program."""
