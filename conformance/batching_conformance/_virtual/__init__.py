"""Clocks, threads and locks that the kit steers in place of the real ones."""
