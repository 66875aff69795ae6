"""The JVMs that the benchmarks run, the profilers, and the readers of what those write."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import jdks
import maven

KILN, PEER, JFR, BASELINE = "kiln", "peer", "jfr", "baseline"
Kept = TypeVar("Kept")
Stacks = Counter[tuple[str, ...]]


class BadRun(Exception):
    """A run whose figure would mean nothing."""


def check(condition: object, complaint: str) -> None:
    if not condition:
        raise BadRun(complaint)


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    check(result.returncode == 0, f"{' '.join(map(str, command))}: {result.stderr}{result.stdout}"[-2000:])
    return result.stdout


def read_collapsed(path: Path) -> Stacks:
    stacks = Stacks()
    with path.open(errors="replace") as lines:
        for line in lines:
            stack, count = line.rsplit(" ", 1)
            stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def samples_in(stacks: Stacks, method: str) -> int:
    return sum(count for stack, count in stacks.items() if any(method in frame for frame in stack))


class Jvm:
    """A running program. Its stdout and stderr both go to `log`."""

    def __init__(self, command: list[str], log: Path) -> None:
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                bufsize=0,
                preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL),
            )
        self.pid = self.process.pid

    def expect(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + 120
        while True:
            ended = self.process.poll() is not None
            if match := re.search(pattern, self.log.read_text(), re.MULTILINE):
                return match
            check(not ended and time.monotonic() < deadline, f"no {pattern!r} in {self.log}")
            time.sleep(0.02)

    def send(self, line: str = "") -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())

    def pin(self, thread: str) -> None:
        """Keeps that thread on one processor, the same in every JVM."""
        for name in Path(f"/proc/{self.pid}/task").glob("*/comm"):
            with suppress(FileNotFoundError, ProcessLookupError):
                if name.read_text().strip() == thread:
                    os.sched_setaffinity(int(name.parent.name), {max(os.sched_getaffinity(0))})

    def finish(self) -> None:
        """Ends its input and waits for its exit."""
        self.process.communicate(timeout=300)
        check(self.process.returncode == 0, f"exit status {self.process.returncode}: see {self.log}")

    def cpu_seconds(self) -> float:
        """By the clock that clock_getcpuclockid gives, since /proc counts in ticks."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def rss_mib(self) -> float:
        match = re.search(
            r"^Rss: +(\d+) kB", Path(f"/proc/{self.pid}/smaps_rollup").read_text(), re.MULTILINE
        )
        assert match
        return int(match[1]) / 1024


class Lab:
    """The last round's logs and profiles stay in `work`."""

    def __init__(self, build: Path) -> None:
        self.jdk = jdks.install(25)
        self.kiln = build / "bin/kiln"
        self.jar = build / "jar/kiln.jar"
        self.tools = build / "bench"
        self.agents = {KILN: build / "lib/libkiln.so", PEER: maven.peer_library()}
        self.work = build / "bench/work"
        self._row: ExitStack = ExitStack()
        self._kept: list[Any] = []
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir(parents=True)
        sources = sorted((Path(__file__).parent / "programs").glob("*.java"))
        run(*self.jdk.javac(), "-cp", self.jar, "-d", self.work / "classes", *sources)

    def for_this_row(self, make: Callable[[ExitStack], Kept]) -> Kept:
        """Made in the row's first round, and closed after its last."""
        if not self._kept:
            self._kept.append(make(self._row))
        return cast(Kept, self._kept[0])

    def end_row(self) -> None:
        self._kept.clear()
        self._row.close()

    def fresh(self, name: str) -> Path:
        """A path in `work` where no earlier round's file is left."""
        (self.work / name).unlink(missing_ok=True)
        return self.work / name

    def agentpath(self, who: str, options: str, output: Path) -> str:
        return f"-agentpath:{self.agents[who]}=start,{options},file={output.name}"

    @contextmanager
    def jvm(self, name: str, *arguments: str) -> Iterator[Jvm]:
        jvm = Jvm([str(self.jdk.java), "-cp", "classes", *arguments], self.work / f"{name}.log")
        try:
            yield jvm
        finally:
            jvm.process.kill()
            jvm.process.wait()

    def convert(self, who: str, recording: Path, *options: str) -> Stacks:
        """Each profiler's own converter reads its recording, and the peer's reads Flight Recorder's."""
        output = self.fresh(f"{recording.stem}.collapsed")
        if who == KILN:
            run(self.kiln, "convert", *options, "-o", "collapsed", recording, output)
        else:
            run(self.jdk.java, "-jar", maven.peer_converter(), *options, "-o", "collapsed", recording, output)
        return read_collapsed(output)
