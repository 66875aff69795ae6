"""Tells a hang from a busy machine."""

import contextlib
import time
from pathlib import Path


def _scheduled(pids):
    """For each thread, the nanoseconds that it has run, and those that it has waited for a processor."""
    times = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            for task in Path(f"/proc/{pid}/task").iterdir():
                with contextlib.suppress(OSError):
                    times[task.name] = [int(word) for word in (task / "schedstat").read_text().split()[:2]]
    return times


class FairClock:
    """Counts the seconds that some processes were free to use.

    It keeps the wall's pace while they sleep or have all the processors that they ask for, so it runs in a
    deadlock and in an endless loop. It slows by the share of their time that they spend waiting for one.
    """

    LONGEST_STEP = 2  # beyond it, the observer was not running either

    def __init__(self, *pids):
        self.pids, self.seconds = pids, 0.0
        self._moment, self._times = time.monotonic(), {}

    def read(self):
        moment, times = time.monotonic(), _scheduled(self.pids)
        pairs = [(now, self._times[tid]) for tid, now in times.items() if tid in self._times]
        ran, waited = (sum(now[i] - before[i] for now, before in pairs) for i in (0, 1))
        share = ran / (ran + waited) if waited > 0 else 1
        self.seconds += share * min(moment - self._moment, self.LONGEST_STEP)
        self._moment, self._times = moment, times
        return self.seconds


def comes_in_time(attempt, pids, limit):
    """Repeats attempt(seconds), which waits that long for something, until it is true or `limit` is spent."""
    clock = FairClock(*pids)
    while not attempt(min(0.5, limit / 5)):
        if clock.read() > limit:
            return False
    return True
