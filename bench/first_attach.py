"""The time and the memory that it takes to start profiling a large JVM that has never been attached to."""

import time
from contextlib import ExitStack

from bench.lab import BASELINE, JFR, KILN, PEER, Jvm, Lab, Stacks, check, read_collapsed, run, samples_in
from bench.profilers import ask
from bench.table import Figures, Line

PROFILERS = (BASELINE, KILN, PEER, JFR)
CLASSES = 24_000
WORK_MILLIS = 3000
DUE = WORK_MILLIS / 10
# HotSpot gives the JIT's arenas back every five seconds, which would hide what a profiler adds.
SETTLE_SECONDS = 6
# A heap that is all resident from the start does not grow under the measurement.
FLAGS = (
    "-Xms256m",
    "-Xmx256m",
    "-XX:+AlwaysPreTouch",
    "-XX:+EnableDynamicAgentLoading",
    "--add-modules=ALL-SYSTEM",
)
TIME = Line(f"First attach, {CLASSES:,} classes: time", "ms", fraction=3)
MEMORY = Line("First attach: added RSS", "MiB", fraction=3)


def _start(lab: Lab, who: str, jvm: Jvm) -> None:
    if who == KILN:
        run(lab.kiln, "start", "-e", "cpu", "-i", "10ms", str(jvm.pid))
    elif who == PEER:
        ask(lab, jvm, "load", str(lab.agents[PEER]), "true", "start,event=cpu,interval=10ms")
    elif who == JFR:
        event = "+jdk.ExecutionSample#enabled=true +jdk.ExecutionSample#period=10ms"
        ask(lab, jvm, "jcmd", f"JFR.start name=bench settings=none {event}")
    else:
        ask(lab, jvm, "jcmd", "VM.version")


def _stop(lab: Lab, who: str, jvm: Jvm) -> Stacks:
    output = lab.fresh(f"attach-{who}.{'jfr' if who == JFR else 'collapsed'}")
    if who == JFR:
        ask(lab, jvm, "jcmd", f"JFR.stop name=bench filename={output.name}")
        return lab.convert(who, output)
    if who == KILN:
        run(lab.kiln, "stop", "-f", output, str(jvm.pid))
    else:
        ask(lab, jvm, "load", str(lab.agents[PEER]), "true", f"stop,collapsed,file={output.name}")
    return read_collapsed(output)


def _measure(lab: Lab, who: str, jvm: Jvm) -> Figures:
    rss, start = jvm.rss_mib(), time.monotonic()
    _start(lab, who, jvm)
    took = time.monotonic() - start
    # Whatever a profiler puts off until its first samples counts too.
    jvm.send()
    jvm.expect("^worked")
    figures = {TIME: 1000 * took, MEMORY: jvm.rss_mib() - rss}
    if who != BASELINE:
        samples = samples_in(_stop(lab, who, jvm), "Loaded.work")
        check(samples > DUE * (0.9 if who == KILN else 0.5), f"{who}: {samples} samples of {DUE:.0f} due")
    jvm.finish()
    return figures


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    program = (*FLAGS, "Loaded", str(CLASSES), str(WORK_MILLIS))
    with ExitStack() as stack:
        jvms = {who: stack.enter_context(lab.jvm(f"attach-{who}", *program)) for who in order}
        for jvm in jvms.values():
            jvm.expect("^ready")
        time.sleep(SETTLE_SECONDS)
        return {who: _measure(lab, who, jvm) for who, jvm in jvms.items()}
