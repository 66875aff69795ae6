/** The slim timeline above every view but the heatmap. */
import { prepare, readColours, snap } from "../canvas";
import { byId, part } from "../dom";
import type { Store } from "../store";
import { Binner, lengthOf, type Bins } from "./bins";
import { Drag, type Surface } from "./drag";
import { Lanes } from "./vitals";

const BARS = 26;
const PAUSES = 3;
const AXIS = 13;
const LEAST_BAR_WIDTH = 3;

export class Strip implements Surface {
  readonly canvas = byId("strip-canvas", HTMLCanvasElement);
  private readonly host = part("strip");
  private readonly binner = new Binner();
  private readonly drag: Drag;

  constructor(private readonly store: Store) {
    this.drag = new Drag(store, this);
    store.listen(() => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.host);
  }

  private get bins(): Bins {
    const { scene, recording } = this.store;
    const least = (recording.payload.ticks * LEAST_BAR_WIDTH) / this.host.clientWidth;
    // Round lengths, so that no bar holds one more sampling interval than its neighbour.
    return this.binner.of(scene, [1, 5, 10, 25].find((ticks) => ticks >= least) ?? Math.ceil(least / 50) * 50);
  }

  binAt(x: number): [Bins, number] {
    const { bins } = this;
    return [bins, Math.floor(((x / this.host.clientWidth) * lengthOf(this.store.recording)) / bins.size)];
  }

  draw(): void {
    const width = this.host.clientWidth;
    if (!width) return;
    const { recording, scene } = this.store;
    const context = prepare(this.canvas, width, BARS + PAUSES + AXIS + 2, 10);
    const colours = readColours();
    const lanes = new Lanes(context, colours, recording, [0, lengthOf(recording)], width);
    const { all, matched, size, high } = this.bins;
    const bars = (weights: Float64Array, key: string): void => {
      context.fillStyle = colours(key);
      weights.forEach((weight, bin) => {
        const height = weight && Math.max(1, BARS * Math.min(1, weight / high));
        const x = snap(lanes.x(bin * size));
        context.fillRect(x, BARS - height, snap(lanes.x((bin + 1) * size)) - x, height);
      });
    };
    context.fillStyle = colours("panel");
    context.fillRect(0, 0, width, BARS);
    bars(all, scene.search ? "marker" : "activity");
    bars(matched, "match");
    lanes.pauses(BARS + 1, PAUSES);
    lanes.axis(BARS + PAUSES + 2);
    for (const [[from, to], key] of this.drag.ranges()) {
      const place = [snap(lanes.x(from)) + 0.5, 0.5, Math.max(1, snap(lanes.x(to) - lanes.x(from)) - 1), BARS - 1] as const;
      context.fillStyle = context.strokeStyle = colours(key);
      context.globalAlpha = 0.22;
      context.fillRect(...place);
      context.globalAlpha = 1;
      context.strokeRect(...place);
    }
  }
}
