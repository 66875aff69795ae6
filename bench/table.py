"""Figures from several rounds, as a Markdown table."""

import math
from dataclasses import dataclass
from statistics import median

from bench.lab import BASELINE, JFR, KILN, PEER


@dataclass(frozen=True)
class Line:
    """A quantity, and the most that kiln's may be: as a fraction 1/N of the peer's, or in its own unit."""

    title: str
    unit: str
    fraction: int | None = None
    limit: float | None = None


# What one run measured, and what all of them did: for each line and profiler, a value from each round.
Figures = dict[Line, float]
Results = dict[Line, dict[str, list[float]]]

COLUMNS = {KILN: "kiln", PEER: "async-profiler", JFR: "Flight Recorder", BASELINE: "Baseline"}


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values: list[float], unit: str = "") -> str:
    if not values:
        return ""
    middle = f"{_number(median(values))} {unit}".rstrip()
    return f"{middle} ({_number(min(values))} to {_number(max(values))})" if len(values) > 1 else middle


def _cells(line: Line, values: dict[str, list[float]]) -> list[str]:
    pairs = zip(values.get(KILN, []), values.get(PEER, []), strict=False)
    ratios = [ours / theirs if theirs > 0 else math.inf for ours, theirs in pairs]
    verdict = ["", ""]
    if line.fraction:
        verdict = [f"1/{line.fraction}", "yes" if median(ratios) <= 1 / line.fraction else "**no**"]
    elif line.limit is not None:
        verdict = [f"{line.limit:g} {line.unit}", "yes" if median(values[KILN]) <= line.limit else "**no**"]
    return [
        line.title,
        *(_spread(values.get(who, []), line.unit) for who in COLUMNS),
        _spread(ratios),
        *verdict,
    ]


def markdown(results: Results) -> str:
    head = ["What", *COLUMNS.values(), "kiln / async-profiler", "Target", "Holds"]
    rows = [head, ["---"] * len(head), *(_cells(line, values) for line, values in results.items())]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
