/** Choosing a range or a baseline with the pointer, on the strip and on the heatmap alike. */
import { element } from "../dom";
import { formatInstant, formatMs, formatRange, formatWeight } from "../format";
import type { Range } from "../model/state";
import type { Store } from "../store";
import { figures } from "../ui/frame-tip";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import type { Bins } from "./bins";
import { PAUSE_KINDS, readingsAt } from "./vitals";

const MOST_PAUSES_LISTED = 4;

export interface Surface {
  canvas: HTMLCanvasElement;
  /** The bins that it shows, and the one under a point of the canvas. */
  binAt(x: number, y: number): [Bins, number];
  draw(): void;
}

export class Drag {
  private held: { first: number; range: Range; isBaseline: boolean } | undefined;

  constructor(
    private readonly store: Store,
    private readonly surface: Surface,
  ) {
    const { canvas } = surface;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.held = { first: this.binAt(event)[1], range: [], isBaseline: event.shiftKey || store.picksBaseline };
      this.move(event);
    });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", () => this.release());
    canvas.addEventListener("pointercancel", () => (this.held = undefined));
    canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** The chosen ranges, with the one that is being dragged, each with the key of its colour. */
  ranges(): [Range, string][] {
    const { held, store } = this;
    const range = held && !held.isBaseline ? held.range : store.state.range;
    const baseline = held?.isBaseline ? held.range : store.state.baseline;
    return ([[baseline, "baseline"], [range, "range"]] as [Range, string][]).filter(([ends]) => ends.length);
  }

  private binAt(event: PointerEvent): [Bins, number] {
    const { left, top } = this.surface.canvas.getBoundingClientRect();
    const [bins, bin] = this.surface.binAt(event.clientX - left, event.clientY - top);
    return [bins, Math.max(0, Math.min(bin, bins.all.length - 1))];
  }

  private move(event: PointerEvent): void {
    const [bins, bin] = this.binAt(event);
    const first = this.held?.first ?? bin;
    const ends = [Math.min(first, bin), Math.max(first, bin) + 1];
    const range = ends.map((end) => end * bins.size);
    const sum = (weights: Float64Array): string =>
      formatWeight(weights.subarray(ends[0], ends[1]).reduce((total, weight) => total + weight, 0), this.store.scene.unit);
    const { scene, recording } = this.store;
    const { dated, start } = recording.payload;
    const pauses = recording.pauses.filter((pause) => pause.start < range[1] && pause.start + pause.duration >= range[0]);
    const rows = [
      figures(scene.event.measure, sum(bins.all)),
      ...(scene.search ? [figures("Matched", sum(bins.matched))] : []),
      ...pauses
        .sort((a, b) => b.duration - a.duration)
        .slice(0, MOST_PAUSES_LISTED)
        .map(({ kind, name, duration }) => figures(`${PAUSE_KINDS[kind].label}${name && `: ${name}`}`, formatMs(duration))),
      ...readingsAt(recording, range[1]).map(([label, text]) => figures(label, text)),
    ];
    const when = element("span.name", element("b", formatRange(range)), dated ? `  ${formatInstant(start + range[0])}` : "");
    showTooltip([when, element("table", ...rows)], event.clientX, event.clientY);
    if (!this.held) return;
    this.held.range = range;
    this.surface.draw();
  }

  private release(): void {
    const { held, store } = this;
    if (!held) return;
    this.held = undefined;
    store.picksBaseline = false;
    store.change(held.isBaseline ? { baseline: held.range } : { range: held.range });
  }
}
