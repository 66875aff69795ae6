/** The graph's state, and how the pointer, scrolling and the window change it. */
import { byId, part } from "./dom";
import { Painter } from "./draw";
import { boxAt, layOut, ROW_HEIGHT, type Box, type Layout, type Viewport } from "./layout";
import type { Matches } from "./search";
import type { Tooltip } from "./tooltip";
import { ROOT, type Tree } from "./tree";

const CALLERS_KEPT_IN_SIGHT = 3;

export class FlameGraph {
  onZoom: (() => void) | undefined;
  private readonly scroller = part("graph");
  private readonly extent = part("extent");
  private readonly canvas = byId("canvas", HTMLCanvasElement);
  private readonly painter: Painter;
  private readonly viewport: Viewport;
  private layout: Layout = { focus: ROOT, rows: [] };
  private matches: Matches | undefined;
  private hovered: Box | undefined;

  constructor(
    private readonly tree: Tree,
    private readonly tooltip: Tooltip,
    icicle: boolean,
  ) {
    this.painter = new Painter(this.canvas, tree);
    this.viewport = { width: 0, height: 0, offset: 0, icicle };
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", () => this.hover(undefined));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxUnder(event);
      if (box) this.zoom(box.node);
    });
    this.scroller.addEventListener("scroll", () => this.followScroll());
    new ResizeObserver(() => this.arrange(this.focus)).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
    this.followPixelDensity();
    this.arrange(ROOT);
  }

  get focus(): number {
    return this.layout.focus;
  }

  zoom(node: number): void {
    this.viewport.offset = Math.max(0, this.tree.depth[node] - CALLERS_KEPT_IN_SIGHT) * ROW_HEIGHT;
    this.arrange(node);
    this.onZoom?.();
  }

  highlight(matches: Matches | undefined): void {
    this.matches = matches;
    this.paint();
  }

  setIcicle(icicle: boolean): void {
    this.viewport.icicle = icicle;
    this.arrange(this.focus);
  }

  private get scrollRange(): number {
    return Math.max(0, this.layout.rows.length * ROW_HEIGHT - this.viewport.height);
  }

  /** Turns a distance from the root's edge into one from the top, and back. */
  private mirror(distance: number): number {
    return this.viewport.icicle ? distance : this.scrollRange - distance;
  }

  private arrange(focus: number): void {
    const { viewport, scroller } = this;
    viewport.width = scroller.clientWidth;
    viewport.height = scroller.clientHeight;
    this.layout = layOut(this.tree, focus, viewport.width);
    viewport.offset = Math.min(viewport.offset, this.scrollRange);
    this.extent.style.height = `${viewport.height + this.scrollRange}px`;
    this.hover(undefined);
    this.paint();
    scroller.scrollTop = this.mirror(viewport.offset);
  }

  private followScroll(): void {
    // A resize scrolls too, before it is reported; the view then keeps its distance from the root.
    if (this.scroller.clientHeight !== this.viewport.height) return;
    const offset = this.mirror(this.scroller.scrollTop);
    if (Math.abs(offset - this.viewport.offset) < 1) return;
    this.viewport.offset = offset;
    this.hover(undefined);
    this.paint();
  }

  private followPixelDensity(): void {
    const changed = (): void => {
      this.paint();
      this.followPixelDensity();
    };
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", changed, { once: true });
  }

  private boxUnder(event: MouseEvent): Box | undefined {
    const { left, top } = this.canvas.getBoundingClientRect();
    return boxAt(this.layout, this.viewport, event.clientX - left, event.clientY - top);
  }

  private hover(event: MouseEvent | undefined): void {
    const box = event && this.boxUnder(event);
    if (event && box) this.tooltip.show(box.node, event.clientX, event.clientY);
    else this.tooltip.hide();
    if (box === this.hovered) return;
    this.hovered = box;
    this.canvas.style.cursor = box ? "pointer" : "";
    this.paint();
  }

  private paint(): void {
    this.painter.paint({ layout: this.layout, viewport: this.viewport, matches: this.matches, hovered: this.hovered });
  }
}
