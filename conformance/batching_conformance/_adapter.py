"""What the adapter of a timer-driven batcher may raise."""


class Unsupported(Exception):
    """Raise it from an adapter whose batcher refuses a size of 1 or a wait of 0."""


class Rejected(Exception):
    """Raise it from ``submit`` for a request that the batcher sheds because it is busy.

    That is allowed while a handler is running, or while ``max_batch_size`` requests are
    unfinished. The request must then never be emitted.
    """
