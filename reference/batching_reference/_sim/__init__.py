"""``batching-sim``: forecast what a trace of requests does to a server.

``traces`` reads the file, ``planning`` simulates it, and ``cli`` is the command. Imports point only
from each of these to the ones before it.
"""
