"""What one CPU sample takes from the sampled thread, beyond the kernel's timer and signal."""

import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.lab import BASELINE, KILN, PEER, Jvm, Lab, check, read_collapsed
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER)
DEPTHS = (15, 150, 600)
INTERVAL_NS = 200_000
SLICES, SLICE_MILLIS = 12, 40
JIT = (
    "quiet",
    "dontinline,Spin::outer",
    "dontinline,Spin::spin",
    "inline,Spin::middle",
    "inline,Spin::inner",
)
LINKS = {"Spin.outer", "Spin.middle", "Spin.inner"}


class Slice(NamedTuple):
    median_gap_ns: int
    gaps: int
    running_ns: int


def _flags(lab: Lab, who: str, output: Path) -> list[str]:
    if who == BASELINE:
        agent = f"-agentpath:{lab.tools}/libfloor.so={INTERVAL_NS}"
    else:
        agent = lab.agentpath(who, f"event=cpu,interval={INTERVAL_NS},collapsed", output)
    return [agent, "-Xbatch", *(f"-XX:CompileCommand={command}" for command in JIT)]


def _spin(jvm: Jvm, number: int, depth: int) -> Slice:
    jvm.send(f"{number}/{depth} {depth} {SLICE_MILLIS}")
    time.sleep(SLICE_MILLIS / 1000 * 1.1)
    return Slice(*map(int, jvm.expect(rf"^{number}/{depth} (\d+) (\d+) (\d+)$").groups()))


def _check(who: str, depth: int, slices: list[Slice], output: Path) -> None:
    due = sum(one.running_ns for one in slices) / INTERVAL_NS
    gaps = sum(one.gaps for one in slices)
    # With as many other interruptions as samples, the median gap would not be a sample's.
    check(0.7 * due < gaps < 1.7 * due, f"{who}: {gaps} gaps at {depth} frames, for {due:.0f} samples due")
    if who != BASELINE:
        stacks = read_collapsed(output).items()
        whole = sum(count for stack, count in stacks if sum(frame in LINKS for frame in stack) == depth)
        check(whole > 0.8 * due, f"{who}: {whole} stacks of {depth} frames, for {due:.0f} samples due")


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    """The floor drifts by more than kiln adds to it, so the JVMs take short turns, compared in pairs."""
    outputs = {who: lab.fresh(f"sample-{who}.collapsed") for who in order}
    slices: dict[tuple[str, int], list[Slice]] = defaultdict(list)
    with ExitStack() as stack:
        jvms = {
            who: stack.enter_context(lab.jvm(f"sample-{who}", *_flags(lab, who, outputs[who]), "Spin"))
            for who in order
        }
        for jvm in jvms.values():
            jvm.expect("^ready")
            jvm.pin("spinner")
        for number, depth, who in product(range(SLICES), DEPTHS, order):
            slices[who, depth].append(_spin(jvms[who], number, depth))
        for jvm in jvms.values():
            jvm.finish()

    figures: dict[str, Figures] = defaultdict(dict)
    for (who, depth), own in slices.items():
        _check(who, depth, own, outputs[who])
        if who != BASELINE:
            pairs = zip(own, slices[BASELINE, depth], strict=True)
            added = median(one.median_gap_ns - floor.median_gap_ns for one, floor in pairs)
            figures[who][Line(f"Sample at {depth} frames, over the floor", "us", fraction=3)] = added / 1000
    floor_ns = median(one.median_gap_ns for depth in DEPTHS for one in slices[BASELINE, depth])
    return {**figures, BASELINE: {Line("The floor: an empty handler", "us"): floor_ns / 1000}}
