"""The page: its size beside the peer's flame graph, and how fast Chromium draws and zooms huge ones."""

import json
import random
from pathlib import Path

import maven
from bench import converter
from bench.lab import KILN, PEER, Lab, check, run
from bench.table import Figures, Line

PROFILERS = (KILN, PEER)
SIZE = Line("page: size for the javac recording", "MB", fraction=2)
DRAW = Line("page: a million nodes, until drawn", "ms", limit=2000)
ZOOM = Line("page: a million nodes, the slowest zoom", "ms", limit=100)
DEEP = Line("page: a stack 10,000 deep, until drawn", "ms", limit=2000)
NODES = 1_000_000


def _write_forest(path: Path) -> None:
    """Each stack leaves an earlier one at a random depth, and goes on through 20 new nodes."""
    chance = random.Random(1)
    stacks: list[list[str]] = [[]]
    for number in range(NODES // 20):
        earlier = chance.choice(stacks)
        fresh = [f"org/example/p{n % 50}/Class{n}.call" for n in chance.choices(range(20_000), k=19)]
        stacks.append([*earlier[: chance.randint(0, len(earlier))], f"org/example/Fork{number}.run", *fresh])
    path.write_text("".join(f"{';'.join(stack)} {chance.randint(1, 9)}\n" for stack in stacks[1:]))


def _time_in_browser(lab: Lab, stacks: Path) -> dict[str, float]:
    page, here = lab.fresh(f"{stacks.stem}.html"), Path(__file__).parent
    run(lab.kiln, "convert", stacks, page)
    times: dict[str, float] = json.loads(
        run(here.parent / "scripts/venv", "test", "python", here / "page_timing.py", page)
    )
    check(times["zooms"] > 0, f"no click zoomed {page}")
    return times


def one_round(lab: Lab, _order: list[str]) -> dict[str, Figures]:
    recording, ours, theirs = (
        converter.javac_recording(lab),
        lab.fresh("page-kiln.html"),
        lab.fresh("page-peer.html"),
    )
    run(lab.kiln, "convert", recording, ours)
    run(lab.jdk.java, "-jar", maven.peer_converter(), "-o", "html", recording, theirs)
    check(
        lab.convert(KILN, ours, "--lines") == lab.convert(KILN, recording, "--lines"), f"{ours} lost samples"
    )
    forest, deep = lab.work / "page-forest.collapsed", lab.work / "page-deep.collapsed"
    if not forest.exists():
        _write_forest(forest)
    deep.write_text(";".join(f"Deep.level{depth}" for depth in range(10_000)) + " 1\n")
    wide = _time_in_browser(lab, forest)
    figures = {DRAW: wide["draw"], ZOOM: wide["zoom"], DEEP: _time_in_browser(lab, deep)["draw"]}
    return {KILN: {SIZE: ours.stat().st_size / 1e6, **figures}, PEER: {SIZE: theirs.stat().st_size / 1e6}}
