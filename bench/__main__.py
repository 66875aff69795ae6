"""Runs the benchmarks and prints their table. Lost samples are an error; a missed target is not."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import maven
from bench import (
    allocation,
    analysis,
    converter,
    coroutines,
    first_attach,
    fleet,
    idle_pool,
    javac,
    labels,
    locks,
    method_calls,
    native_memory,
    page,
    sample_cost,
    service_cost,
    virtual_threads,
)
from bench.lab import JFR, KILN, BadRun, Lab
from bench.table import Figures, Results, markdown
from cache import Unavailable


class Row(NamedTuple):
    one_round: Callable[[Lab, list[str]], dict[str, Figures]]
    profilers: tuple[str, ...]
    rounds: int
    by_default: bool = True


ROWS = {
    "sample": Row(sample_cost.one_round, sample_cost.PROFILERS, 5),
    "javac": Row(javac.one_round, javac.PROFILERS, 3),
    "methods": Row(method_calls.one_round, method_calls.PROFILERS, 3),
    "idle": Row(idle_pool.one_round, idle_pool.PROFILERS, 3),
    "virtual": Row(virtual_threads.one_round, virtual_threads.PROFILERS, 3),
    "labels": Row(labels.one_round, labels.PROFILERS, 3),
    "coroutines": Row(coroutines.one_round, coroutines.PROFILERS, 3),
    "attach": Row(first_attach.one_round, first_attach.PROFILERS, 3),
    "alloc": Row(allocation.one_round, allocation.PROFILERS, 5),
    "lock": Row(locks.one_round, locks.PROFILERS, 5),
    "nativemem": Row(native_memory.one_round, native_memory.PROFILERS, 3),
    "convert": Row(converter.one_round, converter.PROFILERS, 3),
    "findings": Row(analysis.findings_round, (KILN,), 1),
    "diff": Row(analysis.diff_round, (KILN,), 1),
    "analyze": Row(analysis.speed_round, (KILN, JFR), 3),
    "page": Row(page.one_round, page.PROFILERS, 3),
    "service": Row(partial(service_cost.one_round, "platform"), service_cost.PROFILERS, 5),
    "service-virtual": Row(partial(service_cost.one_round, "virtual"), service_cost.PROFILERS, 5),
    "fleet": Row(fleet.one_round, fleet.PROFILERS, 5),
    "huge": Row(converter.huge_round, (KILN,), 1, by_default=False),
}


def measure(lab: Lab, name: str, rounds: int) -> Results:
    row = ROWS[name]
    results: Results = {}
    for number in range(rounds):
        print(f"{name}: round {number + 1} of {rounds}", file=sys.stderr)
        # Each profiler takes its turn at going first.
        first = number % len(row.profilers)
        figures = row.one_round(lab, [*row.profilers[first:], *row.profilers[:first]])
        for who in sorted(figures, key=lambda who: who != KILN):
            for line, value in figures[who].items():
                results.setdefault(line, {}).setdefault(who, []).append(value)
    return results


def setting(lab: Lab) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"JDK {lab.jdk.version}, async-profiler {maven.PEER.split(':')[-1]}, Linux {platform.release()}, "
        f"{len(os.sched_getaffinity(0))} x {model[1] if model else platform.machine()}. "
        "Medians of the rounds, with the least and the greatest."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    usual = [name for name, row in ROWS.items() if row.by_default]
    parser.add_argument("--rows", nargs="+", default=usual, help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, help="instead of each row's own number")
    arguments = parser.parse_args()
    names = ",".join(arguments.rows).split(",")
    if unknown := set(names) - set(ROWS):
        parser.error(f"no row {', '.join(sorted(unknown))}: there are {', '.join(ROWS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    lab = Lab(Path(os.environ.get("KILN_BUILD", "build")).resolve())
    results: Results = {}
    failures = []
    for name in names:
        try:
            results |= measure(lab, name, arguments.rounds or ROWS[name].rounds)
        except (BadRun, OSError) as error:
            failures.append(f"\n{name}: no figure: {error}")
        finally:
            lab.end_row()
    print(f"\n{markdown(results)}\n\n{setting(lab)}", *failures, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BadRun, Unavailable) as error:
        sys.exit(str(error))
