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


def _measure(lab: Lab, who: str) -> Figures:
    recording = lab.fresh(f"idle-{who}.jfr")
    flags = [] if who == BASELINE else [lab.agentpath(who, f"event=wall,interval={INTERVAL_NS}", recording)]
    with lab.jvm(f"idle-{who}", *flags, "Parked", str(THREADS)) as jvm:
        jvm.expect("^ready")
        time.sleep(SETTLE_SECONDS)
        cpu, start = jvm.cpu_seconds(), time.monotonic()
        time.sleep(SECONDS)
        figures = {CPU: 100 * (jvm.cpu_seconds() - cpu) / (time.monotonic() - start)}
        jvm.finish()
    if who != BASELINE:
        due = int(jvm.expect(r"^lifetimes (\d+)")[1]) / INTERVAL_NS
        samples = samples_in(lab.convert(who, recording, "--wall"), "Parked.idle")
        figures[COVERAGE] = 100 * samples / due
        check(figures[COVERAGE] > (90 if who == KILN else 1), f"{who}: {samples} samples of {due:.0f} due")
    return figures


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    return {who: _measure(lab, who) for who in order}
