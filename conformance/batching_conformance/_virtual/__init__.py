"""Virtual time: clocks, threads and locks that the kit steers in place of the real ones.

There is one rule. Threads run one at a time, and the clock moves only when all of them wait.

- `session` is the way in: a session patches the process, and has an episode for each case.
- `world`, `queues` and `clock` keep the rule: who runs next, and how far time then moves.
- `patches` puts in what `locks`, `waits` and `stand_ins` define. `event_loop` is the driver's loop.
- `holds` pre-empts a thread, for races. `leftovers` decides about threads that outlive a case.
- `real_waits` and `watchdog` notice what virtual time cannot follow.
- `leaps` is apart: it moves the real clocks under a scheduler.
"""
