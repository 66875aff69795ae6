"""What --coroutines costs a program that does nothing but suspend and resume."""

from contextlib import ExitStack
from statistics import median

import kotlin
from bench.lab import BASELINE, KILN, BadRun, Jvm, Lab, check, samples_in
from bench.table import Figures, Line
from cache import Unavailable

PROFILERS = (BASELINE, KILN)
WARM_UP, TURNS, MESSAGES = 8, 15, 1_000_000
CPU = Line("Coroutines: CPU time to pass a message", "ns")


def _turn(jvm: Jvm, number: int) -> float:
    cpu = jvm.cpu_seconds()
    jvm.send(f"volley {MESSAGES}")
    jvm.expect(rf"(^done .*\n){{{number + 1}}}")
    return (jvm.cpu_seconds() - cpu) * 1e9 / MESSAGES


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    try:
        classpath = kotlin.classpath()
    except Unavailable as reason:
        raise BadRun(reason) from reason
    recording = lab.fresh("coroutines.jfr")
    flags = {BASELINE: [], KILN: [lab.agentpath(KILN, "coroutines", recording)]}
    with ExitStack() as stack:
        jvms = {
            who: stack.enter_context(
                lab.jvm(f"coroutines-{who}", *flags[who], "-cp", classpath, "Suspending")
            )
            for who in order
        }
        turns = [{who: _turn(jvms[who], number) for who in order} for number in range(WARM_UP + TURNS)]
        for jvm in jvms.values():
            jvm.finish()
    check(samples_in(lab.convert(KILN, recording), "[suspended_coroutine]"), "no coroutine was recorded")
    return {who: {CPU: median(turn[who] for turn in turns[WARM_UP:])} for who in order}
