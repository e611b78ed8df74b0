"""The pytest plugin. Its public surface is its options, its two fixtures and its hook."""

__all__: list[str] = []
