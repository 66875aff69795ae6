/** The chosen samples along time, and the heatmap's grids. Times are milliseconds since the start. */
import type { Recording } from "../data/recording";
import type { Scene } from "../model/scene";
import { matchedAbove } from "../model/search";

export interface Bins {
  /** The length of each. */
  size: number;
  all: Float64Array;
  /** What the search finds. */
  matched: Float64Array;
  /** A weight that few bins exceed, so that one spike does not flatten the rest. */
  high: number;
}

export function lengthOf({ payload }: Recording): number {
  return (payload.ticks * payload.grain) / 1e6;
}

/** Remembers the last bins that it made. The chosen ranges and the edits do not apply. */
export class Binner {
  private last: { inputs: unknown[]; bins: Bins } | undefined;

  of(scene: Scene, ticksEach: number): Bins {
    const inputs = [scene.selection, scene.search, ticksEach];
    if (!this.last?.inputs.every((input, i) => input === inputs[i])) this.last = { inputs, bins: fill(scene, ticksEach) };
    return this.last.bins;
  }
}

function fill({ recording: { payload, stacks }, event: { rows }, selection, search }: Scene, ticksEach: number): Bins {
  const [all, matched] = [0, 1].map(() => new Float64Array(Math.ceil(payload.ticks / ticksEach)));
  const marks = search && matchedAbove(stacks, stacks.parent.length, search.matches);
  const weights = rows[selection.weight];
  for (let row = 0; row < weights.length; row++) {
    if (!selection.kept[rows.context[row]]) continue;
    const bin = Math.floor(rows.tick[row] / ticksEach);
    all[bin] += weights[row];
    if (marks?.[rows.node[row]]) matched[bin] += weights[row];
  }
  const used = all.filter((weight) => weight > 0).sort();
  return { size: (ticksEach * payload.grain) / 1e6, all, matched, high: used[Math.floor(used.length * 0.99)] ?? 1 };
}

export interface Grid {
  ticksEach: number;
  /** Cells in a column. */
  rows: number;
}

/** With ticks of 20 ms, cells of 20 ms, 100 ms, 1 s, 5 s, a minute, an hour and so on. */
const CELLS = [1, 5, 50, 250, 3000, 180000, 10800000];
const MOST_CELLS = 5e6;

/** The finest first. A short recording has fewer rows, so that it still has columns enough. */
export function gridsOf({ payload: { ticks } }: Recording): Grid[] {
  const useful = CELLS.filter((each, i) => ticks / each <= MOST_CELLS && (i === 0 || ticks / CELLS[i - 1] > 1000));
  return (useful.length ? useful : [Math.ceil(ticks / 1000)]).map((ticksEach) => {
    const choices = ticksEach < 50 ? [50, 25, 10] : [60, 30, 12];
    return { ticksEach, rows: choices.find((rows) => ticks / ticksEach / rows >= 60) ?? choices[2] };
  });
}

const STEPS = [20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 72e5, 216e5, 864e5];

/** Round times for an axis, at least `least` apart. */
export function axisMarks(from: number, to: number, least: number): number[] {
  const step = STEPS.find((size) => size >= least) ?? Math.ceil(least / 864e5) * 864e5;
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.ceil(to / step) - first) }, (_, i) => (first + i) * step);
}
