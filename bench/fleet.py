"""A day of 100 hosts in a store: its size, and the time to an hour's flame graph."""

import os
import shutil
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import maven
from bench import converter, market
from bench.lab import KILN, PEER, Lab, check, read_collapsed, run
from bench.table import Figures, Line
from cache import CACHE

PROFILERS = (KILN, PEER)
HOSTS, HOURS = 100, 24
LEAST_SAMPLES = 42_000  # of a host's hour, for 100 million in all
FIRST_HOUR = 490_896  # the first of 2026
HOUR_NS = 3600 * 10**9
SERVICE = ["--service", "market"]
# So that the hosts' stacks differ.
FAULTS = ["", "", "", "", "flush", "mapper", "logging", "expressions", "regex", "garbage"]
TIMES = struct.Struct(">4q")  # of a chunk, from byte 32: its start, duration, start in ticks, ticks a second
FOLDER = CACHE / "bench/fleet-1"
SIZE = "a day's store, of the size of its JFR files"


def _stacks(lab: Lab, *command: str | Path) -> Counter[tuple[str, ...]]:
    run(lab.kiln, *command, lab.fresh("fleet.collapsed"))
    return read_collapsed(lab.work / "fleet.collapsed")


def _recordings(lab: Lab) -> list[Path]:
    """Made once: stretches of the service's life under a full load."""
    paths = [FOLDER / f"market-{number}.jfr" for number in range(len(FAULTS))]
    if not paths[-1].exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with market.started(lab, "fleet") as service:
            market.load([service], 20, None)
            for path, faults in zip(paths, FAULTS, strict=True):
                pid = str(service.jvm.pid)
                run(lab.kiln, "start", "-i", "200us", "-f", lab.fresh("fleet.jfr"), pid)
                while (
                    int(dict(map(str.split, run(lab.kiln, "metrics", pid).splitlines()))["samples_cpu"])
                    < LEAST_SAMPLES
                ):
                    market.load([service], 0.25, None, faults)
                run(lab.kiln, "stop", "-f", lab.work / "fleet.jfr", pid)
                shutil.copyfile(lab.work / "fleet.jfr", path)
    return paths


def _replayed(recording: bytes, host: int, hour: int) -> bytes:
    """With a slower clock, so that it fills that hour."""
    data = bytearray(recording)
    check(struct.unpack_from(">q", data, 8)[0] == len(data), "a recording has several chunks")
    _, duration, ticks, rate = TIMES.unpack_from(data, 32)
    length = HOUR_NS - 10 * 10**9
    TIMES.pack_into(
        data,
        32,
        (FIRST_HOUR + hour) * HOUR_NS + 10**9 + host * 10**6,
        length,
        ticks,
        rate * duration // length,
    )
    return bytes(data)


def _bytes_in(store: Path) -> int:
    return sum(path.stat().st_size for path in store.rglob("*.parquet"))


def _fill(lab: Lab, store: Path) -> None:
    """Each host adds its day. One hour is kept as it was added, and the store is then compacted."""
    recordings = [path.read_bytes() for path in _recordings(lab)]

    def add(host: int) -> None:
        paths = [lab.work / f"fleet-{host}-{hour}.jfr" for hour in range(HOURS)]
        for hour, path in enumerate(paths):
            path.write_bytes(_replayed(recordings[host % len(recordings)], host, hour))
        run(lab.kiln, "store", "add", "--store", store, *SERVICE, "--host", f"web-{host}", *paths)
        for path in paths:
            path.unlink()

    for old in (store, FOLDER / "loose"):
        shutil.rmtree(old, ignore_errors=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(add, range(HOSTS)))
    others = shutil.ignore_patterns(*(f"hour=*-{hour:02}" for hour in range(HOURS) if hour != 12))
    shutil.copytree(store, FOLDER / "loose", copy_function=os.link, ignore=others)
    for hour in range(HOURS):
        run(lab.kiln, "store", "compact", "--store", store, *_window(hour))


def _window(hour: int) -> list[str]:
    return ["--from", str((FIRST_HOUR + hour) * 3600_000), "--to", str((FIRST_HOUR + hour + 1) * 3600_000)]


def _tenfold(store: Path, larger: Path) -> None:
    """Its day again on each of the nine next, as links. No query opens those: their times may be wrong."""
    shutil.copytree(store, larger, copy_function=os.link)
    for folder in list(larger.rglob("hour=2026-01-01-*")):
        for day in range(2, 11):
            shutil.copytree(
                folder,
                folder.with_name(folder.name.replace("01-01-", f"01-{day:02}-")),
                copy_function=os.link,
            )


def _stores(lab: Lab) -> dict[str, Path]:
    stores = {name: FOLDER / name for name in ("day", "larger", "loose")}
    if not stores["larger"].exists():
        _fill(lab, stores["day"])
        _tenfold(stores["day"], stores["larger"])
    return stores


def _seconds(*command: str | Path) -> float:
    start = time.monotonic()
    run(*command)
    return time.monotonic() - start


def one_round(lab: Lab, order: list[str]) -> dict[str, Figures]:
    stores, recordings = _stores(lab), _recordings(lab)
    query: list[str | Path] = ["query", *SERVICE, *_window(12), "--store"]
    wanted = _stacks(lab, "convert", *recordings * (HOSTS // len(recordings)))
    check(_stacks(lab, *query, stores["day"], "-f") == wanted, "the hour does not come back as it went in")
    check(wanted.total() * HOURS >= 10**8, "the day has too few samples")
    jfr_bytes = sum(path.stat().st_size for path in recordings) * HOSTS / len(recordings)
    figures: dict[str, Figures] = {who: {} for who in order}
    figures[KILN] = {
        Line("a day of 100 hosts: samples", "million"): wanted.total() * HOURS / 1e6,
        Line("its JFR files", "GB"): jfr_bytes * HOURS / 1e9,
        Line(f"{SIZE}, compacted", "%", limit=20): 100 * _bytes_in(stores["day"]) / (jfr_bytes * HOURS),
        Line(f"{SIZE}, as added", "%", limit=20): 100 * _bytes_in(stores["loose"]) / jfr_bytes,
        Line("an hour's distinct stacks", "thousand"): len(wanted) / 1e3,
    }
    cases = {
        "a page": ("day", "html"),
        "a page, from ten days": ("larger", "html"),
        "an SVG": ("day", "svg"),
        "a page, before compaction": ("loose", "html"),
    }
    for name, (store, form) in cases.items():
        line = Line(
            f"an hour as {name}; the peer converts 10 MB", "s", fraction=None if store == "loose" else 1
        )
        for who in order:
            output = lab.fresh(f"fleet-{who}.{form if who == KILN else 'html'}")
            peer: list[str | Path] = [
                lab.jdk.java,
                "-jar",
                maven.peer_converter(),
                converter.javac_recording(lab),
                output,
            ]
            figures[who][line] = _seconds(
                *([lab.kiln, *query, stores[store], "-f", output] if who == KILN else peer)
            )
    return figures
