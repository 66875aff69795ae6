/** Time in two directions: down a column, then to the next. The canvas shows the part that is scrolled to. */
import { prepare, readColours, screenPixel, snap, type Colours } from "../canvas";
import { byId, element, part, swatch } from "../dom";
import { formatCount, formatMs, formatWeight } from "../format";
import type { Range } from "../model/state";
import type { Store } from "../store";
import { Binner, gridsOf, lengthOf, type Bins, type Grid } from "./bins";
import { Drag, type Surface } from "./drag";
import { hasHeap, Lanes, PAUSE_KINDS } from "./vitals";

const HEIGHT = 150;
const PAUSES = 6;
const HEAP = 26;
const AXIS = 14;
const LEAST_COLUMN_WIDTH = 4;
const SHADES = 6;

export class Heatmap implements Surface {
  readonly canvas = byId("heat-canvas", HTMLCanvasElement);
  private readonly host = part("heat-scroll");
  private readonly levels = byId("level", HTMLSelectElement);
  private readonly binner = new Binner();
  private readonly grids: Grid[];
  private readonly drag: Drag;
  private shown: Grid | undefined;

  constructor(private readonly store: Store) {
    const { payload } = store.recording;
    this.grids = gridsOf(store.recording);
    this.drag = new Drag(store, this);
    this.grids.forEach(({ ticksEach }, i) => this.levels.append(new Option(formatWeight(ticksEach * payload.grain, "ns"), String(i + 1))));
    this.levels.addEventListener("change", () => store.change({ level: Number(this.levels.value) }, true));
    payload.pauses.forEach(({ recorded, count, total, longest }, kind) => {
      const { key, label } = PAUSE_KINDS[kind];
      const some = `${formatWeight(total, "ns")} in all, longest ${formatWeight(longest, "ns")}`;
      part("pauses").append(element("li", count ? swatch(key) : "", `${label}s${count ? ` (${formatCount(count)})` : ""}: ${count ? some : recorded ? "none" : "not recorded"}`));
    });
    store.listen(() => this.draw());
    this.host.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.host);
  }

  private columnsOf({ ticksEach, rows }: Grid): number {
    return Math.ceil(this.store.recording.payload.ticks / ticksEach / rows);
  }

  private get grid(): Grid {
    const fits = (grid: Grid): boolean => this.columnsOf(grid) * LEAST_COLUMN_WIDTH <= this.host.clientWidth;
    return this.grids[this.store.state.level - 1] ?? this.grids.find(fits) ?? this.grids[this.grids.length - 1];
  }

  private get columnWidth(): number {
    return Math.max(LEAST_COLUMN_WIDTH, this.host.clientWidth / this.columnsOf(this.grid));
  }

  binAt(x: number, y: number): [Bins, number] {
    const { ticksEach, rows } = this.grid;
    const row = Math.max(0, Math.min(rows - 1, Math.floor((y / HEIGHT) * rows)));
    return [this.binner.of(this.store.scene, ticksEach), Math.floor((x + this.host.scrollLeft) / this.columnWidth) * rows + row];
  }

  draw(): void {
    const { host, grid, columnWidth, store } = this;
    const { recording, scene } = store;
    const width = host.clientWidth;
    if (!width) return;
    const bins = this.binner.of(scene, grid.ticksEach);
    const msPerPixel = (bins.size * grid.rows) / columnWidth;
    part("heat-extent").style.width = `${Math.floor(this.columnsOf(grid) * columnWidth)}px`;
    if (this.shown !== grid) host.scrollLeft = (scene.state.range[0] ?? 0) / msPerPixel - width / 4;
    this.shown = grid;
    this.levels.value = String(this.grids.indexOf(grid) + 1);

    const heap = hasHeap(recording) ? HEAP : 0;
    const context = prepare(this.canvas, width, HEIGHT + PAUSES + heap + AXIS + 4, 10);
    const colours = readColours();
    this.paintCells(context, colours, bins);
    const lanes = new Lanes(context, colours, recording, [host.scrollLeft * msPerPixel, (host.scrollLeft + width) * msPerPixel], width);
    lanes.pauses(HEIGHT + 2, PAUSES);
    const most = heap && lanes.heap(HEIGHT + PAUSES + 5, heap - 4);
    lanes.axis(HEIGHT + PAUSES + heap + 4);
    for (const [range, key] of this.drag.ranges()) this.paintRange(context, range, bins.size, colours(key));
    part("heat-note").textContent = `A column is ${formatMs(bins.size * grid.rows)}, read downwards.${most ? ` The line is the heap, up to ${formatWeight(most, "bytes")}.` : ""}`;
  }

  /** The corner of a cell, in the canvas. */
  private corner(column: number, row: number): [number, number] {
    return [snap(column * this.columnWidth - this.host.scrollLeft), snap((row * HEIGHT) / this.grid.rows)];
  }

  private paintCells(context: CanvasRenderingContext2D, colours: Colours, { all, matched, high }: Bins): void {
    const { columnWidth } = this;
    const { rows } = this.grid;
    const searches = this.store.scene.search !== undefined;
    const gap = columnWidth >= 8 ? screenPixel() : 0;
    const edges = Array.from({ length: rows + 1 }, (_, row) => this.corner(0, row)[1]);
    const first = Math.floor(this.host.scrollLeft / columnWidth);
    for (let column = first, end = first + this.host.clientWidth / columnWidth + 1; column < end; column++) {
      const [[left], [right]] = [this.corner(column, 0), this.corner(column + 1, 0)];
      for (let row = 0, bin = column * rows; row < rows && bin < all.length; row++, bin++) {
        const shade = Math.ceil(Math.min(1, (searches ? matched : all)[bin] / high) * SHADES);
        context.globalAlpha = searches && shade ? (shade + 2) / (SHADES + 2) : 1;
        context.fillStyle = colours(!shade ? "panel" : searches ? "match" : `heat${shade}`);
        context.fillRect(left, edges[row], right - left - gap, edges[row + 1] - edges[row] - (rows <= 30 ? gap : 0));
      }
    }
    context.globalAlpha = 1;
  }

  /** From a cell down to its column's end, over whole columns, and down to the last cell. */
  private paintRange(context: CanvasRenderingContext2D, [from, to]: Range, size: number, colour: string): void {
    const { rows } = this.grid;
    const [first, last] = [Math.floor(from / size), Math.ceil(Math.min(to, lengthOf(this.store.recording)) / size) - 1];
    const [left, top, right, bottom] = [Math.floor(first / rows), first % rows, Math.floor(last / rows), (last % rows) + 1];
    const corners =
      left === right
        ? [[left, top], [left + 1, top], [left + 1, bottom], [left, bottom]]
        : [[left, top], [left + 1, top], [left + 1, 0], [right + 1, 0], [right + 1, bottom], [right, bottom], [right, rows], [left, rows]];
    context.beginPath();
    for (const [column, row] of corners) context.lineTo(...this.corner(column, row));
    context.closePath();
    context.fillStyle = context.strokeStyle = colour;
    context.globalAlpha = 0.2;
    context.fill();
    context.globalAlpha = 1;
    context.lineWidth = 2;
    context.stroke();
  }
}
