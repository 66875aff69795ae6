"""What counting and tracing add to one call of a Java method."""

from bench.lab import BASELINE, KILN, PEER, Lab, check, read_collapsed, samples_in
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
BATCHES = 40
# The agent's options, the calls in a batch, and the samples that a batch should give.
CASES = {
    Line("A traced call under its threshold", "ns"): ("trace=Called.work:10s", 200_000, 0),
    Line("A counted call, one in 10,000 sampled", "ns"): ("event=Called.work,interval=10000", 200_000, 20),
    Line("A traced call that is recorded", "ns"): ("trace=Called.work", 2000, 2000),
}


def _measure(lab: Lab, who: str, options: str, calls: int, due: int) -> float:
    output = lab.fresh(f"methods-{who}.collapsed")
    flags = [] if who == BASELINE else [lab.agentpath(who, f"{options},collapsed", output)]
    with lab.jvm(f"methods-{who}", *flags, "Called", str(calls)) as jvm:
        picoseconds = int(jvm.expect(r"^call (\d+)")[1])
        jvm.finish()
    if who != BASELINE and due:
        samples = samples_in(read_collapsed(output), "Called.work")
        check(samples > 0.95 * due * BATCHES, f"{who}: {samples} samples of {due * BATCHES} due")
    return picoseconds / 1000


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    return {who: {line: _measure(lab, who, *case) for line, case in CASES.items()} for who in order}
