"""javac compiling itself, sampled every millisecond: the time in a walk, whole stacks, and all CPU time."""

import json
import re
import resource
import shutil
import zipfile
from collections import Counter
from pathlib import Path

from bench.lab import BASELINE, JFR, KILN, PEER, Jvm, Lab, Stacks, check, run
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER, JFR)
WALK = Line("javac: mean time in a walk", "us", fraction=2)
BROKEN = Line("javac: stacks that miss their root", "%", limit=0.2)
CPU = Line("javac: CPU time of the process", "s")
SIZE = Line("javac: size of the recording", "MB", fraction=1)
COVERAGE = Line("javac: samples recorded, of those due", "%")
ROOT = re.compile(r"java.lang.Thread\.run(_\[.\])?")


def arguments(lab: Lab) -> list[str]:
    listing = lab.work / "javac-sources"
    if not listing.exists():
        source = lab.jdk.home / "lib/src.zip"
        check(source.exists(), f"there is no {source}: install the JDK's sources")
        with zipfile.ZipFile(source) as archive:
            names = [name for name in archive.namelist() if re.fullmatch(r"jdk\.compiler/.+/.+\.java", name)]
            archive.extractall(lab.work, names)
        listing.write_text("\n".join(names))
    shutil.rmtree(lab.work / "javac-out", ignore_errors=True)
    return ["--patch-module", "jdk.compiler=jdk.compiler", "-nowarn", "-d", "javac-out", f"@{listing.name}"]


def _flags(lab: Lab, who: str, recording: Path) -> list[str]:
    if who == JFR:
        event = "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms"
        start = f"-XX:StartFlightRecording:settings=none,{event},filename={recording.name}"
        return [start, "-XX:FlightRecorderOptions:stackdepth=2048"]
    return [] if who == BASELINE else [lab.agentpath(who, "event=cpu,interval=1ms,features=stats", recording)]


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _walk_us(lab: Lab, who: str, jvm: Jvm, recording: Path) -> float:
    if who == PEER:
        return int(jvm.expect(r"Collected \d+ stacks, avg time = (\d+) ns")[1]) / 1000
    counters = Counter[str]()
    listing = run(lab.jdk.tool("jfr"), "print", "--json", "--events", "kiln.Counter", recording)
    for event in json.loads(listing)["recording"]["events"]:
        counters[event["values"]["name"]] += event["values"]["growth"]
    check(counters["walks"] and counters["walk_ns"], f"{recording} has no walks or no walk_ns")
    return counters["walk_ns"] / counters["walks"] / 1000


def _measure(lab: Lab, who: str) -> Figures:
    recording = lab.fresh(f"javac-{who}.jfr")
    words = arguments(lab)
    before = _children_cpu_seconds()
    with lab.jvm(f"javac-{who}", *_flags(lab, who, recording), "Javac", *words) as jvm:
        jvm.finish()
    figures = {CPU: _children_cpu_seconds() - before}
    if who == BASELINE:
        return figures

    figures[SIZE] = recording.stat().st_size / 1e6
    everything = lab.convert(who, recording, "-t").items()
    stacks = Stacks({stack: count for stack, count in everything if stack[0].startswith("[javac ")})
    due = int(jvm.expect(r"^cpu (\d+)")[1]) / 1e6
    figures[COVERAGE] = 100 * stacks.total() / due
    check(
        figures[COVERAGE] > (90 if who == KILN else 10), f"{who}: {stacks.total()} samples of {due:.0f} due"
    )
    # Flight Recorder tells neither its time in a walk nor how many of them failed.
    if who == JFR:
        return figures
    broken = sum(count for stack, count in stacks.items() if not any(map(ROOT.fullmatch, stack)))
    return {WALK: _walk_us(lab, who, jvm, recording), BROKEN: 100 * broken / stacks.total(), **figures}


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    return {who: _measure(lab, who) for who in order}
