"""Whether the analysis finds what is there and nothing else, and how fast."""

import json
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

from bench.lab import JFR, KILN, Jvm, Lab, check, run
from bench.table import Figures, Line
from cache import CACHE

FAULTS = {
    ("regex-compile", "Shop.validate"),
    ("string-concat", "Shop.report"),
    ("lock-contention", "Shop.save"),
}
PAIRS, SAMPLES, INTERVAL_US, MANY_SAMPLES = 40, 3000, 400, 2_000_000
# Once C2 inlines that loop of arithmetic, every profiler shows its time in a neighbour.
STEADY = ("-Xmx64m", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Steady::planted")
DEBUG_INFO = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
MISSED = Line("The example's three faults: not found", "faults", limit=0)
UNRESOLVED = Line("After its fix: not reported as resolved", "faults", limit=0)
INVENTED = Line("Other findings, before and after", "findings", limit=0)
FALSE = Line(f"Of {PAIRS} pairs of unchanged runs: reported as changed", "pairs", limit=2)
UNCAUGHT = Line(f"Of {PAIRS} rises from 10% to 15%: missed", "pairs", limit=4)
BLURRED = Line(f"Of {PAIRS // 2} without debug information: reported as changed", "pairs", limit=1)
BEFORE, AFTER = (Line(f"The planted method's mean share {when}", "%") for when in ("before", "after"))
SIZE = Line("Two million samples: the recording", "MB")
SPEED = Line("Two million samples: analysis", "s")
RATIO = Line("Two million samples: analysis / jfr view hot-methods", "times", limit=0.5)


def _report(lab: Lab, command: str, *inputs: Path) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(run(lab.kiln, command, "-o", "json", *inputs))
    return report


def _shop(lab: Lab, *arguments: str) -> Path:
    recording = lab.fresh(f"shop{len(arguments)}.jfr")
    with lab.jvm("shop", "Shop", *arguments) as jvm:
        jvm.expect(r"(?s)(orders/s.*){4}")
        run(
            lab.kiln,
            "-d",
            "5",
            "-e",
            "cpu,lock",
            "-i",
            "1ms",
            "--wall",
            "10ms",
            "-f",
            recording,
            str(jvm.pid),
        )
    return recording


def findings_round(lab: Lab, _order: list[str]) -> dict[str, Figures]:
    run(*lab.jdk.javac(), "-d", lab.work / "classes", Path(__file__).parents[1] / "examples/shop/Shop.java")
    faulty, fixed = _shop(lab), _shop(lab, "--fixed")
    before, after = (
        {(one["rule"], one["site"]) for one in _report(lab, "analyze", path)["findings"]}
        for path in (faulty, fixed)
    )
    changes = _report(lab, "diff", faulty, fixed)["findings"]
    resolved = {(one["rule"], one["site"]) for one in changes if one["status"] == "resolved"}
    return {
        KILN: {
            MISSED: len(FAULTS - before),
            UNRESOLVED: len(FAULTS - resolved),
            INVENTED: len(before - FAULTS) + len(after),
        }
    }


def _record(lab: Lab, jvm: Jvm, recording: Path, samples: int, interval_us: int) -> None:
    """Until the process has had the CPU time for so many samples."""
    jvm.expect("^ready")
    run(
        lab.kiln,
        "start",
        "-e",
        "cpu",
        "-i",
        f"{interval_us}us",
        "--cstack",
        "no",
        "-f",
        recording,
        str(jvm.pid),
    )
    end = jvm.cpu_seconds() + samples * interval_us / 1e6
    while jvm.cpu_seconds() < end:
        time.sleep(0.005)
    run(lab.kiln, "stop", str(jvm.pid))


def _steady(lab: Lab, name: str, steps: int, flags: tuple[str, ...] = DEBUG_INFO) -> tuple[Path, float]:
    """The recording, and the planted method's share of it."""
    recording = lab.fresh(f"steady-{name}.jfr")
    with lab.jvm("steady", *STEADY, *flags, "Steady", str(steps), "0") as jvm:
        _record(lab, jvm, recording, SAMPLES, INTERVAL_US)
    report = _report(lab, "analyze", recording)
    samples = report["recording"]["events"]["cpu"]["samples"]
    check(0.9 * SAMPLES < samples < 1.1 * SAMPLES, f"{samples} samples in {recording}")
    return recording, sum(spot["share"] for spot in report["hotspots"] if spot["site"] == "Steady.planted")


def diff_round(lab: Lab, _order: list[str]) -> dict[str, Figures]:
    probe = 2000
    share = mean(_steady(lab, "probe", probe)[1] for _ in range(3))
    check(share > 0.01, "the planted method is not in the profile")
    usual, raised = (round(probe * (1 - share) / share * wanted / (1 - wanted)) for wanted in (0.10, 0.15))
    false = uncaught = 0
    before, after = [], []
    for i in range(PAIRS):
        runs = [
            _steady(lab, f"{i}{name}", steps)
            for name, steps in zip("abc", (usual, usual, raised), strict=True)
        ]
        (first, _), (second, low), (third, high) = runs
        before.append(low)
        after.append(high)
        false += _report(lab, "diff", first, second)["verdict"] != "unchanged"
        frames = _report(lab, "diff", second, third)["frames"]
        uncaught += not any(
            frame["site"] == "Steady.planted" and frame["change"] == "grew" for frame in frames
        )
    plain = [_steady(lab, f"{i}plain", usual, ())[0] for i in range(PAIRS // 2 + 1)]
    blurred = sum(_report(lab, "diff", *pair)["verdict"] == "changed" for pair in pairwise(plain))
    shares = {BEFORE: 100 * mean(before), AFTER: 100 * mean(after)}
    return {KILN: {FALSE: false, UNCAUGHT: uncaught, BLURRED: blurred, **shares}}


def _large_recording(lab: Lab) -> Path:
    path = CACHE / "bench/two-million.jfr"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with lab.jvm("large", *STEADY, "Steady", "2000", "9") as jvm:
            _record(lab, jvm, path.with_stem("unfinished"), MANY_SAMPLES, 50)
        path.with_stem("unfinished").rename(path)
    return path


def speed_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    recording = _large_recording(lab)
    commands: dict[str, list[str | Path]] = {
        KILN: [lab.kiln, "analyze", "-o", "json", recording],
        JFR: [lab.jdk.tool("jfr"), "view", "hot-methods", recording],
    }
    figures: dict[str, Figures] = {}
    for who in order:
        start = time.monotonic()
        output = run(*commands[who])
        figures[who] = {SPEED: time.monotonic() - start}
        check("Steady.planted" in output, f"{who} did not name the hot method")
        if who == KILN:
            samples = json.loads(output)["recording"]["events"]["cpu"]["samples"]
            check(samples > 0.95 * MANY_SAMPLES, f"only {samples} samples in {recording}")
    figures[KILN] |= {SIZE: recording.stat().st_size / 1e6, RATIO: figures[KILN][SPEED] / figures[JFR][SPEED]}
    return figures
