"""Playing scenarios outside a gate, on an adapter of either kind."""

import inspect
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.drivers import on_asyncio, on_threads
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.abort import Abort, Unusable
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.worker import Worker
from batching_conformance._virtual.session import Session


class Player:
    """Picks the driver for an adapter, and where it runs. The arguments are `run_batcher`'s."""

    def __init__(
        self, adapter: Any, threaded: bool | None, real_time: bool, isolated: bool
    ) -> None:
        self._adapter, self._real_time, self._isolated = adapter, real_time, isolated
        self._is_guess = threaded is None
        self._threaded = _looks_threaded(adapter) if threaded is None else threaded
        self._worker: Worker | None = None

    def play(self, scenario: Scenario) -> Run:
        run = self._in_worker(scenario) if self._isolated else self._beside_any_loop(scenario)
        if not (run.traits.is_other_kind and self._is_guess):
            return run
        self.close()
        self._threaded, self._is_guess = not self._threaded, False
        return self.play(scenario)

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None

    def _in_worker(self, scenario: Scenario) -> Run:
        conditions = Conditions()
        if self._worker is None:
            driver = on_threads.DRIVER if self._threaded else on_asyncio.DRIVER
            self._worker = Worker(_target_of(self._adapter), driver, conditions)
        self._worker.send([scenario])
        run: Run | Abort = self._worker.receive([conditions.timeout])[0]
        if isinstance(run, Abort):
            raise Unusable(f"the batcher {run.what}\n{run.details}")
        return run

    def _beside_any_loop(self, scenario: Scenario) -> Run:
        """One thread cannot run two event loops, so in an async test it takes another."""
        if on_asyncio.running_loop() is None:
            return self._here(scenario)
        with ThreadPoolExecutor(1) as pool:
            played = pool.submit(self._here, scenario)
            try:
                return played.result()
            finally:
                # After an interruption, such as Ctrl-C, the pool would wait for ever for a spin.
                while not played.done() and (session := Session.active):
                    session.end_spinning_thread()

    def _here(self, scenario: Scenario) -> Run:
        driver = on_threads if self._threaded else on_asyncio
        if self._real_time:
            run: Run = driver.play_in_real_time(self._adapter, scenario)
        else:
            run = driver.play(self._adapter, scenario, [0])
        return run


def _looks_threaded(adapter: Any) -> bool:
    if isinstance(adapter, type):
        return hasattr(adapter, "__enter__") and not hasattr(adapter, "__aenter__")
    return inspect.isgeneratorfunction(inspect.unwrap(adapter))


def _target_of(adapter: Any) -> str:
    """A name by which another process can import it."""
    home = sys.modules.get(getattr(adapter, "__module__", ""))
    for module in filter(None, [home, *list(sys.modules.values())]):
        for name, value in list(vars(module).items()):
            if value is adapter and (file := vars(module).get("__file__")):
                return f"{os.path.abspath(file)}:{name}"
    raise ValueError("isolated=True needs an adapter that a module defines at its top level")
