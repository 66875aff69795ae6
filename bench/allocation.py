"""What allocation profiling costs a thread that does nothing but allocate."""

import itertools
from contextlib import ExitStack
from statistics import median

from bench.lab import BASELINE, KILN, PEER, Jvm, Lab, check, samples_in
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
KINDS = {"objects": "32-byte objects", "arrays": "1 KiB arrays"}
WARM_UP, TURNS, MIB = 4, 21, 256
HEAP = ["-Xms256m", "-Xmx256m", "-Xmn32m", "-XX:+UseSerialGC", "-XX:+AlwaysPreTouch"]
COVERAGE = Line("Allocation: bytes recorded, of those allocated", "%")
_numbers = itertools.count()


def _turn(jvm: Jvm, kind: str) -> float:
    """The process's CPU time for each 512 KiB, in microseconds."""
    number, cpu = next(_numbers), jvm.cpu_seconds()
    jvm.send(f"{number} {kind} {MIB}")
    jvm.expect(rf"^{number}\n")
    return (jvm.cpu_seconds() - cpu) * 1e6 / (2 * MIB)


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    recordings = {who: lab.fresh(f"alloc-{who}.jfr") for who in order if who != BASELINE}
    figures: dict[str, Figures] = {who: {} for who in order}
    with ExitStack() as stack:
        jvms = {}
        for who in order:
            flags = [lab.agentpath(who, "alloc=512k", recordings[who])] if who in recordings else []
            jvms[who] = stack.enter_context(lab.jvm(f"alloc-{who}", *HEAP, *flags, "Allocating"))
        for kind, title in KINDS.items():
            turns = [{who: _turn(jvms[who], kind) for who in order} for _ in range(WARM_UP + TURNS)][WARM_UP:]
            whole = Line(f"Allocation: CPU time for 512 KiB of {title}", "us", fraction=1)
            added = Line(f"Allocation: added to that of {title}", "us")
            for who in order:
                figures[who][whole] = median(turn[who] for turn in turns)
            for who in recordings:
                figures[who][added] = median(turn[who] - turn[BASELINE] for turn in turns)
        for jvm in jvms.values():
            jvm.finish()
    allocated = len(KINDS) * (WARM_UP + TURNS) * MIB << 20
    for who, recording in recordings.items():
        recorded = samples_in(lab.convert(who, recording, "--alloc", "--total"), "Allocating.below")
        figures[who][COVERAGE] = 100 * recorded / allocated
        check(figures[who][COVERAGE] > 90, f"{who} recorded {recorded} bytes of {allocated}")
    return figures
