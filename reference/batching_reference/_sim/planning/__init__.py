"""Forecast what a trace does to a server, and answer a planner's questions about it.

``traffic`` plays a trace on a ``configuration``, with constant steps or through ``engine_model``.
``forecast`` sums up the result. ``fit`` and ``search`` repeat that to find step costs and limits.
"""
