"""What an adapter for an asyncio batcher may raise."""


class Unsupported(Exception):
    """Raise it from an adapter whose batcher refuses a size of 1 or a wait of 0."""
