"""What lock profiling costs threads that do little but fight for a lock."""

import itertools
from contextlib import ExitStack
from statistics import median

from bench.lab import BASELINE, KILN, PEER, Jvm, Lab, check, samples_in
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
KINDS = {
    "monitor": ("a monitor", "java.lang.Object"),
    "unfair": ("a ReentrantLock", "$NonfairSync"),
    "fair": ("a fair ReentrantLock", "$FairSync"),
}
WARM_UP, TURNS, MILLIS = 3, 15, 100
_numbers = itertools.count()


def _turn(jvm: Jvm, kind: str) -> tuple[float, float]:
    """The nanoseconds for each time that the lock was taken: by the clock, and of the process's CPU time."""
    number, cpu = next(_numbers), jvm.cpu_seconds()
    jvm.send(f"{number} {kind} {MILLIS}")
    taken, elapsed = map(int, jvm.expect(rf"^{number} (\d+) (\d+)\n").groups())
    check(taken, f"the lock was never taken: see {jvm.log}")
    return elapsed / taken, (jvm.cpu_seconds() - cpu) * 1e9 / taken


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    recordings = {who: lab.fresh(f"lock-{who}.jfr") for who in order if who != BASELINE}
    figures: dict[str, Figures] = {who: {} for who in order}
    with ExitStack() as stack:
        jvms = {}
        for who in order:
            flags = [lab.agentpath(who, "event=lock", recordings[who])] if who in recordings else []
            jvms[who] = stack.enter_context(lab.jvm(f"lock-{who}", *flags, "Contended"))
        for kind, (title, _) in KINDS.items():
            turns = [{who: _turn(jvms[who], kind) for who in order} for _ in range(WARM_UP + TURNS)][WARM_UP:]
            for who in order:
                clock, cpu = (median(turn[who][i] for turn in turns) for i in range(2))
                figures[who][Line(f"Locks: time to take {title}", "ns", fraction=1)] = clock
                figures[who][Line(f"Locks: CPU time to take {title}", "ns")] = cpu
        for jvm in jvms.values():
            jvm.finish()
    for who, recording in recordings.items():
        stacks = lab.convert(who, recording, "--lock")
        for title, lock_class in KINDS.values():
            check(samples_in(stacks, lock_class), f"{who} recorded no wait for {title}")
    return figures
