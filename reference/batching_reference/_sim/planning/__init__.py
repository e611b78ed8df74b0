"""Forecast what a trace does to a server, and answer a planner's questions about it.

``traffic`` plays a trace on a ``configuration``: with constant steps, ``static`` batches or the
``engine_model``. ``forecast`` sums up the result, with its ``caveats``. ``fit`` and ``search``
repeat that to find step costs and limits, and ``long_run`` checks that an answer lasts.
"""
