"""Read a file of requests, in whichever format its content shows.

``source`` turns bytes into text. ``delimited``, ``json_files`` and ``parquet`` fill a ``table``
with the columns that ``formats`` picks. ``styles`` and ``cells`` make those numbers.
``meaning`` makes the numbers a trace, with the help of ``units``.
"""
