"""Threaded batchers: bases to build on, valid designs, and faults by the family of their rule.

A trace in a docstring has a wait of 10 ms. It gives the size limit N, when a, b and c arrive, and
the outcome, in which a batch is written as `[requests]@milliseconds`.
"""
