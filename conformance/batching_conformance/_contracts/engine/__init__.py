"""The contract for the step scheduler of an LLM engine.

A case is a `Workload`. The driver gives the engine a fake `Model`, steps it through the workload,
and writes down a `Run`. The judge reads that. What an engine declares is its `Design`, to which
`limits.fitted` suits every workload.
"""
