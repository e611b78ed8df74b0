"""The workloads that the checks play: random ones, listed ones, and ones aimed at an engine."""
