"""Read a file of requests, in whichever format its content shows.

``source`` turns bytes into text. ``delimited`` and ``json_tables`` cut the two columns that
``formats`` picks out of it, ``columns`` and ``cells`` make them numbers, and ``reader`` joins
these stages.
"""
