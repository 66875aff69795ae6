"""What wall-clock profiling costs a process whose threads all sleep."""

import time

from bench.lab import BASELINE, KILN, PEER, Lab, check, samples_in
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
THREADS = 2000
INTERVAL_NS = 10_000_000
SETTLE_SECONDS, SECONDS = 1, 4
CPU = Line(f"Wall clock over {THREADS:,} parked threads: CPU", "% of a core", fraction=5)
COVERAGE = Line("Wall clock: samples recorded, of those due", "%")


def record_idling(lab: Lab, who: str, program: str, threads: int) -> tuple[float, int, float]:
    """The process's share of a core in percent, the samples in the program's `idle`, and those due there."""
    recording = lab.fresh(f"{program}-{who}.jfr")
    flags = [] if who == BASELINE else [lab.agentpath(who, f"event=wall,interval={INTERVAL_NS}", recording)]
    with lab.jvm(f"{program}-{who}", *flags, program, str(threads)) as jvm:
        jvm.expect("^ready")
        time.sleep(SETTLE_SECONDS)
        cpu, start = jvm.cpu_seconds(), time.monotonic()
        time.sleep(SECONDS)
        percent = 100 * (jvm.cpu_seconds() - cpu) / (time.monotonic() - start)
        jvm.finish()
    samples = 0 if who == BASELINE else samples_in(lab.convert(who, recording, "--wall"), f"{program}.idle")
    return percent, samples, int(jvm.expect(r"^lifetimes (\d+)")[1]) / INTERVAL_NS


def _measure(lab: Lab, who: str) -> Figures:
    cpu, samples, due = record_idling(lab, who, "Parked", THREADS)
    if who == BASELINE:
        return {CPU: cpu}
    coverage = 100 * samples / due
    check(coverage > (90 if who == KILN else 1), f"{who}: {samples} samples of {due:.0f} due")
    return {CPU: cpu, COVERAGE: coverage}


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    return {who: _measure(lab, who) for who in order}
