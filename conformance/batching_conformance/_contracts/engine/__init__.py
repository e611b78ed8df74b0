"""The contract of a continuous-batching engine: the step scheduler of an LLM server."""
