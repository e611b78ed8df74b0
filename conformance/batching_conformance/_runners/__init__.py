"""The ways to run a case: in a worker process, in this process, or in any program."""
