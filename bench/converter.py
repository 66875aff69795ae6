"""Converting the peer's recording of javac to collapsed stacks: time and peak memory, and how they grow."""

import hashlib
import os
import re
import resource
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import maven
from bench import javac
from bench.lab import KILN, PEER, Lab, check
from bench.table import Figures, Line
from cache import CACHE

PROFILERS = (KILN, PEER)
SMALL_BYTES = 10_000_000
COPIES = {"small": 1, "large": 20}
HUGE_BYTES = 3_000_000_000
CAP_BYTES = 1_000_000_000
LINEAR = Line("huge: time for each byte, against that for a tenth of the file", "times", limit=1.25)
# Not compared: the mark of a cut stack, which only kiln has, and frame types, where the converters differ.
DETAIL = re.compile(rb"_\[[01ijk]]|\[truncated];")


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def javac_recording(lab: Lab) -> Path:
    """Made once. The first run shows which interval gives the size that is wanted."""
    kept = CACHE / f"bench/javac-jdk{lab.jdk.version}-peer{maven.PEER.split(':')[-1]}.jfr"
    if kept.exists():
        return kept
    interval_us = 1000
    for _ in range(3):
        made = lab.fresh("convert-input.jfr")
        agent = lab.agentpath(PEER, f"event=cpu,interval={interval_us}us", made)
        with lab.jvm("convert-input", agent, "Javac", *javac.arguments(lab)) as jvm:
            jvm.finish()
        share = made.stat().st_size / SMALL_BYTES
        if 0.75 < share < 1.33:
            break
        interval_us = max(50, round(interval_us * share))
    kept.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(made, kept.with_suffix(".part"))).rename(kept)


def _joined(lab: Lab, copies: int) -> Path:
    chunk, path = javac_recording(lab).read_bytes(), lab.fresh("convert-joined.jfr")
    check(shutil.disk_usage(lab.work).free > 1.2 * copies * len(chunk), f"{lab.work} has too little room")
    with path.open("wb") as output:
        for _ in range(copies):
            output.write(chunk)
        os.fsync(output.fileno())
    return path


def _convert(lab: Lab, who: str, recording: Path, cap: int | None = None) -> tuple[Cost, Counter[bytes]]:
    """Its cost, and the count of each stack by the stack's hash."""
    output, peak = lab.fresh(f"convert-{who}.collapsed"), lab.fresh("convert-peak")
    ours: list[str | Path] = [lab.kiln.parent.parent / "compat/bin/jfrconv"]
    converter = ours if who == KILN else [lab.jdk.java, "-jar", maven.peer_converter()]
    # A child of this process would begin with our own peak as its own; a child of time(1) does not.
    command = ["time", "-f", "%M", "-o", peak, *converter, "-o", "collapsed", recording, output]
    limit = (lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))) if cap else None
    start = time.monotonic()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, preexec_fn=limit)
    seconds = time.monotonic() - start
    check(result.returncode == 0, f"{who} failed on {recording}: {result.stderr[-2000:]}")
    stacks = Counter[bytes]()
    with output.open("rb") as lines:
        for line in lines:
            stack, count = line.rsplit(b" ", 1)
            stacks[hashlib.sha1(DETAIL.sub(b"", stack)).digest()] += int(count)
    check(stacks, f"{who} found no sample in {recording}")
    return Cost(seconds, int(peak.read_text()) * 1024 / 1e6), stacks


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    figures: dict[str, Figures] = {who: {} for who in order}
    for name, copies in COPIES.items():
        recording, stacks = _joined(lab, copies), {}
        size = f"{recording.stat().st_size / 1e6:.1f} MB"
        for who in order:
            cost, stacks[who] = _convert(lab, who, recording)
            figures[who][Line(f"convert, {name} ({size}): time", "s", fraction=5)] = cost.seconds
            figures[who][Line(f"convert, {name} ({size}): peak memory", "MB", fraction=4)] = cost.peak_mb
        recording.unlink()
        differing = (stacks[KILN] - stacks[PEER]).total() + (stacks[PEER] - stacks[KILN]).total()
        check(not differing, f"the converters differ in {differing} samples: see {lab.work}/convert-*")
    return figures


def huge_round(lab: Lab, _order: list[str]) -> dict[str, Figures]:
    _, once = _convert(lab, KILN, javac_recording(lab))
    tenth = -(-HUGE_BYTES // (10 * javac_recording(lab).stat().st_size))
    figures: Figures = {}
    seconds = []
    for copies in (tenth, 3 * tenth, 10 * tenth):
        recording = _joined(lab, copies)
        title = f"huge, {recording.stat().st_size / 1e9:.2f} GB under a cap of {CAP_BYTES / 1e9:g} GB"
        try:
            cost, stacks = _convert(lab, KILN, recording, CAP_BYTES)
        finally:
            recording.unlink()
        check(stacks == {stack: count * copies for stack, count in once.items()}, f"{title}: wrong counts")
        figures[Line(f"{title}: time", "s")] = cost.seconds
        figures[Line(f"{title}: peak memory", "MB")] = cost.peak_mb
        seconds.append(cost.seconds)
    return {KILN: {**figures, LINEAR: seconds[-1] / (10 * seconds[0])}}
