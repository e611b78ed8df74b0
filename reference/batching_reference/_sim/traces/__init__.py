"""Read a file of requests, in whichever format its content shows.

``source`` turns bytes into text. ``delimited``, ``json_tables`` and ``parquet`` cut out the columns
that ``formats`` picks, ``columns`` and ``cells`` make them numbers, ``assembly`` applies the units,
and ``reader`` joins these stages. ``benchmarks`` knows how load generators arrange their results.
"""
