"""What wall-clock profiling costs a process with very many parked virtual threads."""

from bench.idle_pool import record_idling
from bench.lab import BASELINE, KILN, PEER, Lab, check
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
THREADS = 100_000
CPU = Line(f"Wall clock over {THREADS:,} parked virtual threads: CPU", "% of a core", limit=3)
COVERAGE = Line("Virtual threads: time recorded, of that waited", "%")


def _measure(lab: Lab, who: str) -> Figures:
    cpu, samples, due = record_idling(lab, who, "ParkedVirtual", THREADS)
    check(who != KILN or 0.9 < samples / due < 1.1, f"{samples} samples of {due:.0f} due")
    return {CPU: cpu} if who == BASELINE else {CPU: cpu, COVERAGE: 100 * samples / due}


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    return {who: _measure(lab, who) for who in order}
